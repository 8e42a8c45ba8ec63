use std::time::{Duration, UNIX_EPOCH};

use futures_util::FutureExt;
use webhook_core::store::Accepted::{Duplicate, Stored};
use webhook_core::store::{EventState, Inbox, Store};
use webhook_core::{Arrival, Text, Verdict};

use super::calls::{SOURCE, event, every_outcome, everything, ids, request, request_for};
use crate::TestEvent;
use crate::conformance::rig::{HOUR, noise};
use crate::conformance::{Fixture, Rig};

/// Stores an event, and checks that a list and a lease give it back exactly.
async fn assert_kept(rig: &Rig<impl Fixture<Store: Inbox>>, arrival: Arrival) {
    assert_eq!(rig.accept(std::slice::from_ref(&arrival)).await, [Stored]);
    let mut request = request(1);
    request.quotas[0].source = arrival.envelope.source.clone();
    let leased = rig.lease(&request).await.pop().expect("a new event is due at once");
    assert_eq!(*leased.event.envelope(), arrival.envelope);
    assert!(*leased.event.payload() == arrival.payload, "the payload changed");
    assert_eq!(rig.entry(&leased).await.envelope, arrival.envelope);
}

/// A new store answers a ping, and holds nothing.
pub async fn a_new_store_is_empty(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.store().ping().await.expect("ping");
    assert_eq!(rig.list(&everything()).await, []);
    rig.assert_none_can_run().await;
}

/// Every caller gets the same signal.
pub async fn the_signal_is_shared(rig: Rig<impl Fixture<Store: Inbox>>) {
    let raised = rig.store().inbox_signal().listen();
    rig.store().inbox_signal().raise();
    assert!(raised.now_or_never().is_some(), "the listener was not woken");
}

/// An empty slice gets an empty answer.
pub async fn empty_slices_get_empty_answers(rig: Rig<impl Fixture<Store: Inbox>>) {
    assert_eq!(rig.accept(&[]).await, []);
    assert_eq!(rig.renew(&[], HOUR).await, []);
    assert_eq!(rig.settle_each(&[]).await, []);
}

/// A new event is pending, and its first lease is attempt 1.
pub async fn a_new_event_is_due_at_once(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add([event("a")]).await;
    let stored = rig.list(&everything()).await.pop().expect("the event is listed");
    assert_eq!((stored.state, stored.attempts), (EventState::Pending, 0));
    assert_eq!(stored.failures, []);

    let leased = rig.next("a").await;
    assert_eq!((leased.event.attempt(), leased.event.verdict()), (1, Verdict::Unordered));
    assert_eq!(leased.event.failures(), []);
    assert_eq!(leased.event.received_at(), stored.received_at);
    let running = rig.entry(&leased).await;
    assert_eq!((running.state, running.attempts), (EventState::Pending, 1));
}

/// A second event with a key leaves the first as it is.
pub async fn a_duplicate_changes_nothing(rig: Rig<impl Fixture<Store: Inbox>>) {
    let first = event("a").payload("first").arrival();
    let second = event("a").payload("second").event_type("other").arrival();
    assert_eq!(rig.accept(std::slice::from_ref(&first)).await, [Stored]);
    assert_eq!(rig.accept(&[second]).await, [Duplicate]);
    let leased = rig.next("a").await;
    assert_eq!(
        (leased.event.envelope(), leased.event.payload()),
        (&first.envelope, &first.payload)
    );
    assert_eq!(rig.accept(&[event("a").arrival()]).await, [Duplicate]);
    rig.assert_none_can_run().await;
}

/// The request that stored an event is told so again, and revives nothing, however it ended.
pub async fn a_repeated_request_changes_nothing(rig: Rig<impl Fixture<Store: Inbox>>) {
    for (number, outcome) in every_outcome().into_iter().enumerate() {
        let original = event(number).request_id(&format!("request-{number}"));
        let leased = rig.start(original.clone()).await;
        rig.settle(leased.lease, outcome).await;
        let before = rig.entry(&leased).await;
        assert_eq!(rig.accept(&[original.arrival()]).await, [Stored]);
        assert_eq!(rig.accept(&[event(number).arrival()]).await, [Duplicate]);
        assert_eq!(rig.entry(&leased).await, before);
    }
    assert_eq!(ids(&rig.lease_all().await), ["5"], "only the released event is due");
}

