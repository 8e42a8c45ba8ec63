//! Deliveries as work for the lease loop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use webhook_core::fair::{Load, Scheduler};
use webhook_core::store::{
    DeliveryOutcome, DeliverySettlement, Fenced, Lease, LeasedDelivery, Outbox, Signal, StoreError,
};
use webhook_core::{EndpointId, Next, Tenant};

use super::caller::Caller;
use super::meters::Meters;
use super::outages::Outages;
use super::planner::{Planner, Request};
use crate::lease_loop::{Plan, Room, SchedulerOf, Slot, Success, Work};
use crate::trace;

pub(super) struct Deliveries {
    store: Arc<dyn Outbox>,
    caller: Caller,
    planner: Planner,
    outages: Outages,
    meters: Meters,
}

impl Deliveries {
    pub(super) fn new(
        store: Arc<dyn Outbox>,
        caller: Caller,
        planner: Planner,
        outages: Outages,
    ) -> Self {
        Self { meters: Meters::new(store.activity()), store, caller, planner, outages }
    }
}

impl Work for Deliveries {
    type Group = Tenant;
    type Member = EndpointId;
    type Request = Request;
    type Job = LeasedDelivery;
    type Settlement = DeliverySettlement;

    fn signal(&self) -> &Signal {
        self.store.outbox_signal()
    }

    fn scheduler(&self, size: Load, now: Instant) -> SchedulerOf<Self> {
        Scheduler::for_tenants(size, now)
    }

    async fn plan(
        &self,
        scheduler: &SchedulerOf<Self>,
        room: Room,
    ) -> Result<Plan<Request>, StoreError> {
        self.planner.plan(&*self.store, scheduler, room).await
    }

    fn repeat(mut request: Request) -> Request {
        request.lease.is_repeat = true;
        request
    }

    async fn lease(&self, request: &Request) -> Result<Vec<LeasedDelivery>, StoreError> {
        let leased = self.store.lease_deliveries(&request.lease).await?;
        self.planner.note_served(request, &leased);
        Ok(leased)
    }

    fn lease_of(delivery: &LeasedDelivery) -> Lease {
        delivery.lease
    }

    fn slot_of(LeasedDelivery { endpoint, event, .. }: &LeasedDelivery) -> Slot<Self> {
        Slot::<Self> {
            lane: (endpoint.tenant.clone(), endpoint.id.clone()),
            bytes: event.payload.len(),
            is_failing: endpoint.health.failing_since.is_some(),
        }
    }

    async fn run(&self, delivery: &LeasedDelivery, success: Success) -> Option<DeliverySettlement> {
        let span = tracing::error_span!(
            "deliver",
            tenant = delivery.event.tenant.name(),
            endpoint_id = %delivery.endpoint.id,
            event_id = %delivery.event.id,
            event_type = %delivery.event.event_type,
            step = delivery.step,
        );
        let stored = delivery.event.details.trace.clone();
        let outcome = trace::resume(stored, span, self.caller.attempt(delivery)).await;
        if is_delivered(&outcome) {
            success.announce();
        }
        Some(DeliverySettlement::of(delivery, outcome))
    }

    async fn add_notices(&self, delivery: &LeasedDelivery, settlement: &mut DeliverySettlement) {
        settlement.notices = self.outages.request(delivery, &settlement.outcome).await;
    }

    fn release(lease: Lease) -> DeliverySettlement {
        DeliverySettlement::new(lease, DeliveryOutcome::Postponed(Duration::ZERO))
    }

    fn settled(&self, delivery: &LeasedDelivery, settlement: &DeliverySettlement) -> bool {
        self.meters.settled(&delivery.event.event_type, &settlement.outcome);
        is_delivered(&settlement.outcome)
    }

    async fn extend(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        self.store.extend_deliveries(leases, duration).await
    }

    async fn settle(&self, settlements: &[DeliverySettlement]) -> Result<Vec<Fenced>, StoreError> {
        self.store.settle_deliveries(settlements).await
    }
}

fn is_delivered(outcome: &DeliveryOutcome) -> bool {
    matches!(outcome, DeliveryOutcome::Attempted { next: Next::Delivered, .. })
}
