//! What an operator can do with received events. The API and the pages both do it through this.

use webhook_core::Key;
use webhook_core::store::{EventState, InboxEntry, InboxFilter, Page, StoreError, Tenants};

use super::AdminStore;

/// A way to see to events that have finished.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Replay,
    Dismiss,
}

/// Why an action left one event as it was.
pub(super) enum Obstacle {
    NotFound,
    Pending,
    Pruned,
    /// It has finished in this state, which is not the one that was asked for.
    OtherState(EventState),
    /// Nothing is in the way now, so someone else changed the event meanwhile.
    Changed,
}

impl Action {
    /// Acts on the events that pass the filter, and answers how many they were. Only a replay takes
    /// any but dead ones, and only if the filter names their state.
    pub(super) async fn on_all(
        self,
        store: &dyn AdminStore,
        filter: &InboxFilter,
    ) -> Result<u64, StoreError> {
        match self {
            Self::Replay => {
                let replayed = store.replay_events(filter).await?;
                store.inbox_signal().raise();
                Ok(replayed)
            }
            Self::Dismiss => store.dismiss_events(filter).await,
        }
    }

    /// Acts on one event if it is in this state, or dead if none is named.
    pub(super) async fn on_one(
        self,
        store: &dyn AdminStore,
        key: Key,
        state: Option<EventState>,
    ) -> Result<Result<(), Obstacle>, StoreError> {
        let mut filter = only(key);
        filter.state = state;
        if self.on_all(store, &filter).await? > 0 {
            return Ok(Ok(()));
        }
        Ok(Err(match find(store, key).await? {
            None => Obstacle::NotFound,
            Some(entry) if entry.state == EventState::Pending => Obstacle::Pending,
            Some(entry) if self == Self::Replay && !entry.has_payload => Obstacle::Pruned,
            Some(entry) if Some(entry.state) == filter.or_dead().state => Obstacle::Changed,
            Some(entry) => Obstacle::OtherState(entry.state),
        }))
    }

    /// Whether it can take events that are in this state.
    pub(super) fn takes(self, state: EventState) -> bool {
        match self {
            Self::Replay => state != EventState::Pending,
            Self::Dismiss => state == EventState::Dead,
        }
    }
}

impl Obstacle {
    /// The cause in words. `how_to_name` says how this caller asks for a replay from a state.
    pub(super) fn explain(&self, action: Action, how_to_name: fn(&str) -> String) -> String {
        let not_dead =
            |state| format!("the event is {state}, and only a dead one can be dismissed");
        match (self, action) {
            (Self::NotFound, _) => "there is no such event".into(),
            (Self::Changed, _) => "someone else changed the event meanwhile; try again".into(),
            (Self::Pruned, _) => {
                "the event's payload has been pruned, so it cannot be replayed".into()
            }
            (Self::Pending, Action::Replay) => {
                "the event is pending, so it is waiting or running already".into()
            }
            (Self::OtherState(state), Action::Replay) => {
                format!("the event is {}; {}", state.as_str(), how_to_name(state.as_str()))
            }
            (Self::Pending, Action::Dismiss) => not_dead("pending"),
            (Self::OtherState(state), Action::Dismiss) => not_dead(state.as_str()),
        }
    }
}

/// The event that has this key, in any tenant.
pub(super) async fn find(
    store: &dyn AdminStore,
    key: Key,
) -> Result<Option<InboxEntry>, StoreError> {
    Ok(store.list_events(&only(key), Page::first(1)).await?.pop())
}

fn only(key: Key) -> InboxFilter {
    let mut filter = InboxFilter::new(Tenants::All);
    filter.key = Some(key);
    filter
}
