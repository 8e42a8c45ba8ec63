//! Creating, editing and deleting endpoints, and their secrets.

use std::time::Duration;

use serde_json::{Map, Value, json};
use webhook_http::{AdminApi, Backend, DangerouslyAllowEveryone};
use webhook_retry::{AddressPolicy, Endpoints};

use crate::support::{Admin, MINUTE, START, Sent, URL, clock, id_in};

async fn next_call(admin: &Admin) -> Sent {
    admin.publish("").await;
    admin.deliver().await.pop().expect("a call")
}

#[tokio::test]
async fn the_secret_and_the_headers_are_used_but_never_shown_again() {
    let admin = Admin::new();
    let fields =
        json!({ "url": URL, "event_types": ["order.paid"], "headers": { "X-Key": "rose" } });
    let mut created = admin.call_with("POST /webhooks", fields).await.json(201);
    let secret = created.as_object_mut().unwrap().remove("secret").unwrap();
    let id = created["id"].as_str().unwrap();
    let shown = json!({
        "id": id, "url": URL, "tenant": null, "event_types": ["order.paid"], "enabled": true,
        "disabled_reason": null, "disabled_at": null, "consecutive_failures": 0,
        "failing_since": null, "created_at": START, "description": "", "metadata": {},
        "rate_limit": null, "ordered": false, "uid": null, "channels": [], "locked": false,
        "overlap_ends_at": null,
    });
    assert_eq!(created, shown);
    assert_eq!(admin.get(&format!("/webhooks/{id}")).await, shown);
    assert_eq!(admin.get("/webhooks").await, json!({ "items": [shown], "next_cursor": null }));

    let call = next_call(&admin).await;
    assert_eq!(json!(call.live_secrets), json!([secret]));
    assert_eq!(call.headers, ["x-key: rose"]);
}

#[tokio::test]
async fn the_description_and_metadata_outlast_other_edits_and_a_rotation() {
    let admin = Admin::new();
    let (description, metadata) = (json!("é".repeat(1000)), json!({ "plan": "gold" }));
    let fields = json!({ "url": URL, "description": description, "metadata": metadata });
    let created = admin.call_with("POST /webhooks", fields).await.json(201);
    let path = format!("/webhooks/{}", created["id"].as_str().unwrap());
    let edit = format!("PATCH {path}");

    admin.call_with(&format!("POST {path}/rotate-secret"), json!({})).await.json(200);
    let edited = admin.call_with(&edit, json!({ "event_types": ["a"] })).await.json(200);
    assert_eq!([&edited["description"], &edited["metadata"]], [&description, &metadata]);

    admin.call_with(&edit, json!({ "description": null })).await.json(200);
    let shown = admin.get(&path).await;
    assert_eq!([&shown["description"], &shown["metadata"]], [&json!(""), &metadata]);
}

#[tokio::test]
async fn with_an_inbox_alone_the_routes_for_sending_are_not_found() {
    let admin = Admin::with(|_, store| {
        AdminApi::new(Backend::inbox_only(store.clone()), DangerouslyAllowEveryone)
    });
    assert_eq!(admin.get("/inbox").await["items"], json!([]));
    let answer = admin.call_with("POST /webhooks", json!({ "url": URL })).await;
    answer.refused(404, "this server sends no webhooks");
}

