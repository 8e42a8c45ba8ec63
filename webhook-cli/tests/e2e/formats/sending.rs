//! Endpoints and deliveries. Each event's id says what became of it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use webhook_kit::DeliveryState::{Delivered, Failed, Pending, Skipped};
use webhook_kit::send::{Attempt, CustomHeader, DisabledReason, EndpointId};
use webhook_kit::store::{DeliveryFilter, EndpointFilter, Expired, Page, Tenants};
use webhook_kit::testkit::ManualClock;
use webhook_kit::{
    AddressPolicy, BoxError, Bytes, Call, Delivery, DeliveryPolicy, DeliveryState, Dispatcher,
    EndpointDisabled, Endpoints, HttpTransport, NewEvent, Publisher, Reply, Request, SealingKeys,
    Secret, SourceName, Transport, async_trait, http, providers,
};

use super::fixture::{CENTURY, Fixture, HOUR, ODD, fixed_time, on_fixtures};
use crate::harness::{PATIENCE, SEALING_KEYS, Target};

/// Each delivery's event, endpoint and state, and the status of each attempt.
const LISTED: [(&str, &str, DeliveryState, &[Option<u16>]); 13] = [
    ("delivered", "rotating", Delivered, &[None, Some(500), Some(204)]),
    ("failed", "rotating", Failed, &[Some(500)]),
    ("waiting", "rotating", Pending, &[Some(503)]),
    ("retrying", "rotating", Pending, &[Some(503)]),
    ("running", "rotating", Pending, &[]),
    ("pending", "rotating", Pending, &[]),
    ("skipped", "paused", Skipped, &[]),
    ("test", "paused", Pending, &[]),
    ("failed-1", "broken", Failed, &[None]),
    ("failed-2", "broken", Failed, &[None]),
    ("refused", "gone", Failed, &[Some(410)]),
    ("orphaned", "deleted", Skipped, &[]),
    ("binary", "unsealed", Pending, &[]),
];

/// A test event's id is random.
fn name(id: &str) -> &str {
    if id.starts_with("msg_") { "test" } else { id }
}

fn attempt(status: Option<u16>) -> Attempt {
    let mut attempt = Attempt::new(fixed_time(), Duration::from_micros(1_234_567));
    attempt.status = status;
    match status {
        Some(_) => attempt.response_body = b"noted\0\xff"[..].into(),
        None => attempt.error = Some("timed out".into()),
    }
    attempt
}

fn sealing_keys() -> SealingKeys {
    SealingKeys::new([Secret::new(SEALING_KEYS[0])]).unwrap()
}

/// The real transport, with each call sent to a local target, since a sealed URL cannot name the
/// target's port. The stored URL goes along as the header `x-stored-url`.
struct Diverted {
    transport: HttpTransport,
    to: String,
}

#[async_trait]
impl Transport for Diverted {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        let stored_url = CustomHeader::new("x-stored-url", call.url)?;
        let headers = [call.headers, &[stored_url]].concat();
        let mut call = *call;
        (call.url, call.headers) = (&self.to, &headers);
        self.transport.send(&call).await
    }
}

/// A call as the target got it.
pub(super) struct Sent {
    headers: http::HeaderMap,
    body: Bytes,
    time: SystemTime,
}

impl Sent {
    pub(super) fn name(&self) -> &str {
        name(self.headers["webhook-id"].to_str().unwrap())
    }

    /// Whether each of the endpoint's secrets has signed it, oldest first.
    fn signed_by(&self, fixture: &Fixture, endpoint: &str) -> Vec<bool> {
        let has_signed = |secret| {
            let verifier = providers::standard([Secret::new(secret)]).unwrap();
            verifier.verify(&Request::new(&self.headers, &self.body), self.time).is_ok()
        };
        fixture.notes.endpoints[endpoint].secrets.iter().map(has_signed).collect()
    }
}

impl Fixture {
    pub(super) fn endpoints(&self) -> Endpoints {
        Endpoints::new(Arc::clone(&self.store)).sealing(sealing_keys())
    }

    pub(super) fn endpoint_id(&self, name: &str) -> EndpointId {
        EndpointId::new(&self.notes.endpoints[name].id).unwrap()
    }

    /// Oldest first.
    pub(super) async fn deliveries(&self, state: Option<DeliveryState>) -> Vec<Delivery> {
        let mut filter = DeliveryFilter::new(Tenants::All);
        filter.state = state;
        let newest_first = self.store.list_deliveries(&filter, Page::first(99)).await;
        newest_first.unwrap().into_iter().rev().collect()
    }

