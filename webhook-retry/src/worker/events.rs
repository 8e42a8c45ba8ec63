//! Inbox events as work for the lease loop.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use webhook_core::fair::{Load, Scheduler};
use webhook_core::store::{
    EventState, Fenced, Inbox, Lease, LeaseRequest, LeasedEvent, Outcome, Settlement, Signal,
    StoreError,
};
use webhook_core::{Arrival, Failure, HandlerError, RetryPolicy, SourceName, Verdict};

use super::handler::Handled;
use super::meters::Meters;
use super::planner::{Limits, Planner};
use super::takers::{Taker, Takers};
use crate::follow_up::in_current_trace;
use crate::guarded::guarded;
use crate::lease_loop::{self, Plan, Room, SchedulerOf, Slot, Success, Work};
use crate::notices::{self, HourlyCounts};
use crate::trace;

/// An event whose transaction cannot begin is released, and so is due again at once. This pause
/// keeps the worker from leasing and releasing it in a tight loop.
const PAUSE_BEFORE_RELEASE: Duration = Duration::from_secs(1);

/// How long a handler may take, and what follows if it does not succeed.
#[derive(Clone)]
pub(super) struct Terms {
    pub(super) retry: RetryPolicy,
    pub(super) timeout: Duration,
    pub(super) longest_postponement: Duration,
}

/// The sources whose handlers share one set of slots.
pub(super) struct Events {
    store: Arc<dyn Inbox>,
    lanes: BTreeMap<SourceName, Lane>,
    planner: Planner,
    terms: Terms,
    has_left_follow_ups: Arc<AtomicBool>,
    deaths: HourlyCounts<SourceName>,
}

struct Lane {
    takers: Takers,
    wants_stale: bool,
    meters: Meters,

    /// Events wait here for the source's own limit on transactions, since their slots are freed before
    /// they commit. A source that also has plain handlers can have far more events running than there
    /// are connections. Those wait here too, and so not in front of other sources' at the store.
    transactions: Semaphore,
}

impl Events {
    pub(super) fn new(store: Arc<dyn Inbox>, terms: Terms, has_left: Arc<AtomicBool>) -> Self {
        let (lanes, planner) = (BTreeMap::new(), Planner::default());
        Self {
            store,
            lanes,
            planner,
            terms,
            has_left_follow_ups: has_left,
            deaths: HourlyCounts::default(),
        }
    }

