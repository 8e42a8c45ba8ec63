//! The status table. `call` checks `x-request-id` and `Retry-After` on every answer.

use std::time::Duration;

use axum::body::Body;
use http::{Method, Request};
use tokio::time::Instant;
use webhook_core::Answer;
use webhook_core::store::StoreErrorKind;
use webhook_http::Limits;
use webhook_testkit::{Fault, Gate, Operation, TestRequest};
use webhook_verify::providers::catalogue;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn the_first_row_that_applies_decides() {
    let stripe = catalogue::stripe();
    let (receiver, store) = limited(source_of("pay", &stripe).max_body(10), &Limits::default());
    store.inject(Operation::Accept, Fault::DOWN);

    // Each request mends the first fault of the one before, and keeps the others.
    for (mended, expected) in [404, 405, 415, 413, 408, 401, 503, 200].into_iter().enumerate() {
        let path = if mended > 0 { "/in/pay" } else { "/in/nope" };
        let media_type = if mended > 2 { "application/json" } else { "image/png" };
        let length = if mended > 3 { "2" } else { "11" };
        let secret = if mended > 5 { SECRET } else { OTHER_SECRET };
        let request = TestRequest::new("{}").url(path).header("content-type", media_type);
        let request = sign_as(&stripe, secret, request.header("content-length", length));
        let mut request = if mended > 4 { chunked(&request, 2) } else { stalled(&request, 1) };
        *request.method_mut() = if mended > 1 { Method::POST } else { Method::PUT };
        if mended > 6 {
            store.heal_all();
        }
        assert_eq!(call(&receiver, request).await.status(), expected);
        assert_eq!(entries(&store).await.len(), usize::from(expected == 200));
    }
}

#[tokio::test]
async fn a_wrong_method_is_told_the_right_ones() {
    let provider = custom().methods(&["POST", "GET"]).build().unwrap();
    let (receiver, _) = receiver(source_of("any", &provider));
    let response = call(&receiver, Request::delete("/").body(Body::empty()).unwrap()).await;
    assert_eq!(response.status(), 405);
    assert_eq!(response.headers()["allow"], "POST, GET");
}

#[tokio::test]
async fn letter_case_charset_and_a_missing_media_type_are_fine() {
    let (receiver, _) = receiver(source_of("pay", &catalogue::stripe()));
    let request = TestRequest::new("{}").header("content-type", "Application/JSON; charset=UTF-8");
    let request = sign_as(&catalogue::stripe(), SECRET, request);
    assert_eq!(status(&receiver, &request).await, 200);

    let mut untyped = request.to_http();
    untyped.headers_mut().remove("content-type");
    assert_eq!(call(&receiver, untyped).await.status(), 200);
}

#[tokio::test]
async fn a_compressed_body_is_415() {
    let (receiver, _) = receiver(crm());
    let encoded = |name| sign(TestRequest::new("{}").header("content-encoding", name));
    assert_eq!(status(&receiver, &encoded("gzip")).await, 415);
    assert_eq!(status(&receiver, &encoded("identity")).await, 200);
}

#[tokio::test]
async fn a_streamed_body_may_reach_the_limit_but_not_pass_it() {
    let (receiver, _) = receiver(crm().max_body(100));
    assert_eq!(call(&receiver, chunked(&signed(vec![0; 100]), 7)).await.status(), 200);
    // It never ends, so only a check while reading can refuse it for its size.
    assert_eq!(call(&receiver, stalled(&signed(""), 101)).await.status(), 413);
}

#[tokio::test(start_paused = true)]
async fn a_body_has_ten_seconds_however_steadily_it_trickles() {
    let (receiver, _) = receiver(crm());
    let trickle = futures_util::stream::unfold((), async |()| {
        tokio::time::sleep(Duration::from_millis(300)).await;
        Some((std::io::Result::Ok(" "), ()))
    });
    let started = Instant::now();
    let response = call(&receiver, signed("").to_http().map(|_| Body::from_stream(trickle))).await;
    assert_eq!((response.status().as_u16(), started.elapsed().as_secs()), (408, 10));
}