    async fn delivery_names(&self, state: Option<DeliveryState>) -> Vec<String> {
        self.deliveries(state).await.iter().map(|d| name(d.event_id.as_str()).into()).collect()
    }

    /// Runs a dispatcher whose clock shows this time, and answers with its calls, by name.
    pub(super) async fn dispatch_at(&self, time: SystemTime) -> Vec<Sent> {
        let (target, local) = (Target::start().await, AddressPolicy::default().allow("127.0.0.1"));
        let transport = HttpTransport::builder().addresses(local.unwrap()).build().unwrap();
        let diverted = Diverted { transport, to: target.url().into() };
        let dispatcher = Dispatcher::new(Arc::clone(&self.store), diverted)
            .sealing(sealing_keys())
            .clock(ManualClock::starting_at(time))
            .policy(DeliveryPolicy::default().timeout(PATIENCE))
            .lease(HOUR);
        dispatcher.run_until_idle().await.unwrap();
        let calls = target.calls().into_iter();
        let mut sent =
            Vec::from_iter(calls.map(|c| Sent { headers: c.headers, body: c.body, time }));
        sent.sort_by(|a, b| a.name().cmp(b.name()));
        sent
    }
}

on_fixtures!(endpoints_are_whole);
async fn endpoints_are_whole(fixture: Fixture) {
    let all = EndpointFilter::new(Tenants::All);
    let endpoints = fixture.endpoints().list(&all, Page::first(99)).await.unwrap();
    let expected = [
        ("unsealed", "", &[][..], 0, None),
        ("gone", "acme", &["to.gone"][..], 1, Some(DisabledReason::Gone)),
        ("broken", "acme", &["to.broken"][..], 2, Some(DisabledReason::TooManyFailures)),
        ("paused", "acme", &["to.paused"][..], 0, Some(DisabledReason::Manual)),
        ("rotating", "acme", &["to.rotating", "to.be.announced"][..], 1, None),
    ];
    assert_eq!(endpoints.len(), expected.len());
    for (endpoint, (name, tenant, types, failures, reason)) in endpoints.iter().zip(expected) {
        let (settings, health) = (&endpoint.settings, endpoint.health);
        assert_eq!((&endpoint.id, endpoint.tenant.as_str()), (&fixture.endpoint_id(name), tenant));
        let mask = if name == "rotating" { "***@" } else { "" };
        assert_eq!(settings.url, format!("https://{mask}hooks.example/{name}"));
        assert_eq!(Vec::from_iter(settings.event_types.iter().map(|t| t.as_str())), types);
        let shown = String::from_utf8_lossy(settings.credentials.as_bytes());
        assert_eq!(shown.contains("whsec_"), name == "unsealed");

        assert_eq!(health.consecutive_failures, failures, "{name}");
        assert_eq!(health.failing_since.is_some(), failures > 0, "{name}");
        assert_eq!(health.disabled.map(|disabled| disabled.reason), reason, "{name}");
        let times =
            [Some(endpoint.created_at), health.failing_since, health.disabled.map(|d| d.at)];
        times.into_iter().flatten().for_each(|time| fixture.assert_written_then(time));
    }
    let careless = Endpoints::new(Arc::clone(&fixture.store)).dangerously_store_secrets_in_clear();
    let refusal = careless.reseal_all().await.unwrap_err().to_string();
    assert!(refusal.contains("the store is sealed"), "{refusal}");
    fixture.endpoints().reseal_all().await.unwrap();
    for stored in fixture.store.list_endpoints(&all, Page::first(99)).await.unwrap() {
        assert_eq!(stored.settings.url, "https://hooks.example");
        assert!(careless.header_names(&stored).is_err());
    }

    let notices = fixture.work(SourceName::NOTICES).await;
    let notices = notices.iter().map(|event| event.json::<EndpointDisabled>().unwrap());
    let mut notices = Vec::from_iter(notices.map(|n| (n.reason, n.endpoint_id)));
    notices.sort();
    let notice = |reason: &str, name| (reason.to_owned(), fixture.endpoint_id(name).to_string());
    assert_eq!(notices, [notice("gone", "gone"), notice("too_many_failures", "broken")]);
}

