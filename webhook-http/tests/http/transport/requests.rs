//! What an endpoint is sent.

use std::time::SystemTime;

use webhook_core::{CustomHeader, NewEvent, Request, Secret};
use webhook_verify::providers;

use super::target::{Received, Target};
use super::{PAYLOAD, Sending, builder, send, transport};
use crate::support::SECRET;

async fn received(sending: Sending) -> Received {
    let target = Target::ok().await;
    let transport = builder().event_id_header("X-Kwill-Event-Id").build().unwrap();
    sending.to(&transport, &(target.url() + "?inn=a%20b")).await.unwrap();
    target.last()
}

fn with_headers(headers: &[(&str, &str)]) -> Sending {
    let headers = headers.iter().map(|(name, value)| CustomHeader::new(name, value).unwrap());
    Sending { headers: headers.collect(), ..Sending::default() }
}

#[tokio::test]
async fn the_bytes_are_posted_and_signed_with_their_id() {
    let Received { line, headers, body } = received(Sending::default()).await;
    assert_eq!(line, "POST /hooks?inn=a%20b HTTP/1.1");
    assert_eq!(body, PAYLOAD.as_bytes());
    assert_eq!(headers["webhook-id"], "msg_1");
    assert_eq!(headers["x-kwill-event-id"], "msg_1");
    assert_eq!(headers["webhook-event-type"], "order.paid");
    assert_eq!(headers["content-type"], "application/json");
    assert!(headers["user-agent"].as_bytes().starts_with(b"webhook-kit/"));
    let verifier = providers::standard([Secret::new(SECRET)]).unwrap();
    verifier.verify(&Request::new(&headers, &body), SystemTime::now()).unwrap();
}

#[tokio::test]
async fn any_payload_and_any_type_can_be_sent() {
    for payload in [&b""[..], b"\x00\xff\r\n"] {
        let event = NewEvent::new("café.opened", payload).content_type("application/cbor");
        let Received { headers, body, .. } =
            received(Sending { event, ..Sending::default() }).await;
        assert_eq!(body, payload);
        // Without it, many servers answer 411.
        assert_eq!(headers["content-length"], payload.len().to_string());
        assert_eq!(headers["content-type"], "application/cbor");
        assert_eq!(headers["webhook-event-type"], "caf%C3%A9.opened");
    }
}

#[tokio::test]
async fn every_custom_header_that_is_accepted_is_sent() {
    let chosen = [
        ("Authorization", "Bearer rose"),
        ("User-Agent", "Acme/1"),
        ("Accept", "a/b"),
        ("X-A", ""),
    ];
    let headers = received(with_headers(&chosen)).await.headers;
    for (name, value) in chosen {
        assert_eq!(headers.get_all(name).iter().collect::<Vec<_>>(), [value]);
    }
}

#[tokio::test]
async fn a_custom_header_cannot_replace_ours_or_carry_a_line_break() {
    let headers = received(with_headers(&[("x-kwill-event-id", "mine")])).await.headers;
    assert_eq!(headers.get_all("x-kwill-event-id").iter().collect::<Vec<_>>(), ["msg_1"]);
    for name in headers.keys().map(|name| name.as_str().to_uppercase()) {
        let is_free = ["ACCEPT", "USER-AGENT", "X-KWILL-EVENT-ID"].contains(&&*name);
        assert_eq!(CustomHeader::new(&name, "mine").is_ok(), is_free, "{name}");
    }
    for (name, value) in [("x-a", "1\r\nx-b: 2"), ("x-a", "1\n2"), ("x-a: 1\r\nx-b", "2")] {
        assert!(CustomHeader::new(name, value).is_err());
    }
}

#[test]
fn the_event_id_cannot_take_a_header_that_has_a_job() {
    for name in ["Webhook-Signature", "host", "Authorization", "two words", ""] {
        let error = builder().event_id_header(name).build().unwrap_err().to_string();
        assert!(error.contains("header"), "{error}");
    }
}

#[tokio::test]
async fn credentials_in_the_url_become_basic_authorisation() {
    let (transport, target) = (transport(), Target::ok().await);
    for (credentials, encoded) in
        [("ann:tulip-42", "YW5uOnR1bGlwLTQy"), ("ann", "YW5uOg=="), ("a%40b:%FF", "YUBiOv8=")]
    {
        send(&transport, &target.url().replace("//", &format!("//{credentials}@"))).await.unwrap();
        let Received { line, headers, .. } = target.last();
        assert_eq!(line, "POST /hooks HTTP/1.1");
        assert_eq!(headers["authorization"], format!("Basic {encoded}"));
        assert_eq!(headers["host"], format!("127.0.0.1:{}", target.port));
    }
}

#[tokio::test]
async fn each_prefix_gets_the_three_signed_headers() {
    let (target, transport) =
        (Target::ok().await, builder().header_prefixes([" Svix", "x-acme"]).build().unwrap());
    send(&transport, &target.url()).await.unwrap();
    let headers = target.last().headers;
    for name in ["id", "timestamp", "signature"] {
        assert_eq!(headers[format!("svix-{name}")], headers[format!("x-acme-{name}")]);
        assert!(!headers.contains_key(format!("webhook-{name}")));
    }
    for bad in [&[][..], &[""], &["svix-"], &["a b"], &["a", "b", "c", "d", "e"]] {
        assert!(builder().header_prefixes(bad).build().is_err(), "{bad:?}");
    }
}
