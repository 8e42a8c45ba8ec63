use std::time::SystemTime;

use crate::{Envelope, Failure, Key, SourceName, Tenant, Text};

/// Whose records a query may see. There is no default, so seeing all is always a choice.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tenants {
    /// One tenant's.
    One(Tenant),
    /// Everyone's.
    All,
}

impl Tenants {
    /// The tenant, unless the query covers all.
    pub fn one(&self) -> Option<&Tenant> {
        match self {
            Self::One(tenant) => Some(tenant),
            Self::All => None,
        }
    }

    /// Whether this tenant's records may be seen.
    pub fn includes(&self, tenant: &Tenant) -> bool {
        self.one().is_none_or(|one| one == tenant)
    }
}

/// A slice of a list that runs from newest to oldest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Page {
    limit: usize,
    before: Option<i64>,
}

impl Page {
    /// The most records on one page.
    pub const MAX_LIMIT: usize = 500;

    /// The newest records, at most [`Self::MAX_LIMIT`] of them.
    pub fn first(limit: usize) -> Self {
        Self { limit: limit.min(Self::MAX_LIMIT), before: None }
    }

    /// The page that follows the record with this sequence number.
    #[must_use]
    pub fn after(self, sequence: i64) -> Self {
        Self { before: Some(sequence), ..self }
    }

    /// The most records to answer with.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Every record on the page has a lower sequence number than this.
    pub fn below(&self) -> i64 {
        self.before.unwrap_or(i64::MAX)
    }
}

/// Where an event stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum EventState {
    /// It is waiting or running.
    Pending,
    /// A handler succeeded.
    Done,
    /// It was skipped for a newer version.
    Stale,
    /// No handler takes its type. It can be replayed once one does.
    Ignored,
    /// It was rejected, or used up its attempts. It is kept until someone sees to it.
    Dead,
    /// It was dead, and someone decided that it need not be handled.
    Dismissed,
}

impl EventState {
    /// The state in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Done => "done",
            Self::Stale => "stale",
            Self::Ignored => "ignored",
            Self::Dead => "dead",
            Self::Dismissed => "dismissed",
        }
    }

    /// The state that has this name.
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Pending, Self::Done, Self::Stale, Self::Ignored, Self::Dead, Self::Dismissed]
            .into_iter()
            .find(|s| s.as_str() == name)
    }
}

/// Which events a query covers: those that match every field that is set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InboxFilter {
    /// Whose events.
    pub tenants: Tenants,
    /// Our id for the event.
    pub key: Option<Key>,
    /// The source.
    pub source: Option<SourceName>,
    /// The provider's id for the event, exactly.
    pub event_id: Option<Text>,
    /// The event's type, exactly.
    pub event_type: Option<Text>,
    /// The state.
    pub state: Option<EventState>,
    /// Received at this time or later.
    pub since: Option<SystemTime>,
    /// Received before this time.
    pub until: Option<SystemTime>,
    /// It can be replayed or retried, and has not run since this time on the
    /// [store's clock](super::Inbox::now): it had finished by then and has its payload, or it waits
    /// for a retry of an attempt that had failed by then. A count and a later action with the same
    /// time cover the same events, but for those that have moved on.
    pub settled_by: Option<SystemTime>,
}

impl InboxFilter {
    /// All the events of these tenants.
    pub fn new(tenants: Tenants) -> Self {
        Self {
            tenants,
            key: None,
            source: None,
            event_id: None,
            event_type: None,
            state: None,
            since: None,
            until: None,
            settled_by: None,
        }
    }

    /// This filter, for dead events unless it names another state.
    #[must_use]
    pub fn or_dead(&self) -> Self {
        Self { state: self.state.or(Some(EventState::Dead)), ..self.clone() }
    }

    /// This filter, for pending events unless it names another state.
    #[must_use]
    pub fn or_pending(&self) -> Self {
        Self { state: self.state.or(Some(EventState::Pending)), ..self.clone() }
    }
}

/// An event as a list shows it, without its payload.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InboxEntry {
    /// The store's own number for the event, which rises with arrival.
    pub sequence: i64,
    /// What is known about it.
    pub envelope: Envelope,
    /// When it was stored.
    pub received_at: SystemTime,
    /// Where it stands.
    pub state: EventState,
    /// The attempts so far, a running one included.
    pub attempts: u32,
    /// The attempts that failed, oldest first.
    pub failures: Vec<Failure>,
    /// Whether its payload is still stored.
    pub has_payload: bool,
    /// Whether it is about an ordered object, but its version was absent or could not be read.
    pub lacks_version: bool,
    /// When a pending event is or was due. It is `None` while its lease lasts.
    pub next_attempt_at: Option<SystemTime>,
    /// Whether it is due, but was set aside because another event of its object comes first.
    pub waits_for_object: bool,
    /// When it reached its state, unless it is pending.
    pub finished_at: Option<SystemTime>,
}

impl InboxEntry {
    /// When it finished, or else when its last attempt failed. See [`InboxFilter::settled_by`].
    pub fn settled_at(&self) -> Option<SystemTime> {
        self.finished_at.or(self.failures.last().map(|failure| failure.at))
    }

    /// The entry of a pending event with no attempts.
    pub fn new(sequence: i64, envelope: Envelope, received_at: SystemTime) -> Self {
        let state = EventState::Pending;
        Self {
            sequence,
            envelope,
            received_at,
            state,
            attempts: 0,
            failures: Vec::new(),
            has_payload: true,
            lacks_version: false,
            next_attempt_at: Some(received_at),
            waits_for_object: false,
            finished_at: None,
        }
    }
}
