//! What reaches the application from a durable source.

use webhook_kit::store::EventState;
use webhook_kit::testkit::TestRequest;

use crate::harness::*;

on_stores!(an_event_is_forwarded_once_with_its_headers_and_our_signature: sqlite, postgres);
async fn an_event_is_forwarded_once_with_its_headers_and_our_signature(store: TestStore) {
    let target = Target::start().await;
    let keys = "forward_secret_env = [\"FORWARD_SECRET\"]\nkeep_headers = [\"X-Region\"]";
    let node = Setup::on(&store, &(crm_to(&target) + keys)).serve().await;
    let body = r#"{"type": "contact.créé"}"#;
    let request =
        TestRequest::new(body).id("evt_1").header("X-Region", "eu").header("X-Other", "1");
    let request = signed(request);

    assert_eq!([node.post(&request).await, node.post(&request).await], [200, 200]);

    let [stored] = &store.settled_events().await[..] else { panic!("one record") };
    let [call] = &target.calls()[..] else { panic!("one call") };
    assert_eq!(stored.state, EventState::Done);
    assert_eq!(call.body, body);
    for (name, value) in [
        ("content-type", "application/json"),
        ("webhook-id", &stored.envelope.key.to_string()),
        ("webhook-source", "crm"),
        ("webhook-event-id", "evt_1"),
        ("webhook-event-type", "contact.cr%C3%A9%C3%A9"),
        ("webhook-order", "unordered"),
        ("x-region", "eu"),
    ] {
        assert_eq!(call.header(name), value);
    }
    assert!(!call.headers.contains_key("x-other"));
    assert!(call.is_signed_with(FORWARD_SECRET));
}

on_stores!(failures_are_retried_under_one_id: sqlite, postgres);
async fn failures_are_retried_under_one_id(store: TestStore) {
    let target =
        Target::replying(&[Reply::Status(500), Reply::Status(404), Reply::Status(204)]).await;
    let worker = "[worker]\nretry = [\"10ms\", \"10ms\", \"10ms\"]";
    let node = Setup::on(&store, &(crm_to(&target) + worker)).serve().await;

    assert_eq!(node.post(&event("evt_1", "{}")).await, 200);

    let stored = store.settled_events().await.remove(0);
    assert_eq!((stored.state, stored.attempts, stored.failures.len()), (EventState::Done, 3, 2));
    let ids: Vec<_> =
        target.calls().iter().map(|call| call.header("webhook-id").to_owned()).collect();
    assert_eq!(ids, vec![stored.envelope.key.to_string(); 3]);
    assert!(!target.calls()[0].headers.contains_key("webhook-signature"));
}

#[tokio::test]
async fn an_event_is_dead_after_its_last_retry_or_at_once_if_aborted() {
    const FAILURE: Reply = Reply::Status(500);
    let (store, target) =
        (TestStore::sqlite(), Target::replying(&[Reply::Abort, FAILURE, FAILURE]).await);
    let node = Setup::on(&store, &(crm_to(&target) + "[worker]\nretry = [\"0s\"]")).serve().await;

    for (id, attempts) in [("aborted", 1), ("failing", 2)] {
        assert_eq!(node.post(&event(id, "{}")).await, 200);
        let stored = store.settled_events().await.pop().unwrap();
        assert_eq!((stored.state, stored.attempts), (EventState::Dead, attempts), "{id}");
    }
    assert_eq!(target.calls().len(), 3);
}

#[tokio::test]
async fn a_target_that_does_not_answer_in_time_has_failed() {
    let (store, target) = (TestStore::sqlite(), Target::replying(&[Reply::Held]).await);
    let worker = "[worker]\nretry = []\ntimeout = \"200ms\"";
    let node = Setup::on(&store, &(crm_to(&target) + worker)).serve().await;

    assert_eq!(node.post(&event("evt_1", "{}")).await, 200);

    assert_eq!(store.settled_events().await[0].state, EventState::Dead);
}

