//! Keys with a scope, portal links' tokens, and tenants' names.

use std::time::Duration;

use serde_json::json;
use webhook_core::{Reply, Secret};
use webhook_http::{Access, AdminApi, BearerToken, DangerouslyAllowEveryone};

use crate::document::{Operation, every_operation};
use crate::support::{Admin, PUBLISH_KEY, READ_KEY, TOKEN, column};

#[tokio::test]
async fn each_scope_reaches_only_its_own_routes() {
    let admin = Admin::new();
    let operations = every_operation(&admin).await;
    let viewer = admin.linked("acme", json!({ "read_only": true })).await;
    for Operation { name, line, body, .. } in operations {
        let published = admin.bearing(PUBLISH_KEY).call_with(&line, body.clone()).await;
        let read = admin.bearing(READ_KEY).call_with(&line, body.clone()).await;
        match &*name {
            "POST /events" => assert_eq!(published.status, 202),
            _ => published.refused(403, "only publish"),
        }
        if name.starts_with("GET") {
            assert_eq!(read.status, 200, "{name}");
            let own = admin.customer("acme").call(&line).await.status;
            assert_eq!(viewer.call(&line).await.status, own, "{name}");
        } else {
            read.refused(403, "change nothing");
            viewer.call_with(&line, body).await.refused(403, "read-only");
        }
    }
}

#[tokio::test]
async fn a_read_key_gets_only_the_origin_of_a_url() {
    let admin = Admin::new();
    let endpoint = admin.endpoint(json!({ "url": "https://chat.example/T0/hush?hush" })).await;
    admin.publish("id=one").await;
    let mut moved = Reply::new(301, "");
    moved.headers = vec![("location".into(), "https://new.example/hush".into())];
    admin.dispatch(Ok(moved)).await;
    for path in
        ["/webhooks", &endpoint, &format!("{endpoint}/deliveries"), "/events/one/deliveries"]
    {
        let shown = admin.bearing(READ_KEY).get(path).await.to_string();
        assert!(shown.contains(r#""https://chat.example""#) && !shown.contains("hush"), "{shown}");
        assert!(admin.get(path).await.to_string().contains("hush"));
    }
}

#[test]
fn one_token_cannot_have_two_scopes() {
    let (token, keys) = (Secret::new(TOKEN), BearerToken::new(&Secret::new(TOKEN)).unwrap());
    assert!(keys.clone().with_key(&token, Access::Operator).is_ok());
    assert!(keys.with_key(&token, Access::Reader).unwrap_err().to_string().contains("same token"));
}

#[tokio::test(start_paused = true)]
async fn a_link_is_its_customer_until_it_expires_is_revoked_or_is_erased() {
    let admin = Admin::new();
    for tenant in ["acme", "globex"] {
        admin.endpoint(json!({ "tenant": tenant })).await;
    }
    let brief = admin.linked("acme", json!({ "expires_in_seconds": 60 })).await;
    let globex = admin.linked("globex", json!({})).await;
    assert_eq!(brief.column("/webhooks", "tenant").await, ["acme"]);
    brief.call("POST /tenants/acme/portal-links").await.refused(403, "operator");
    admin.clock.advance(Duration::from_secs(60));
    brief.call("GET /webhooks").await.refused(401, "credentials");

    // There are more than are revoked at once.
    let mut many = Vec::new();
    for _ in 0..205 {
        many.push(admin.linked("acme", json!({})).await);
    }
    assert_eq!(admin.call("DELETE /tenants/acme/portal-links").await.status, 204);
    for holder in many {
        holder.call("GET /webhooks").await.refused(401, "credentials");
    }
    assert_eq!(globex.column("/webhooks", "tenant").await, ["globex"]);
    admin.call("DELETE /tenants/globex").await.json(200);
    globex.call("GET /webhooks").await.refused(401, "credentials");
}

#[tokio::test]
async fn a_links_url_gives_no_token_and_its_terms_are_checked() {
    let (admin, line) = (Admin::new(), "POST /tenants/acme/portal-links");
    let link = admin.call(line).await.json(201);
    assert_eq!(link["expires_at"], "2030-01-02T00:00:00Z");
    let key = link["url"]
        .as_str()
        .unwrap()
        .strip_prefix("https://hooks.example/portal/open?key=")
        .unwrap();
    for guess in [key.to_owned(), format!("whpl_{key}")] {
        admin.bearing(&guess).call("GET /webhooks").await.refused(401, "credentials");
    }
    for seconds in [0, 30 * 86_400 + 1] {
        admin
            .call_with(line, json!({ "expires_in_seconds": seconds }))
            .await
            .refused(422, "30 days");
    }
    let without = Admin::with(|_, store| AdminApi::new(store.clone(), DangerouslyAllowEveryone));
    without.call(line).await.refused(404, "public_url");
}

#[tokio::test]
async fn a_type_with_flags_is_shown_only_through_a_link_that_has_one() {
    let admin = Admin::new();
    let flagged = json!({ "description": "", "example": {}, "feature_flags": ["beta"] });
    admin.call_with("PUT /event-types/order.new", flagged).await.json(200);
    let (endpoint, acme) =
        (admin.endpoint(json!({ "tenant": "acme" })).await, admin.customer("acme"));
    assert!(acme.column("/event-types", "name").await.is_empty());
    acme.call("GET /event-types/order.new").await.refused(404, "event type");
    let test = json!({ "event_type": "order.new" });
    acme.call_with(&format!("POST {endpoint}/test"), test).await.refused(404, "event type");
    let tester = admin.linked("acme", json!({ "feature_flags": ["x", "beta"] })).await;
    assert_eq!(tester.column("/event-types", "name").await, ["order.new"]);
}

#[tokio::test]
async fn tenants_are_named_and_listed() {
    let admin = Admin::new();
    admin.endpoint(json!({ "tenant": "acme" })).await;
    admin.call_with("PUT /tenants/globex", json!({ "name": " " })).await.refused(422, "name");
    admin.call("GET /tenants/globex").await.refused(404, "no tenant");
    admin.call_with("PUT /tenants/globex", json!({ "name": "Globex Ltd" })).await.json(200);
    let first = admin.get("/tenants?limit=1").await;
    let rest =
        admin.get(&format!("/tenants?cursor={}", first["next_cursor"].as_str().unwrap())).await;
    assert_eq!([column(&first, "name"), column(&rest, "name")], [["Globex Ltd"], ["acme"]]);
    assert!(rest["next_cursor"].is_null());
}