#[tokio::test]
async fn an_endless_run_of_empty_chunks_meets_the_deadline() {
    let (receiver, _) = limited(crm(), &Limits::default().body_timeout(Duration::from_millis(20)));
    let empty = Body::from_stream(futures_util::stream::repeat_with(|| std::io::Result::Ok("")));
    assert_eq!(call(&receiver, signed("").to_http().map(|_| empty)).await.status(), 408);
}

#[tokio::test]
async fn a_body_that_breaks_off_is_not_taken_for_a_whole_one() {
    let (receiver, store) = receiver(crm());
    let frames = futures_util::stream::iter([Ok("{}"), Err(std::io::Error::other("reset"))]);
    let request = signed("{}").to_http().map(|_| Body::from_stream(frames));
    assert_eq!(call(&receiver, request).await.status(), 400);
    assert!(entries(&store).await.is_empty());
}

#[tokio::test]
async fn every_failed_check_is_the_same_bare_401() {
    let (receiver, store) = receiver(crm());
    let (now, hour) = (std::time::SystemTime::now(), Duration::from_secs(3600));
    let mut missing = signed("{}").to_http();
    missing.headers_mut().remove("webhook-signature");
    let requests = [
        missing,
        sign(TestRequest::new("{}").header("webhook-timestamp", "soon")).to_http(),
        forged("{}").to_http(),
        sign(TestRequest::new("{}").time(now - hour)).to_http(),
        sign(TestRequest::new("{}").time(now + hour)).to_http(),
    ];
    for request in requests {
        let response = call(&receiver, request).await;
        assert_eq!(response.status(), 401);
        assert_eq!((response.body().len(), response.headers().len()), (0, 1));
    }
    assert_eq!(store.calls(Operation::Accept), 0);
}

#[tokio::test]
async fn a_store_that_is_down_or_full_is_503_and_the_resend_is_new() {
    for kind in [StoreErrorKind::Unavailable, StoreErrorKind::Full, StoreErrorKind::Misconfigured] {
        let ((receiver, store), request) = (receiver(crm()), signed("{}"));
        store.inject(Operation::Accept, Fault::Fail(kind));
        assert_eq!(status(&receiver, &request).await, 503);
        store.heal_all();
        assert_eq!(status(&receiver, &request).await, 200);
        assert_eq!(handled(&store, "crm").await.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_commit_is_503_before_the_provider_gives_up_and_still_ends() {
    let provider = custom().deadline(Duration::from_secs(3)).build().unwrap();
    let ((receiver, store), gate) = (receiver(source_of("chat", &provider)), Gate::new());
    store.inject(Operation::Accept, Fault::Stall(gate.clone()));

    let started = Instant::now();
    assert_eq!(call(&receiver, custom_request("/", SECRET, "{}")).await.status(), 503);
    assert_eq!(started.elapsed().as_millis(), 2700);
    gate.open();
    receiver.flush().await;
    assert_eq!(entries(&store).await.len(), 1);
}

#[tokio::test]
async fn an_event_and_its_duplicate_get_the_answer_that_the_provider_requires() {
    let provider = custom().success(Answer::new(202, "text/plain", "[accepted]")).build().unwrap();
    let (receiver, store) = receiver(source_of("any", &provider));
    for _ in 0..2 {
        let response = call(&receiver, custom_request("/", SECRET, "{}")).await;
        assert_eq!(response.status(), 202);
        assert_eq!(response.headers()["content-type"], "text/plain");
        assert_eq!(response.body(), "[accepted]");
    }
    assert_eq!(entries(&store).await.len(), 1);
}

#[tokio::test]
async fn the_request_id_is_ours_and_is_stored() {
    let (receiver, store) = receiver(crm());
    let request = sign(TestRequest::new("{}").header("x-request-id", "theirs"));
    let first = call(&receiver, request.to_http()).await.headers()["x-request-id"].clone();
    let second = call(&receiver, request.to_http()).await.headers()["x-request-id"].clone();
    assert!(first != "theirs" && first != second);
    assert_eq!(first, entries(&store).await[0].envelope.request_id.as_str());
}
