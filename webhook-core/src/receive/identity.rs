//! What tells a copy of an event, besides its key.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::store::Token;
use crate::{Envelope, Key};

type IsSame = dyn Fn(Remains<'_>) -> bool + Send + Sync;

/// What a store still has under a [`FormerKey`].
#[derive(Clone, Copy, Default)]
pub struct Remains<'a> {
    /// It is absent if the key was only claimed, or its event erased.
    pub envelope: Option<&'a Envelope>,
    /// It is absent in those cases too, and once it has been pruned.
    pub payload: Option<&'a [u8]>,
}

impl fmt::Debug for Remains<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remains")
            .field("envelope", &self.envelope)
            .field("payload_bytes", &self.payload.map(<[u8]>::len))
            .finish()
    }
}

/// The key that format 1 gave an event whose key now has a scope. It serves only to recognise
/// copies of the events that were stored or claimed then.
#[derive(Clone)]
pub struct FormerKey {
    key: Key,
    is_same: Arc<IsSame>,
}

impl FormerKey {
    /// Several events could share that key, so `is_same` judges by what is stored under it.
    pub fn new(key: Key, is_same: impl Fn(Remains<'_>) -> bool + Send + Sync + 'static) -> Self {
        Self { key, is_same: Arc::new(is_same) }
    }

    /// The key.
    pub fn key(&self) -> Key {
        self.key
    }

    /// Whether the event that is stored under this key is the one that has just arrived.
    pub fn is_same_event(&self, stored: Remains<'_>) -> bool {
        (self.is_same)(stored)
    }
}

/// Whatever is stored under the key is taken for the same event.
impl From<Key> for FormerKey {
    fn from(key: Key) -> Self {
        Self::new(key, |_| true)
    }
}

impl PartialEq for FormerKey {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for FormerKey {}

impl fmt::Debug for FormerKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FormerKey").field(&self.key).finish()
    }
}

/// Something signed that can vouch for one event only, where the event's id is not signed.
///
/// It is bound to the first event that it comes with. With any other, the request is a replay.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Proof {
    /// The digest of what was signed.
    pub key: Key,
    /// For how long the signature would still be accepted.
    pub lifetime: Duration,
}

impl Proof {
    /// A binding is a claim on the proof's key. Its token is this one, which stands for the event.
    pub fn token_of(event: Key) -> Token {
        Token::new(std::array::from_fn(|index| event.as_bytes()[index]))
    }
}
