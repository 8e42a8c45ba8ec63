//! Bytes that are nearly always text, such as a payload.
//!
//! JSON would hold them as a list of numbers, over three times as long. So a format that people
//! read gets a string wherever that loses nothing.

use std::fmt;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserializer, Serializer};

pub(crate) fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    match std::str::from_utf8(bytes) {
        // Postgres's `jsonb`, a likely home for a queue, refuses a string with a NUL.
        Ok(text) if serializer.is_human_readable() && !text.contains('\0') => {
            serializer.serialize_str(text)
        }
        _ => serializer.serialize_bytes(bytes),
    }
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>, T: From<Vec<u8>>>(
    deserializer: D,
) -> Result<T, D::Error> {
    let bytes = match deserializer.is_human_readable() {
        true => deserializer.deserialize_any(TextOrBytes),
        false => deserializer.deserialize_byte_buf(TextOrBytes),
    };
    bytes.map(T::from)
}

struct TextOrBytes;

impl<'de> Visitor<'de> for TextOrBytes {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of bytes")
    }

    fn visit_str<E>(self, text: &str) -> Result<Vec<u8>, E> {
        Ok(text.into())
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<u8>, A::Error> {
        std::iter::from_fn(|| list.next_element::<u8>().transpose()).collect()
    }
}