on_fixtures!(deliveries_are_whole);
async fn deliveries_are_whole(fixture: Fixture) {
    let deliveries = fixture.deliveries(None).await;
    assert_eq!(deliveries.len(), LISTED.len(), "{deliveries:#?}");
    for (delivery, (id, endpoint, state, statuses)) in deliveries.iter().zip(LISTED) {
        assert_eq!((name(delivery.event_id.as_str()), delivery.state), (id, state));
        assert_eq!(delivery.endpoint_id, fixture.endpoint_id(endpoint));
        assert_eq!(delivery.tenant.as_str(), if id == "binary" { "" } else { "acme" });
        let event_type =
            if id == "test" { "webhook.test".into() } else { format!("to.{endpoint}") };
        assert_eq!(delivery.event_type.as_str(), event_type);
        assert_eq!(delivery.attempts, Vec::from_iter(statuses.iter().copied().map(attempt)));
        fixture.assert_written_then(delivery.published_at);
    }
    fixture.assert_written_then(deliveries[2].next_attempt_at.unwrap() - CENTURY);

    let publisher = Publisher::new(Arc::clone(&fixture.store));
    let publish = |id, to| publisher.publish(NewEvent::new(to, "{}").tenant("acme").id(id));
    for id in ["delivered", "pending", "erased"] {
        publish(id, "to.rotating").await.unwrap();
    }
    publish("unheard", "to.nobody").await.unwrap();
    publish("delivered", "another.type").await.unwrap_err();
    assert_eq!(fixture.deliveries(None).await, deliveries, "a duplicate was published");

    let unfinished = fixture.delivery_names(Some(Pending)).await;
    assert_eq!(fixture.prune(Expired::Published { age: Duration::ZERO }).await, 9);
    assert_eq!(fixture.delivery_names(None).await, unfinished);
}

on_fixtures!(a_dispatcher_carries_on);
async fn a_dispatcher_carries_on(fixture: Fixture) {
    // The old secret signs for an hour after the rotation.
    let sent = fixture.dispatch_at(fixed_time() + HOUR - Duration::from_secs(1)).await;
    let names = Vec::from_iter(sent.iter().map(Sent::name));
    assert_eq!(names, ["binary", "pending", "retrying", "running", "test"]);
    for call in &sent[1..4] {
        assert_eq!(call.signed_by(&fixture, "rotating"), [true, true]);
        assert_eq!(call.headers["x-stored-url"], "https://ann:tulip-42@hooks.example/rotating");
        assert_eq!(call.headers["x-key"], "tulip-43");
        assert_eq!(call.body, format!(r#"{{"was":"{}"}}"#, call.name()));
    }
    let (binary, test) = (&sent[0], &sent[4]);
    assert_eq!(binary.signed_by(&fixture, "unsealed"), [true]);
    assert_eq!(binary.headers["x-key"], "rose");
    assert_eq!(binary.headers["content-type"], "application/cbor");
    assert_eq!(binary.body, ODD);
    assert_eq!(test.signed_by(&fixture, "paused"), [true]);
    assert_eq!(fixture.delivery_names(Some(Pending)).await, ["waiting"]);

    let (endpoints, all) = (fixture.endpoints(), &Tenants::All);
    let [rotating, paused] = ["rotating", "paused"].map(|name| fixture.endpoint_id(name));
    endpoints.enable(all, &paused).await.unwrap();
    assert_eq!(endpoints.replay(all, &paused, None).await.unwrap(), 1);
    assert_eq!(endpoints.replay(all, &rotating, None).await.unwrap(), 2);
    let new = NewEvent::new("to.be.announced", "{}").tenant("acme").id("new");
    Publisher::new(Arc::clone(&fixture.store)).publish(new).await.unwrap();

    let sent = fixture.dispatch_at(fixed_time() + HOUR).await;
    assert_eq!(
        Vec::from_iter(sent.iter().map(Sent::name)),
        ["failed", "new", "skipped", "waiting"]
    );
    assert_eq!(sent[0].signed_by(&fixture, "rotating"), [false, true]);
    assert_eq!(sent[2].signed_by(&fixture, "paused"), [true]);

    let delivered = fixture.deliveries(Some(Delivered)).await;
    let attempts = delivered.iter().map(|d| (name(d.event_id.as_str()), d.attempts.len()));
    let expected = [
        ("delivered", 3),
        ("failed", 2),
        ("waiting", 2),
        ("retrying", 2),
        ("running", 1),
        ("pending", 1),
        ("skipped", 1),
        ("test", 1),
        ("binary", 1),
        ("new", 1),
    ];
    assert_eq!(Vec::from_iter(attempts), expected);
}
