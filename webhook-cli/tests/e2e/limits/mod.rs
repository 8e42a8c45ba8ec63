//! The scenarios of `docs/limits.md`. With `--nocapture` they print the figures that it gives.

#[cfg(target_os = "linux")]
mod memory;

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::sleep;
use webhook_kit::testkit::{SignedRequest, TestRequest};
use webhook_kit::{Secret, providers};

use crate::harness::*;

const MIB: usize = 1 << 20;

/// The line and headers of a post to the `crm` source.
fn head_of(event: &SignedRequest, length: usize) -> String {
    let mut head = format!("POST /in/crm HTTP/1.1\r\nhost: test\r\ncontent-length: {length}\r\n");
    for (name, value) in event.headers() {
        head += &format!("{name}: {}\r\n", value.to_str().unwrap());
    }
    head + "\r\n"
}

fn is_told_to_retry(answer: &str) -> bool {
    answer.starts_with("HTTP/1.1 503") && answer.contains("\r\nretry-after: ")
}

/// Sends a byte at a time until the server has let go of the socket, and gives its answer.
async fn trickle(mut client: RawClient) -> String {
    let began = Instant::now();
    while client.send("a").await.is_ok() {
        assert!(began.elapsed() < PATIENCE, "a trickler was never closed");
        sleep(Duration::from_millis(500)).await;
    }
    client.until_closed().await
}

#[tokio::test]
async fn tricklers_are_closed_though_they_never_stop_sending() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let node = Setup::new(CRM).serve().await;
    let crowd =
        async |start: &str| join_all((0..500).map(|_| RawClient::sending(&node, start))).await;
    let keep_trickling = |clients: Vec<_>| tokio::spawn(join_all(clients.into_iter().map(trickle)));

    let began = Instant::now();
    let in_headers = keep_trickling(crowd("POST /in/crm HTTP/1.1\r\nx-slow: ").await);
    let in_bodies = keep_trickling(crowd(&head_of(&event("evt_0", ""), 5 * MIB)).await);
    for (id, length) in [("evt_1", 2), ("evt_2", MIB / 4)] {
        assert_eq!(node.post(&event(id, vec![b' '; length])).await, 200);
    }

    assert_eq!(in_headers.await.unwrap(), [""; 500]);
    for answer in in_bodies.await.unwrap() {
        assert!(answer.starts_with("HTTP/1.1 408"), "{answer}");
    }
    println!("1,000 tricklers: all closed after {:.1?}", began.elapsed());
}

#[tokio::test]
async fn overload_is_refused_before_the_body_ends_and_then_passes() {
    let limits = "[limits]\nmax_buffered = \"256KiB\"\nbody_timeout = \"1h\"";
    let node = Setup::new(&format!("{CRM}max_body = \"256KiB\"\n{limits}")).serve().await;
    let large = event("evt_1", vec![b' '; MIB / 4]);
    let start = [head_of(&large, MIB / 4).as_bytes(), &large.body()[1..]].concat();

    // Either fits, but not both.
    let mut first = RawClient::sending(&node, &start).await;
    let mut second = RawClient::sending(&node, &start).await;
    let answer = tokio::select! {
        answer = first.head() => answer,
        answer = second.head() => answer,
    };
    assert!(is_told_to_retry(&answer), "{answer}");
    assert_eq!(node.post(&event("evt_2", "{}")).await, 200);

    drop((first, second));
    node.deliver(&large).await;
}

on_stores!(a_body_nested_100_000_deep_is_forwarded: sqlite, postgres);
async fn a_body_nested_100_000_deep_is_forwarded(store: TestStore) {
    let target = Target::start().await;
    let order = "order = { key = \"/data/id\", version = \"/data/version\", types = [\"*\"] }";
    let stripe = crm_to(&target).replace("crm", "pay").replace("standard", "stripe");
    let node = Setup::on(&store, &format!("{}{stripe}{order}", crm_to(&target))).serve().await;
    let stripe = providers::catalogue::stripe().signer([Secret::new(SECRET)]).unwrap();
    let for_stripe = |body: String| TestRequest::new(body).sign(&*stripe).unwrap();

    let arrays = "[".repeat(100_000) + &"]".repeat(100_000);
    let fields = r#""id":"evt_2","data":{"id":"a","version":1}"#;
    let objects = r#"{"id":"#.repeat(100_000) + "1" + &"}".repeat(100_000);
    let cases = [
        ("crm", event("evt_1", arrays.clone()), Some("evt_1"), "unordered"),
        ("pay", for_stripe(format!(r#"{{"deep":{arrays},{fields}}}"#)), Some("evt_2"), "newer"),
        // Here the depth is where the id and the object's id should be.
        ("pay", for_stripe(format!(r#"{{"id":{arrays}}}"#)), None, "unordered"),
        ("pay", for_stripe(format!(r#"{{"data":{objects}}}"#)), None, "unordered"),
    ];

    for (index, (source, request, id, verdict)) in cases.into_iter().enumerate() {
        assert_eq!(node.request(source, &request).send().await.unwrap().status(), 200);
        let call = target.wait_for(index + 1).await.remove(index);
        assert!(call.body == request.body(), "case {index} changed on its way");
        assert_eq!(call.headers.get("webhook-event-id").map(|id| id.to_str().unwrap()), id);
        assert_eq!(call.header("webhook-order"), verdict);
    }
}

#[tokio::test]
async fn a_request_may_have_a_hundred_headers() {
    let node = Setup::new("").serve().await;
    for (count, status) in [(100, 200), (101, 431)] {
        let others = "x-more: 1\r\n".repeat(count - 1);
        let request = format!("GET /healthz HTTP/1.1\r\nhost: test\r\n{others}\r\n");
        let answer = RawClient::sending(&node, request).await.head().await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{answer}");
    }
}
