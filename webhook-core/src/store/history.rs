use async_trait::async_trait;
use bytes::Bytes;

use super::{Inbox, InboxFilter, StoreError, Tenants};
use crate::Key;

/// What an operator does with received events, beyond listing them.
#[async_trait]
pub trait InboxHistory: Inbox {
    /// The event's bytes, unless they were pruned or it is not among these tenants' events.
    async fn event_payload(&self, tenants: &Tenants, key: Key)
    -> Result<Option<Bytes>, StoreError>;

    /// How many events pass the filter, counted up to `up_to`.
    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError>;

    /// Makes the finished events that pass the filter and still have their payloads pending and
    /// due now, oldest first, and answers how many. It may commit in several parts, and takes
    /// each event once.
    ///
    /// They keep their keys, positions, failures and counts of attempts. Their
    /// [steps](super::LeasedEvent::step) start again at 1.
    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError>;
}
