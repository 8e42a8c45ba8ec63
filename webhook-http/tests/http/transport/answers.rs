//! What is made of an endpoint's answer.

use std::time::Duration;

use webhook_core::{Attempt, Reply};

use super::target::{Target, Then, answer};
use super::{Sending, send, transport};
use crate::support::until;

const CAP: usize = Attempt::MAX_RESPONSE_BODY;
const SHORT: Duration = Duration::from_secs(2);
const ENDLESS_HEAD: &str = "HTTP/1.1 200 OK\r\n\r\n";

async fn reply_to(bytes: impl AsRef<[u8]>, then: Then) -> Result<Reply, String> {
    send(&transport(), &Target::answering(bytes, then).await.url()).await
}

async fn hurried(target: &Target) -> Result<Reply, String> {
    Sending { timeout: SHORT, ..Sending::default() }.to(&transport(), &target.url()).await
}

#[tokio::test]
async fn any_status_is_a_reply_and_is_not_retried() {
    let transport = transport();
    for status in [200, 202, 299, 400, 401, 408, 410, 421, 429, 500, 503, 999] {
        let target = Target::answering(answer(&format!("{status} X"), "why"), Then::Close).await;
        assert_eq!(send(&transport, &target.url()).await, Ok(Reply::new(status, "why")));
        assert_eq!(target.seen().requests.len(), 1);
    }
}

#[tokio::test]
async fn an_interim_status_is_passed_over() {
    let bytes = "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n";
    assert_eq!(reply_to(bytes, Then::NextRequest).await, Ok(Reply::new(204, "")));
}

#[tokio::test]
async fn a_badly_formed_header_does_not_hide_the_status() {
    for line in ["x-policy: a;\r\n  b", "x-powered-by : php", "no colon", "x(y): z"] {
        let reply = reply_to(answer(&format!("200 OK\r\n{line}"), "ok"), Then::NextRequest).await;
        assert_eq!(reply, Ok(Reply::new(200, "ok")), "{line}");
    }
}

#[tokio::test]
async fn retry_after_is_passed_on() {
    let reply = reply_to(answer("429 X\r\nRetry-After: 240", ""), Then::NextRequest).await;
    assert_eq!(reply.unwrap().retry_after.as_deref(), Some("240"));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (transport, elsewhere) = (transport(), Target::ok().await);
    for status in [301, 302, 303, 307, 308] {
        let head = format!("{status} Moved\r\nlocation: {}", elsewhere.url());
        let target = Target::answering(answer(&head, ""), Then::NextRequest).await;
        assert_eq!(send(&transport, &target.url()).await.unwrap().status, status);
    }
    assert_eq!(elsewhere.seen().opened, 0);
}

#[tokio::test]
async fn a_binary_or_compressed_body_is_kept_as_it_came() {
    for head in ["200 OK", "200 OK\r\ncontent-encoding: gzip"] {
        let reply = reply_to(answer(head, b"\x00\xc3\x28"), Then::NextRequest).await;
        assert_eq!(reply, Ok(Reply::new(200, &b"\x00\xc3\x28"[..])));
    }
}

#[tokio::test]
async fn a_long_body_is_cut_at_the_cap_even_inside_a_character() {
    let body = "a".repeat(CAP - 1) + "€";
    let reply = reply_to(answer("500 X", &body), Then::NextRequest).await.unwrap();
    assert_eq!(reply.body, body.as_bytes()[..CAP]);
}

#[tokio::test]
async fn a_body_that_stalls_at_the_cap_is_not_waited_for() {
    let reply = reply_to(ENDLESS_HEAD.to_owned() + &"a".repeat(CAP), Then::NextRequest).await;
    assert_eq!(reply.unwrap().body.len(), CAP);
}

#[tokio::test]
async fn a_fast_endless_body_is_read_to_the_cap_and_hung_up_on() {
    let target = Target::answering(ENDLESS_HEAD, Then::Stream(8192, Duration::ZERO)).await;
    let transport = transport();
    assert_eq!(send(&transport, &target.url()).await, Ok(Reply::new(200, "x".repeat(CAP))));
    until(|| target.seen().closed == 1).await;
}

#[tokio::test]
async fn a_slow_endless_body_is_read_to_the_deadline_and_keeps_its_status() {
    let target = Target::answering(ENDLESS_HEAD, Then::Stream(1, Duration::from_millis(200))).await;
    let reply = hurried(&target).await.unwrap();
    assert_eq!(reply.status, 200);
    assert!((1..CAP).contains(&reply.body.len()));
    until(|| target.seen().closed == 1).await;
}

#[tokio::test]
async fn a_body_that_breaks_off_keeps_its_status() {
    let reply = reply_to("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\nsome", Then::Close).await;
    assert_eq!(reply, Ok(Reply::new(200, "some")));
}

#[tokio::test]
async fn silence_is_a_timeout() {
    let target = Target::answering("", Then::NextRequest).await;
    assert_eq!(hurried(&target).await.unwrap_err(), "timed out: no answer within 2s");
    until(|| target.seen().closed == 1).await;
}

#[tokio::test]
async fn a_head_that_trickles_cannot_put_off_the_timeout() {
    let trickle = Then::Stream(1, Duration::from_millis(50));
    let target = Target::answering("HTTP/1.1 200 OK\r\nx-slow: ", trickle).await;
    assert_eq!(hurried(&target).await.unwrap_err(), "timed out: no answer within 2s");
}

#[tokio::test]
async fn what_is_not_http_is_a_failure() {
    for (bytes, then) in [
        ("", Then::Close),
        ("220 mail ready\r\n\r\n", Then::NextRequest),
        ("HTTP/1.1 200 OK\r\nx-endless: ", Then::Stream(65536, Duration::ZERO)),
    ] {
        let error = reply_to(bytes, then).await.unwrap_err();
        assert!(error.starts_with("no valid HTTP answer: "), "{error}");
    }
}
