//! serde for the types whose constructors check or convert, so that reading one does the same.
//!
//! The plain structs that are made of these types derive theirs.

pub(crate) mod bytes;
mod policies;

use std::time::SystemTime;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::time::as_event_time;
use crate::{
    Channel, EndpointId, EventId, EventType, KeptHeaders, Key, RequestId, SourceName, Tenant, Text,
    Version,
};

/// Writes a type as the text that `$write` gives, and reads it back through `$read`.
macro_rules! as_text {
    ($type:ty, $write:expr, $read:expr) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&$write(self))
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $read(String::deserialize(deserializer)?.as_str()).map_err(D::Error::custom)
            }
        }
    };
}

as_text!(Channel, Self::as_str, Self::new);
as_text!(EndpointId, Self::as_str, Self::new);
as_text!(EventId, Self::as_str, Self::new);
as_text!(EventType, Self::as_str, Self::new);
as_text!(Key, Self::to_string, str::parse::<Self>);
as_text!(RequestId, Self::as_str, Self::new);
as_text!(SourceName, Self::as_str, Self::new);
as_text!(Tenant, Self::as_str, read_tenant);
as_text!(Version, write_version, read_version);

/// The default tenant's name is empty, which the constructor refuses.
fn read_tenant(name: &str) -> Result<Tenant, crate::ConfigError> {
    if name.is_empty() { Ok(Tenant::default()) } else { Tenant::new(name) }
}

/// The stored form is the only one that holds the rank and the scope too.
fn write_version(version: &Version) -> String {
    hex::encode(version.to_bytes())
}

fn read_version(digits: &str) -> Result<Version, &'static str> {
    let version = hex::decode(digits).ok().and_then(|bytes| Version::from_stored(&bytes));
    version.ok_or("a version must be the hex digits that it was serialised as")
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        bytes::serialize(self.as_bytes(), serializer)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        bytes::deserialize(deserializer)
    }
}

impl Serialize for KeptHeaders {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        bytes::serialize(self.as_bytes(), serializer)
    }
}

impl<'de> Deserialize<'de> for KeptHeaders {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let lines: Vec<u8> = bytes::deserialize(deserializer)?;
        let mut headers = Self::default();
        for line in lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            let note = line.strip_prefix(b":");
            let mut halves = note.unwrap_or(line).splitn(2, |&byte| byte == b':');
            let name = String::from_utf8_lossy(halves.next().unwrap_or_default());
            // The constructor's own error would quote the name, which here may be any text.
            let unnamed =
                || D::Error::custom("a kept header must start with a header name and a colon");
            let value = halves.next().ok_or_else(unnamed)?;
            match note {
                Some(_) => headers.note(&name, &String::from_utf8_lossy(value)),
                None => headers.insert(&name, value).map_err(|_| unnamed())?,
            }
        }
        Ok(headers)
    }
}

pub(crate) fn event_time<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<SystemTime>, D::Error> {
    let out_of_range = || D::Error::custom("an event's time must be from 1970 to 9999");
    let time = Option::deserialize(deserializer)?;
    time.map(|time| as_event_time(time).ok_or_else(out_of_range)).transpose()
}
