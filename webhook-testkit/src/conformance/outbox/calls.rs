//! Short forms of the calls that most cases make.

use std::time::{Duration, UNIX_EPOCH};

use webhook_core::store::{
    Accepted, DeliveryFilter, DeliveryLeaseRequest, DeliveryOutcome, DeliverySettlement, Due,
    DueEndpoint, DueRequest, EndpointFilter, Fenced, InboxEntry, Lease, LeasedDelivery, Outbox,
    Page, Publication, StoreErrorKind, Tenants,
};
use webhook_core::{
    Attempt, Credentials, Delivery, DeliveryState, DisableRule, Endpoint, EndpointId,
    EndpointSettings, EventId, EventType, Next, Pattern, PublishedEvent, SourceName, Tenant,
};

use crate::conformance::inbox::calls::{everything, source};
use crate::conformance::rig::{HOUR, token};
use crate::conformance::{Fixture, Rig};

/// The endpoint of the cases that need only one.
pub(crate) const MAIN: &str = "main";
/// More than most cases make of anything.
pub(crate) const PLENTY: usize = Page::MAX_LIMIT;

pub(crate) fn endpoint_id(id: &str) -> EndpointId {
    EndpointId::from_stored(id)
}

/// The empty name is the default tenant's.
pub(crate) fn tenant(name: &str) -> Tenant {
    Tenant::from_stored(name)
}

pub(crate) fn settings(event_types: &[&str]) -> EndpointSettings {
    let event_types = event_types.iter().map(|name| Pattern::from_stored(name)).collect();
    let credentials = Credentials::from_stored(&b"\0\xFFsealed"[..]);
    EndpointSettings::new("https://example.test/hook".into(), event_types, credentials, token())
}

pub(crate) fn publication(id: impl ToString) -> Publication {
    publication_for("", id)
}

pub(crate) fn publication_for(owner: &str, id: impl ToString) -> Publication {
    let (id, paid) = (EventId::from_stored(&id.to_string()), EventType::from_stored("order.paid"));
    let event =
        PublishedEvent::new(tenant(owner), id, paid, "application/json".into(), "{}".into());
    Publication::new(event, token())
}

pub(crate) fn typed(id: impl ToString, event_type: &str) -> Publication {
    let mut publication = publication(id);
    publication.event.event_type = EventType::from_stored(event_type);
    publication
}

pub(crate) fn only_to(endpoint: &str, mut publication: Publication) -> Publication {
    publication.only_to = Some(endpoint_id(endpoint));
    publication
}

pub(crate) fn test_event(id: impl ToString) -> Publication {
    only_to(MAIN, typed(id, EventType::test().as_str()))
}

/// A request for leases of an hour, with a new token.
pub(crate) fn quotas(quotas: &[(&str, usize)]) -> DeliveryLeaseRequest {
    let quotas = quotas.iter().map(|&(id, quota)| (endpoint_id(id), quota)).collect();
    DeliveryLeaseRequest::new(token(), quotas, HOUR)
}

pub(crate) fn answered(status: u16) -> Attempt {
    let started_at = UNIX_EPOCH + Duration::from_micros(1_700_000_000_123_456);
    let mut attempt = Attempt::new(started_at, Duration::from_micros(12_345));
    attempt.status = Some(status);
    attempt
}

/// An attempt under the default limit of ten failed deliveries.
pub(crate) fn attempted(next: Next) -> DeliveryOutcome {
    let attempt = answered(if next == Next::Delivered { 200 } else { 500 });
    DeliveryOutcome::Attempted { attempt, next, rule: DisableRule::after(10) }
}

pub(crate) fn delivered() -> DeliveryOutcome {
    attempted(Next::Delivered)
}

pub(crate) fn failed() -> DeliveryOutcome {
    attempted(Next::Failed)
}

pub(crate) fn retry_in(wait: Duration) -> DeliveryOutcome {
    attempted(Next::Retry(wait))
}

pub(crate) fn all_deliveries() -> DeliveryFilter {
    DeliveryFilter::new(Tenants::All)
}

/// Sorted, because the order within one answer is the store's own.
pub(crate) fn event_ids(leased: &[LeasedDelivery]) -> Vec<&str> {
    let mut ids: Vec<_> = leased.iter().map(|one| one.event.id.as_str()).collect();
    ids.sort_unstable();
    ids
}

impl<F: Fixture<Store: Outbox>> Rig<F> {
    pub(crate) async fn try_create(
        &self,
        owner: &str,
        id: &str,
        settings: &EndpointSettings,
        limit: usize,
    ) -> Option<Endpoint> {
        let (id, owner) = (endpoint_id(id), tenant(owner));
        self.store().create_endpoint(&id, &owner, settings, limit).await.expect("create_endpoint")
    }

