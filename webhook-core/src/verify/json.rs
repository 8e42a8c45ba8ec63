//! Picks values out of JSON in one pass, without building a tree.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::ConfigError;

/// Splits an RFC 6901 pointer into its steps.
pub(crate) fn pointer_steps(pointer: &str) -> Result<Vec<String>, ConfigError> {
    let escapes_are_valid = pointer.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']));
    match pointer.strip_prefix('/') {
        Some(steps) if escapes_are_valid => {
            Ok(steps.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")).collect())
        }
        _ => Err(ConfigError::new(format!(
            "{pointer:?} is not a JSON pointer; write it like \"/data/id\""
        ))),
    }
}

/// RFC 6901 writes an index without a sign or leading zeros.
fn array_index(step: &str) -> Option<usize> {
    step.parse().ok().filter(|_| step == "0" || !step.starts_with(['0', '+']))
}

/// A set of pointers, arranged so that one pass finds them all.
#[derive(Debug, Clone, Default)]
pub(crate) struct Picker {
    pointers: Vec<String>,
    root: Node,
}

#[derive(Debug, Clone, Default)]
struct Node {
    slot: Option<usize>,
    children: Vec<(String, Node)>,
}

impl Picker {
    pub(crate) fn add(&mut self, pointer: &str) -> Result<(), ConfigError> {
        let mut node = &mut self.root;
        for step in pointer_steps(pointer)? {
            let known = node.children.iter().position(|(name, _)| *name == step);
            let index = known.unwrap_or_else(|| {
                node.children.push((step, Node::default()));
                node.children.len() - 1
            });
            node = &mut node.children[index].1;
        }
        if node.slot.is_none() {
            node.slot = Some(self.pointers.len());
            self.pointers.push(pointer.to_owned());
        }
        Ok(())
    }

    /// Reads until every pointer is found or the JSON goes wrong, and keeps what it found.
    /// It descends only along the pointers, so the document's depth does not matter.
    pub(crate) fn pick(&self, json: &[u8]) -> Picked<'_> {
        let mut picked = Picked {
            pointers: &self.pointers,
            values: vec![None; self.pointers.len()],
            missing: self.pointers.len(),
        };
        let mut reader = serde_json::Deserializer::from_slice(json);
        let _stopped = Descend { node: &self.root, picked: &mut picked }.deserialize(&mut reader);
        picked
    }
}

/// The strings, numbers and booleans that a [`Picker`] found.
pub(crate) struct Picked<'p> {
    pointers: &'p [String],
    values: Vec<Option<Vec<u8>>>,
    missing: usize,
}

impl Picked<'_> {
    pub(crate) fn get(&self, pointer: &str) -> Option<&[u8]> {
        let slot = self.pointers.iter().position(|known| known == pointer)?;
        self.values[slot].as_deref()
    }
}

/// A string's content, or a number or boolean as written.
fn scalar(raw: &str) -> Option<Vec<u8>> {
    match raw.as_bytes().first()? {
        b'{' | b'[' | b'n' => None,
        b'"' => {
            let mut reader = serde_json::Deserializer::from_str(raw);
            StringBytes.deserialize(&mut reader).ok().map(Cow::into_owned)
        }
        _ => Some(raw.into()),
    }
}

/// Reads a string as bytes, which lets through the lone surrogates that JSON allows.
struct StringBytes;

impl<'de> DeserializeSeed<'de> for StringBytes {
    type Value = Cow<'de, [u8]>;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Self::Value, D::Error> {
        reader.deserialize_bytes(self)
    }
}

impl<'de> Visitor<'de> for StringBytes {
    type Value = Cow<'de, [u8]>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(bytes.into())
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(bytes.to_vec().into())
    }
}

struct Descend<'a, 'p> {
    node: &'a Node,
    picked: &'a mut Picked<'p>,
}

impl<'de> DeserializeSeed<'de> for Descend<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        let Some(slot) = self.node.slot else {
            return reader.deserialize_any(self);
        };
        let raw = <&RawValue as de::Deserialize>::deserialize(reader)?.get();
        match scalar(raw) {
            Some(value) if self.picked.values[slot].is_none() => {
                self.picked.values[slot] = Some(value);
                self.picked.missing -= 1;
            }
            // Another pointer goes on into this value.
            None if !self.node.children.is_empty() => {
                let mut inner = serde_json::Deserializer::from_str(raw);
                return inner.deserialize_any(self).map_err(de::Error::custom);
            }
            _ => {}
        }
        // An error is serde's only way to stop early.
        if self.picked.missing == 0 { Err(de::Error::custom("all found")) } else { Ok(()) }
    }
}

macro_rules! nothing_to_descend_into {
    ($($visit:ident($($value:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

impl<'de> Visitor<'de> for Descend<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(name) = map.next_key_seed(StringBytes)? {
            match self.node.children.iter().find(|(step, _)| step.as_bytes() == &*name) {
                Some((_, node)) => map.next_value_seed(Descend { node, picked: self.picked })?,
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for index in 0_usize.. {
            let more = match self
                .node
                .children
                .iter()
                .find(|(step, _)| array_index(step) == Some(index))
            {
                Some((_, node)) => {
                    items.next_element_seed(Descend { node, picked: self.picked })?
                }
                None => items.next_element::<IgnoredAny>()?.map(drop),
            };
            if more.is_none() {
                break;
            }
        }
        Ok(())
    }

    nothing_to_descend_into!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}
