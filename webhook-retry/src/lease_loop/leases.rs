//! Keeps the leases of running jobs alive, all in one call to the store.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout_at};
use webhook_core::store::{Fenced, Lease};

use super::Work;
use crate::lock;

/// When each lease ends at the earliest. It is counted from the request and not from the reply, so
/// that a job stops here before the store can give it to another process.
type Ends = Arc<Mutex<BTreeMap<Lease, watch::Sender<Instant>>>>;

pub(super) struct Leases {
    ends: Ends,
    duration: Duration,
}

impl Leases {
    pub(super) fn new(duration: Duration) -> Self {
        Self { ends: Ends::default(), duration }
    }

    pub(super) fn hold(&self, lease: Lease, asked_at: Instant) -> Hold {
        let (sender, end) = watch::channel(asked_at + self.duration);
        lock(&self.ends).insert(lease, sender);
        Hold { lease, end, ends: Arc::clone(&self.ends) }
    }

    pub(super) async fn keep_alive(&self, work: &impl Work) -> Infallible {
        let mut next = Instant::now() + self.renewal_period();
        loop {
            sleep_until(next).await;
            let asked_at = Instant::now();
            next = asked_at + self.renewal_period();
            let leases: Vec<_> = lock(&self.ends).keys().copied().collect();
            if leases.is_empty() {
                continue;
            }
            match work.extend(&leases, self.duration).await {
                Ok(answers) => self.record(&leases, &answers, asked_at),
                Err(error) => {
                    tracing::warn!(%error, "cannot renew leases; trying again");
                    next = Instant::now() + self.duration / 10;
                }
            }
        }
    }

    pub(super) fn renewal_period(&self) -> Duration {
        self.duration / 3
    }

    fn record(&self, leases: &[Lease], answers: &[Fenced], asked_at: Instant) {
        let ends = lock(&self.ends);
        for (lease, answer) in leases.iter().zip(answers) {
            if let Some(end) = ends.get(lease) {
                // A lease that the store refused gets an end in the past, which stops its job.
                end.send_replace(if *answer == Fenced::Applied {
                    asked_at + self.duration
                } else {
                    asked_at
                });
            }
        }
    }
}

/// A guard for one running job's lease, which is renewed until the guard is dropped.
pub(super) struct Hold {
    lease: Lease,
    end: watch::Receiver<Instant>,
    ends: Ends,
}

impl Hold {
    pub(super) fn lease(&self) -> Lease {
        self.lease
    }

    /// Completes when the store refuses the lease, or when it runs out with no word from the
    /// store. Either way another process may have the job by now.
    pub(super) async fn lost(&mut self) {
        loop {
            let end = *self.end.borrow_and_update();
            if !matches!(timeout_at(end, self.end.changed()).await, Ok(Ok(()))) {
                return;
            }
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        lock(&self.ends).remove(&self.lease);
    }
}
