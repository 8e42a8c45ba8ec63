//! What format 2 added, which has a store of its own. Each event's id says what became of it.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use webhook_kit::DeliveryState::{Delivered, Pending};
use webhook_kit::receive::{RefusalReason, Version};
use webhook_kit::send::{Attempt, EventId, Receipt};
use webhook_kit::store::{
    Accepted, DeliveryLeaseRequest, DueRequest, EndpointFilter, Erasure, EventState, Expired,
    LeaseRequest, Occasion, Page, Proof, PublishedFilter, Subject, Tenants, Token,
};
use webhook_kit::testkit::TestEvent;
use webhook_kit::{Housekeeper, Key, NewEvent, Publisher, SourceName, Tenant, TraceContext};

use super::fixture::{CENTURY, Fixture, HOUR, fixed_time, on_fixtures};
use super::receiving::of_source;

const TOKEN: Token = Token::new([7; 16]);

fn event(id: &str) -> TestEvent {
    TestEvent::new("shop", id).tenant("acme")
}

fn acme() -> Tenant {
    Tenant::new("acme").unwrap()
}

on_fixtures!(received_events_carry_on: "-additions", sqlite_2 postgres_2 = 2);
async fn received_events_carry_on(fixture: Fixture) {
    let (store, events) = (&fixture.store, fixture.events(&of_source("shop")).await);
    let listed =
        events.iter().map(|it| (it.envelope.event_id.clone().unwrap(), it.state, it.attempts));
    let expected = [
        ("ignored", EventState::Ignored, 0),
        ("postponed", EventState::Pending, 0),
        ("dismissed", EventState::Dismissed, 1),
        ("scoped", EventState::Done, 1),
        ("proven", EventState::Done, 1),
        ("parent", EventState::Done, 1),
        ("rerun", EventState::Pending, 1),
        ("hurried", EventState::Pending, 1),
    ];
    assert_eq!(
        Vec::from_iter(listed),
        expected.map(|(id, state, tries)| (id.into(), state, tries))
    );

    // Both start at the first step, and the postponed event is not due.
    let request = LeaseRequest::new(TOKEN, vec![SourceName::new("shop").unwrap()], 9, HOUR);
    let leased = store.lease_events(&request).await.unwrap();
    let mut seen = Vec::from_iter(
        leased.iter().map(|it| (it.event.event_id().unwrap(), it.step, it.event.replayed_from())),
    );
    seen.sort_by_key(|&(id, ..)| id);
    assert_eq!(seen, [("hurried", 1, None), ("rerun", 1, Some(EventState::Done))]);

    assert!(fixture.work("receipt").await.is_empty(), "the pause was forgotten");
    store.set_paused(&SourceName::new("receipt").unwrap(), false).await.unwrap();
    let [follow_up] = &fixture.work("receipt").await[..] else { panic!("not one follow-up") };
    assert_eq!(follow_up.envelope().parent(), Some(events[5].envelope.key));
    assert_eq!(follow_up.payload(), "parent");
}

on_fixtures!(kept_keys_proofs_and_scopes_still_hold: "-additions", sqlite_2 postgres_2 = 2);
async fn kept_keys_proofs_and_scopes_still_hold(fixture: Fixture) {
    let mut renamed = event("renamed").arrival();
    renamed.proof = Some(Proof { key: Key::custom(["signed bytes"]), lifetime: HOUR });
    let copies = [event("remembered").arrival(), renamed];
    assert_eq!(fixture.store.accept(&copies).await.unwrap(), [Accepted::Duplicate; 2]);

    fixture.work("shop").await;
    let older = |scope| {
        let version = Version::from(4_i64).within(Key::custom([scope]));
        event(scope).object("x", Some(version)).arrival()
    };
    fixture.store.accept(&["live", "test"].map(older)).await.unwrap();
    let handled = fixture.work("shop").await;
    assert_eq!(Vec::from_iter(handled.iter().map(|event| event.event_id())), [Some("test")]);
}