    pub(super) fn add(
        &mut self,
        source: SourceName,
        takers: Takers,
        wants_stale: bool,
        limits: Limits,
        max_transactions: usize,
    ) {
        self.planner.add(source.clone(), limits);
        let meters = Meters::new(&source, self.store.activity().cloned().unwrap_or_default());
        let connections = if takers.is_transactional() { usize::MAX } else { max_transactions };
        let most = connections.min(limits.concurrency).min(Semaphore::MAX_PERMITS);
        let transactions = Semaphore::new(most);
        self.lanes.insert(source, Lane { takers, wants_stale, meters, transactions });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    fn lane(&self, job: &LeasedEvent) -> Option<&Lane> {
        self.lanes.get(&job.event.envelope().source)
    }

    async fn handle(&self, job: &LeasedEvent, success: Success) -> Option<Settlement> {
        let (event, lane) = (&job.event, self.lane(job)?);
        let end = |outcome| Some(Settlement::new(job.lease, outcome));
        let succeed = |follow_ups| Some(Settlement { follow_ups, ..end(Outcome::Done)? });
        lane.meters.starting(event);
        if let Some(defect) = event.envelope().defect().filter(|_| !event.is_replay()) {
            tracing::error!(error = %defect, "the event is dead");
            return end(Outcome::Dead { error: defect.to_owned() });
        }
        let Some(mut taker) = lane.takers.of(event.event_type()) else {
            match event.event_type().and_then(|name| name.rsplit_once('.')) {
                Some((start, _))
                    if lane.takers.patterns().iter().any(|it| it.as_str() == start) =>
                {
                    tracing::warn!(
                        "ignored: the handler for {start:?} takes only that; add \"{start}.*\""
                    );
                }
                _ => tracing::debug!("ignored: no handler takes its type"),
            }
            return end(Outcome::Ignored);
        };
        match (self.reason_not_to_run(job, lane), &mut taker) {
            (None, _) => {}
            // The newer version may have gone to other routes, so each judges its own copy. The main
            // one cannot, since it got the versions from before there were routes.
            (Some(Outcome::Stale), Taker::Routes(routes)) => {
                routes.retain(|route| route.route() != Some(SourceName::MAIN_ROUTE));
                if routes.is_empty() {
                    return end(Outcome::Stale);
                }
            }
            (Some(outcome), _) => return end(outcome),
        }
        let handler = match taker {
            Taker::Handler(handler) => handler,
            Taker::Routes(routes) => {
                // An order of format 1 could cover any type, so it is not carried on.
                let position = job.position.filter(|_| !job.has_former_version);
                let copy = |route: &SourceName| event.for_route(route.clone(), position);
                return succeed(in_current_trace(routes.into_iter().map(copy).collect()));
            }
        };
        let _turn = match handler.in_transaction() {
            true => lane.transactions.acquire().await.ok(),
            false => None,
        };
        match guarded(self.terms.timeout, handler.call(job.lease, event.clone(), success)).await {
            Ok(Handled::Succeeded(follow_ups)) => succeed(follow_ups),
            Ok(Handled::Committed { has_follow_ups }) => {
                self.recorded(job, lane, &Outcome::Done, has_follow_ups);
                None
            }
            Ok(Handled::LeaseLost) => {
                tracing::warn!("the lease was lost, so the handler's writes were rolled back");
                None
            }
            Ok(Handled::NotStarted(error)) => {
                tracing::warn!(%error, "cannot begin the handler's transaction");
                tokio::time::sleep(PAUSE_BEFORE_RELEASE).await;
                end(Outcome::Released)
            }
            Err(error) => end(self.after_failure(job, error).await),
        }
    }

    fn reason_not_to_run(&self, job: &LeasedEvent, lane: &Lane) -> Option<Outcome> {
        let is_wanted_anyway = match job.event.replayed_from() {
            // Whoever replays a skipped event knows that it is old, and wants it all the same.
            Some(EventState::Stale) => true,
            Some(EventState::Dead | EventState::Dismissed | EventState::Ignored) => {
                job.has_former_version
            }
            _ => false,
        };
        if job.event.verdict() == Verdict::Stale && !lane.wants_stale && !is_wanted_anyway {
            tracing::debug!("skipped: a newer version has been leased");
            return Some(Outcome::Stale);
        }
        self.crashed_on_last_attempt(job).then(|| {
            tracing::error!("the event is dead: its last attempt never finished");
            Outcome::Exhausted
        })
    }

    async fn after_failure(&self, job: &LeasedEvent, error: HandlerError) -> Outcome {
        if let Some(wait) = error.postponement() {
            // If the store cannot tell the time, the doubt costs the event nothing.
            let now = self.store.now().await.unwrap_or(job.waiting_since);
            let age = now.duration_since(job.waiting_since).unwrap_or_default();
            if age.saturating_add(wait) <= self.terms.longest_postponement {
                tracing::info!(cause = %error, ?wait, "postponed");
                return Outcome::Postponed(wait);
            }
        }
        let outcome = error.outcome(&self.terms.retry, job.step, fastrand::f64());
        match &outcome {
            Outcome::Retry { wait, .. } => tracing::warn!(%error, ?wait, "will retry"),
            _ => tracing::error!(%error, "the event is dead"),
        }
        outcome
    }

    fn recorded(&self, job: &LeasedEvent, lane: &Lane, outcome: &Outcome, has_follow_ups: bool) {
        self.planner.note_ended(job);
        lane.meters.settled(outcome);
        if has_follow_ups {
            self.has_left_follow_ups.store(true, Ordering::Relaxed);
            self.store.inbox_signal().raise();
        }
    }

    /// Whether the event has used up its attempts, and the last ended with an expired lease.
    ///
    /// The count alone does not show a crash, since the retry schedule may have been shortened
    /// after the event's retry was scheduled. Such an event still gets that retry.
    fn crashed_on_last_attempt(&self, job: &LeasedEvent) -> bool {
        job.step > self.terms.retry.max_attempts() && Self::may_have_crashed(job)
    }
}

impl Work for Events {
    type Group = SourceName;
    type Member = ();
    type Request = LeaseRequest;
    type Job = LeasedEvent;
    type Settlement = Settlement;

