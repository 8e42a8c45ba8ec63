use async_trait::async_trait;

use super::{Inbox, InboxFilter, StoreError};

/// What an operator does with received events, beyond listing them.
#[async_trait]
pub trait InboxHistory: Inbox {
    /// How many events pass the filter, counted up to `up_to`.
    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError>;

    /// Makes the events that pass the filter and still have their payloads pending and due now,
    /// oldest first, and answers how many. It takes dead events, unless the filter names another
    /// state. It may commit in several parts, and takes each event once.
    ///
    /// They keep their keys, positions, failures and counts of attempts. Their
    /// [steps](super::LeasedEvent::step) start again at 1, and each
    /// [tells the state](crate::Event::replayed_from) that it had.
    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError>;

    /// Makes the dead events that pass the filter dismissed, and answers how many. Their age
    /// counts from now. It may commit in several parts.
    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError>;
}
