//! Figures over all tenants, for the operator's overview and for metrics.

use std::ops::AddAssign;
use std::time::{Duration, SystemTime};

use crate::{RefusalReason, SourceName};

/// How things stand.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Summary {
    /// Received events that are pending.
    pub inbox: Backlog,
    /// Deliveries that are pending.
    pub outbox: Backlog,
    /// Received events that are dead.
    pub dead_events: u64,
    /// Enabled endpoints whose last attempt failed.
    pub failing_endpoints: u64,
    /// Endpoints that are disabled.
    pub disabled_endpoints: u64,
}

/// Work that is waiting or running.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Backlog {
    /// How many records there are.
    pub pending: u64,
    /// The longest that one of those counted has waited since it was received, published or
    /// replayed, on the store's clock.
    pub oldest: Option<Duration>,
}

/// How one source's events stand.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceState {
    /// The source.
    pub name: SourceName,
    /// Whether it is paused.
    pub is_paused: bool,
    /// Its events that are waiting or running.
    pub pending: u64,
    /// Those of them that wait for a retry which is not due yet.
    pub retrying: u64,
    /// Its dead events.
    pub dead: u64,
}

impl SourceState {
    /// A source that is not paused, and has no pending or dead event.
    pub fn idle(name: SourceName) -> Self {
        Self { name, is_paused: false, pending: 0, retrying: 0, dead: 0 }
    }
}

/// What a [`Tally`] counts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// All sources and all deliveries.
    Everything,
    /// One source.
    Source(SourceName),
    /// One source's requests that were refused for one reason.
    Refusals(SourceName, RefusalReason),
}

impl Subject {
    /// The form that a store saves.
    pub fn to_stored(&self) -> String {
        match self {
            Self::Everything => String::new(),
            Self::Source(name) => name.to_string(),
            Self::Refusals(name, reason) => format!("{name}/{}", reason.as_str()),
        }
    }

    /// Restores what a store saved from [`Self::to_stored`].
    pub fn from_stored(text: &str) -> Option<Self> {
        Some(match text.split_once('/') {
            None if text.is_empty() => Self::Everything,
            None => Self::Source(SourceName::from_stored(text)),
            Some((name, reason)) => {
                Self::Refusals(SourceName::from_stored(name), RefusalReason::from_name(reason)?)
            }
        })
    }
}

/// What happened in one period.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tally {
    /// What is counted.
    pub subject: Subject,
    /// When the period began, in whole seconds.
    pub start: SystemTime,
    /// The counts.
    pub counts: Counts,
}

impl Tally {
    /// The tally of everything, in the period that began then.
    pub fn new(start: SystemTime, counts: Counts) -> Self {
        Self { subject: Subject::Everything, start, counts }
    }
}

/// The counts of a [`Tally`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// New events that were received.
    pub accepted: u64,
    /// Copies of known events.
    pub duplicate: u64,
    /// Requests that got no success.
    pub refused: u64,
    /// Deliveries that succeeded.
    pub delivered: u64,
    /// Deliveries that used up their attempts.
    pub failed: u64,
    /// Received events whose handler succeeded.
    pub handled: u64,
    /// Attempts at received events that failed, and will be repeated.
    pub retried: u64,
    /// Received events that were rejected, or used up their attempts.
    pub dead: u64,
}

/// In the order of the fields.
impl From<Counts> for [u64; 8] {
    fn from(counts: Counts) -> Self {
        let Counts { accepted, duplicate, refused, delivered, failed, handled, retried, dead } =
            counts;
        [accepted, duplicate, refused, delivered, failed, handled, retried, dead]
    }
}

impl From<[u64; 8]> for Counts {
    fn from(counts: [u64; 8]) -> Self {
        let [accepted, duplicate, refused, delivered, failed, handled, retried, dead] = counts;
        Self { accepted, duplicate, refused, delivered, failed, handled, retried, dead }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        let (own, more) = (<[u64; 8]>::from(*self), <[u64; 8]>::from(more));
        *self = std::array::from_fn(|index| own[index].saturating_add(more[index])).into();
    }
}
