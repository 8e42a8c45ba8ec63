//! The records of what was sent, as lists and figures show them.

use std::time::{Duration, SystemTime};

use super::Tenants;
use crate::{Channel, EventDetails, EventId, EventType, Tenant};

/// Which published events a query covers: those that match every field that is set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PublishedFilter {
    /// Whose events.
    pub tenants: Tenants,
    /// The id.
    pub id: Option<EventId>,
    /// The type, exactly.
    pub event_type: Option<EventType>,
    /// One of its channels.
    pub channel: Option<Channel>,
    /// Published at this time or later.
    pub since: Option<SystemTime>,
    /// Published before this time.
    pub until: Option<SystemTime>,
    /// Leaves out the events that no endpoint took.
    pub only_taken: bool,
}

impl PublishedFilter {
    /// All the events of these tenants.
    pub fn new(tenants: Tenants) -> Self {
        Self {
            tenants,
            id: None,
            event_type: None,
            channel: None,
            since: None,
            until: None,
            only_taken: false,
        }
    }
}

/// A published event as a list shows it, without its payload.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PublishedEntry {
    /// The store's own number for it, which rises with publication.
    pub sequence: i64,
    /// Whose it is.
    pub tenant: Tenant,
    /// Its id.
    pub id: EventId,
    /// Its type. In format 1, SQLite did not keep that of an event which no endpoint took.
    pub event_type: Option<EventType>,
    /// The payload's media type. It is empty once the payload has been erased.
    pub content_type: String,
    /// Its channels and its trace.
    pub details: EventDetails,
    /// When it was published.
    pub published_at: SystemTime,
    /// Whether it has any delivery.
    pub is_taken: bool,
}

/// How one endpoint has fared.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct EndpointFigures {
    /// How many of its deliveries are failed or skipped, test events aside, counted up to
    /// [`Self::MOST_MISSED`].
    pub missed: u64,
    /// The attempts of its newest [`Self::DELIVERIES`], in any order. Of each it has up to
    /// [`Self::ATTEMPTS`], the newest.
    pub calls: Vec<CallFigure>,
}

/// One attempt, as far as figures need it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallFigure {
    /// When the call began.
    pub started_at: SystemTime,
    /// How long it took.
    pub duration: Duration,
    /// Whether the answer was a 2xx.
    pub has_succeeded: bool,
}

impl EndpointFigures {
    /// Where counting the missed deliveries stops.
    pub const MOST_MISSED: u64 = 10_000;
    /// How many deliveries the calls are taken from.
    pub const DELIVERIES: usize = 1_000;
    /// How many calls one delivery gives.
    pub const ATTEMPTS: usize = 20;

    /// The share of the calls that succeeded, from 0 to 1, if there are any.
    pub fn success_rate(&self) -> Option<f64> {
        let succeeded = self.calls.iter().filter(|call| call.has_succeeded).count();
        (!self.calls.is_empty()).then(|| succeeded as f64 / self.calls.len() as f64)
    }

    /// The time within which this many of a hundred calls ended, if there are any.
    pub fn latency(&self, percentile: usize) -> Option<Duration> {
        let mut durations = Vec::from_iter(self.calls.iter().map(|call| call.duration));
        durations.sort_unstable();
        let rank = (durations.len() * percentile.clamp(1, 100)).div_ceil(100);
        durations.get(rank.checked_sub(1)?).copied()
    }
}
