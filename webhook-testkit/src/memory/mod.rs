mod dedup;
mod inbox;
mod outbox;
mod queue;
mod records;
mod retention;
mod statistics;
mod transaction;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use webhook_core::Clock;
use webhook_core::store::{Activity, Signal, Store, StoreError};
use webhook_core::time::{LONGEST_WAIT, SystemClock};

pub use self::transaction::MemoryConnection;
use crate::lock;

/// A store in memory, with every role. It is the model that other stores are compared with.
///
/// The same calls at the same times get the same answers. Clones share the records. Nothing is
/// ever dropped to make room, so it is for tests only.
#[derive(Clone)]
pub struct MemoryStore {
    state: Arc<Mutex<State>>,
    clock: Arc<dyn Clock>,
    inbox_signal: Signal,
    outbox_signal: Signal,
    activity: Activity,
}

#[derive(Default)]
struct State {
    records: BTreeMap<String, records::Expiring>,
    claims: dedup::Claims,
    inbox: inbox::Events,
    outbox: outbox::Records,
    tallies: statistics::Tallies,
    writes: Vec<String>,
}

impl MemoryStore {
    /// An empty store on the system's clock.
    pub fn new() -> Self {
        Self::with_clock(SystemClock)
    }

    /// An empty store that measures leases and due times on this clock.
    pub fn with_clock(clock: impl Clock) -> Self {
        let clock: Arc<dyn Clock> = Arc::new(clock);
        Self {
            state: Arc::default(),
            activity: Activity::with_clock(Arc::clone(&clock)),
            clock,
            inbox_signal: Signal::default(),
            outbox_signal: Signal::default(),
        }
    }

    /// Every operation is one call of this, which is what makes it atomic.
    fn atomically<T>(&self, operation: impl FnOnce(&mut State, SystemTime) -> T) -> T {
        let mut state = lock(&self.state);
        operation(&mut state, self.clock.now())
    }
}

fn later(now: SystemTime, wait: Duration) -> SystemTime {
    now + wait.min(LONGEST_WAIT)
}

fn count(records: impl Iterator, up_to: u64) -> u64 {
    (records.count() as u64).min(up_to)
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").field("clock", &self.clock).finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn ping(&self) -> Result<(), StoreError> {
        Ok(())
    }

    fn is_ephemeral(&self) -> bool {
        true
    }

    fn activity(&self) -> Option<&Activity> {
        Some(&self.activity)
    }
}
