//! `POST /events`.

use std::convert::Infallible;

use axum::body::Body;
use futures_util::stream;
use serde_json::json;
use webhook_retry::Publisher;
use webhook_testkit::Operation;

use crate::support::Admin;

const PUBLISH: &str = "POST /events?type=order.paid";

#[tokio::test]
async fn the_bytes_go_on_unchanged_under_the_id_in_the_answer() {
    let admin = Admin::new();
    admin.endpoint(json!({})).await;
    let (json, form) = ("application/json", "application/x-www-form-urlencoded");
    let drifting = br#"{"z":1.50,"a":18446744073709551617} "#;
    for (declared, payload, labelled) in [
        (Some(json), &drifting[..], json),
        (None, drifting, json),
        // As `curl -d` sends it.
        (Some(form), drifting, json),
        (Some(form), b"a=1", form),
        (Some("application/cbor"), b"\x00\xff", "application/cbor"),
        (Some("Text/Plain; charset=latin1"), b"", "Text/Plain; charset=latin1"),
    ] {
        let request = admin.request(PUBLISH);
        let request = declared.into_iter().fold(request, |r, name| r.header("content-type", name));
        let published = admin.send(request, payload).await.json(202);
        let event = admin.deliver().await.remove(0).event;
        assert_eq!(published, json!({ "id": event.id.as_str(), "repeated": false }));
        assert_eq!((&event.payload[..], &*event.content_type), (payload, labelled));
    }
}

#[tokio::test]
async fn only_the_tenants_subscribers_get_it() {
    let admin = Admin::new();
    for (host, tenant, types) in [
        ("all", Some("acme"), None),
        ("paid", Some("acme"), Some(["order.paid"])),
        ("shipped", Some("acme"), Some(["order.shipped"])),
        ("rival", Some("globex"), None),
        ("default", None, None),
    ] {
        let url = format!("https://{host}.example/");
        admin.endpoint(json!({ "url": url, "tenant": tenant, "event_types": types })).await;
    }
    admin.publish("tenant=acme").await;
    let mut urls: Vec<_> = admin.deliver().await.into_iter().map(|call| call.url).collect();
    urls.sort();
    assert_eq!(urls, ["https://all.example/", "https://paid.example/"]);
}

#[tokio::test]
async fn a_repeated_id_publishes_nothing_new() {
    let admin = Admin::new();
    admin.endpoint(json!({})).await;
    let id = "a".repeat(128);
    for payload in [1, 2] {
        let answer = admin.call_with(&format!("{PUBLISH}&id={id}"), json!(payload)).await;
        assert_eq!(answer.json(202), json!({ "id": id, "repeated": payload == 2 }));
    }
    let calls = admin.deliver().await;
    assert_eq!(calls.iter().map(|call| &call.event.payload[..]).collect::<Vec<_>>(), [b"1"]);
}

#[tokio::test]
async fn an_id_that_is_published_again_with_another_type_is_a_409() {
    let admin = Admin::new();
    admin.endpoint(json!({})).await;
    admin.publish("id=order-42").await;
    let refund = "POST /events?type=order.refunded&id=order-42";
    admin.call_with(refund, json!({})).await.refused(409, "order-42 was already published");
    assert_eq!(admin.deliver().await.len(), 1);

    let elsewhere = admin.call_with(&format!("{refund}&tenant=acme"), json!({})).await;
    assert_eq!(elsewhere.json(202)["repeated"], false);
}

#[tokio::test]
async fn a_bad_name_is_refused_with_the_cause() {
    let admin = Admin::new();
    let long_id = format!("type=a&id={}", "a".repeat(129));
    for (query, status, cause) in [
        ("", 422, "needs a type"),
        ("type=", 422, "an event type must be"),
        ("type=order+paid", 422, "white space"),
        ("type=a&id=", 422, "an event's id must be"),
        ("type=a&id=a.b", 422, "an event's id must be"),
        ("type=a&id=a%0D%0Ab", 422, "an event's id must be"),
        (&long_id, 422, "1 to 128"),
        ("type=a&tenant=", 422, "a tenant's name"),
        ("type=a&tenant=a%00", 422, "a tenant's name"),
        ("type=a&tennant=acme", 400, "unknown field `tennant`"),
        ("type=a&type=b", 400, "twice"),
        ("type=%FF", 400, "UTF-8"),
    ] {
        admin.call_with(&format!("POST /events?{query}"), json!({})).await.refused(status, cause);
    }
    let request = admin.request(PUBLISH).header("content-type", &b"text/\xe9"[..]);
    admin.send(request, "").await.refused(422, "content type");
    assert_eq!(admin.store.calls(Operation::Publish), 0);
}

#[tokio::test]
async fn a_payload_over_the_limit_is_a_413_whether_declared_or_streamed() {
    let admin = Admin::new();
    admin.send(admin.request(PUBLISH), vec![0; 5 << 20]).await.json(202);
    admin.send(admin.request(PUBLISH), vec![0; (5 << 20) + 1]).await.refused(413, "5242880 bytes");

    let admin =
        Admin::with(|api, store| api.publisher(Publisher::new(store.clone()).max_payload(9)));
    let endless = Body::from_stream(stream::repeat(Ok::<_, Infallible>("x")));
    admin.send(admin.request(PUBLISH), endless).await.refused(413, "limit of 9 bytes");
    assert_eq!(admin.store.calls(Operation::Publish), 0);
}
