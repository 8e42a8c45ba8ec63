//! The loop under the worker and the dispatcher: lease what can start now, keep the leases alive,
//! record the outcomes, and hand back the rest at shutdown.

mod job;
mod leases;
mod settings;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use webhook_core::store::{Fenced, Lease, Signal, StoreError, StoreErrorKind};

use self::job::{Context, Finished};
pub(crate) use self::settings::Settings;
use crate::RunError;
use crate::backoff::pause_after;

/// How long shutdown waits for the store. It may wait twice: for a lease request that is in flight,
/// and after the grace period for the last outcomes to be recorded.
const LAST_WRITES: Duration = Duration::from_secs(5);
/// An alarm wakes the loop when a retry that this process scheduled falls due, so that the retry
/// need not wait for the next poll. At most this many are kept, and polling finds the other
/// retries.
const MAX_ALARMS: usize = 1_024;
/// A lease request that finds this many jobs, or fills all its room, shows that the loop is under
/// load. The loop then pauses before the next request; see [`Pump::gather`].
const SIGN_OF_LOAD: usize = 8;
/// A lease request has a fixed cost, which its jobs share. With more jobs than this, each one's
/// share is so small that waiting to make the request larger gains nothing.
const LARGE_REQUEST: usize = 64;
/// A lease request that finds jobs and takes longer than this shows that the store is slow.
const SLOW_REQUEST: Duration = Duration::from_millis(50);
/// The longest pause of [`Pump::gather`].
const LONGEST_GATHER: Duration = Duration::from_millis(2);

/// What the loop runs: received events for a worker, or deliveries for a dispatcher. A job is one
/// such record while it is leased.
pub(crate) trait Work: Send + Sync + 'static {
    type Request: Send + Sync + 'static;
    type Job: Send + Sync + 'static;
    type Settlement: Clone + Send + Sync + 'static;

    fn signal(&self) -> &Signal;

    /// What to ask the store for, or `None` if nothing can start.
    fn plan(
        &self,
        room: Room,
    ) -> impl Future<Output = Result<Option<Self::Request>, StoreError>> + Send;

    /// Marks the request as a repeat of one whose reply was lost. The store then returns the
    /// records that its token already holds, if there are any, instead of leasing more.
    fn repeat(request: Self::Request) -> Self::Request;

    fn lease(
        &self,
        request: &Self::Request,
    ) -> impl Future<Output = Result<Vec<Self::Job>, StoreError>> + Send;

    /// The job's lease, and the size of its payload.
    fn describe(job: &Self::Job) -> (Lease, usize);

    /// Runs the job, and returns the outcome to record. `None` means that there is none, as when a
    /// handler's own transaction has recorded it.
    ///
    /// The job is only borrowed, so that what it owns, such as a dispatcher's slot, is held until
    /// the outcome is recorded.
    fn run(&self, job: &Self::Job) -> impl Future<Output = Option<Self::Settlement>> + Send;

    /// The settlement that hands an unfinished job back: it is due at once, and is charged no
    /// attempt.
    fn release(lease: Lease) -> Self::Settlement;

    /// Is called once the store has recorded the settlement. If that scheduled a retry, it returns
    /// the wait, so that the loop can set an alarm.
    fn settled(&self, job: &Self::Job, settlement: &Self::Settlement) -> Option<Duration>;

    fn extend(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> impl Future<Output = Result<Vec<Fenced>, StoreError>> + Send;

    fn settle(
        &self,
        settlements: &[Self::Settlement],
    ) -> impl Future<Output = Result<Vec<Fenced>, StoreError>> + Send;
}

/// How much more can start now, and how long to lease it for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Room {
    pub(crate) jobs: usize,
    pub(crate) bytes: usize,
    pub(crate) lease: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Until {
    Stopped,
    Idle,
}

/// Runs `work`, and cancels `stop` once `shutdown` completes.
pub(crate) async fn stopping_at<T>(
    shutdown: impl Future,
    stop: &CancellationToken,
    work: impl Future<Output = T>,
) -> T {
    let mut work = pin!(work);
    tokio::select! {
        biased;
        _ = shutdown => stop.cancel(),
        done = &mut work => return done,
    }
    work.await
}

pub(crate) async fn run<W: Work>(
    work: W,
    settings: Settings,
    until: Until,
    stop: &CancellationToken,
) -> Result<(), RunError> {
    let context = Arc::new(Context::new(work, settings.lease));
    let mut pump = Pump {
        context: Arc::clone(&context),
        settings,
        jobs: JoinSet::new(),
        bytes: 0,
        unanswered: None,
        leased_from: Instant::now(),
        is_store_slow: false,
        alarms: BinaryHeap::new(),
    };
    let pumping = async {
        let result = pump.take_work(until, stop).await;
        pump.wind_down().await;
        result
    };
    tokio::select! {
        biased;
        never = context.leases.keep_alive(&*context.work) => match never {},
        result = pumping => result,
    }
}

