//! Deliveries as work for the lease loop.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tracing::Instrument;
use webhook_core::store::{
    DeliveryLeaseRequest, DeliveryOutcome, DeliverySettlement, DueEndpoint, DueRequest, Fenced,
    Lease, LeasedDelivery, Outbox, Signal, StoreError, Token,
};
use webhook_core::{EndpointId, Next};

use super::caller::Caller;
use super::meters::Meters;
use super::slots::{SEVERAL, Slot, Slots};
use crate::lease_loop::{Room, Work};
use crate::lock;

/// How many due endpoints are read from the store at once. The free slots are shared among the
/// endpoints of one such page.
const ENDPOINTS_PER_PAGE: usize = 512;

pub(super) struct Lane {
    store: Arc<dyn Outbox>,
    caller: Caller,
    slots: Slots,
    meters: Meters,
    /// The endpoint that was served last. Endpoints take turns in the order of their ids, and the
    /// next request starts after this one, so that low ids are not always first.
    cursor: Mutex<Option<EndpointId>>,
}

pub(super) struct Job {
    delivery: LeasedDelivery,
    _slot: Slot,
}

/// How many deliveries to lease from each endpoint.
type Quotas = Vec<(EndpointId, usize)>;

impl Lane {
    pub(super) fn new(store: Arc<dyn Outbox>, caller: Caller, slots: Slots) -> Self {
        Self {
            meters: Meters::new(store.activity()),
            store,
            caller,
            slots,
            cursor: Mutex::new(None),
        }
    }

    /// Shares the `free` slots among the endpoints that have due deliveries.
    ///
    /// If those fill more than a page, it reads on from the cursor, wrapping round at the end, and
    /// stops at the first page on which some endpoint may start a call. So a page of endpoints that
    /// are all at their limits does not hide the ones behind it.
    async fn next_quotas(&self, free: usize) -> Result<Quotas, StoreError> {
        let cursor = lock(&self.cursor).clone();
        let first = self.due_after(None).await?;
        if first.len() < ENDPOINTS_PER_PAGE {
            return Ok(self.share(first, cursor.as_ref(), free));
        }
        let (mut after, mut has_wrapped) = (cursor.clone(), cursor.is_none());
        loop {
            let page = self.due_after(after.as_ref()).await?;
            after = page.get(ENDPOINTS_PER_PAGE - 1).map(|last| last.id.clone());
            let quotas = self.share(page, None, free);
            let is_past_cursor = after.is_none() || (cursor.is_some() && after >= cursor);
            if !quotas.is_empty() || (has_wrapped && is_past_cursor) {
                return Ok(quotas);
            }
            has_wrapped |= after.is_none();
        }
    }

    async fn due_after(&self, after: Option<&EndpointId>) -> Result<Vec<DueEndpoint>, StoreError> {
        let mut request = DueRequest::new(ENDPOINTS_PER_PAGE);
        (request.after, request.count_up_to) = (after.cloned(), SEVERAL);
        self.store.due_endpoints(&request).await
    }

    fn share(&self, mut due: Vec<DueEndpoint>, cursor: Option<&EndpointId>, free: usize) -> Quotas {
        let served_before = due.partition_point(|endpoint| Some(&endpoint.id) <= cursor);
        due.rotate_left(served_before);
        let shares = self.slots.share(&due, free);
        let quotas = due.into_iter().map(|endpoint| endpoint.id).zip(shares);
        quotas.filter(|&(_, share)| share > 0).collect()
    }
}

impl Work for Lane {
    type Request = DeliveryLeaseRequest;
    type Job = Job;
    type Settlement = DeliverySettlement;

    fn signal(&self) -> &Signal {
        self.store.outbox_signal()
    }

    async fn plan(&self, room: Room) -> Result<Option<DeliveryLeaseRequest>, StoreError> {
        let quotas = self.next_quotas(room.jobs).await?;
        let Some((last, _)) = quotas.last() else { return Ok(None) };
        *lock(&self.cursor) = Some(last.clone());
        let mut request = DeliveryLeaseRequest::new(Token::random(), quotas, room.lease);
        request.max_bytes = room.bytes.min(self.slots.bytes_per_lease());
        Ok(Some(request))
    }

    fn repeat(mut request: DeliveryLeaseRequest) -> DeliveryLeaseRequest {
        request.is_repeat = true;
        request
    }

    async fn lease(&self, request: &DeliveryLeaseRequest) -> Result<Vec<Job>, StoreError> {
        let leased = self.store.lease_deliveries(request).await?;
        // The store serves the quotas in order and stops at the request's `max_bytes`. The cursor
        // goes back to the last endpoint that got a delivery, so that those after it come first
        // next time.
        let was_served = |id: &&EndpointId| leased.iter().any(|got| got.endpoint.id == **id);
        if let Some(last) = request.quotas.iter().rev().map(|(id, _)| id).find(was_served) {
            *lock(&self.cursor) = Some(last.clone());
        }
        let job = |delivery| Job { _slot: self.slots.take(&delivery), delivery };
        Ok(leased.into_iter().map(job).collect())
    }

    fn describe(job: &Job) -> (Lease, usize) {
        (job.delivery.lease, job.delivery.event.payload.len())
    }

    async fn run(&self, Job { delivery, .. }: &Job) -> Option<DeliverySettlement> {
        let span = tracing::error_span!(
            "deliver",
            endpoint_id = %delivery.endpoint.id,
            event_id = %delivery.event.id,
            event_type = %delivery.event.event_type,
            step = delivery.step,
        );
        let outcome = self.caller.attempt(delivery).instrument(span).await;
        Some(DeliverySettlement::of(delivery, outcome))
    }

    fn release(lease: Lease) -> DeliverySettlement {
        DeliverySettlement::new(lease, DeliveryOutcome::Postponed(Duration::ZERO))
    }

    fn settled(&self, job: &Job, settlement: &DeliverySettlement) -> Option<Duration> {
        self.meters.settled(&job.delivery.event.event_type, &settlement.outcome);
        match settlement.outcome {
            DeliveryOutcome::Attempted { next: Next::Retry(wait), .. } => Some(wait),
            _ => None,
        }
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
