//! What happened, as those outside the store saw it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use webhook_kit::testkit::{ManualClock, Operation};
use webhook_kit::{Bytes, Clock, Key};

use crate::customers::Customer;
use crate::scenario::STORM;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) at: Duration,
    pub(crate) step: Step,
}

/// `event` is always the provider's id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Step {
    Answered {
        node: usize,
        event: String,
        status: u16,
    },
    SecondCommitBegan {
        node: usize,
        /// Whether a copy of one of its events is in the commit beside it.
        shares_an_event: bool,
    },
    /// One request leased [`CROWD`](crate::scenario::CROWD) events or more.
    CrowdLeased {
        node: usize,
    },
    /// As many calls began in one instant, as they do when they were leased together.
    CrowdCalled {
        node: usize,
    },
    HandlerBegan {
        node: usize,
        event: String,
        payload: Bytes,
        effect_key: Key,
    },
    HandlerSucceeded {
        event: String,
    },
    HandlerRejected {
        event: String,
    },
    HandlerFailed {
        event: String,
    },
    HandlerPanicked {
        event: String,
    },
    FollowUpBegan {
        parent: Option<Key>,
        /// The attempt of its parent that left it.
        left_by: u32,
    },
    CallBegan {
        node: usize,
        customer: Customer,
        event: String,
        payload: Bytes,
        in_flight: usize,
    },
    /// Another call to the ordered endpoint was running, on any node.
    CallOverlapped {
        event: String,
    },
    CallEnded {
        customer: Customer,
        event: String,
        status: Option<u16>,
    },
    StoreFailed {
        node: usize,
        operation: Operation,
    },
    ReplyLost {
        node: usize,
        operation: Operation,
    },
    StoreSlow {
        node: usize,
        operation: Operation,
    },
    Crashed {
        node: usize,
    },
    Stalled {
        node: usize,
        time: Duration,
    },
    ShutdownBegan {
        node: usize,
    },
    ShutdownEnded {
        node: usize,
        took: Duration,
    },
}

impl Step {
    fn kind(&self) -> Option<&'static str> {
        Some(match self {
            Self::Answered { status: 200, .. } => "requests acknowledged",
            Self::Answered { .. } => "requests refused",
            Self::SecondCommitBegan { shares_an_event: true, .. } => {
                "second commits in flight, with copies of one event in both"
            }
            Self::SecondCommitBegan { .. } => "second commits in flight, of other events",
            Self::CrowdLeased { .. } => "leases of three events or more",
            Self::CrowdCalled { .. } => "starts of three calls or more",
            Self::HandlerBegan { .. } => "handlers run",
            Self::HandlerFailed { .. } | Self::HandlerRejected { .. } => "handler failures",
            Self::HandlerPanicked { .. } => "handler panics",
            Self::FollowUpBegan { .. } => "follow-ups run",
            Self::CallBegan { .. } => "calls to endpoints",
            Self::StoreFailed { .. } => "store errors before the write",
            Self::ReplyLost { .. } => "store errors after the write",
            Self::StoreSlow { .. } => "slow store calls",
            Self::Crashed { .. } => "crashes",
            Self::Stalled { .. } => "stalls",
            Self::ShutdownEnded { .. } => "clean shutdowns",
            Self::HandlerSucceeded { .. }
            | Self::CallOverlapped { .. }
            | Self::CallEnded { .. }
            | Self::ShutdownBegan { .. } => {
                return None;
            }
        })
    }
}

/// The world's clock, and the steps so far. Clones share both.
#[derive(Debug, Clone)]
pub(crate) struct Recorder {
    pub(crate) clock: ManualClock,
    start: SystemTime,
    entries: Arc<Mutex<Vec<Entry>>>,
    /// Each running call to the ordered endpoint holds a weak reference to this.
    pub(crate) ordered_calls: Arc<()>,
}

impl Recorder {
    pub(crate) fn new() -> Self {
        let start = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        Self {
            clock: ManualClock::starting_at(start),
            start,
            entries: Arc::default(),
            ordered_calls: Arc::default(),
        }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.clock.now().duration_since(self.start).unwrap_or_default()
    }

    pub(crate) fn is_stormy(&self) -> bool {
        self.elapsed() < STORM
    }

    pub(crate) fn record(&self, step: Step) {
        let at = self.elapsed();
        self.entries().push(Entry { at, step });
    }

    pub(crate) fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How many times each kind of thing happened, and in how many seeds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Totals(BTreeMap<&'static str, (u64, u64)>);

impl Totals {
    pub(crate) fn of(history: &[Entry], has_neighbours: bool) -> Self {
        let mut counts = BTreeMap::new();
        let kinds = history.iter().filter_map(|entry| entry.step.kind());
        for kind in kinds.chain(has_neighbours.then_some("scenes with neighbours")) {
            counts.entry(kind).or_insert((0, 1)).0 += 1;
        }
        Self(counts)
    }

    /// The kinds that happened at all, each with the number of seeds that had it.
    pub fn kinds(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.0.iter().map(|(kind, (_, seeds))| (*kind, *seeds))
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, more: Self) {
        for (kind, (times, seeds)) in more.0 {
            let sum = self.0.entry(kind).or_default();
            *sum = (sum.0 + times, sum.1 + seeds);
        }
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:>12} {:>9}", "times", "seeds")?;
        let mut rows = self.0.iter();
        rows.try_for_each(|(kind, (times, seeds))| writeln!(f, "{times:>12} {seeds:>9} {kind}"))
    }
}