#[tokio::test]
async fn what_is_not_allowed_is_a_422_with_the_cause_and_changes_nothing() {
    let admin = Admin::new();
    let endpoint = admin.endpoint(json!({})).await;
    let before = admin.get("/webhooks").await;
    let names = |count| (0..count).map(|n| format!("x-{n}"));
    let headers: Map<_, _> = names(33).map(|name| (name, json!("1"))).collect();
    for (mut fields, cause) in [
        (json!({ "url": "shop.example/hooks" }), "must start with https://"),
        (json!({ "url": "http://ann:rose@shop.example/" }), "must use https"),
        (json!({ "url": "ftp://shop.example/" }), "must use https"),
        (json!({ "url": "https://127.0.0.1/" }), "not public"),
        (json!({ "url": "https://[::1]/" }), "not public"),
        (json!({ "url": "https://localhost/" }), "not public"),
        (json!({ "url": "https://shop.example/a\nb" }), "line break"),
        (json!({ "url": format!("{URL}{}", "a".repeat(2048)) }), "over 2048 bytes"),
        (json!({ "url": null }), "url must be a string"),
        (json!({ "event_types": "order.paid" }), "event_types must be an array"),
        (json!({ "description": "é".repeat(1001) }), "at most 1000 characters"),
        (json!({ "metadata": { "a": "x".repeat(4096) } }), "at most 4096 bytes"),
        (json!({ "metadata": { "a": 1 } }), "metadata"),
        (json!({ "event_types": ["order*"] }), "a pattern is"),
        (json!({ "event_types": ["order paid"] }), "white space"),
        (json!({ "event_types": names(257).collect::<Vec<_>>() }), "at most 256"),
        (json!({ "headers": "X-Key: rose" }), "headers must be an object"),
        (json!({ "headers": { "X-Key": ["rose"] } }), "headers.X-Key must be a string"),
        (json!({ "headers": { "Webhook-Signature": "rose" } }), "set by the sender"),
        (json!({ "headers": { "X-Key": "rose\r\nX-B: 2" } }), "line break"),
        (json!({ "headers": { "two words": "rose" } }), "two words"),
        (json!({ "headers": { "X-Key": "rose", "x-key": "rose" } }), "twice"),
        (json!({ "headers": headers }), "at most 32"),
        (json!({ "url": "https://a:rose@b.example", "headers": { "Authorization": "" } }), "both"),
        (json!({ "events": [] }), "unknown field `events`"),
    ] {
        fields.as_object_mut().unwrap().entry("url").or_insert(URL.into());
        for line in ["POST /webhooks", &format!("PATCH {endpoint}")] {
            let answer = admin.call_with(line, fields.clone()).await;
            answer.refused(422, cause);
            assert!(!answer.text().contains("rose"), "{}", answer.text());
        }
    }
    admin.call_with("POST /webhooks", json!({})).await.refused(422, "missing field `url`");
    assert_eq!(admin.get("/webhooks").await, before);
}

#[tokio::test]
async fn the_operators_own_rules_apply() {
    let admin = Admin::with(|api, store| {
        let loopback = AddressPolicy::default().allow("127.0.0.1").unwrap();
        let endpoints = Endpoints::new(store.clone()).addresses(loopback);
        api.endpoints(endpoints.reserve_header("X-Kwill-Event-Id").max_per_tenant(1))
    });
    let reserved = json!({ "url": URL, "headers": { "x-kwill-event-id": "1" } });
    admin.call_with("POST /webhooks", reserved).await.refused(422, "set by the sender");
    admin.endpoint(json!({ "url": "http://127.0.0.1/" })).await;
    admin.call_with("POST /webhooks", json!({ "url": URL })).await.refused(422, "at most 1");
}

#[tokio::test]
async fn an_edit_replaces_what_it_names_and_keeps_the_rest() {
    let admin = Admin::new();
    let fields = json!({ "event_types": ["order.paid"], "headers": { "x-key": "rose" } });
    let edit = format!("PATCH {}", admin.endpoint(fields).await);

    let moved = admin.call_with(&edit, json!({ "url": " https://shop.example/v2\n" })).await;
    assert_eq!(moved.json(200)["event_types"], json!(["order.paid"]));
    let call = next_call(&admin).await;
    assert_eq!((&*call.url, &*call.headers[0]), ("https://shop.example/v2", "x-key: rose"));

    let cleared = admin.call_with(&edit, json!({ "event_types": null, "headers": null })).await;
    assert_eq!(cleared.json(200)["event_types"], json!([]));
    assert!(next_call(&admin).await.headers.is_empty());
}

