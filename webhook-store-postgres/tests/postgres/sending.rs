//! The calls that tests of the outbox share.

use std::time::{Duration, SystemTime};

use webhook_core::store::{
    DeliveryLeaseRequest, DeliveryOutcome, DeliverySettlement, DueRequest, LeasedDelivery, Outbox,
    Publication,
};
use webhook_core::{
    Attempt, Credentials, DisableRule, EndpointId, EndpointSettings, EventId, EventType, Next,
    PublishedEvent, Tenant,
};
use webhook_store_postgres::PostgresStore;

use crate::support::{HOUR, token};

pub(crate) async fn create_endpoint(store: &PostgresStore, id: &str) -> EndpointId {
    let (id, url) = (EndpointId::new(id).unwrap(), "http://127.0.0.1/".into());
    let settings = EndpointSettings::new(url, vec![], Credentials::from_stored("sealed"), token());
    store.create_endpoint(&id, &Tenant::default(), &settings, 9).await.unwrap().unwrap().id
}

pub(crate) fn publication(id: &str) -> Publication {
    let (id, kind) = (EventId::new(id).unwrap(), EventType::new("order.paid").unwrap());
    let json = "application/json".into();
    Publication::new(PublishedEvent::new(Tenant::default(), id, kind, json, "{}".into()), token())
}

pub(crate) async fn publish_many(store: &PostgresStore, count: usize) {
    let batch = Vec::from_iter((0..count).map(|id| publication(&id.to_string())));
    store.publish(&batch).await.unwrap();
}

/// Leases all that is due.
pub(crate) async fn lease_deliveries(store: &PostgresStore) -> Vec<LeasedDelivery> {
    let due = store.due_endpoints(&DueRequest::new(100)).await.unwrap();
    let quotas = due.lanes.into_iter().map(|endpoint| (endpoint.id, usize::MAX)).collect();
    store.lease_deliveries(&DeliveryLeaseRequest::new(token(), quotas, HOUR)).await.unwrap()
}

/// Records an attempt at each, which never disables an endpoint unless it is gone.
pub(crate) async fn attempt(store: &PostgresStore, leased: &[LeasedDelivery], next: Next) {
    let attempt = Attempt::new(SystemTime::now(), Duration::ZERO);
    let outcome = DeliveryOutcome::Attempted { attempt, next, rule: DisableRule::after(u32::MAX) };
    let ends = leased.iter().map(|one| DeliverySettlement::of(one, outcome.clone()));
    store.settle_deliveries(&Vec::from_iter(ends)).await.unwrap();
}
