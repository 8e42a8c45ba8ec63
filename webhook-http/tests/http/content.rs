//! An authentic request is never refused for its content, and its bytes are kept as they came.

use serde_json::{Value, json};
use webhook_core::{Bytes, Field};
use webhook_testkit::TestRequest;
use webhook_verify::providers::catalogue;

use crate::support::*;

#[tokio::test]
async fn raw_bytes_survive_any_split_and_a_reserialised_copy_is_refused() {
    let body = "{\"a\":\"🦀\", \"b\":\"\\ud83e\\udd80\\/\"}\r\n";
    let (receiver, store) = receiver(crm());
    for size in 1..=body.len() {
        assert_eq!(call(&receiver, chunked(&signed(body), size)).await.status(), 200);
    }
    let events = handled(&store, "crm").await;
    assert_eq!(events.len(), body.len());
    assert!(events.iter().all(|event| event.payload() == body));

    let copy = serde_json::from_str::<Value>(body).unwrap().to_string();
    assert_eq!(call(&receiver, signed(body).to_http().map(|_| copy)).await.status(), 401);
}

#[tokio::test]
async fn odd_bodies_and_ids_are_each_stored_once_and_exactly() {
    let long_id = |end: &str| json!({"id": "x".repeat(10_000) + end}).to_string().into();
    let bodies: [Bytes; 12] = [
        "".into(),
        "not JSON".into(),
        b"\xff\xfe\x00"[..].into(),
        b"{\"id\":\"a\x00\xff\"}"[..].into(),
        r#"{"id":"a\u0000","type":"b\u0000"}"#.into(),
        r#"{"id":"a\u0000\u0000"}"#.into(),
        r#"{"id":"a"}"#.into(),
        long_id("1"),
        long_id("2"),
        "[".repeat(100_000).into(),
        ("[".repeat(100_000) + &"]".repeat(100_000)).into(),
        (r#"{"id":"#.repeat(100_000) + "1" + &"}".repeat(100_000)).into(),
    ];
    let (receiver, store) = receiver(source_of("pay", &catalogue::stripe()));
    for body in bodies.iter().chain(&bodies) {
        let request = sign_as(&catalogue::stripe(), SECRET, TestRequest::new(body.clone()));
        assert_eq!(status(&receiver, &request).await, 200);
    }
    let events = handled(&store, "pay").await;
    assert!(events.iter().map(|event| event.payload()).eq(&bodies));
    assert_eq!((events[4].event_id(), events[4].event_type()), (Some("a\0"), Some("b\0")));
}

#[tokio::test]
async fn a_form_is_stored_as_sent_and_read_as_its_inner_json() {
    let body = "payload=%7B%22action%22%3A%22opened%22%7D";
    let request = TestRequest::new(body)
        .header("content-type", "application/x-www-form-urlencoded")
        .header("x-github-event", "issues");
    let (receiver, store) = receiver(source_of("git", &catalogue::github()));
    assert_eq!(status(&receiver, &sign_as(&catalogue::github(), SECRET, request)).await, 200);

    let event = handled(&store, "git").await.remove(0);
    assert_eq!(event.payload(), body);
    assert_eq!(event.json::<Value>().unwrap(), json!({"action": "opened"}));
    assert_eq!(event.event_type(), Some("issues.opened"));
}

#[tokio::test]
async fn a_batch_is_one_record_for_each_event_in_one_commit() {
    let provider = custom().event_id(Field::json("/id")).batch("").unwrap().build().unwrap();
    let (receiver, store) = receiver(source_of("mail", &provider));
    for body in [r#"[{"id":1}, {"id":2}]"#, r#"[{"id":2}, {"id":3}]"#, "[{"] {
        assert_eq!(call(&receiver, custom_request("/", SECRET, body)).await.status(), 200);
    }
    assert_eq!(store.batch_sizes(webhook_testkit::Operation::Accept), [2, 2, 1]);
    let events = handled(&store, "mail").await;
    let payloads: Vec<_> = events.iter().map(|event| event.payload()).collect();
    assert_eq!(payloads, [r#"{"id":1}"#, r#"{"id":2}"#, r#"{"id":3}"#]);
}

#[tokio::test]
async fn a_body_of_one_chunk_is_not_copied() {
    let ((receiver, store), request) = (receiver(crm()), signed(vec![7; 1000]));
    assert_eq!(status(&receiver, &request).await, 200);
    assert_eq!(handled(&store, "crm").await[0].payload().as_ptr(), request.body().as_ptr());
}
