//! What an operator can do with received events.

use bytes::Bytes;
use webhook_core::Key;
use webhook_core::store::{Erasure, EventState, InboxEntry, InboxFilter, Page, Tenants};

use super::caller::Operator;
use super::error::{OperationError, Result};
use super::paging::{PageRequest, Paged};

/// A way to see to events that have finished.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Replay,
    Dismiss,
}

impl Action {
    /// Refuses a state from which this action never takes an event.
    pub(crate) fn check(self, state: EventState) -> Result<()> {
        Err(OperationError::Conflict(match (self, state) {
            (Self::Replay, EventState::Pending) => {
                "the event is pending, so it is waiting or running already".into()
            }
            (Self::Replay, _) | (Self::Dismiss, EventState::Dead) => return Ok(()),
            (Self::Dismiss, _) => {
                format!("the event is {}, and only a dead one can be dismissed", state.as_str())
            }
        }))
    }
}

impl Operator {
    pub(crate) async fn list_events(
        &self,
        filter: InboxFilter,
        page: PageRequest,
    ) -> Result<Paged<InboxEntry>> {
        page.read(|page| self.0.store.list_events(&filter, page), |entry| entry.sequence).await
    }

    /// The event that has this key, in any tenant.
    pub(crate) async fn event(&self, key: Key) -> Result<InboxEntry> {
        let found = self.0.store.list_events(&only(key), Page::first(1)).await?.pop();
        found.ok_or(OperationError::NotFound("there is no such event"))
    }

    /// The event's bytes, or `None` if they have been pruned.
    pub(crate) async fn payload(&self, key: Key) -> Result<Option<Bytes>> {
        match self.0.store.event_payload(&Tenants::All, key).await? {
            None => self.event(key).await.map(|_| None),
            payload => Ok(payload),
        }
    }

    pub(crate) async fn erase_event(&self, key: Key) -> Result<u64> {
        let tenant = self.event(key).await?.envelope.tenant;
        Ok(self.0.store.erase(&Erasure::Received(tenant, key)).await?)
    }

    /// How many events pass the filter. Counting stops at `most`.
    pub(crate) async fn count_events(&self, filter: &InboxFilter, most: u64) -> Result<u64> {
        Ok(self.0.store.count_events(filter, most).await?)
    }

    /// Acts on the events that pass the filter, and answers how many they were. Only a replay takes
    /// any but dead ones, and only if the filter names their state.
    pub(crate) async fn act_on_all(&self, action: Action, filter: &InboxFilter) -> Result<u64> {
        match action {
            Action::Replay => {
                let replayed = self.0.store.replay_events(filter).await?;
                self.0.store.inbox_signal().raise();
                Ok(replayed)
            }
            Action::Dismiss => Ok(self.0.store.dismiss_events(filter).await?),
        }
    }

    /// Acts on one event if it is in this state, or dead if none is named.
    pub(crate) async fn act_on_one(
        &self,
        action: Action,
        key: Key,
        state: Option<EventState>,
    ) -> Result<()> {
        let mut filter = only(key);
        filter.state = state;
        if self.act_on_all(action, &filter).await? > 0 {
            return Ok(());
        }
        // The store left the event as it was. The rest finds out why.
        let entry = self.event(key).await?;
        action.check(entry.state)?;
        let cause = if action == Action::Replay && !entry.has_payload {
            "the event's payload has been pruned, so it cannot be replayed"
        } else if Some(entry.state) == filter.or_dead().state {
            "someone else changed the event meanwhile; try again"
        } else {
            return Err(OperationError::OtherState(entry.state));
        };
        Err(OperationError::Conflict(cause.into()))
    }
}

fn only(key: Key) -> InboxFilter {
    let mut filter = InboxFilter::new(Tenants::All);
    filter.key = Some(key);
    filter
}
