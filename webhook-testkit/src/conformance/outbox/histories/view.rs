use webhook_core::store::{DeliveryFilter, EndpointFilter, InboxFilter, Outbox, Page, Tenants};
use webhook_core::{DeliveryState, DisabledReason, EndpointId, EventId, Tenant};

use crate::conformance::outbox::calls::PLENTY;
use crate::conformance::play::Checked;

/// What a store shows of one tenant, without the times and sequence numbers that are its own.
#[derive(Debug, PartialEq)]
pub(super) struct View {
    pub(super) deliveries: Vec<DeliveryView>,
    pub(super) endpoints: Vec<EndpointView>,
    pub(super) notices: usize,
}

#[derive(Debug, PartialEq)]
pub(super) struct DeliveryView {
    pub(super) route: (EventId, EndpointId),
    pub(super) state: DeliveryState,
    is_waiting: bool,
    pub(super) statuses: Vec<Option<u16>>,
}

#[derive(Debug, PartialEq)]
pub(super) struct EndpointView {
    pub(super) id: EndpointId,
    failures: u32,
    is_failing: bool,
    pub(super) disabled: Option<DisabledReason>,
}

impl View {
    pub(super) async fn of(store: &impl Outbox, tenant: &Tenant) -> Checked<Self> {
        let (own, page) = (|| Tenants::One(tenant.clone()), Page::first(PLENTY));
        let deliveries = store.list_deliveries(&DeliveryFilter::new(own()), page).await?;
        let deliveries = deliveries.into_iter().map(|one| DeliveryView {
            route: (one.event_id, one.endpoint_id),
            state: one.state,
            is_waiting: one.next_attempt_at.is_some(),
            statuses: one.attempts.iter().map(|attempt| attempt.status).collect(),
        });
        let mut deliveries: Vec<_> = deliveries.collect();
        deliveries.sort_by(|a, b| a.route.cmp(&b.route));

        let endpoints = store.list_endpoints(&EndpointFilter::new(own()), page).await?;
        let endpoints = endpoints.into_iter().map(|one| EndpointView {
            id: one.id,
            failures: one.health.consecutive_failures,
            is_failing: one.health.failing_since.is_some(),
            disabled: one.health.disabled.map(|disabled| disabled.reason),
        });
        let notices = store.list_events(&InboxFilter::new(own()), page).await?.len();
        Ok(Self { deliveries, endpoints: endpoints.collect(), notices })
    }
}
