//! The life of one leased job.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use webhook_core::store::{Fenced, StoreError};

use super::ahead::{self, Ahead};
use super::leases::{Hold, Leases};
use super::{Settings, Slot, Success, Work};
use crate::backoff::persist;
use crate::batcher::{BatchWrite, Batcher};

/// How long to keep trying to record an outcome while the store is down. After that the lease is
/// left to expire, and the job will run again.
const SETTLE_PATIENCE: Duration = Duration::from_secs(300);
/// A job with a larger payload keeps its slot to its end, so that the limit in bytes still bounds memory.
const SMALL_PAYLOAD: usize = 64 << 10;

/// What the jobs of one loop share.
pub(super) struct Context<W: Work> {
    pub(super) work: Arc<W>,
    pub(super) leases: Leases,
    /// Cancelled when shutdown's grace period is over, which makes the running jobs stop and
    /// release their leases.
    pub(super) interrupt: CancellationToken,
    pub(super) ahead: Option<Ahead<W>>,
    outcomes: Batcher<Outcomes<W>>,
    freed: mpsc::UnboundedSender<Freed<W>>,
    /// Bounds the jobs that have given up their slots, and whose outcomes are not recorded yet.
    unrecorded: Semaphore,
}

/// A slot that a job gives back to the loop.
pub(super) struct Freed<W: Work> {
    pub(super) slot: Slot<W>,
    pub(super) has_succeeded: bool,
}

impl<W: Work> Context<W> {
    pub(super) fn new(work: W, settings: Settings, freed: mpsc::UnboundedSender<Freed<W>>) -> Self {
        let work = Arc::new(work);
        Self {
            outcomes: Batcher::new(Outcomes(Arc::clone(&work))),
            ahead: work.leases_ahead().then(Ahead::new),
            work,
            leases: Leases::new(settings.lease),
            interrupt: CancellationToken::new(),
            freed,
            unrecorded: Semaphore::new(settings.concurrency),
        }
    }

    /// Returns the future that waits for the job's slot, runs the job and records its outcome. The
    /// job's lease is renewed from this call until that future ends or is dropped.
    ///
    /// If it `may_free_early`, a job that succeeds gives its slot back at once. The store then leases
    /// the next jobs while it records this one, instead of committing the two in turn.
    pub(super) fn start(
        self: &Arc<Self>,
        job: W::Job,
        turn: oneshot::Receiver<Slot<W>>,
        asked_at: Instant,
        may_free_early: bool,
    ) -> impl Future<Output = ()> + use<W> {
        let (context, hold) = (Arc::clone(self), self.leases.hold(W::lease_of(&job), asked_at));
        // Spawning copies a future a dozen times, and this one has some kilobytes.
        Box::pin(async move {
            match wait_for(turn).await {
                Some(slot) => context.run_in(slot, job, hold, may_free_early).await,
                None => drop(context.record(&job, W::release(hold.lease())).await),
            }
        })
    }

    async fn run_in(&self, slot: Slot<W>, job: W::Job, hold: Hold, may_free_early: bool) {
        let is_small = W::slot_of(&job).bytes <= SMALL_PAYLOAD;
        let could_wait = is_small && W::can_wait(&job) && !self.work.is_last_attempt(&job);
        let (mut slot, (success, succeeded)) = (Some(slot), oneshot::channel());
        let mut free = |has_succeeded| {
            let slot = slot.take().and_then(|slot| match &self.ahead {
                Some(ahead) => ahead.pass_on(slot, has_succeeded && could_wait),
                None => Some(slot),
            });
            let _loop_has_ended = slot.map(|slot| self.freed.send(Freed { slot, has_succeeded }));
        };
        // A handler's panic is caught inside `Work::run`, but a store can panic too. The loop must
        // still get the slot back.
        let ending = AssertUnwindSafe(self.finish(job, hold, Success(success))).catch_unwind();
        let freeing = async {
            if may_free_early && is_small && succeeded.await.is_ok() {
                let _place = self.unrecorded.acquire().await;
                free(true);
                pending::<()>().await;
            }
            pending().await
        };
        let ended = tokio::select! {
            biased;
            ended = ending => ended,
            never = freeing => never,
        };
        free(ended.unwrap_or(false));
    }

    /// Answers whether the job succeeded.
    async fn finish(&self, job: W::Job, mut hold: Hold, success: Success) -> bool {
        let lease = hold.lease();
        // Shutdown interrupts only the job's own work. An outcome that is known must still be recorded.
        let working = async {
            let mut settlement = tokio::select! {
                biased;
                settlement = self.work.run(&job, success) => settlement?,
                () = self.interrupt.cancelled() => return Some(W::release(lease)),
            };
            self.work.add_notices(&job, &mut settlement).await;
            Some(settlement)
        };
        let settlement = tokio::select! {
            biased;
            settlement = working => match settlement {
                Some(settlement) => settlement,
                None => return true,
            },
            () = hold.lost() => {
                tracing::warn!(lease.sequence, "the lease was lost, so its work was stopped");
                return false;
            }
        };
        self.record(&job, settlement).await
    }

    async fn record(&self, job: &W::Job, settlement: W::Settlement) -> bool {
        let lease = W::lease_of(job);
        let rows = 1 + W::follow_ups(&settlement).len();
        let record = || self.outcomes.submit_for(None, rows, vec![settlement.clone()]);
        match persist(SETTLE_PATIENCE, record).await {
            Ok(answers) if answers == [Fenced::Applied] => {
                return self.work.settled(job, &settlement);
            }
            Ok(_) => {
                tracing::warn!(lease.sequence, "the lease was lost, so its outcome is ignored")
            }
            Err(error) => tracing::error!(lease.sequence, %error, "cannot record an outcome"),
        }
        false
    }
}

async fn wait_for<T>(mut turn: oneshot::Receiver<T>) -> Option<T> {
    if let Ok(given) = timeout(ahead::PATIENCE, &mut turn).await {
        return given.ok();
    }
    // A slot that came at the last moment must not be dropped.
    turn.close();
    turn.try_recv().ok()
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
