//! The life of one leased job.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use webhook_core::store::{Fenced, StoreError};

use super::Work;
use super::leases::{Hold, Leases};
use crate::backoff::persist;
use crate::batcher::{BatchWrite, Batcher};

/// How long to keep trying to record an outcome while the store is down. After that the lease is
/// left to expire, and the job will run again.
const SETTLE_PATIENCE: Duration = Duration::from_secs(300);
/// A retry that is further off than this gets no alarm. The next poll finds it, and beside so long
/// a wait the delay does not matter.
const LONGEST_ALARM: Duration = Duration::from_secs(60);

/// What the jobs of one loop share.
pub(super) struct Context<W: Work> {
    pub(super) work: Arc<W>,
    pub(super) leases: Leases,
    /// Cancelled when shutdown's grace period is over, which makes the running jobs stop and
    /// release their leases.
    pub(super) interrupt: CancellationToken,
    outcomes: Batcher<Outcomes<W>>,
}

/// What a job tells the loop at its end: the payload bytes that it frees, and when its retry is
/// due.
pub(super) struct Finished {
    pub(super) bytes: usize,
    pub(super) due_again: Option<Instant>,
}

impl<W: Work> Context<W> {
    pub(super) fn new(work: W, lease: Duration) -> Self {
        let work = Arc::new(work);
        Self {
            outcomes: Batcher::new(Outcomes(Arc::clone(&work))),
            work,
            leases: Leases::new(lease),
            interrupt: CancellationToken::new(),
        }
    }

    /// Returns the future that runs the job and records its outcome. The job's lease is renewed
    /// from this call until that future ends or is dropped.
    pub(super) fn start(
        self: &Arc<Self>,
        job: W::Job,
        asked_at: Instant,
    ) -> impl Future<Output = Finished> + use<W> {
        let (lease, bytes) = W::describe(&job);
        let (context, hold) = (Arc::clone(self), self.leases.hold(lease, asked_at));
        async move {
            // A handler's panic is caught inside `Work::run`, but a store can panic too. The loop
            // must still get `Finished`, or this job's bytes would count against `max_bytes` for
            // ever.
            let wait = AssertUnwindSafe(context.finish(job, hold)).catch_unwind().await;
            let wait = wait.ok().flatten().filter(|wait| *wait <= LONGEST_ALARM);
            Finished { bytes, due_again: wait.map(|wait| Instant::now() + wait) }
        }
    }

    async fn finish(&self, job: W::Job, mut hold: Hold) -> Option<Duration> {
        let lease = hold.lease();
        let settlement = tokio::select! {
            biased;
            settlement = self.work.run(&job) => settlement?,
            () = self.interrupt.cancelled() => W::release(lease),
            () = hold.lost() => {
                tracing::warn!(lease.sequence, "the lease was lost, so its work was stopped");
                return None;
            }
        };
        match persist(SETTLE_PATIENCE, || self.outcomes.submit(vec![settlement.clone()])).await {
            Ok(answers) if answers == [Fenced::Applied] => {
                return self.work.settled(&job, &settlement);
            }
            Ok(_) => {
                tracing::warn!(lease.sequence, "the lease was lost, so its outcome is ignored")
            }
            Err(error) => tracing::error!(lease.sequence, %error, "cannot record an outcome"),
        }
        None
    }
}

struct Outcomes<W>(Arc<W>);

impl<W: Work> BatchWrite for Outcomes<W> {
    type Item = W::Settlement;
    type Answer = Fenced;

    async fn write(&self, settlements: &[W::Settlement]) -> Result<Vec<Fenced>, StoreError> {
        self.0.settle(settlements).await
    }

    // Outcomes need no limit in bytes: they are small, and each running job has at most one
    // waiting.
    fn bytes(_: &W::Settlement) -> usize {
        0
    }
}
