//! Seeing what was sent, and sending it again.

use serde_json::{Value, json};
use webhook_core::store::{DeliveryFilter, Outbox, Page, Tenants};
use webhook_core::{Attempt, Reply};

use crate::support::{Admin, MINUTE, START, URL, column};

async fn attempts(admin: &Admin, endpoint: &str, field: &str) -> Value {
    let attempts = admin.column(&format!("{endpoint}/deliveries"), "attempts").await.remove(0);
    column(&json!({ "items": attempts }), field).into()
}

#[tokio::test]
async fn events_are_listed_and_a_customer_sees_only_those_of_their_deliveries() {
    let admin = Admin::new();
    admin
        .endpoint(json!({ "tenant": "acme", "event_types": ["order.*"], "channels": ["p1"] }))
        .await;
    admin.publish("tenant=acme&id=taken&channel=p2&channel=p1").await;
    admin.clock.advance(MINUTE);
    admin.publish("tenant=acme&id=unheard&channel=p2").await;

    let record = json!({
        "id": "taken", "tenant": "acme", "type": "order.paid", "channels": ["p1", "p2"],
        "content_type": "application/json", "published_at": START,
    });
    assert_eq!(admin.get("/events/taken?tenant=acme").await, record);
    admin.call("GET /events/taken").await.refused(404, "?tenant=");
    for (query, ids) in [
        ("type=order.paid", json!(["unheard", "taken"])),
        ("channel=p1", json!(["taken"])),
        ("since=2030-01-01T00:01:00Z", json!(["unheard"])),
        ("until=2030-01-01T00:01:00Z&tenant=acme", json!(["taken"])),
        ("tenant=", json!([])),
    ] {
        assert_eq!(json!(admin.column(&format!("/events?{query}"), "id").await), ids, "{query}");
    }
    let acme = admin.customer("acme");
    assert_eq!(acme.column("/events", "id").await, ["taken"]);
    assert_eq!(acme.call("GET /events/taken/payload").await.text(), "{}");
    acme.call("GET /events/unheard/payload").await.refused(404, "no such event");

    let many = String::from_iter((0..17).map(|n| format!("&channel=c{n}")));
    for (query, cause) in [("&channel=a%20b", "a channel must be"), (&many, "at most 16")] {
        admin
            .call_with(&format!("POST /events?type=a{query}"), json!({}))
            .await
            .refused(422, cause);
    }
}

#[tokio::test]
async fn each_attempt_has_its_own_url_which_the_store_cannot_read() {
    let (admin, old) = (Admin::new(), "https://u:pw@old.example/t0ken?k=s3cret");
    let endpoint = admin.endpoint(json!({ "url": old, "headers": { "X-Key": "hunter2" } })).await;
    admin.publish("id=a").await;
    let mut moved = Reply::new(301, "");
    moved.headers = vec![("location".into(), "https://www.old.example/t0ken/?k=s3cret".into())];
    admin.dispatch(Ok(moved)).await;
    admin
        .call_with(&format!("PATCH {endpoint}"), json!({ "url": URL, "headers": null }))
        .await
        .json(200);
    admin.call(&format!("POST {endpoint}/replay")).await.json(202);
    admin.deliver().await;

    assert_eq!(
        attempts(&admin, &endpoint, "url").await,
        json!(["https://***@old.example/t0ken?k=s3cret", URL])
    );
    assert_eq!(attempts(&admin, &endpoint, "manual").await, json!([false, true]));
    let answers = attempts(&admin, &endpoint, "response_headers").await;
    assert_eq!(answers, json!([{ "location": "https://www.old.example/t0ken/?k=s3cret" }, {}]));
    let requests = attempts(&admin, &endpoint, "request_headers").await;
    assert_eq!(
        [&requests[0]["x-key"], &requests[1]["webhook-id"], &requests[1]["webhook-signature"]],
        ["***", "a", "***"]
    );

    let stored =
        admin.store.list_deliveries(&DeliveryFilter::new(Tenants::All), Page::first(1)).await;
    let stored = stored.unwrap()[0].attempts[0].details.to_stored().unwrap();
    assert!(!["t0ken", "s3cret", "hunter2"].iter().any(|it| stored.contains(it)), "{stored}");
}

