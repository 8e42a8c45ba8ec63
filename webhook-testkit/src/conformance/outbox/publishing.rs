use std::time::Duration;

use futures_util::FutureExt;
use webhook_core::DeliveryState::{Pending, Skipped};
use webhook_core::store::Accepted::{Duplicate, Stored};
use webhook_core::store::{Fenced, IdTaken, Outbox, Page};
use webhook_core::{Channel, Delivery, Next};

use super::calls::{
    MAIN, all_deliveries, attempted, delivered, event_ids, only_to, publication, publication_for,
    quotas, test_event, typed,
};
use crate::conformance::rig::{HOUR, YEAR, noise};
use crate::conformance::{Fixture, Rig};

/// A new store has nothing, and empty slices get empty answers.
pub async fn a_new_outbox_is_empty(rig: Rig<impl Fixture<Store: Outbox>>) {
    assert_eq!((rig.endpoints().await, rig.deliveries().await), (vec![], vec![]));
    rig.assert_nothing_is_due().await;
    assert_eq!(rig.publish(&[]).await, []);
    assert_eq!(rig.take(&quotas(&[])).await, []);
    assert_eq!(rig.take(&quotas(&[("unknown", 5)])).await, []);
    assert_eq!(rig.prolong(&[], HOUR).await, []);
    assert_eq!(rig.end_each([]).await, []);
}

/// For every kind of endpoint and event, the delivery starts as `Publication::first_state` says.
pub async fn deliveries_start_as_the_core_says(rig: Rig<impl Fixture<Store: Outbox>>) {
    let subscriptions: [&[&str]; 7] = [
        &[],
        &["a"],
        &["A", "a.b"],
        &["webhook.test"],
        &["a.*"],
        &["*"],
        &["é.%.*", "a.b.*", "_.*", "\\.*", "a*"],
    ];
    for (number, types) in subscriptions.into_iter().enumerate() {
        rig.create_for("", &format!("on-{number}"), types).await;
        rig.create_for("acme", &format!("other-{number}"), types).await;
        rig.create_for("", &format!("off-{number}"), types).await;
        rig.disable(&format!("off-{number}")).await;
    }
    let channels = |names: &[&str]| Channel::list(names, 9).expect("good names");
    rig.create_for("", "in-x", &["a"]).await;
    rig.edit("in-x", |settings| settings.channels = channels(&["x", "y"])).await;
    let mut publications = Vec::new();
    for names in [&["x"][..], &["X", "xy"], &["a", "y", "z"]] {
        let mut publication = typed(names.concat(), "a");
        publication.event.details.channels = channels(names);
        publications.push(publication);
    }
    for name in ["a", "a.", "ab.c", "a.b", "a.b.c", "é.%.x", "é.y.x", "\\.x", "b", "webhook.test"]
    {
        publications.push(typed(name, name));
        let to = |id| only_to(id, typed(format!("{name}-{id}"), name));
        publications.extend(["on-1", "off-1", "other-1", "unknown"].map(to));
    }
    rig.publish_new(publications.clone()).await;

    let (endpoints, deliveries) = (rig.endpoints().await, rig.deliveries().await);
    for (publication, to) in publications.iter().flat_map(|p| endpoints.iter().map(move |e| (p, e)))
    {
        let route = (&publication.event.id, &to.id);
        let found = deliveries.iter().find(|it| (&it.event_id, &it.endpoint_id) == route);
        assert_eq!(found.map(|it| it.state), publication.first_state(to), "{route:?}");
    }
}

/// Every call for the signal gives the same one.
pub async fn the_signal_is_shared(rig: Rig<impl Fixture<Store: Outbox>>) {
    let listening = rig.store().outbox_signal().listen();
    rig.store().outbox_signal().raise();
    assert!(listening.now_or_never().is_some(), "the listener was not woken");
}

