//! The loop under the worker and the dispatcher: lease what can start, keep the leases alive,
//! record the outcomes, and hand back the rest at shutdown.

mod ahead;
mod job;
mod leases;
mod settings;
mod stop;
mod work;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use webhook_core::fair::Load;
use webhook_core::store::{Fenced, StoreError, StoreErrorKind};

use self::job::{Context, Freed};
pub(crate) use self::settings::Settings;
pub(crate) use self::stop::Stop;
pub(crate) use self::work::{Lane, Outlook, Plan, Room, SchedulerOf, Slot, Success, Work, demand};
use crate::RunError;
use crate::backoff::pause_after;

/// How long shutdown waits for the store. It may wait twice: for a lease request that is in flight,
/// and after the grace period for the last outcomes to be recorded.
const LAST_WRITES: Duration = Duration::from_secs(5);
/// The pause after a lease request that got nothing although work was due. Another process was
/// quicker, or the store has used the call to set aside what cannot run.
const PAUSE_IF_FRUITLESS: Duration = Duration::from_millis(5);
/// The loop never sleeps for less, so that it cannot spin on a store whose clock stands still.
const SHORTEST_SLEEP: Duration = Duration::from_millis(1);
/// The operator is warned once every slot has been held for this long and no job has ended.
const STALL: Duration = Duration::from_secs(5);
/// A lease request that finds this many jobs, or fills all its room, shows that the loop is under
/// load. The loop then pauses before the next request; see [`Pump::gather`].
const SIGN_OF_LOAD: usize = 8;
/// Jobs that were leased with fewer than this keep their slots until they are recorded. With little
/// work an earlier search would find nothing, and a concurrency of one means strictly one at a time.
const WORTH_FREEING_EARLY: usize = 3;
/// A lease request has a fixed cost, which its jobs share. With more jobs than this, each one's
/// share is so small that waiting to make the request larger gains nothing.
const LARGE_REQUEST: usize = 64;
/// A lease request that finds jobs and takes longer than this shows that the store is slow.
const SLOW_REQUEST: Duration = Duration::from_millis(50);
/// The longest pause of [`Pump::gather`].
const LONGEST_GATHER: Duration = Duration::from_millis(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Until {
    Stopped,
    Idle,
}

pub(crate) async fn run<W: Work>(
    work: W,
    settings: Settings,
    until: Until,
    stop: &Stop,
) -> Result<(), RunError> {
    let size = Load { slots: settings.concurrency, bytes: settings.max_bytes };
    let scheduler = work.scheduler(size, Instant::now().into_std());
    let (freeing, freed) = mpsc::unbounded_channel();
    let context = Arc::new(Context::new(work, settings, freeing));
    let mut pump = Pump {
        context: Arc::clone(&context),
        settings,
        jobs: JoinSet::new(),
        freed,
        held: 0,
        scheduler,
        outlook: Outlook::default(),
        full_since: None,
        unanswered: None,
        slots_asked: BTreeMap::new(),
        leased_from: Instant::now(),
        is_store_slow: false,
    };
    let pumping = async {
        let result = pump.take_work(until, &stop.retired).await;
        pump.wind_down(&stop.hurried, result.is_err()).await;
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
    jobs: JoinSet<()>,
    freed: mpsc::UnboundedReceiver<Freed<W>>,
    /// How many slots the jobs hold.
    held: usize,
    scheduler: SchedulerOf<W>,
    /// From the latest search.
    outlook: Outlook,
    /// Since when no slot has been free, unless the operator has been warned of it.
    full_since: Option<Instant>,
    /// A lease request that is in flight, or whose reply was lost. The store may have leased
    /// records to it, so it is repeated before any new one is made. Otherwise those records would
    /// wait for their leases to expire, which costs an event an attempt.
    unanswered: Option<W::Request>,
    /// For each lane that the latest request leases ahead for, how many of its jobs have slots.
    slots_asked: BTreeMap<Lane<W>, usize>,
    /// When the latest lease request was first sent, or its leases were last renewed. They cannot
    /// have begun earlier, so their ends are counted from here.
    leased_from: Instant,
    /// Whether the latest lease request took longer than [`SLOW_REQUEST`]. That happens on Postgres
    /// while an old snapshot keeps finished queue rows from being vacuumed, since every request
    /// must step over them. The cost is the same however few jobs are asked for, so the loop then
    /// asks for all its free slots at once.
    is_store_slow: bool,
}

impl<W: Work> Pump<W> {
    async fn take_work(&mut self, until: Until, stop: &CancellationToken) -> Result<(), RunError> {
        // The signal outlasts this loop, so one that replaces another does not take a fault for a bad start.
        let (mut failures, signal) = (0, self.context.work.signal().clone());
        while !stop.is_cancelled() {
            self.reap();
            // Listen before asking, so that work that arrives in between is not missed.
            let new_work = signal.listen();
            let asked_at = Instant::now();
            let (mut wake_at, mut is_listening) = (asked_at + self.settings.poll_interval, false);
            if let Some(room) = self.room() {
                match self.lease_and_start(room, stop).await {
                    Ok(started) => {
                        (failures, is_listening) = (0, true);
                        signal.note_success();
                        if (room.jobs.min(SIGN_OF_LOAD)..=LARGE_REQUEST).contains(&started) {
                            self.gather().await;
                        }
                        if started > 0 {
                            continue;
                        }
                        let Outlook { wait, is_more_due } = self.outlook;
                        if until == Until::Idle && self.jobs.is_empty() && !is_more_due {
                            break;
                        }
                        if let Some(wait) = wait.filter(|wait| *wait < self.settings.poll_interval)
                        {
                            wake_at = Instant::now() + wait.max(SHORTEST_SLEEP);
                        }
                    }
                    Err(error) => {
                        let is_not_set_up = error.kind() == StoreErrorKind::Misconfigured;
                        if until == Until::Idle || (is_not_set_up && !signal.has_worked()) {
                            return Err(error.into());
                        }
                        failures += 1;
                        if u32::is_power_of_two(failures) {
                            tracing::warn!(%error, failures, "cannot lease work; trying again");
                        }
                        wake_at = Instant::now() + pause_after(failures);
                    }
                }
            } else if self.full_since.take_if(|since| since.elapsed() >= STALL).is_some() {
                let running = self.held;
                tracing::warn!(running, "all work waits for slow calls; raise the concurrency");
            }
            tokio::select! {
                biased;
                () = stop.cancelled() => {}
                Some(freed) = self.freed.recv() => self.account_for(freed),
                // A recorded outcome can let the next event of its object start.
                Some(_) = self.jobs.join_next() => {}
                () = new_work, if is_listening => {}
                () = sleep_until(wake_at) => {}
            }
        }
        Ok(())
    }

    /// Waits until three quarters of the slots that are held are free, or for [`LONGEST_GATHER`].
    ///
    /// A lease request costs the store as much as several jobs do. Without this pause, a busy loop
    /// would make a request for every slot or two that came free. With it, quick jobs finish and
    /// new work arrives, and one request serves them all.
    async fn gather(&mut self) {
        let few = self.held / 4;
        let freeing = async {
            while self.held > few
                && let Some(freed) = self.freed.recv().await
            {
                self.account_for(freed);
            }
        };
        let _too_slow = timeout(LONGEST_GATHER, freeing).await;
    }

    fn room(&self) -> Option<Room> {
        let free = self.scheduler.free_slots(false);
        // A large concurrency is filled by about three requests instead of one. The jobs then
        // finish at different times, and the store can lease one part while it records the outcomes
        // of another.
        let part = LARGE_REQUEST.max(self.settings.concurrency / 3);
        let jobs = if self.is_store_slow { free } else { free.min(part) };
        (jobs > 0).then_some(Room { jobs, lease: self.settings.lease })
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
        let may_free_early = started.min(self.settings.concurrency) >= WORTH_FREEING_EARLY;
        let (now, later) = self.those_with_slots(jobs);
        // Those that wait are in line before any slot can be passed on.
        if let Some(ahead) = &self.context.ahead {
            for job in later {
                let turn = ahead.join(&W::slot_of(&job).lane);
                self.jobs.spawn(self.context.start(job, turn, self.leased_from, may_free_early));
            }
        }
        now.into_iter().for_each(|job| self.start(job, may_free_early));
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
            None => {
                self.scheduler.advance(Instant::now().into_std());
                let Plan { request, outlook } =
                    self.context.work.plan(&self.scheduler, room).await?;
                self.outlook = outlook;
                let Some(mut request) = request else { return Ok(Vec::new()) };
                self.widen(&mut request);
                request
            }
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
        let jobs = self.spare_those_ahead(jobs).await?;
        self.unanswered = None;
        self.outlook = Outlook { wait: Some(PAUSE_IF_FRUITLESS), is_more_due: true };
        Ok(jobs)
    }

    fn widen(&mut self, request: &mut W::Request) {
        self.slots_asked.clear();
        let Some(ahead) = &self.context.ahead else { return };
        W::widen(request, |lane, slots| {
            let more = ahead.room(&lane);
            self.slots_asked.extend((more > 0).then_some((lane, slots)));
            more
        });
    }

    /// Parts the latest request's jobs into those that have slots and those that were leased ahead.
    fn those_with_slots(&self, jobs: Vec<W::Job>) -> (Vec<W::Job>, Vec<W::Job>) {
        if self.slots_asked.is_empty() {
            return (jobs, Vec::new());
        }
        let mut left = self.slots_asked.clone();
        jobs.into_iter().partition(|job| match left.get_mut(&W::slot_of(job).lane) {
            Some(slots) => std::mem::replace(slots, slots.saturating_sub(1)) > 0,
            None => true,
        })
    }

    /// A crash costs each waiting job an attempt that it never had. So jobs on their last attempts get
    /// the slots first, and any more of them go back. If one job has crashed a process before, it may do
    /// so again, and all that have no slots go back before it starts.
    async fn spare_those_ahead(&self, mut jobs: Vec<W::Job>) -> Result<Vec<W::Job>, StoreError> {
        if self.slots_asked.is_empty() {
            return Ok(jobs);
        }
        let (work, may_crash) = (&self.context.work, jobs.iter().any(W::may_have_crashed));
        jobs.sort_by_key(|job| !work.is_last_attempt(job));
        let (mut kept, later) = self.those_with_slots(jobs);
        let mut releases = Vec::new();
        for job in later {
            match may_crash || work.is_last_attempt(&job) {
                true => releases.push(W::release(W::lease_of(&job))),
                false => kept.push(job),
            }
        }
        if !releases.is_empty() {
            work.settle(&releases).await?;
        }
        Ok(kept)
    }

    /// If the store's reply came late, the leases may be nearly over, or another process may have
    /// taken the records. So this renews them before any job starts, and drops the jobs whose
    /// leases are lost.
    async fn renew_if_late(&mut self, jobs: Vec<W::Job>) -> Result<Vec<W::Job>, StoreError> {
        if jobs.is_empty() || self.leased_from.elapsed() < self.context.leases.renewal_period() {
            return Ok(jobs);
        }
        let leases: Vec<_> = jobs.iter().map(W::lease_of).collect();
        let asked_at = Instant::now();
        let answers = self.context.work.extend(&leases, self.settings.lease).await?;
        self.leased_from = asked_at;
        let held = jobs.into_iter().zip(answers).filter(|(_, answer)| *answer == Fenced::Applied);
        Ok(held.map(|(job, _)| job).collect())
    }

    fn start(&mut self, job: W::Job, may_free_early: bool) {
        let slot = W::slot_of(&job);
        self.scheduler.start(&slot);
        self.held += 1;
        self.context.ahead.iter().for_each(|ahead| ahead.hold(&slot.lane));
        let (giver, turn) = oneshot::channel();
        let _received_below = giver.send(slot);
        self.jobs.spawn(self.context.start(job, turn, self.leased_from, may_free_early));
        self.full_since = (self.scheduler.free_slots(false) == 0).then_some(self.leased_from);
    }

    fn reap(&mut self) {
        while self.jobs.try_join_next().is_some() {}
        while let Ok(freed) = self.freed.try_recv() {
            self.account_for(freed);
        }
    }

    fn account_for(&mut self, Freed { slot, has_succeeded }: Freed<W>) {
        self.held -= 1;
        self.scheduler.advance(Instant::now().into_std());
        self.scheduler.end(&slot, has_succeeded);
    }

    /// Lets running jobs finish within the grace period, and releases the others.
    /// That period begins at `hurried`, or at once after a failure.
    async fn wind_down(&mut self, hurried: &CancellationToken, has_failed: bool) {
        let finish = async |jobs: &mut JoinSet<_>| while jobs.join_next().await.is_some() {};
        let (context, unanswered) = (Arc::clone(&self.context), self.unanswered.take());
        let running = async {
            if !has_failed {
                hurried.run_until_cancelled(finish(&mut self.jobs)).await;
            }
            if timeout(self.settings.grace, finish(&mut self.jobs)).await.is_err() {
                context.interrupt.cancel();
            }
            timeout(LAST_WRITES, finish(&mut self.jobs)).await
        };
        // A request whose reply was lost may hold records that never started here. Repeating it
        // finds them, so that they can be released instead of left to expire.
        let never_started = timeout(LAST_WRITES, async {
            let jobs = context.work.lease(&W::repeat(unanswered?)).await.ok()?;
            let releases: Vec<_> = jobs.iter().map(|job| W::release(W::lease_of(job))).collect();
            context.work.settle(&releases).await.ok()
        });
        if let (Err(_), _) = tokio::join!(running, never_started) {
            let unrecorded = self.jobs.len();
            tracing::warn!(unrecorded, "stopping without the store; these leases will expire");
        }
    }
}
