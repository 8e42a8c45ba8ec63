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
    lease: Timeout,
    pub(super) timeout: Timeout,
    concurrency: Count<10_000>,
    shutdown_grace: Wait,
}

impl Default for WorkerConfig {
    fn default() -> Self {
        Self {
            retry: None,
            lease: Timeout::seconds(30),
            timeout: Timeout::seconds(300),
            concurrency: Count(64),
            shutdown_grace: Wait(Duration::from_secs(5)),
        }
    }
}

impl WorkerConfig {
    /// A worker with these settings and no handlers yet.
    pub(crate) fn worker<S: Inbox>(&self, store: S) -> Worker<S> {
        Worker::new(store)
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
