//! The catalogue of event types.

use serde_json::json;

use crate::support::{Admin, URL};

#[tokio::test]
async fn types_are_declared_replaced_and_paged() {
    let admin = Admin::new();
    let whole =
        json!({ "description": "Paid", "schema": { "type": "object" }, "example": { "order": 1 } });
    for name in ["b", "%C3%A9", "a", "b"] {
        admin.call_with(&format!("PUT /event-types/{name}"), whole.clone()).await.json(200);
    }
    let bare =
        admin.call_with("PUT /event-types/a", json!({ "description": "", "archived": true })).await;
    let expected = json!({ "name": "a", "description": "", "schema": null, "example": null, "archived": true });
    assert_eq!([bare.json(200), admin.get("/event-types/a").await], [expected.clone(), expected]);

    let first = admin.customer("acme").get("/event-types?limit=2").await;
    assert_eq!(
        json!([first["items"][1]["name"], first["items"][1]["example"]]),
        json!(["é", { "order": 1 }])
    );
    let rest = format!("/event-types?cursor={}", first["next_cursor"].as_str().unwrap());
    assert_eq!(admin.column(&rest, "name").await, ["b"]);

    for (name, body, cause) in [
        ("a.*", json!({ "description": "" }), "pattern"),
        ("a", json!({}), "description"),
        ("a", json!({ "description": "x".repeat(2001) }), "2,000"),
        ("a", json!({ "description": "", "schema": "object" }), "schema must be"),
        ("a", json!({ "description": "", "example": "x".repeat(65_536) }), "64 KiB"),
    ] {
        admin.call_with(&format!("PUT /event-types/{name}"), body).await.refused(422, cause);
    }
}

#[tokio::test]
async fn an_unknown_or_archived_type_is_pointed_out() {
    let admin = Admin::new();
    let endpoint = admin.endpoint(json!({ "event_types": ["legacy"] })).await;
    let paid = json!({ "description": "", "example": { "order": 1 } });
    admin.call_with("PUT /event-types/order.paid", paid).await.json(200);
    admin
        .call_with("PUT /event-types/old.one", json!({ "description": "", "archived": true }))
        .await
        .json(200);

    for (name, cause) in
        [("order.payd", "not among"), ("invoice.*", "not among"), ("old.*", "archived")]
    {
        let new = json!({ "url": URL, "event_types": [name] });
        admin.call_with("POST /webhooks", new).await.refused(422, cause);
    }
    let kept = json!({ "event_types": ["legacy", "order.*", "*"] });
    admin.call_with(&format!("PATCH {endpoint}"), kept).await.json(200);

    let test = format!("POST {endpoint}/test");
    admin
        .call_with(&test, json!({ "event_type": "nothing" }))
        .await
        .refused(422, "not in the catalogue");
    admin.call_with(&test, json!({ "event_type": "order.paid" })).await.json(202);
    let sent = admin.deliver().await.remove(0).event;
    assert!(sent.event_type.is_test() && sent.payload == r#"{"order":1}"#);

    for (name, warning) in
        [("order.paid", json!(null)), ("old.one", json!("“old.one” is archived"))]
    {
        let published = admin.call_with(&format!("POST /events?type={name}"), json!({})).await;
        assert_eq!(published.json(202)["warning"], warning);
    }
}