    pub(crate) async fn create_for(&self, owner: &str, id: &str, types: &[&str]) -> Endpoint {
        self.try_create(owner, id, &settings(types), usize::MAX).await.expect("no limit")
    }

    /// Creates an endpoint of the default tenant that subscribes to everything.
    pub(crate) async fn create(&self, id: &str) -> Endpoint {
        self.create_for("", id, &[]).await
    }

    pub(crate) async fn endpoint_page(&self, filter: &EndpointFilter, page: Page) -> Vec<Endpoint> {
        self.store().list_endpoints(filter, page).await.expect("list_endpoints")
    }

    pub(crate) async fn endpoints(&self) -> Vec<Endpoint> {
        self.endpoint_page(&EndpointFilter::new(Tenants::All), Page::first(PLENTY)).await
    }

    pub(crate) async fn endpoint(&self, id: &str) -> Endpoint {
        let found = self.endpoints().await.into_iter().find(|one| one.id.as_str() == id);
        found.expect("the endpoint is listed")
    }

    /// The main endpoint's count of failed deliveries, and whether it is enabled.
    pub(crate) async fn standing(&self) -> (u32, bool) {
        let health = self.endpoint(MAIN).await.health;
        (health.consecutive_failures, health.is_enabled())
    }

    pub(crate) async fn enable(&self, id: &str) {
        self.store().enable_endpoint(&endpoint_id(id)).await.expect("enable_endpoint");
    }

    pub(crate) async fn disable(&self, id: &str) {
        self.store().disable_endpoint(&endpoint_id(id)).await.expect("disable_endpoint");
    }

    pub(crate) async fn delete(&self, id: &str) {
        self.store().delete_endpoint(&endpoint_id(id)).await.expect("delete_endpoint");
    }

    pub(crate) async fn publish(&self, publications: &[Publication]) -> Vec<Accepted> {
        loop {
            match self.store().publish(publications).await {
                Err(error) if error.kind() == StoreErrorKind::Locked => {}
                answers => return answers.expect("publish"),
            }
        }
    }

    /// Publishes new events in one call.
    pub(crate) async fn publish_new(&self, publications: impl IntoIterator<Item = Publication>) {
        let all: Vec<_> = publications.into_iter().collect();
        assert_eq!(self.publish(&all).await, vec![Accepted::Stored; all.len()], "new events");
    }

    /// Asks until the store has finished looking.
    pub(crate) async fn search(&self, request: &DueRequest) -> Due<DueEndpoint> {
        loop {
            let due = self.store().due_endpoints(request).await.expect("due_endpoints");
            if due.wait != Some(Duration::ZERO) {
                return due;
            }
        }
    }

    /// The ids of the due endpoints, sorted, each with its count.
    pub(crate) async fn due(&self) -> Vec<(String, usize)> {
        let found = self.search(&DueRequest::new(PLENTY)).await.lanes;
        let mut due = Vec::from_iter(found.iter().map(|one| (one.id.to_string(), one.due)));
        due.sort();
        due
    }

    /// Changes the settings of an endpoint.
    pub(crate) async fn edit(&self, id: &str, change: impl FnOnce(&mut EndpointSettings)) {
        let Endpoint { id, mut settings, .. } = self.endpoint(id).await;
        let expected = std::mem::replace(&mut settings.revision, token());
        change(&mut settings);
        let answer = self.store().update_endpoint(&id, expected, &settings).await;
        assert_eq!(answer.expect("update_endpoint"), Fenced::Applied);
    }

    pub(crate) async fn assert_nothing_is_due(&self) {
        assert_eq!(self.due().await, [], "no delivery is due");
    }

    /// Asks what is due first, as a dispatcher does: a store need not lease what it has not found.
    pub(crate) async fn take(&self, request: &DeliveryLeaseRequest) -> Vec<LeasedDelivery> {
        self.due().await;
        let leased = self.store().lease_deliveries(request).await.expect("lease_deliveries");
        assert!(leased.iter().all(|one| one.lease.token == request.token), "another token");
        leased
    }

    /// Leases until nothing is due.
    pub(crate) async fn take_all(&self) -> Vec<LeasedDelivery> {
        let mut all = Vec::<LeasedDelivery>::new();
        while let due = self.due().await
            && !due.is_empty()
        {
            let wanted: Vec<_> = due.iter().map(|(id, _)| (id.as_str(), PLENTY)).collect();
            let leased = self.take(&quotas(&wanted)).await;
            let first = leased.first().map(|one| one.lease.sequence);
            let is_new = all.iter().all(|earlier| Some(earlier.lease.sequence) != first);
            assert!(is_new, "a delivery was leased while its lease lasted");
            all.extend(leased);
        }
        all
    }

