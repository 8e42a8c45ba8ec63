//! Splits a JSON batch into its elements, without copying or changing them.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::json::pointer_steps;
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

    /// The elements, as slices of `body`.
    pub(crate) fn split<'a>(&self, body: &'a [u8]) -> Result<Vec<&'a [u8]>, Unsplit> {
        let mut array = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        for step in &self.steps {
            let members: BTreeMap<String, &RawValue> =
                serde_json::from_slice(array).map_err(|_| Unsplit::other_than_array(array))?;
            array = members.get(step).ok_or(Unsplit::NoArray)?.get().as_bytes();
        }
        if !array.trim_ascii_start().starts_with(b"[") {
            return Err(Unsplit::other_than_array(array));
        }
        let mut reader = serde_json::Deserializer::from_slice(array);
        match reader.deserialize_seq(Elements) {
            Ok(elements) if reader.end().is_ok() => Ok(elements),
            // Any value can be an element, so the only complaint about data is the visitor's own.
            Err(error) if error.is_data() => Err(Unsplit::TooLong),
            _ => Err(Unsplit::Broken),
        }
    }
}

/// Why a body is stored whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unsplit {
    /// It is blank, a multipart form, or JSON with no array in that place. Such a body is one event.
    NoArray,
    TooLong,
    Broken,
}

impl Unsplit {
    fn other_than_array(json: &[u8]) -> Self {
        let is_whole = serde_json::from_slice::<&RawValue>(json).is_ok();
        // The body decides and not its label, which no signature covers.
        let is_multipart = json.trim_ascii_start().starts_with(b"--");
        if is_whole || is_multipart || json.trim_ascii().is_empty() {
            Self::NoArray
        } else {
            Self::Broken
        }
    }

    /// Why a handler that expects one event must not be given the body.
    pub(crate) fn defect(self) -> Option<String> {
        let cause = match self {
            Self::NoArray => return None,
            Self::TooLong => format!("has over {} elements", Provider::BATCH_LIMIT),
            Self::Broken => "is not valid JSON to its end".to_owned(),
        };
        Some(format!(
            "this batch {cause}, so it was not split and none of its events was handled; \
             take them from its payload and dismiss it, or replay it to hand it over whole"
        ))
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
