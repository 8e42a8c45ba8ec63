//! What an operator can do with received events.

use std::time::SystemTime;

use bytes::Bytes;
use webhook_core::Key;
use webhook_core::store::{
    Erasure, EventState, InboxEntry, InboxFilter, Page, Tenants, follow_ups_of,
};

use super::caller::Operator;
use super::error::{OperationError, Result};
use super::paging::{PageRequest, Paged};

/// A way to see to events that would otherwise stay as they are, or wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Replay,
    Dismiss,
    Retry,
}

impl Action {
    /// The state whose events it takes, unless the filter names another.
    pub(crate) fn usual_state(self) -> EventState {
        if self == Self::Retry { EventState::Pending } else { EventState::Dead }
    }

    /// Refuses a state from which this action never takes an event.
    pub(crate) fn check(self, state: EventState) -> Result<()> {
        let is = state.as_str();
        Err(OperationError::Conflict(match self {
            _ if state == self.usual_state() => return Ok(()),
            Self::Replay if state != EventState::Pending => return Ok(()),
            Self::Replay => "the event is pending, so it is waiting or running already".into(),
            Self::Dismiss => format!("the event is {is}, and only a dead one can be dismissed"),
            Self::Retry => format!("the event is {is}, and only a pending one can be retried"),
        }))
    }
}

impl Operator {
    pub(crate) async fn list_events(
        &self,
        filter: InboxFilter,
        page: PageRequest,
    ) -> Result<Paged<InboxEntry>> {
        page.read(|page| self.backend.store.list_events(&filter, page), |entry| entry.sequence)
            .await
    }

    /// The event that has this key, in any tenant.
    pub(crate) async fn event(&self, key: Key) -> Result<InboxEntry> {
        let found = self.backend.store.list_events(&only(key), Page::first(1)).await?.pop();
        found.ok_or(OperationError::NotFound("there is no such event"))
    }

    /// What the event has left itself, oldest first.
    pub(crate) async fn follow_ups(&self, parent: &InboxEntry) -> Result<Vec<InboxEntry>> {
        let mut family = follow_ups_of(&*self.backend.store, parent, Page::MAX_LIMIT).await?;
        family.retain(|entry| entry.envelope.parent() == Some(parent.envelope.key));
        Ok(family)
    }

    /// The event's bytes, or `None` if they have been pruned.
    pub(crate) async fn payload(&self, key: Key) -> Result<Option<Bytes>> {
        match self.backend.store.event_payload(&Tenants::All, key).await? {
            None => self.event(key).await.map(|_| None),
            payload => Ok(payload),
        }
    }

    pub(crate) async fn erase_event(&self, key: Key) -> Result<u64> {
        let tenant = self.event(key).await?.envelope.tenant;
        Ok(self.backend.store.erase(&Erasure::Received(tenant, key)).await?)
    }

    /// How many events pass the filter. Counting stops at `most`.
    pub(crate) async fn count_events(&self, filter: &InboxFilter, most: u64) -> Result<u64> {
        Ok(self.backend.store.count_events(filter, most).await?)
    }

    /// Acts on the events that pass the filter, and answers how many they were. Only a replay takes
    /// any but those in the action's usual state, and only if the filter names theirs.
    pub(crate) async fn act_on_all(&self, action: Action, mut filter: InboxFilter) -> Result<u64> {
        let store = &self.backend.store;
        // Events that come to match while this runs were not what the caller meant.
        filter.settled_by = filter.settled_by.or(self.act.began_at);
        if filter.settled_by.is_none() {
            filter.settled_by = Some(store.now().await?);
        }
        let changed = match action {
            Action::Replay => store.replay_events(&filter).await?,
            Action::Dismiss => store.dismiss_events(&filter).await?,
            Action::Retry => store.retry_events(&filter).await?,
        };
        store.inbox_signal().raise();
        Ok(changed)
    }

    /// Acts on one event if it is in this state, or the usual one if none is named, and has not run
    /// since `settled_by`.
    pub(crate) async fn act_on_one(
        &self,
        action: Action,
        key: Key,
        state: Option<EventState>,
        settled_by: Option<SystemTime>,
    ) -> Result<()> {
        if self.act_on_all(action, InboxFilter { state, settled_by, ..only(key) }).await? > 0 {
            return Ok(());
        }
        // The store left the event as it was. The rest finds out why.
        let entry = self.event(key).await?;
        action.check(entry.state)?;
        let cause = if settled_by.is_some_and(|shown| entry.settled_at() > Some(shown)) {
            "the event has run or changed since that page was opened, so nothing more was done"
        } else if action == Action::Retry {
            "the event is due or running already"
        } else if action == Action::Replay && !entry.has_payload {
            "the event's payload has been pruned, so it cannot be replayed"
        } else if entry.state == state.unwrap_or(action.usual_state()) {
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
