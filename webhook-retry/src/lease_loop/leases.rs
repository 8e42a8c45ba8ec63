//! Keeps the leases of running jobs alive, all in one call to the store.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use webhook_core::store::{Fenced, Lease};

use super::Work;
use crate::lock;

/// When each lease ends, as far as this process knows.
type Ends = Arc<Mutex<BTreeMap<Lease, watch::Sender<Instant>>>>;

pub(super) struct Leases {
    ends: Ends,
    duration: Duration,
}

impl Leases {
    pub(super) fn new(duration: Duration) -> Self {
        Self { ends: Ends::default(), duration }
    }

    pub(super) fn hold(&self, lease: Lease) -> Hold {
        let (sender, end) = watch::channel(Instant::now() + self.duration);
        lock(&self.ends).insert(lease, sender);
        Hold { lease, end, ends: Arc::clone(&self.ends) }
    }

    pub(super) async fn keep_alive(&self, work: &impl Work) -> Infallible {
        let mut pause = self.duration / 3;
        loop {
            sleep(pause).await;
            pause = self.duration / 3;
            let leases: Vec<_> = lock(&self.ends).keys().copied().collect();
            if leases.is_empty() {
                continue;
            }
            match work.extend(&leases, self.duration).await {
                Ok(answers) => self.record(&leases, &answers),
                Err(error) => {
                    tracing::warn!(%error, "cannot renew leases; trying again");
                    pause = self.duration / 10;
                }
            }
        }
    }

    fn record(&self, leases: &[Lease], answers: &[Fenced]) {
        let (now, ends) = (Instant::now(), lock(&self.ends));
        for (lease, answer) in leases.iter().zip(answers) {
            if let Some(end) = ends.get(lease) {
                end.send_replace(if *answer == Fenced::Applied {
                    now + self.duration
                } else {
                    now
                });
            }
        }
    }
}

/// Keeps one lease among those that are renewed.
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
