//! What a seed chooses before anything runs, and the settings that every seed shares.

use std::time::Duration;

pub(crate) const NODES: usize = 3;
/// Events and faults come for this long. Then all that is unfinished must finish.
pub(crate) const STORM: Duration = Duration::from_secs(15);
pub(crate) const CALM: Duration = Duration::from_secs(300);

pub(crate) const LEASE: Duration = Duration::from_secs(2);
pub(crate) const GRACE: Duration = Duration::from_secs(1);
pub(crate) const HANDLER_TIMEOUT: Duration = Duration::from_secs(4);
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(3);
pub(crate) const RETRY_WAITS: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(2)];
pub(crate) const MAX_ATTEMPTS: usize = RETRY_WAITS.len() + 1;
pub(crate) const DISABLE_AFTER: u32 = 3;
pub(crate) const CALLS_PER_ENDPOINT: usize = 2;
/// The lease loop treats jobs differently when at least this many were leased together.
pub(crate) const CROWD: usize = 3;

/// How often each kind of fault strikes. Each seed leaves some kinds out, so that one kind's
/// effects cannot hide another's.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rates {
    /// Per request.
    pub(crate) lost_acknowledgement: f64,
    pub(crate) duplicate: f64,
    /// Per call to the store.
    pub(crate) store_error: f64,
    pub(crate) lost_reply: f64,
    pub(crate) slow_store: f64,
    /// Per run of a handler.
    pub(crate) handler_failure: f64,
    /// Per node and second.
    pub(crate) crash: f64,
    pub(crate) stall: f64,
    pub(crate) shutdown: f64,
}

impl Rates {
    pub(crate) fn choose() -> Self {
        let up_to = |most: f64| if chance(0.6) { fastrand::f64() * most } else { 0.0 };
        Self {
            lost_acknowledgement: up_to(0.4),
            duplicate: up_to(0.5),
            store_error: up_to(0.3),
            lost_reply: up_to(0.3),
            slow_store: up_to(0.1),
            handler_failure: up_to(0.7),
            crash: up_to(0.3),
            stall: up_to(0.3),
            shutdown: up_to(0.3),
        }
    }

    /// Whether a call can start or go on well after the store has leased it.
    pub(crate) fn can_delay_calls(&self) -> bool {
        self.store_error + self.lost_reply + self.slow_store + self.stall > 0.0
    }

    /// Whether a lease can run out through no fault of the worker's.
    pub(crate) fn can_expire_leases(&self) -> bool {
        self.store_error + self.lost_reply + self.slow_store + self.crash + self.stall > 0.0
    }
}

pub(crate) fn chance(probability: f64) -> bool {
    fastrand::f64() < probability
}

/// A random time up to `most`, in whole milliseconds like tokio's timers.
pub(crate) fn up_to(most: Duration) -> Duration {
    Duration::from_millis(fastrand::u64(0..=most.as_millis() as u64))
}