/// A new delivery is pending, has no attempts, and is due at once.
pub async fn a_new_delivery_is_due_at_once(rig: Rig<impl Fixture<Store: Outbox>>) {
    let (endpoint, given) = (rig.create_for("acme", MAIN, &[]).await, publication_for("acme", "a"));
    rig.publish_new([given.clone()]).await;
    let (found, event) = (rig.delivery("a").await, given.event.clone());
    let (id, at) = (endpoint.id.clone(), found.published_at);
    assert_eq!(
        found,
        Delivery::new(found.sequence, event.tenant, id, event.id, event.event_type, at)
    );

    let leased = rig.take_next("a").await;
    assert_eq!((leased.lease.sequence, leased.step), (found.sequence, 1));
    assert_eq!((&*leased.endpoint, leased.event), (&endpoint, given.event));
}

/// An event goes to the endpoints that name its exact type, and to those that name none.
pub async fn only_subscribers_get_an_event(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create("all").await;
    rig.create_for("", "both", &["order.paid", "order.sent", "order.paid"]).await;
    rig.create_for("", "near", &["order", "Order.Paid", "order.%", "order.paid.*", "order.paid2"])
        .await;
    rig.create_for("", "sent", &["order.sent"]).await;
    rig.publish_new([typed("a", "order.paid"), typed("b", "order.sent"), typed("c", "x")]).await;
    rig.create("late").await;
    assert_eq!(rig.routes().await, ["a>all", "a>both", "b>all", "b>both", "b>sent", "c>all"]);
}

/// An event reaches only its own tenant's endpoints, and its id is unique only there.
pub async fn an_event_stays_within_its_tenant(rig: Rig<impl Fixture<Store: Outbox>>) {
    let owners = [("", "default"), ("acme", "lower"), ("Acme", "upper"), ("ac%", "pattern")];
    for (owner, id) in owners {
        rig.create_for(owner, id, &[]).await;
    }
    rig.publish_new(owners.map(|(owner, _)| {
        let mut publication = publication_for(owner, "a");
        publication.event.payload = owner.into();
        publication
    }))
    .await;
    rig.publish_new([only_to("upper", publication_for("acme", "b"))]).await;
    let expected = ["a>default", "a>lower", "a>pattern", "a>upper"];
    assert_eq!(rig.routes().await, expected, "an event stays within its tenant");
    for leased in rig.take_all().await {
        assert_eq!(leased.event.payload, leased.endpoint.tenant.as_str(), "another's payload");
    }
}

/// An event for one endpoint goes to that alone, whatever it subscribes to.
pub async fn only_to_overrides_subscriptions(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create_for("", MAIN, &["other"]).await;
    rig.create("all").await;
    rig.publish_new([only_to(MAIN, publication("a")), only_to("unknown", publication("b"))]).await;
    assert_eq!(rig.routes().await, ["a>main"]);
}

/// A disabled endpoint's new deliveries are kept as skipped, test events excepted.
pub async fn a_disabled_endpoint_skips_new_events(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("gone"), attempted(Next::Gone)).await;
    rig.publish_new([publication("a"), only_to(MAIN, publication("b")), test_event("test")]).await;
    for (id, state) in [("a", Skipped), ("b", Skipped), ("test", Pending)] {
        assert_eq!(rig.progress(id).await, (state, 0), "{id}");
    }
    assert_eq!(event_ids(&rig.take_all().await), ["test"]);
}

/// A duplicate changes nothing, whatever it carries and whoever subscribes by then. That holds
/// for an event that had no subscriber, too.
pub async fn a_duplicate_changes_nothing(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.publish_new([publication("unheard")]).await;
    rig.create(MAIN).await;
    let first = publication("a");
    rig.publish_new([first.clone()]).await;
    rig.create("late").await;
    let mut copy = publication("a");
    copy.event.payload = "other".into();
    assert_eq!(rig.publish(&[copy, publication("unheard")]).await, [Duplicate, Duplicate]);
    assert_eq!(rig.routes().await, ["a>main"]);

    let leased = rig.take_next("a").await;
    assert_eq!(leased.event, first.event);
    rig.end(leased.lease, delivered()).await;
    rig.advance(YEAR).await;
    assert_eq!(rig.publish(&[publication("a")]).await, [Duplicate]);
    rig.assert_nothing_is_due().await;
}

/// A repeat after a lost reply gets the same answer and adds no delivery, even once the first
/// has been sent.
pub async fn a_repeated_publication_changes_nothing(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let given = [publication("a"), publication("a")];
    assert_eq!(rig.publish(&given).await, [Stored, Duplicate]);
    rig.create("late").await;
    rig.end(rig.take_next("a").await.lease, delivered()).await;
    assert_eq!(rig.publish(&given).await, [Stored, Duplicate], "a repeat gets the same answer");
    assert_eq!(rig.routes().await, ["a>main"]);
    rig.assert_nothing_is_due().await;
}

