use std::time::Duration;

use async_trait::async_trait;

use super::{Fenced, Store, StoreError, Token};
use crate::{Key, SourceName};

/// The answer to [`DedupStore::claim`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Claim {
    /// The key is yours until the lease ends.
    Claimed,
    /// Someone else holds it, and may yet fail.
    InFlight,
    /// It was completed.
    Done,
}

/// Atomic claims on keys. It stores no payload.
///
/// A key is free, held or done. A held key is free again once its lease has ended, and its token
/// is then lost, whether or not anyone else has claimed it. A done key is free again once its
/// retention has ended.
#[async_trait]
pub trait DedupStore: Store {
    /// Takes the key if it is free. Repeated with the holder's token, it answers
    /// [`Claim::Claimed`] and leaves the lease as it is.
    async fn claim(&self, key: Key, token: Token, lease: Duration) -> Result<Claim, StoreError>;

    /// Makes the holder's lease end this long from now. A done key is not changed.
    async fn extend(&self, key: Key, token: Token, lease: Duration) -> Result<Fenced, StoreError>;

    /// Marks the holder's key done for this long. Repeated with the same token, it answers
    /// [`Fenced::Applied`] and leaves the retention as it is.
    async fn complete(
        &self,
        key: Key,
        token: Token,
        retention: Duration,
    ) -> Result<Fenced, StoreError>;

    /// Frees the key if this token holds it, and otherwise does nothing. A done key stays done.
    async fn release(&self, key: Key, token: Token) -> Result<(), StoreError>;

    /// Whether an inbox in the same store has an event with one of these keys. Inline mode asks,
    /// so that it does not run what its source accepted in durable mode.
    async fn inbox_has(&self, _keys: &[Key]) -> Result<bool, StoreError> {
        Ok(false)
    }

    /// The value that stands under this name, in a store that keeps
    /// [`Records`](super::Records).
    async fn agreement(&self, _name: &str) -> Result<Option<String>, StoreError> {
        Ok(None)
    }

    /// Whether an inbox in the same store has pending events of this source.
    async fn inbox_has_pending(&self, _source: &SourceName) -> Result<bool, StoreError> {
        Ok(false)
    }
}