#[tokio::test]
async fn trying_by_hand_uses_up_no_attempt_and_disables_nothing() {
    let admin = Admin::new();
    let endpoint = admin.endpoint(json!({})).await;
    admin.publish("id=a").await;
    admin.dispatch(Ok(Reply::new(500, ""))).await;
    let (list, resend) = (format!("{endpoint}/deliveries"), format!("POST {endpoint}/resend"));
    let due = admin.column(&list, "next_attempt_at").await;
    for _ in 0..6 {
        admin.call(&format!("POST {endpoint}/replay")).await.json(202);
        admin.call_with(&resend, json!({ "event_id": "a" })).await.json(202);
        assert_eq!(admin.dispatch(Ok(Reply::new(500, ""))).await.len(), 2);
    }
    assert_eq!(admin.column(&list, "next_attempt_at").await, due);
    assert_eq!(admin.get(&endpoint).await["consecutive_failures"], 0);

    admin.exhaust().await;
    let stats = admin.get(&format!("{endpoint}/stats")).await;
    assert_eq!(
        json!([stats["missed"], stats["attempts"], stats["success_rate"]]),
        json!([1, 14, 0.0])
    );
    admin.call_with(&resend, json!({ "event_id": "a" })).await.json(202);
    admin.deliver().await;
    assert_eq!(admin.column(&list, "state").await, ["delivered"]);
    admin.call_with(&resend, json!({ "event_id": "b" })).await.refused(404, "no delivery");
}

#[tokio::test]
async fn a_page_that_ends_at_its_size_leads_on_to_the_rest() {
    let admin = Admin::new();
    let list = admin.endpoint(json!({})).await + "/deliveries?limit=500";
    for number in 0..130 {
        admin.publish(&format!("id={number}")).await;
    }
    admin.dispatch(Ok(Reply::new(200, vec![b'x'; Attempt::MAX_RESPONSE_BODY]))).await;
    let first = admin.get(&list).await;
    let rest =
        admin.get(&format!("{list}&cursor={}", first["next_cursor"].as_str().unwrap())).await;
    assert_eq!((column(&first, "id").len(), column(&rest, "id").len()), (126, 4));
    assert!(rest["next_cursor"].is_null());
}

#[tokio::test]
async fn a_locked_endpoint_gets_no_call_until_an_operator_enables_it() {
    let (admin, lock) = (Admin::new(), json!({ "locked": true }));
    let (endpoint, acme) =
        (admin.endpoint(json!({ "tenant": "acme" })).await, admin.customer("acme"));
    admin.publish("tenant=acme&id=a").await;
    acme.call_with(&format!("POST {endpoint}/resend"), json!({ "event_id": "a" })).await.json(202);
    acme.call_with(&format!("POST {endpoint}/disable"), lock.clone())
        .await
        .refused(403, "operator");
    assert_eq!(
        admin.call_with(&format!("POST {endpoint}/disable"), lock).await.json(200)["locked"],
        true
    );
    acme.call_with(&format!("PATCH {endpoint}"), json!({ "description": "" })).await.json(200);
    for (action, body) in
        [("enable", json!({})), ("test", json!({})), ("resend", json!({ "event_id": "a" }))]
    {
        acme.call_with(&format!("POST {endpoint}/{action}"), body).await.refused(403, "only they");
    }
    assert!(admin.deliver().await.is_empty());
    let enabled = admin.call(&format!("POST {endpoint}/enable")).await.json(200);
    assert_eq!([&enabled["enabled"], &enabled["locked"]], [true, false]);
}