/// A batch is answered in order, and of equal keys the first counts, even under one token.
pub async fn a_batch_is_answered_in_order(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.publish_new([publication("old")]).await;
    let mut batch = ["z", "old", "a", "z", "A", "a"].map(publication);
    for (number, publication) in batch.iter_mut().enumerate() {
        publication.event.payload = number.to_string().into();
    }
    (batch[3].token, batch[4].token) = (batch[0].token, batch[0].token);
    assert_eq!(
        rig.publish(&batch).await,
        [Stored, Duplicate, Stored, Duplicate, Stored, Duplicate]
    );
    let leased = rig.take_all().await;
    assert_eq!(event_ids(&leased), ["A", "a", "old", "z"]);
    for first in [&batch[0], &batch[2]] {
        assert!(leased.iter().any(|one| one.event == first.event), "the first counts");
    }
}

/// The first try, a retry and a replay all carry the event exactly as it was published.
pub async fn every_attempt_carries_the_same_bytes(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let json = br#"{"z":1.50, "a":18446744073709551617,"n":"\u0000"}"#.to_vec();
    for (number, payload) in [json, vec![], vec![0, 0xFF], noise(1 << 20)].into_iter().enumerate() {
        let mut given = typed(format!("{number:_<128}"), "é'\"\\{,}🦀");
        given.event.content_type = "text/plain; charset=\"x\"".into();
        given.event.payload = payload.into();
        rig.publish_new([given.clone()]).await;
        for next in [Next::Retry(Duration::ZERO), Next::Failed, Next::Delivered] {
            let leased = rig.take_next(&given.event.id).await;
            assert!(leased.event == given.event, "event {number} changed before {next:?}");
            rig.end(leased.lease, attempted(next)).await;
            rig.replay_to(MAIN).await;
        }
    }
}

/// Thousands of records fit in one call.
pub async fn large_batches_work(rig: Rig<impl Fixture<Store: Outbox>>) {
    const EVENTS: usize = 3000;
    rig.create(MAIN).await;
    rig.publish_new((0..EVENTS).map(publication)).await;
    let leased = rig.take_all().await;
    let leases: Vec<_> = leased.iter().map(|one| one.lease).collect();
    assert_eq!(rig.prolong(&leases, HOUR).await, [Fenced::Applied; EVENTS]);
    rig.end_all(&leased, delivered()).await;
    assert_eq!(rig.count_deliveries(Pending).await, 0);
    let page = rig.delivery_page(&all_deliveries(), Page::first(usize::MAX)).await;
    assert_eq!(page.iter().filter(|one| one.attempts.len() == 1).count(), Page::MAX_LIMIT);
}

/// An id that comes again with another type fails the whole call, also if no endpoint took the
/// first event.
pub async fn an_id_belongs_to_one_type(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.publish_new([typed("unheard", "paid")]).await;
    rig.create(MAIN).await;
    rig.publish_new([typed("heard", "paid")]).await;
    for id in ["unheard", "heard", "new"] {
        let error = rig.store().publish(&[typed("new", "paid"), typed(id, "refunded")]).await;
        let error = error.expect_err("another type");
        assert_eq!(error.inner().downcast_ref().map(|IdTaken(id)| id.as_str()), Some(id));
        assert!(!error.may_have_happened());
    }
    assert_eq!(event_ids(&rig.take_all().await), ["heard"]);
    let again = [typed("heard", "paid"), typed("new", "refunded")];
    assert_eq!(rig.publish(&again).await, [Duplicate, Stored]);
}

/// An event's details come back with each of its deliveries.
pub async fn an_events_details_are_kept(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let mut traced = publication("a");
    let parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    traced.event.details.trace = webhook_core::TraceContext::parse(parent, r#"a="b",c=d"#);
    rig.publish_new([traced.clone()]).await;
    assert!(traced.event.details.trace.is_some());
    assert_eq!(rig.take_next("a").await.event, traced.event);
}