#[tokio::test]
async fn a_password_in_the_url_is_masked_and_survives_an_edit_on_its_own_host_only() {
    let admin = Admin::new();
    let endpoint = admin.endpoint(json!({ "url": "https://ann:tulip-42@shop.example/a" })).await;
    assert_eq!(admin.column("/webhooks", "url").await, ["https://***@shop.example/a"]);

    let edit =
        async |url| admin.call_with(&format!("PATCH {endpoint}"), json!({ "url": url })).await;
    assert_eq!(
        edit("https://***@shop.example/b").await.json(200)["url"],
        "https://***@shop.example/b"
    );
    edit("https://***@other.example/b").await.refused(422, "masked");
    assert_eq!(next_call(&admin).await.url, "https://ann:tulip-42@shop.example/b");
}

#[tokio::test]
async fn both_secrets_sign_for_a_day_unless_the_caller_chooses_otherwise() {
    let admin = Admin::new();
    let created = admin.call_with("POST /webhooks", json!({ "url": URL })).await.json(201);
    let rotate = format!("POST /webhooks/{}/rotate-secret", created["id"].as_str().unwrap());
    let live = async || -> Value { next_call(&admin).await.live_secrets.into() };

    let second = admin.call(&rotate).await.json(200);
    admin.clock.advance(Duration::from_secs(24 * 3600) - MINUTE);
    assert_eq!(live().await, json!([second["secret"], created["secret"]]));
    admin.clock.advance(MINUTE);
    assert_eq!(live().await, json!([second["secret"]]));

    let third = admin.call_with(&rotate, json!({ "overlap_seconds": 0 })).await.json(200);
    assert_eq!(live().await, json!([third["secret"]]));
    for bad in [json!(-1), json!("1h"), json!(0.5)] {
        let answer = admin.call_with(&rotate, json!({ "overlap_seconds": bad })).await;
        answer.refused(422, "overlap_seconds must be a whole number");
    }
}

#[tokio::test]
async fn the_operator_can_set_the_usual_overlap() {
    let admin = Admin::with(|api, store| {
        let endpoints = Endpoints::new(store.clone()).clock(clock());
        api.endpoints(endpoints.rotation_overlap(Duration::ZERO))
    });
    let endpoint = admin.endpoint(json!({})).await;
    let secret = admin.call(&format!("POST {endpoint}/rotate-secret")).await.json(200);
    assert_eq!(json!(next_call(&admin).await.live_secrets), json!([secret["secret"]]));
}

#[tokio::test]
async fn a_deleted_endpoint_is_gone_but_its_history_stays_under_the_event() {
    let admin = Admin::new();
    let endpoint = admin.endpoint(json!({})).await;
    admin.publish("id=a").await;
    let answer = admin.call(&format!("DELETE {endpoint}")).await;
    assert_eq!((answer.status, answer.body.len()), (204, 0));

    for route in ["GET {}", "DELETE {}", "POST {}/enable", "POST {}/test", "GET {}/deliveries"] {
        admin.call(&route.replace("{}", &endpoint)).await.refused(404, "no such endpoint");
    }
    assert_eq!(admin.column("/events/a/deliveries", "state").await, ["skipped"]);
    assert_eq!(admin.column("/events/a/deliveries", "endpoint_id").await, [id_in(&endpoint)]);
    assert!(admin.deliver().await.is_empty());
}

#[tokio::test]
async fn a_rate_limit_and_the_order_are_set_kept_and_lifted() {
    let admin = Admin::new();
    let path = admin.endpoint(json!({ "rate_limit": 50, "ordered": true })).await;
    admin.call(&format!("POST {path}/rotate-secret")).await.json(200);
    let edit = format!("PATCH {path}");
    for (change, expected) in [
        (json!({ "description": "kept" }), json!([50, true])),
        (json!({ "rate_limit": 7.0, "ordered": false }), json!([7, false])),
        (json!({ "rate_limit": null }), json!([null, false])),
    ] {
        let shown = admin.call_with(&edit, change).await.json(200);
        assert_eq!(json!([shown["rate_limit"], shown["ordered"]]), expected);
    }
    for bad in [json!(0), json!(-1), json!(1.5), json!(100_001), json!("5"), json!(1e30)] {
        let answer = admin.call_with(&edit, json!({ "rate_limit": bad })).await;
        answer.refused(422, "rate_limit must be a whole number from 1 to 100000");
    }
}