on_stores!(events_wait_until_there_is_a_target: sqlite, postgres);
async fn events_wait_until_there_is_a_target(store: TestStore) {
    let mut node = Setup::on(&store, CRM).serve().await;
    assert_eq!(node.post(&event("evt_1", "{}")).await, 200);
    node.stop(Signal::TERM).await;
    assert_eq!(store.events().await[0].attempts, 0);

    let target = Target::start().await;
    let _node = Setup::on(&store, &crm_to(&target)).serve().await;
    assert_eq!(target.wait_for(1).await[0].event_id(), "evt_1");
}

on_stores!(odd_bodies_arrive_byte_for_byte: sqlite, postgres);
async fn odd_bodies_arrive_byte_for_byte(store: TestStore) {
    let bodies: [Vec<u8>; 8] = [
        b"".into(),
        b"not JSON".into(),
        b"\x00\xff\xfe\xc3\x28".into(),
        br#"{"type":"a\u0000b","id":"\ud800"}"#.into(),
        "{\"a\":\"🦀\", \"b\":\"\\ud83e\\udd80\\/\"}\r\n".into(),
        br#"{"z":1.50,"a":18446744073709551617}"#.into(),
        ["{\"data\":".repeat(100_000), "1".into(), "}".repeat(100_000)].concat().into(),
        (0..5 << 20).map(|index: u32| (index % 251) as u8).collect(),
    ];
    let target = Target::start().await;
    let order = "order = { key = \"/data/id\", version = \"/data/version\", types = [\"*\"] }";
    let node = Setup::on(&store, &(crm_to(&target) + order)).serve().await;

    for (index, body) in bodies.iter().enumerate() {
        node.deliver(&event(&format!("evt_{index}"), body.clone())).await;
        assert!(target.wait_for(index + 1).await[index].body == body, "body {index} changed");
    }
}

on_stores!(three_versions_in_any_order_end_at_the_third: sqlite, postgres, redis_inbox);
async fn three_versions_in_any_order_end_at_the_third(store: TestStore) {
    let target = Target::start().await;
    let order = "order = { key = \"/data/id\", version = \"/data/version\", types = [\"*\"] }";
    let node = Setup::on(&store, &(crm_to(&target) + order)).serve().await;
    let forwarded =
        [("123", "123"), ("132", "13"), ("213", "23"), ("231", "23"), ("312", "3"), ("321", "3")];

    for (sent, expected) in forwarded {
        let before = target.calls().len();
        for version in sent.chars() {
            let body = format!(r#"{{"data":{{"id":"object_{sent}","version":{version}}}}}"#);
            node.deliver(&event(&format!("{sent}_{version}"), body)).await;
            store.settled_events().await;
        }
        let calls = &target.calls()[before..];
        let versions: String = calls.iter().map(|call| &call.event_id()[4..]).collect();
        assert_eq!(versions, expected, "sent as {sent}");
        assert!(calls.iter().all(|call| call.header("webhook-order") == "newer"));
    }
    let events = store.events().await;
    assert_eq!(events.iter().filter(|event| event.state == EventState::Stale).count(), 7);

    node.deliver(&event("again", r#"{"data":{"id":"object_123","version":3}}"#)).await;
    assert_eq!(target.wait_for(12).await[11].header("webhook-order"), "tied");
}

on_stores!(one_event_sent_32_times_to_two_processes_is_forwarded_once: sqlite, postgres);
async fn one_event_sent_32_times_to_two_processes_is_forwarded_once(store: TestStore) {
    let target = Target::start().await;
    let setup = Setup::on(&store, &crm_to(&target));
    let nodes: [Node; 2] = tokio::join!(setup.serve(), setup.serve()).into();
    let event = event("evt_1", "{}");

    let posts = (0..32).map(|copy| nodes[copy % 2].post(&event));
    assert_eq!(futures_util::future::join_all(posts).await, [200; 32]);

    assert_eq!((store.settled_events().await.len(), target.calls().len()), (1, 1));
}
