use std::ops::AddAssign;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use super::{Store, StoreError, Token};

/// Figures over all tenants, for the operator's overview and for metrics.
#[async_trait]
pub trait Statistics: Store {
    /// How things stand now. Each figure is counted up to `up_to`, so the cost is bounded.
    async fn summary(&self, up_to: u64) -> Result<Summary, StoreError>;

    /// Saves what one process has counted so far in each of these periods. A tally replaces the
    /// same writer's earlier one for the same start, so a repeat changes nothing.
    async fn save_tallies(&self, writer: Token, tallies: &[Tally]) -> Result<(), StoreError>;

    /// All writers' tallies that start at `since` or later, added up in periods of `width` that
    /// count from `since`. Oldest come first, and periods with no tally are left out.
    async fn read_tallies(
        &self,
        since: SystemTime,
        width: Duration,
    ) -> Result<Vec<Tally>, StoreError>;
}

/// How things stand.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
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
#[non_exhaustive]
pub struct Backlog {
    /// How many records there are.
    pub pending: u64,
    /// How long ago the oldest was received or published, on the store's clock.
    pub oldest: Option<Duration>,
}

/// What happened in one period.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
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
#[non_exhaustive]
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