/// The state of one running loop.
struct Pump<W: Work> {
    context: Arc<Context<W>>,
    settings: Settings,
    jobs: JoinSet<Finished>,
    /// The size of the running jobs' payloads.
    bytes: usize,
    /// A lease request that is in flight, or whose reply was lost. The store may have leased
    /// records to it, so it is repeated before any new one is made. Otherwise those records would
    /// wait for their leases to expire, which costs an event an attempt.
    unanswered: Option<W::Request>,
    /// When the latest lease request was first sent, or its leases were last renewed. They cannot
    /// have begun earlier, so their ends are counted from here.
    leased_from: Instant,
    /// Whether the latest lease request took longer than [`SLOW_REQUEST`]. That happens on Postgres
    /// while an old snapshot keeps finished queue rows from being vacuumed, since every request
    /// must step over them. The cost is the same however few jobs are asked for, so the loop then
    /// asks for all its free slots at once.
    is_store_slow: bool,
    /// When the retries that this loop scheduled fall due, the earliest first.
    alarms: BinaryHeap<Reverse<Instant>>,
}

impl<W: Work> Pump<W> {
    async fn take_work(&mut self, until: Until, stop: &CancellationToken) -> Result<(), RunError> {
        let (mut failures, mut has_worked) = (0, false);
        while !stop.is_cancelled() {
            self.reap();
            // Listen before asking, so that work that arrives in between is not missed.
            let new_work = self.context.work.signal().listen();
            let asked_at = Instant::now();
            let (mut wake_at, mut is_listening) = (asked_at + self.settings.poll_interval, false);
            if let Some(room) = self.room() {
                match self.lease_and_start(room, stop).await {
                    Ok(started) => {
                        (failures, has_worked, is_listening) = (0, true, true);
                        if (room.jobs.min(SIGN_OF_LOAD)..=LARGE_REQUEST).contains(&started) {
                            self.gather().await;
                        }
                        if started > 0 {
                            continue;
                        } else if until == Until::Idle && self.jobs.is_empty() {
                            break;
                        }
                        wake_at = self.next_alarm(asked_at).map_or(wake_at, |at| at.min(wake_at));
                    }
                    Err(error) => {
                        let is_not_set_up = error.kind() == StoreErrorKind::Misconfigured;
                        if until == Until::Idle || (is_not_set_up && !has_worked) {
                            return Err(error.into());
                        }
                        failures += 1;
                        if u32::is_power_of_two(failures) {
                            tracing::warn!(%error, failures, "cannot lease work; trying again");
                        }
                        wake_at = Instant::now() + pause_after(failures);
                    }
                }
            }
            tokio::select! {
                biased;
                () = stop.cancelled() => {}
                Some(finished) = self.jobs.join_next() => self.account_for(finished.ok()),
                () = new_work, if is_listening => {}
                () = sleep_until(wake_at) => {}
            }
        }
        Ok(())
    }

    /// Waits until three quarters of the running jobs have finished, or for [`LONGEST_GATHER`].
    ///
    /// A lease request costs the store as much as several jobs do. Without this pause, a busy loop
    /// would make a request for every slot or two that came free. With it, quick jobs finish and
    /// new work arrives, and one request serves them all.
    async fn gather(&mut self) {
        let few = self.jobs.len() / 4;
        let freeing = async {
            while self.jobs.len() > few {
                let finished = self.jobs.join_next().await;
                self.account_for(finished.and_then(Result::ok));
            }
        };
        let _too_slow = timeout(LONGEST_GATHER, freeing).await;
    }

    fn room(&self) -> Option<Room> {
        let free = self.settings.concurrency.saturating_sub(self.jobs.len());
        // A large concurrency is filled by about three requests instead of one. The jobs then
        // finish at different times, and the store can lease one part while it records the outcomes
        // of another.
        let part = LARGE_REQUEST.max(self.settings.concurrency / 3);
        let jobs = if self.is_store_slow { free } else { free.min(part) };
        let bytes = self.settings.max_bytes.saturating_sub(self.bytes);
        (jobs > 0 && bytes > 0).then_some(Room { jobs, bytes, lease: self.settings.lease })
    }