    fn signal(&self) -> &Signal {
        self.store.inbox_signal()
    }

    fn scheduler(&self, size: Load, now: Instant) -> SchedulerOf<Self> {
        Scheduler::for_sources(size, self.lanes.len(), now)
    }

    async fn plan(
        &self,
        scheduler: &SchedulerOf<Self>,
        room: Room,
    ) -> Result<Plan<LeaseRequest>, StoreError> {
        self.planner.plan(&*self.store, scheduler, room).await
    }

    /// Plain handlers have slots enough for large requests.
    fn leases_ahead(&self) -> bool {
        self.lanes.values().all(|lane| lane.takers.is_transactional())
    }

    fn widen(
        request: &mut LeaseRequest,
        mut more: impl FnMut(lease_loop::Lane<Self>, usize) -> usize,
    ) {
        for quota in &mut request.quotas {
            quota.limit += more((quota.source.clone(), ()), quota.limit);
        }
    }

    /// An ordered event that is handed back loses its place among its object's.
    fn can_wait(job: &LeasedEvent) -> bool {
        job.position.is_none()
    }

    fn is_last_attempt(&self, job: &LeasedEvent) -> bool {
        job.step >= self.terms.retry.max_attempts()
    }

    fn may_have_crashed(job: &LeasedEvent) -> bool {
        job.event.failures().last().is_some_and(|last| last.error == Failure::LEASE_EXPIRED)
    }

    fn repeat(mut request: LeaseRequest) -> LeaseRequest {
        request.is_repeat = true;
        request
    }

    async fn lease(&self, request: &LeaseRequest) -> Result<Vec<LeasedEvent>, StoreError> {
        let leased = self.store.lease_events(request).await?;
        self.planner.note_served(request, &leased);
        Ok(leased)
    }

    fn lease_of(job: &LeasedEvent) -> Lease {
        job.lease
    }

    fn slot_of(LeasedEvent { event, .. }: &LeasedEvent) -> Slot<Self> {
        let lane = (event.envelope().source.clone(), ());
        Slot::<Self> { lane, bytes: event.payload().len(), is_failing: false }
    }

    async fn run(&self, job: &LeasedEvent, success: Success) -> Option<Settlement> {
        let envelope = job.event.envelope();
        let span = tracing::error_span!(
            "handle",
            source = %envelope.source,
            tenant = envelope.tenant.name(),
            request_id = %envelope.request_id,
            delivery_id = envelope.delivery_id.as_ref().map(tracing::field::debug),
            event_id = envelope.event_id.as_ref().map(tracing::field::debug),
            event_type = envelope.event_type.as_ref().map(tracing::field::debug),
            attempt = job.event.attempt(),
        );
        trace::resume(envelope.trace(), span, self.handle(job, success)).await
    }

    async fn add_notices(&self, job: &LeasedEvent, settlement: &mut Settlement) {
        if settlement.outcome.ending().state == EventState::Dead {
            let notice = notices::of_dead_event(&*self.store, &self.deaths, &job.event).await;
            settlement.follow_ups.extend(notice);
        }
    }

    fn release(lease: Lease) -> Settlement {
        Settlement::new(lease, Outcome::Released)
    }

    fn settled(&self, job: &LeasedEvent, settlement: &Settlement) -> bool {
        if let Some(lane) = self.lane(job) {
            self.recorded(job, lane, &settlement.outcome, !settlement.follow_ups.is_empty());
        }
        matches!(settlement.outcome, Outcome::Done | Outcome::Stale | Outcome::Ignored)
    }

    fn follow_ups(settlement: &Settlement) -> &[Arrival] {
        &settlement.follow_ups
    }

    async fn extend(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        self.store.extend_events(leases, duration).await
    }

    async fn settle(&self, settlements: &[Settlement]) -> Result<Vec<Fenced>, StoreError> {
        self.store.settle_events(settlements).await
    }
}
