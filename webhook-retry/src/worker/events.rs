//! Inbox events as work for the lease loop.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::Instrument;
use webhook_core::fair::{Load, Scheduler};
use webhook_core::store::{
    EventState, Fenced, Inbox, Lease, LeaseRequest, LeasedEvent, Outcome, Settlement, Signal,
    StoreError,
};
use webhook_core::{Failure, RetryPolicy, SourceName, Verdict};

use super::handler::{Handled, Handler};
use super::meters::Meters;
use super::planner::{Limits, Planner};
use crate::guarded::guarded;
use crate::lease_loop::{Plan, Room, SchedulerOf, Slot, Work};

/// An event whose transaction cannot begin is released, and so is due again at once. This pause
/// keeps the worker from leasing and releasing it in a tight loop.
const PAUSE_BEFORE_RELEASE: Duration = Duration::from_secs(1);

/// The sources whose handlers share one set of slots.
pub(super) struct Events {
    store: Arc<dyn Inbox>,
    routes: BTreeMap<SourceName, Route>,
    planner: Planner,
    retry: RetryPolicy,
    timeout: Duration,
}

struct Route {
    handler: Handler,
    wants_stale: bool,
    meters: Meters,
}

impl Events {
    pub(super) fn new(store: Arc<dyn Inbox>, retry: RetryPolicy, timeout: Duration) -> Self {
        Self { store, routes: BTreeMap::new(), planner: Planner::default(), retry, timeout }
    }

    pub(super) fn add(
        &mut self,
        source: SourceName,
        handler: Handler,
        wants_stale: bool,
        limits: Limits,
    ) {
        self.planner.add(source.clone(), limits);
        let meters = Meters::new(&source, self.store.activity().cloned().unwrap_or_default());
        self.routes.insert(source, Route { handler, wants_stale, meters });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.routes.is_empty()
    }

    fn route(&self, job: &LeasedEvent) -> Option<&Route> {
        self.routes.get(&job.event.envelope().source)
    }

    async fn handle(&self, job: &LeasedEvent) -> Option<Outcome> {
        let (event, route) = (&job.event, self.route(job)?);
        route.meters.starting(event);
        if let Some(defect) = event.envelope().defect().filter(|_| !event.is_replay()) {
            tracing::error!(error = %defect, "the event is dead");
            return Some(Outcome::Dead { error: defect.to_owned() });
        }
        let is_wanted_anyway = match event.replayed_from() {
            // Whoever replays a skipped event knows that it is old, and wants it all the same.
            Some(EventState::Stale) => true,
            Some(EventState::Dead | EventState::Dismissed) => job.has_former_version,
            _ => false,
        };
        if event.verdict() == Verdict::Stale && !route.wants_stale && !is_wanted_anyway {
            tracing::debug!("skipped: a newer version has been leased");
            return Some(Outcome::Stale);
        }
        if self.crashed_on_last_attempt(job) {
            tracing::error!("the event is dead: its last attempt never finished");
            return Some(Outcome::Exhausted);
        }
        match guarded(self.timeout, route.handler.call(job.lease, event.clone())).await {
            Ok(Handled::Succeeded) => Some(Outcome::Done),
            Ok(Handled::Committed) => {
                route.meters.settled(&Outcome::Done);
                None
            }
            Ok(Handled::LeaseLost) => {
                tracing::warn!("the lease was lost, so the handler's writes were rolled back");
                None
            }
            Ok(Handled::NotStarted(error)) => {
                tracing::warn!(%error, "cannot begin the handler's transaction");
                tokio::time::sleep(PAUSE_BEFORE_RELEASE).await;
                Some(Outcome::Released)
            }
            Err(error) => {
                let outcome = error.outcome(&self.retry, job.step, fastrand::f64());
                match &outcome {
                    Outcome::Retry { wait, .. } => tracing::warn!(%error, ?wait, "will retry"),
                    Outcome::Dead { .. } => tracing::error!(%error, "the event is dead"),
                    _ => {}
                }
                Some(outcome)
            }
        }
    }

    /// Whether the event has used up its attempts, and the last ended with an expired lease.
    ///
    /// The count alone does not show a crash, since the retry schedule may have been shortened
    /// after the event's retry was scheduled. Such an event still gets that retry.
    fn crashed_on_last_attempt(&self, job: &LeasedEvent) -> bool {
        job.step > self.retry.max_attempts()
            && job.event.failures().last().is_some_and(|last| last.error == Failure::LEASE_EXPIRED)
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
        Scheduler::for_sources(size, self.routes.len(), now)
    }

    async fn plan(
        &self,
        scheduler: &SchedulerOf<Self>,
        room: Room,
    ) -> Result<Plan<LeaseRequest>, StoreError> {
        self.planner.plan(&*self.store, scheduler, room).await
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

    async fn run(&self, job: &LeasedEvent) -> Option<Settlement> {
        let envelope = job.event.envelope();
        let span = tracing::error_span!(
            "handle",
            source = %envelope.source,
            request_id = %envelope.request_id,
            delivery_id = envelope.delivery_id.as_ref().map(tracing::field::debug),
            event_id = envelope.event_id.as_ref().map(tracing::field::debug),
            event_type = envelope.event_type.as_ref().map(tracing::field::debug),
            attempt = job.event.attempt(),
        );
        let outcome = self.handle(job).instrument(span).await?;
        Some(Settlement::new(job.lease, outcome))
    }

    fn release(lease: Lease) -> Settlement {
        Settlement::new(lease, Outcome::Released)
    }

    fn settled(&self, job: &LeasedEvent, settlement: &Settlement) -> bool {
        if let Some(route) = self.route(job) {
            route.meters.settled(&settlement.outcome);
        }
        matches!(settlement.outcome, Outcome::Done | Outcome::Stale)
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
