//! History, disabling, test events and replay.

use serde_json::{Value, json};
use webhook_core::{Attempt, Reply};

use crate::support::{Admin, MINUTE, START, Sent, id_in};

const LATER: &str = "2030-01-01T00:01:00Z";

async fn with_endpoint() -> (Admin, String) {
    let admin = Admin::new();
    let endpoint = admin.endpoint(json!({})).await;
    (admin, endpoint)
}

fn ids(calls: Vec<Sent>) -> Vec<String> {
    calls.iter().map(|call| call.event.id.to_string()).collect()
}

fn health(endpoint: &Value) -> Value {
    ["enabled", "disabled_reason", "disabled_at", "consecutive_failures", "failing_since"]
        .map(|field| endpoint[field].clone())
        .into()
}

#[tokio::test]
async fn a_delivery_shows_every_attempt_and_the_next_retry() {
    let (admin, endpoint) = with_endpoint().await;
    admin.publish("id=a").await;
    admin.dispatch(Err("connection refused")).await;
    assert_eq!(admin.column("/events/a/deliveries", "next_attempt_at").await, [LATER]);
    admin.clock.advance(MINUTE);
    admin.dispatch(Ok(Reply::new(200, &b"\x00\xc3\x28"[..]))).await;

    let page = admin.get("/events/a/deliveries").await;
    assert_eq!(admin.get(&format!("{endpoint}/deliveries")).await, page);
    let delivery = &page["items"][0];
    let took = |index: usize| delivery["attempts"][index]["duration_ms"].as_u64().unwrap();
    let signed =
        |time| json!({ "webhook-id": "a", "webhook-timestamp": time, "webhook-signature": "***" });
    let expected = json!({
        "id": delivery["id"].as_str().unwrap(), "tenant": null, "endpoint_id": id_in(&endpoint),
        "event_id": "a", "event_type": "order.paid", "published_at": START, "state": "delivered",
        "next_attempt_at": null,
        "attempts": [
            { "number": 1, "status": null, "response_body": "", "started_at": START,
              "duration_ms": took(0), "error": "connection refused", "url": crate::support::URL, "manual": false,
              "request_headers": signed("1893456000"), "response_headers": {} },
            { "number": 2, "status": 200, "response_body": "\0\u{fffd}(", "started_at": LATER,
              "duration_ms": took(1), "error": null, "url": crate::support::URL, "manual": false,
              "request_headers": signed("1893456060"), "response_headers": {} },
        ],
    });
    assert_eq!(*delivery, expected);
}

#[tokio::test]
async fn a_character_across_the_end_of_the_excerpt_is_replaced() {
    let (admin, _) = with_endpoint().await;
    let start = "a".repeat(Attempt::MAX_RESPONSE_BODY - 1);
    admin.publish("id=a").await;
    admin.dispatch(Ok(Reply::new(200, format!("{start}€ and more")))).await;
    let attempts = admin.column("/events/a/deliveries", "attempts").await;
    assert_eq!(attempts[0][0]["response_body"], format!("{start}\u{fffd}"));
}

#[tokio::test]
async fn deliveries_are_filtered_by_state() {
    let (admin, endpoint) = with_endpoint().await;
    admin.publish("id=delivered").await;
    admin.deliver().await;
    admin.publish("id=failed").await;
    admin.exhaust().await;
    admin.publish("id=skipped").await;
    admin.call(&format!("POST {endpoint}/disable")).await.json(200);
    admin.call(&format!("POST {endpoint}/enable")).await.json(200);
    admin.publish("id=pending").await;

    let (path, states) =
        (format!("{endpoint}/deliveries"), ["pending", "skipped", "failed", "delivered"]);
    assert_eq!(admin.column(&path, "state").await, states);
    for state in states {
        assert_eq!(admin.column(&format!("{path}?state={state}"), "event_id").await, [state]);
    }
    let answer = admin.call(&format!("GET {path}?state=dead")).await;
    answer.refused(400, "pending, delivered, failed, skipped");
    assert!(admin.column("/events/unknown/deliveries", "id").await.is_empty());
}

