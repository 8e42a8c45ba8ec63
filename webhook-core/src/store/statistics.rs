//! Figures over all tenants, for the operator's overview and for metrics.

use std::ops::AddAssign;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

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
    /// How long ago the oldest was received or published, on the store's clock.
    pub oldest: Option<Duration>,
}

/// What happened in one period.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tally {
    /// When the period began, in whole seconds.
    pub start: SystemTime,
    /// The counts.
    pub counts: Counts,
}

impl Tally {
    /// The tally of the period that began then.
    pub fn new(start: SystemTime, counts: Counts) -> Self {
        Self { start, counts }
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
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.accepted = self.accepted.saturating_add(more.accepted);
        self.duplicate = self.duplicate.saturating_add(more.duplicate);
        self.refused = self.refused.saturating_add(more.refused);
        self.delivered = self.delivered.saturating_add(more.delivered);
        self.failed = self.failed.saturating_add(more.failed);
    }
}

/// Counts that this process has not saved yet, so that no request costs a write of its own.
///
/// A store keeps one and shares it between its clones. Callers count; the store need not.
#[derive(Debug, Clone, Default)]
pub struct Activity(Arc<Mutex<Counts>>);

impl Activity {
    /// Adds to the counts.
    pub fn count(&self, add: impl FnOnce(&mut Counts)) {
        add(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner));
    }

    /// Takes the counts, and starts again from zero.
    pub fn take(&self) -> Counts {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