    async fn lease_and_start(
        &mut self,
        room: Room,
        stop: &CancellationToken,
    ) -> Result<usize, StoreError> {
        // At shutdown, a request in flight gets time to finish. If it were dropped, the store might
        // still lease the records, and an event whose lease expires is charged an attempt.
        let jobs = tokio::select! {
            biased;
            jobs = self.lease(room) => jobs?,
            () = stop.cancelled().then(|()| sleep(LAST_WRITES)) => return Ok(0),
        };
        self.is_store_slow = !jobs.is_empty() && self.leased_from.elapsed() > SLOW_REQUEST;
        let started = jobs.len();
        jobs.into_iter().for_each(|job| self.start(job));
        Ok(started)
    }

    /// Sends a new lease request, or repeats the one whose reply was lost.
    ///
    /// The future is safe to drop: the request stays in `unanswered` until its result is known, so
    /// the next call or [`Self::wind_down`] can still find out what it leased.
    async fn lease(&mut self, room: Room) -> Result<Vec<W::Job>, StoreError> {
        let was_in_doubt = self.unanswered.is_some();
        let request = match self.unanswered.take() {
            Some(request) => W::repeat(request),
            None => match self.context.work.plan(room).await? {
                Some(request) => request,
                None => return Ok(Vec::new()),
            },
        };
        if !was_in_doubt {
            self.leased_from = Instant::now();
        }
        let answer = self.context.work.lease(self.unanswered.insert(request)).await;
        // The request is forgotten only if it certainly leased nothing. A repeat that fails does
        // not show that, since the first try may have succeeded.
        if answer.as_ref().is_err_and(|error| !was_in_doubt && !error.may_have_happened()) {
            self.unanswered = None;
        }
        let jobs = self.renew_if_late(answer?).await?;
        self.unanswered = None;
        Ok(jobs)
    }

    /// If the store's reply came late, the leases may be nearly over, or another process may have
    /// taken the records. So this renews them before any job starts, and drops the jobs whose
    /// leases are lost.
    async fn renew_if_late(&mut self, jobs: Vec<W::Job>) -> Result<Vec<W::Job>, StoreError> {
        if jobs.is_empty() || self.leased_from.elapsed() < self.context.leases.renewal_period() {
            return Ok(jobs);
        }
        let leases: Vec<_> = jobs.iter().map(|job| W::describe(job).0).collect();
        let asked_at = Instant::now();
        let answers = self.context.work.extend(&leases, self.settings.lease).await?;
        self.leased_from = asked_at;
        let held = jobs.into_iter().zip(answers).filter(|(_, answer)| *answer == Fenced::Applied);
        Ok(held.map(|(job, _)| job).collect())
    }

    fn start(&mut self, job: W::Job) {
        self.bytes += W::describe(&job).1;
        self.jobs.spawn(self.context.start(job, self.leased_from));
    }

    fn reap(&mut self) {
        while let Some(finished) = self.jobs.try_join_next() {
            self.account_for(finished.ok());
        }
    }

    fn account_for(&mut self, finished: Option<Finished>) {
        let Some(Finished { bytes, due_again }) = finished else { return };
        self.bytes -= bytes;
        if self.alarms.len() < MAX_ALARMS {
            self.alarms.extend(due_again.map(Reverse));
        }
    }

    /// The next alarm after `asked_at`. The earlier ones are dropped, because the lease request
    /// that was made then has already looked for their retries.
    fn next_alarm(&mut self, asked_at: Instant) -> Option<Instant> {
        while self.alarms.peek()?.0 <= asked_at {
            self.alarms.pop();
        }
        self.alarms.peek().map(|alarm| alarm.0)
    }

    /// Lets running jobs finish within the grace period, and releases the others.
    async fn wind_down(&mut self) {
        let finish = async |jobs: &mut JoinSet<_>| while jobs.join_next().await.is_some() {};
        let (context, unanswered) = (Arc::clone(&self.context), self.unanswered.take());
        let running = async {
            if timeout(self.settings.grace, finish(&mut self.jobs)).await.is_err() {
                context.interrupt.cancel();
            }
            timeout(LAST_WRITES, finish(&mut self.jobs)).await
        };
        // A request whose reply was lost may hold records that never started here. Repeating it
        // finds them, so that they can be released instead of left to expire.
        let never_started = timeout(LAST_WRITES, async {
            let jobs = context.work.lease(&W::repeat(unanswered?)).await.ok()?;
            let releases: Vec<_> = jobs.iter().map(|job| W::release(W::describe(job).0)).collect();
            context.work.settle(&releases).await.ok()
        });
        if let (Err(_), _) = tokio::join!(running, never_started) {
            let unrecorded = self.jobs.len();
            tracing::warn!(unrecorded, "stopping without the store; these leases will expire");
        }
    }
}