/// Each event of a call gets its own answer, and of equal keys the first counts.
pub async fn a_batch_is_answered_in_order(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add([event("old").payload("first")]).await;
    let batch = [("b", "first"), ("old", "later"), ("a", "first"), ("b", "later"), ("c", "first")]
        .map(|(id, payload)| event(id).payload(payload).arrival());
    for _ in ["once", "and after a lost reply"] {
        assert_eq!(rig.accept(&batch).await, [Stored, Duplicate, Stored, Duplicate, Stored]);
    }
    let leased = rig.lease_all().await;
    assert_eq!(ids(&leased), ["a", "b", "c", "old"]);
    assert!(leased.iter().all(|one| one.event.payload() == "first"), "a later copy counted");
}

/// One request can bring several events, and one of them twice.
pub async fn one_request_brings_many_events(rig: Rig<impl Fixture<Store: Inbox>>) {
    let batch = [("a", "first"), ("b", "first"), ("a", "later")]
        .map(|(id, payload)| event(id).payload(payload).request_id("one").arrival());
    let answers = rig.accept(&batch).await;
    assert_eq!((&answers[..2], answers.len()), (&[Stored, Stored][..], 3));
    assert_eq!(rig.accept(&batch).await, answers, "a repeat gets the same answer");
    assert_eq!(rig.list(&everything()).await.len(), 2);
    let leased = rig.lease_all().await;
    assert!(leased.iter().all(|one| one.event.payload() == "first"), "a later copy counted");
}

/// The key alone makes a duplicate: one id is a new event for another tenant or source.
pub async fn only_the_key_makes_a_duplicate(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add_in_turn([event("a"), event("a").tenant("acme"), TestEvent::new("beta", "a")]).await;
    let (mut same_id, mut same_key) = (event("b").arrival(), event("a").arrival());
    same_id.envelope.event_id = Some("a".into());
    same_key.envelope.event_id = Some("c".into());
    assert_eq!(rig.accept(&[same_id, same_key]).await, [Stored, Duplicate]);
}

/// Every field of an envelope is kept, and one that is absent stays absent.
pub async fn every_field_is_kept(rig: Rig<impl Fixture<Store: Inbox>>) {
    let mut bare = event("bare").arrival();
    (bare.envelope.event_id, bare.envelope.content_type) = (None, None);
    assert_kept(&rig, bare).await;

    let last_microsecond_of_9999 = 253_402_300_799_999_999;
    for micros in [0, 1_700_000_000_123_456, last_microsecond_of_9999] {
        let mut full = TestEvent::new(&"S".repeat(64), micros.to_string())
            .tenant(&"'\"€".repeat(51))
            .request_id(&"r".repeat(128))
            .event_type("order.paid")
            .header("x-shop", "a.example")
            .header("x-empty", "")
            .arrival();
        full.envelope.delivery_id = Some("delivery".into());
        full.envelope.event_time = Some(UNIX_EPOCH + Duration::from_micros(micros));
        full.envelope.query = Some("inn=King's&x=%00".into());
        assert_kept(&rig, full).await;
    }
}

/// A sender's text is kept exactly: empty, long, with NUL, or not UTF-8.
pub async fn odd_text_is_kept(rig: Rig<impl Fixture<Store: Inbox>>) {
    for odd in [&b""[..], b"a\0b", b"\xFF\xC3\x28", b"007", b" '\\x00\"; -- ", &noise(10_000)] {
        let text = || Some(Text::from(odd));
        let mut arrival =
            TestEvent::new(SOURCE, odd).event_type(odd).header("x-odd", odd).arrival();
        let envelope = &mut arrival.envelope;
        (envelope.delivery_id, envelope.content_type, envelope.query) = (text(), text(), text());
        assert_kept(&rig, arrival).await;
    }
}

/// A payload is kept exactly: empty, large, binary, or JSON that a database would rewrite.
pub async fn odd_payloads_are_kept(rig: Rig<impl Fixture<Store: Inbox>>) {
    let json = "{\"z\":1.50, \"z\":\"\\u0000🦀\\/\"}\r\n";
    let payloads = [vec![], vec![0], vec![0xFF, 0, 0xC3], json.into(), noise(6 << 20)];
    for (number, payload) in payloads.into_iter().enumerate() {
        assert_kept(&rig, event(number).payload(payload).arrival()).await;
    }
}

/// A call can carry more events than a statement has parameters for.
pub async fn large_batches_work(rig: Rig<impl Fixture<Store: Inbox>>) {
    const EVENTS: usize = 3000;
    rig.add((0..EVENTS).map(event)).await;
    let request = request_for(&["alpha", "beta"], usize::MAX);
    let leased = rig.lease_all_like(request).await;
    assert_eq!(leased.len(), EVENTS);
    rig.finish(&leased).await;
    assert_eq!(rig.count_in(EventState::Pending).await, 0);
}
