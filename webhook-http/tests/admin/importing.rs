//! Bringing existing customers along.

use serde_json::json;

use crate::support::{Admin, URL, id_in};

const OLD: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
const NEW: &str = "whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

#[tokio::test]
async fn an_import_keeps_its_secret_and_can_be_run_twice() {
    let admin = Admin::new();
    let new = json!({ "url": URL, "uid": "shop", "secret": format!(" {OLD}\n") });
    let endpoint = admin.endpoint(new.clone()).await;
    admin.call_with("POST /webhooks", new).await.refused(409, id_in(&endpoint));
    admin.endpoint(json!({ "uid": "shop", "tenant": "acme" })).await;
    let other = format!("PATCH {}", admin.endpoint(json!({ "event_types": ["x"] })).await);
    admin.call_with(&other, json!({ "uid": "shop" })).await.refused(409, "uid");
    assert_eq!(admin.column("/webhooks?uid=shop&tenant=", "id").await, [id_in(&endpoint)]);

    for _ in 0..2 {
        let rotation = json!({ "secret": NEW, "overlap_seconds": 216_000 });
        assert_eq!(
            admin.call_with(&format!("POST {endpoint}/rotate-secret"), rotation).await.json(200)["secret"],
            NEW
        );
    }
    assert_eq!(admin.get(&endpoint).await["overlap_ends_at"], "2030-01-03T12:00:00Z");
    admin.publish("id=a").await;
    assert_eq!(admin.deliver().await[0].live_secrets, [NEW, OLD]);
}

#[tokio::test]
async fn what_could_never_work_is_refused_and_a_secret_is_not_quoted() {
    let admin = Admin::new();
    for (field, value, cause) in [
        ("secret", json!("hunter2hunter2hunter2hunter2"), "whsec_"),
        ("secret", json!("whsec_hunter2"), "16 to 128"),
        ("uid", json!(""), "uid"),
        ("channels", json!(["a b"]), "channel"),
        ("channels", json!(Vec::from_iter((0..65).map(|n| n.to_string()))), "at most 64"),
        ("event_types", json!(["a;b"]), "no list"),
        ("event_types", json!(["[\"a\"]"]), "no list"),
        ("event_types", json!(["order*"]), "pattern"),
    ] {
        let answer = admin.call_with("POST /webhooks", json!({ "url": URL, field: value })).await;
        answer.refused(422, cause);
        assert!(!answer.text().contains("hunter2"));
    }
    admin.call("GET /webhooks?uid=%00").await.refused(400, "uid");
}
