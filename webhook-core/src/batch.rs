//! Splits a JSON batch into its elements, without copying or changing them.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::json::pointer_steps;
use crate::{ConfigError, Provider};

/// Where a provider's array of events is.
pub(crate) struct Batch {
    steps: Vec<String>,
}

impl Batch {
    pub(crate) fn at(pointer: &str) -> Result<Self, ConfigError> {
        let steps = if pointer.is_empty() { Vec::new() } else { pointer_steps(pointer)? };
        Ok(Self { steps })
    }

    /// The elements, as slices of `body`. `None` means that the body is to be stored whole: it
    /// is not valid JSON to its end, or the array is absent, empty or past the limit.
    pub(crate) fn split<'a>(&self, body: &'a [u8]) -> Option<Vec<&'a [u8]>> {
        let mut array = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        for step in &self.steps {
            let members: BTreeMap<String, &RawValue> = serde_json::from_slice(array).ok()?;
            array = members.get(step)?.get().as_bytes();
        }
        let mut reader = serde_json::Deserializer::from_slice(array);
        let elements = reader.deserialize_seq(Elements).ok()?;
        (reader.end().is_ok() && !elements.is_empty()).then_some(elements)
    }
}

struct Elements;

impl<'de> Visitor<'de> for Elements {
    type Value = Vec<&'de [u8]>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = items.next_element::<&RawValue>()? {
            if elements.len() == Provider::BATCH_LIMIT {
                return Err(de::Error::custom("too many elements"));
            }
            elements.push(element.get().as_bytes());
        }
        Ok(elements)
    }
}
