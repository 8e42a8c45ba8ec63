//! The `[worker]` table.

use std::time::Duration;

use serde::Deserialize;
use webhook_kit::store::Inbox;
use webhook_kit::{ClaimPolicy, Worker};

use super::values::{Count, Timeout, Wait, schedule};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct WorkerConfig {
    retry: Option<Vec<Wait>>,
    postpone_up_to: Wait,
    lease: Timeout,
    pub(super) timeout: Timeout,
    concurrency: Count<10_000>,
    shutdown_grace: Wait,
}

impl Default for WorkerConfig {
    fn default() -> Self {
        Self {
            retry: None,
            postpone_up_to: Wait(Duration::from_hours(24)),
            lease: Timeout::seconds(30),
            timeout: Timeout::seconds(300),
            concurrency: Count(64),
            shutdown_grace: Wait(Duration::from_secs(5)),
        }
    }
}

impl WorkerConfig {
    pub(crate) fn apply_to<S: Inbox>(&self, worker: Worker<S>) -> Worker<S> {
        worker
            .postpone_up_to(self.postpone_up_to.0)
            .retry(self.retry.as_deref().map(schedule).unwrap_or_default())
            .lease(self.lease.0)
            .timeout(self.timeout.0)
            .concurrency(self.concurrency.0)
            .shutdown_grace(self.shutdown_grace())
    }

    /// The same settings for inline mode.
    pub(crate) fn claims(&self) -> ClaimPolicy {
        ClaimPolicy::default().lease(self.lease.0).timeout(self.timeout.0)
    }

    pub(crate) fn shutdown_grace(&self) -> Duration {
        self.shutdown_grace.0
    }
}
