use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};

use crate::{EventId, SourceName, Tenant};

/// Every stored key depends on this tag and on the layout in [`Key::digest`].
const FORMAT: &str = "webhook-kit/key/1";

/// The fixed-size identity of an event, an object or an effect.
///
/// It is a SHA-256 digest of length-prefixed parts, so ids of any length or content fit every
/// store and cannot run into each other. It is shown and parsed as 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key([u8; 32]);

impl Key {
    /// The key of the event that has this id.
    pub fn event(tenant: &Tenant, source: &SourceName, id: impl AsRef<[u8]>) -> Self {
        Self::within("event-id", tenant, source, [id.as_ref()])
    }

    /// The key of the object that has this id, for ordering.
    pub fn object(tenant: &Tenant, source: &SourceName, id: impl AsRef<[u8]>) -> Self {
        Self::within("object", tenant, source, [id.as_ref()])
    }

    /// The key of the published event that has this id.
    pub fn published(tenant: &Tenant, id: &EventId) -> Self {
        Self::digest("published", &[], [tenant.as_str(), id.as_str()])
    }

    /// A key of your own, for an effect that several events can cause: `["receipt", order_id]`.
    pub fn custom(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self::digest("custom", &[], parts)
    }

    /// The key of the effect called `name` of the event that has this key.
    pub fn effect(&self, name: &str) -> Self {
        Self::digest("effect", &[&self.0], [name])
    }

    /// It has this key's first byte, by which a sharded store places events. So a follow-up can be
    /// stored in the transaction that finishes its parent, and still be found by its key alone.
    pub(crate) fn follow_up(&self, name: &SourceName, id: Option<&crate::Text>) -> Self {
        let scope = [&self.0, name.as_str().as_bytes()];
        let mut key = Self::digest("follow-up", &scope, id.map(|id| id.as_bytes()));
        key.0[0] = self.0[0];
        key
    }

    /// The digest.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub(crate) fn within(
        kind: &str,
        tenant: &Tenant,
        source: &SourceName,
        parts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Self {
        Self::digest(kind, &[tenant.as_str().as_bytes(), source.as_str().as_bytes()], parts)
    }

    fn digest(
        kind: &str,
        scope: &[&[u8]],
        parts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Self {
        let mut hash = Sha256::new();
        let mut add = |part: &[u8]| {
            hash.update((part.len() as u64).to_be_bytes());
            hash.update(part);
        };
        add(FORMAT.as_bytes());
        add(kind.as_bytes());
        scope.iter().for_each(|part| add(part));
        parts.into_iter().for_each(|part| add(part.as_ref()));
        Self(hash.finalize().into())
    }
}

/// What was given as a [`Key`] is not one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("a key is 32 bytes, written as 64 hex digits")]
#[non_exhaustive]
pub struct InvalidKey;

impl TryFrom<&[u8]> for Key {
    type Error = InvalidKey;

    fn try_from(bytes: &[u8]) -> Result<Self, InvalidKey> {
        bytes.try_into().map(Self).map_err(|_| InvalidKey)
    }
}

impl FromStr for Key {
    type Err = InvalidKey;

    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| InvalidKey)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({self})")
    }
}
