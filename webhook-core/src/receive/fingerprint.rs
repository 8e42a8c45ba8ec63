//! A digest of what a payload says, which stays the same when a retry writes it again.
//!
//! Stored keys are made from it, so the way that it is computed must never change.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::Key;

/// Objects deeper than this count as they are written. Each level is one more pass over its text.
const DEPTH: usize = 8;

type Members<'a> = BTreeMap<String, &'a RawValue>;

pub(crate) struct Fingerprint {
    pub(crate) digest: Key,
    /// Whether the payload had one of the members that are left out.
    pub(crate) has_renewed: bool,
}

impl Fingerprint {
    /// Leaves out the `renewed` members at the top of a JSON object, and ignores the order and
    /// spacing of the others. Any other payload counts byte for byte.
    pub(crate) fn of(payload: &[u8], renewed: &[String]) -> Self {
        let Ok(mut members) = serde_json::from_slice::<Members<'_>>(payload) else {
            return Self { digest: Key::custom([payload]), has_renewed: false };
        };
        let count = members.len();
        members.retain(|name, _| !renewed.contains(name));
        Self { has_renewed: members.len() < count, digest: digest(members, DEPTH) }
    }
}

fn digest(members: Members<'_>, depth: usize) -> Key {
    let parts = |(name, value): (String, &RawValue)| [name.into_bytes(), plain(value.get(), depth)];
    Key::custom(members.into_iter().flat_map(parts))
}

/// One spelling for each value. Numbers keep their digits, since a float would round two to one.
fn plain(json: &str, depth: usize) -> Vec<u8> {
    let respelled = match json.as_bytes().first() {
        Some(b'{') if depth > 0 => serde_json::from_str(json)
            .ok()
            .map(|members| [&b"{"[..], digest(members, depth - 1).as_bytes()].concat()),
        Some(b'"') => {
            serde_json::from_str::<String>(json).ok().map(|text| format!("'{text}").into_bytes())
        }
        _ => None,
    };
    respelled.unwrap_or_else(|| json.into())
}