    /// Leases one delivery to the main endpoint, which must be of this event.
    pub(crate) async fn take_next(&self, expected: impl ToString) -> LeasedDelivery {
        let mut leased = self.take(&quotas(&[(MAIN, 1)])).await;
        assert_eq!(event_ids(&leased), [expected.to_string()], "the delivery that is due next");
        leased.remove(0)
    }

    /// Publishes an event and leases its delivery to the main endpoint, where no other is due.
    pub(crate) async fn begin(&self, publication: Publication) -> Lease {
        let id = publication.event.id.clone();
        self.publish_new([publication]).await;
        self.take_next(id).await.lease
    }

    /// Takes an event through one attempt at the main endpoint.
    pub(crate) async fn send(&self, publication: Publication, outcome: DeliveryOutcome) -> Lease {
        let id = publication.event.id.clone();
        self.publish_new([publication]).await;
        let leased = [self.take_next(id).await];
        self.end_all(&leased, outcome).await;
        leased[0].lease
    }

    pub(crate) async fn prolong(&self, leases: &[Lease], duration: Duration) -> Vec<Fenced> {
        self.store().extend_deliveries(leases, duration).await.expect("extend_deliveries")
    }

    pub(crate) async fn end_each(
        &self,
        endings: impl IntoIterator<Item = (Lease, DeliveryOutcome)>,
    ) -> Vec<Fenced> {
        let settlement = |(lease, outcome)| DeliverySettlement::new(lease, outcome);
        let settlements: Vec<_> = endings.into_iter().map(settlement).collect();
        self.store().settle_deliveries(&settlements).await.expect("settle_deliveries")
    }

    /// Settles a lease that must be good.
    pub(crate) async fn end(&self, lease: Lease, outcome: DeliveryOutcome) {
        assert_eq!(self.end_each([(lease, outcome)]).await, [Fenced::Applied], "a good lease");
    }

    pub(crate) async fn end_all(&self, leased: &[LeasedDelivery], outcome: DeliveryOutcome) {
        let all =
            Vec::from_iter(leased.iter().map(|one| DeliverySettlement::of(one, outcome.clone())));
        let answers = self.store().settle_deliveries(&all).await.expect("settle_deliveries");
        assert_eq!(answers, vec![Fenced::Applied; leased.len()]);
    }

    pub(crate) async fn replay_to(&self, id: &str) -> u64 {
        self.store()
            .replay_deliveries(&endpoint_id(id), None, None)
            .await
            .expect("replay_deliveries")
    }

    pub(crate) async fn delivery_page(&self, filter: &DeliveryFilter, page: Page) -> Vec<Delivery> {
        self.store().list_deliveries(filter, page).await.expect("list_deliveries")
    }

    pub(crate) async fn deliveries(&self) -> Vec<Delivery> {
        self.delivery_page(&all_deliveries(), Page::first(PLENTY)).await
    }

    /// The only delivery of this event.
    pub(crate) async fn delivery(&self, event_id: &str) -> Delivery {
        let mut found = self.deliveries().await;
        found.retain(|delivery| delivery.event_id.as_str() == event_id);
        assert_eq!(found.len(), 1, "one delivery of {event_id}");
        found.remove(0)
    }

    /// The state of this event's only delivery, and how many attempts it has kept.
    pub(crate) async fn progress(&self, event_id: &str) -> (DeliveryState, usize) {
        let delivery = self.delivery(event_id).await;
        (delivery.state, delivery.attempts.len())
    }

    /// Every delivery as `event>endpoint`, sorted.
    pub(crate) async fn routes(&self) -> Vec<String> {
        let route = |one: &Delivery| format!("{}>{}", one.event_id, one.endpoint_id);
        let mut routes: Vec<_> = self.deliveries().await.iter().map(route).collect();
        routes.sort();
        routes
    }

    pub(crate) async fn count_deliveries(&self, state: DeliveryState) -> usize {
        let mut filter = all_deliveries();
        filter.state = Some(state);
        self.delivery_page(&filter, Page::first(PLENTY)).await.len()
    }

    pub(crate) async fn notices(&self) -> Vec<InboxEntry> {
        let mut filter = everything();
        filter.source = Some(source(SourceName::NOTICES));
        self.list(&filter).await
    }
}
