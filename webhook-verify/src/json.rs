//! Reads and writes the members of a JSON object, for schemes that keep signed parts in the body.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use webhook_core::SignError;

/// Editors put a byte order mark before the JSON that they save.
pub(crate) fn without_mark(json: &[u8]) -> &[u8] {
    json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)
}

/// The members that have these names, as written. `None` means that `json` is not an object, or
/// that it repeats one of the names in any letter case: parsers differ on which of the two
/// counts, so a handler might read the one that was not checked.
pub(crate) fn members<'a, const N: usize>(
    json: &'a [u8],
    names: [&str; N],
) -> Option<[Option<&'a str>; N]> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    let values = reader.deserialize_map(Members(names)).ok()?;
    reader.end().is_ok().then_some(values)
}

struct Members<'n, const N: usize>([&'n str; N]);

impl<'de, const N: usize> Visitor<'de> for Members<'_, N> {
    type Value = [Option<&'de str>; N];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut values = [None; N];
        while let Some(name) = map.next_key::<String>()? {
            // Go also reads `ſuccess` as `success`.
            let folded = || name.chars().flat_map(char::to_uppercase);
            let is_alike = |wanted: &&str| wanted.chars().flat_map(char::to_uppercase).eq(folded());
            match self.0.iter().position(is_alike) {
                Some(slot) if values[slot].is_none() && self.0[slot] == name => {
                    values[slot] = Some(map.next_value::<&RawValue>()?.get());
                }
                Some(_) => return Err(de::Error::custom("an ambiguous name")),
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(values.map(|value| value.filter(|&value| value != "null")))
    }
}

/// The names of an object's members, in alphabetical order.
pub(crate) fn member_names(json: &[u8]) -> Option<impl IntoIterator<Item = String>> {
    let members: BTreeMap<String, IgnoredAny> = serde_json::from_slice(without_mark(json)).ok()?;
    Some(members.into_keys())
}

/// Visits each element of an array, as written, until `visit` fails. It holds none of them, so
/// an array of tiny elements takes no memory. `None` means that there is no array or no element.
pub(crate) fn each_element<'a, E>(
    json: &'a str,
    mut visit: impl FnMut(&'a str) -> Result<(), E>,
) -> Option<Result<(), E>> {
    let mut outcome = None;
    let elements = Elements(|element| outcome.insert(visit(element)).is_ok());
    let read = serde_json::Deserializer::from_str(json).deserialize_seq(elements);
    outcome.filter(|outcome| read.is_ok() || outcome.is_err())
}

/// Goes on while the closure says so.
struct Elements<F>(F);

impl<'de, F: FnMut(&'de str) -> bool> Visitor<'de> for Elements<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while items.next_element::<&RawValue>()?.is_some_and(|element| self.0(element.get())) {}
        Ok(())
    }
}

/// A string's content, or a number or boolean as written.
pub(crate) fn scalar(json: &str) -> Option<Cow<'_, str>> {
    match json.as_bytes().first()? {
        b'{' | b'[' => None,
        b'"' => serde_json::from_str(json).ok().map(Cow::Owned),
        _ => Some(json.into()),
    }
}

/// The object with one member set to this JSON. Other values keep their bytes.
pub(crate) fn with_member(object: &[u8], name: &str, json: &str) -> Result<String, SignError> {
    let write = || {
        let mut members: BTreeMap<String, &RawValue> =
            serde_json::from_slice(without_mark(object))?;
        members.insert(name.to_owned(), serde_json::from_str(json)?);
        serde_json::to_string(&members)
    };
    write().map_err(|_| SignError::new(format!("the body must be a JSON object, to hold {name}")))
}