on_fixtures!(records_and_tallies_are_whole: "-additions", sqlite_2 postgres_2 = 2);
async fn records_and_tallies_are_whole(fixture: Fixture) {
    let (store, endpoints) = (&fixture.store, fixture.endpoints());
    let paid = endpoints.catalogue().get("order.paid").await.unwrap().unwrap();
    assert_eq!((&*paid.description, paid.is_deprecated), ("An order was paid.", true));
    assert_eq!(
        (paid.group.as_deref(), &paid.feature_flags[..]),
        (Some("Orders"), &["beta".into()][..])
    );
    assert_eq!(paid.schema.unwrap(), r#"{"type":"object"}"#);
    assert_eq!(paid.example.unwrap(), r#"{"order":1}"#);

    let profile = endpoints.directory().find("acme-ltd").await.unwrap().unwrap();
    assert_eq!((&profile.tenant, &*profile.details.name), (&acme(), "Acme Ltd"));
    assert_eq!(profile.details.metadata["plan"], "gold");
    assert_eq!(endpoints.directory().get(&acme()).await.unwrap(), Some(profile));

    let shop = SourceName::new("shop").unwrap();
    for subject in [Subject::Source(shop.clone()), Subject::Refusals(shop, RefusalReason::TooOld)] {
        let tallies = store.read_tallies(Some(&subject), UNIX_EPOCH, HOUR).await.unwrap();
        let counts = Vec::from_iter(tallies.iter().map(|tally| <[u64; 8]>::from(tally.counts)));
        assert_eq!(counts, [[1, 2, 3, 4, 5, 6, 7, 8]]);
    }

    let notes = async || Vec::from_iter(store.records("note/").await.unwrap());
    let note = |name: &str| (name.to_owned(), "\u{e9}'".to_owned());
    assert_eq!(notes().await, [note("note/acme"), note("note/lasting")]);
    assert_eq!(fixture.prune(Expired::Records).await, 1);

    // The remembered retention of a century still outweighs the default, however old the fixture is.
    let retention = store.agreement("retention/deliveries").await.unwrap().unwrap();
    assert!(retention.starts_with(&format!("{} ", CENTURY.as_micros())), "{retention}");
    let deliveries = fixture.deliveries(None).await;
    Housekeeper::new(Arc::clone(store)).prune().await.unwrap();
    assert_eq!(fixture.deliveries(None).await, deliveries);

    store.erase(&Erasure::Tenant(acme())).await.unwrap();
    assert_eq!(notes().await, [note("note/lasting")]);
}

on_fixtures!(settings_and_details_are_whole: "-additions", sqlite_2 postgres_2 = 2);
async fn settings_and_details_are_whole(fixture: Fixture) {
    let (store, endpoints) = (&fixture.store, fixture.endpoints());
    let get = async |name| endpoints.get(&Tenants::All, &fixture.endpoint_id(name)).await.unwrap();
    assert!(get("ordered").await.settings.ordered);
    assert_eq!(get("limited").await.settings.rate_limit.unwrap().get(), 1_000);
    let locked = get("locked").await;
    assert!(locked.settings.details.is_locked && !locked.health.is_enabled());

    let by_uid = EndpointFilter { uid: Some("crm".into()), ..EndpointFilter::new(Tenants::All) };
    let described = get("described").await;
    let details = &described.settings.details;
    assert_eq!((&*details.description, &*details.metadata["team"]), ("Our CRM", "sales"));
    let found = endpoints.list(&by_uid, Page::first(9)).await.unwrap();
    assert_eq!(found, std::slice::from_ref(&described));

    let channel = described.settings.channels.first().cloned();
    assert_eq!(channel.as_ref().unwrap().as_str(), "eu");
    let by_channel = PublishedFilter { channel, ..PublishedFilter::new(Tenants::All) };
    let published = store.list_published(&by_channel, Page::first(9)).await.unwrap();
    let [event] = &published[..] else { panic!("{published:?}") };
    assert_eq!(event.event_type.as_ref().unwrap().as_str(), "order.paid");
    assert!(event.details.channels.iter().map(|it| it.as_str()).eq(["eu", "uk"]));
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    assert_eq!(event.details.trace, Some(TraceContext::parse(trace, "vendor=1").unwrap()));
    let receipt =
        Receipt { millis: 7, uid: Some("mine".into()), request: Some(Key::custom(["request"])) };
    assert_eq!(event.details.receipt.as_deref(), Some(&receipt));

    let deliveries = fixture.deliveries(None).await;
    let listed = deliveries.iter().map(|it| (it.event_id.as_str(), it.state, it.attempts.len()));
    let expected = [
        ("described", Delivered, 1),
        ("blanked", Delivered, 1),
        ("resent", Delivered, 1),
        ("hurried", Pending, 1),
        ("head", Pending, 1),
        ("behind", Pending, 0),
        ("counted", Delivered, 1),
        ("unseen", Pending, 0),
    ];
    assert_eq!(Vec::from_iter(listed), expected);
    let details = &deliveries[0].attempts[0].details;
    assert_eq!(details.url.as_deref(), Some("https://hooks.example"));
    assert_eq!((details.url_number, details.is_manual), (1, true));
    assert_eq!(details.request_headers, [("x-key".into(), "***".into())]);
    assert_eq!(details.response_headers, [("retry-after".into(), "1".into())]);

    assert_eq!(deliveries[1].attempts[0].response_body, Attempt::ERASED_BODY);
    let blanked = EventId::new("blanked").unwrap();
    assert_eq!(store.published_payload(&acme(), &blanked).await.unwrap(), None);
}

on_fixtures!(a_dispatcher_keeps_the_order_and_the_filters: "-additions", sqlite_2 postgres_2 = 2);
async fn a_dispatcher_keeps_the_order_and_the_filters(fixture: Fixture) {
    let publisher = Publisher::new(Arc::clone(&fixture.store));
    for channel in ["eu", "us"] {
        let event = NewEvent::new("order.shipped", "{}").tenant("acme").channel(channel);
        publisher.publish(event.id(channel)).await.unwrap();
    }
    let calls = async || {
        let sent = fixture.dispatch_at(fixed_time()).await;
        Vec::from_iter(sent.iter().map(|call| call.name().to_owned()))
    };
    assert_eq!(calls().await, ["eu", "hurried", "resent", "unseen"]);

    let ordered = fixture.endpoint_id("ordered");
    assert_eq!(fixture.store.replay_deliveries(&ordered, None, None).await.unwrap(), 1);
    assert_eq!(calls().await, ["behind", "head"]);
    assert_eq!(fixture.deliveries(Some(Pending)).await, []);
}

on_fixtures!(attempts_that_were_asked_for_keep_their_occasion: "-additions", sqlite_2 postgres_2 = 2);
async fn attempts_that_were_asked_for_keep_their_occasion(fixture: Fixture) {
    fixture.store.due_endpoints(&DueRequest::new(99)).await.unwrap();
    let request = DeliveryLeaseRequest::new(TOKEN, vec![(fixture.endpoint_id("asked"), 9)], HOUR);
    let leased = fixture.store.lease_deliveries(&request).await.unwrap();
    let occasion = |id| leased.iter().find(|it| it.event.id.as_str() == id).unwrap().occasion;
    assert_eq!(occasion("resent"), Occasion::Resend);
    let Occasion::Hurried(cut) = occasion("hurried") else { panic!("{leased:?}") };
    assert!((CENTURY - Duration::from_secs(60)..=CENTURY).contains(&cut));
}