#[tokio::test]
async fn what_was_skipped_while_disabled_is_sent_only_on_replay() {
    let (admin, endpoint) = with_endpoint().await;
    let post = async |action| admin.call(&format!("POST {endpoint}/{action}")).await;
    admin.publish("id=a").await;
    admin.dispatch(Ok(Reply::new(500, ""))).await;
    assert_eq!(health(&post("disable").await.json(200)), json!([false, "manual", START, 0, START]));
    admin.publish("id=b").await;
    admin.publish("id=c").await;
    assert_eq!(admin.column(&format!("{endpoint}/deliveries"), "state").await, ["skipped"; 3]);
    post("replay").await.refused(409, "enable it first");

    post("enable").await.json(200);
    assert!(admin.deliver().await.is_empty());
    assert_eq!(post("replay").await.json(202), json!({ "replayed": 3 }));
    assert_eq!(ids(admin.deliver().await), ["a", "b", "c"]);
    assert_eq!(post("replay").await.json(202), json!({ "replayed": 0 }));
}

#[tokio::test]
async fn an_endpoint_that_was_disabled_for_failing_says_so_until_it_is_enabled() {
    let (admin, endpoint) = with_endpoint().await;
    admin.publish("").await;
    admin.publish("").await;
    admin.exhaust().await;
    let disabled = json!([false, "too_many_failures", LATER, 2, START]);
    assert_eq!(health(&admin.get(&endpoint).await), disabled);
    let enabled = admin.call(&format!("POST {endpoint}/enable")).await.json(200);
    assert_eq!(health(&enabled), json!([true, null, null, 0, null]));
}

#[tokio::test]
async fn a_replay_can_start_from_a_time_and_hurries_what_is_waiting() {
    let (admin, endpoint) = with_endpoint().await;
    admin.publish("id=old").await;
    admin.exhaust().await;
    admin.publish("id=waiting").await;
    admin.dispatch(Ok(Reply::new(500, ""))).await;

    let replay = async |since| {
        admin.call_with(&format!("POST {endpoint}/replay"), json!({ "since": since })).await
    };
    replay("yesterday").await.refused(422, "since: a time must be like");
    assert_eq!(replay("2030-01-01T01:01:00+01:00").await.json(202)["replayed"], 1);
    assert_eq!(ids(admin.deliver().await), ["waiting"]);
    assert_eq!(replay(START).await.json(202)["replayed"], 1);
    assert_eq!(ids(admin.deliver().await), ["old"]);
    assert_eq!(admin.column("/events/old/deliveries", "attempts").await[0][2]["number"], 3);
}

#[tokio::test]
async fn a_failed_test_event_has_one_attempt_is_not_counted_and_is_not_replayed() {
    let (admin, endpoint) = with_endpoint().await;
    admin.publish("").await;
    admin.exhaust().await;
    let before = admin.get(&endpoint).await;
    assert_eq!(before["consecutive_failures"], 1);
    admin.endpoint(json!({})).await;

    let test = admin.call(&format!("POST {endpoint}/test")).await.json(202);
    admin.exhaust().await;
    let path = format!("/events/{}/deliveries", test["event_id"].as_str().unwrap());
    assert_eq!(admin.column(&path, "event_type").await, ["webhook.test"]);
    assert_eq!(admin.column(&path, "attempts").await[0].as_array().unwrap().len(), 1);
    assert_eq!(admin.get(&endpoint).await, before);

    assert_eq!(admin.call(&format!("POST {endpoint}/replay")).await.json(202)["replayed"], 1);
    assert_eq!(admin.column(&path, "state").await, ["failed"]);
}

#[tokio::test]
async fn a_test_event_reaches_an_endpoint_that_is_disabled_and_not_subscribed() {
    let admin = Admin::new();
    let endpoint = admin.endpoint(json!({ "event_types": ["order.paid"] })).await;
    admin.call(&format!("POST {endpoint}/disable")).await.json(200);
    let test = admin.call(&format!("POST {endpoint}/test")).await.json(202);
    assert_eq!(json!(ids(admin.deliver().await)), json!([test["event_id"]]));
    assert_eq!(admin.get(&endpoint).await["enabled"], false);
}
