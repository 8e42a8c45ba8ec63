//! The life of one leased job.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use webhook_core::store::{Fenced, StoreError};

use super::leases::{Hold, Leases};
use super::{Slot, Work};
use crate::backoff::persist;
use crate::batcher::{BatchWrite, Batcher};

/// How long to keep trying to record an outcome while the store is down. After that the lease is
/// left to expire, and the job will run again.
const SETTLE_PATIENCE: Duration = Duration::from_secs(300);

/// What the jobs of one loop share.
pub(super) struct Context<W: Work> {
    pub(super) work: Arc<W>,
    pub(super) leases: Leases,
    /// Cancelled when shutdown's grace period is over, which makes the running jobs stop and
    /// release their leases.
    pub(super) interrupt: CancellationToken,
    outcomes: Batcher<Outcomes<W>>,
}

/// What a job tells the loop at its end.
pub(super) struct Finished<W: Work> {
    pub(super) slot: Slot<W>,
    pub(super) has_succeeded: bool,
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
        slot: Slot<W>,
        asked_at: Instant,
    ) -> impl Future<Output = Finished<W>> + use<W> {
        let (context, hold) = (Arc::clone(self), self.leases.hold(W::lease_of(&job), asked_at));
        async move {
            // A handler's panic is caught inside `Work::run`, but a store can panic too. The loop
            // must still get `Finished`, or this job's slot would be held for ever.
            let ended = AssertUnwindSafe(context.finish(job, hold)).catch_unwind().await;
            Finished { slot, has_succeeded: ended.unwrap_or(false) }
        }
    }

    /// Answers whether the job succeeded.
    async fn finish(&self, job: W::Job, mut hold: Hold) -> bool {
        let lease = hold.lease();
        let settlement = tokio::select! {
            biased;
            settlement = self.work.run(&job) => match settlement {
                Some(settlement) => settlement,
                None => return true,
            },
            () = self.interrupt.cancelled() => W::release(lease),
            () = hold.lost() => {
                tracing::warn!(lease.sequence, "the lease was lost, so its work was stopped");
                return false;
            }
        };
        let rows = 1 + W::follow_ups(&settlement).len();
        let record = || self.outcomes.submit_for(None, rows, vec![settlement.clone()]);
        match persist(SETTLE_PATIENCE, record).await {
            Ok(answers) if answers == [Fenced::Applied] => {
                return self.work.settled(&job, &settlement);
            }
            Ok(_) => {
                tracing::warn!(lease.sequence, "the lease was lost, so its outcome is ignored")
            }
            Err(error) => tracing::error!(lease.sequence, %error, "cannot record an outcome"),
        }
        false
    }
}

struct Outcomes<W>(Arc<W>);

impl<W: Work> BatchWrite for Outcomes<W> {
    type Item = W::Settlement;
    type Answer = Fenced;

    async fn write(&self, settlements: &[W::Settlement]) -> Result<Vec<Fenced>, StoreError> {
        self.0.settle(settlements).await
    }

    fn bytes(settlement: &W::Settlement) -> usize {
        W::follow_ups(settlement).iter().map(|one| one.payload.len()).sum()
    }
}
