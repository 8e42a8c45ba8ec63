//! A customer reaches nothing of another's, by any route or id.

use serde_json::{Value, json};

use crate::document::{Operation, every_operation};
use crate::support::{Admin, URL, id_in};

/// All that an operator can see.
async fn everything(admin: &Admin) -> [Value; 3] {
    let deliveries = admin.get("/events/order-1/deliveries").await;
    [admin.get("/webhooks").await, deliveries, admin.get("/inbox").await]
}

fn is_for_operators(name: &str) -> bool {
    ["POST /events", "PUT /event-types/{name}", "DELETE /events/{id}", "GET /metrics"]
        .contains(&name)
        || name.contains(" /inbox")
        || name.contains(" /tenants")
        || name.contains(" /sources")
}

#[tokio::test]
async fn no_route_shows_or_changes_another_tenants_records() {
    let admin = Admin::new();
    let operations = every_operation(&admin).await;
    let before = everything(&admin).await;
    for rival in ["globex", "Acme", "acme2", "acm", "%", "*"].map(|name| admin.customer(name)) {
        for Operation { name, line, body, responses } in &operations {
            let answer = rival.call_with(line, body.clone()).await;
            assert!(responses.get(answer.status.to_string()).is_some(), "{name}");
            match &**name {
                "GET /openapi.json" | "GET /event-types" | "GET /event-types/{name}" => {
                    assert_eq!(answer.status, 200)
                }
                "GET /webhooks" | "GET /events" | "GET /events/{id}/deliveries" => {
                    assert_eq!(answer.json(200), json!({ "items": [], "next_cursor": null }));
                }
                "POST /webhooks" => answer.refused(403, "their own"),
                "GET /events/{id}" | "GET /events/{id}/payload" => {
                    answer.refused(403, "their own");
                    rival
                        .call(&line.replace("?tenant=acme", ""))
                        .await
                        .refused(404, "no such event");
                }
                name if is_for_operators(name) => answer.refused(403, "operator"),
                _ => answer.refused(404, "no such endpoint"),
            }
        }
    }
    assert_eq!(everything(&admin).await, before);
    assert!(admin.deliver().await.is_empty());
}

#[tokio::test]
async fn anothers_id_is_answered_exactly_like_one_that_nobody_has() {
    let admin = Admin::new();
    let (endpoint, globex) =
        (admin.endpoint(json!({ "tenant": "acme" })).await, admin.customer("globex"));
    admin.call(&format!("POST {endpoint}/disable")).await.json(200);
    for route in ["GET {}", "GET {}/deliveries", "POST {}/replay"] {
        let taken = globex.call(&route.replace("{}", &endpoint)).await;
        let free = globex.call(&route.replace("{}", "/webhooks/ep_0")).await;
        assert_eq!((taken.status, taken.headers, taken.body), (404, free.headers, free.body));
    }
}

#[tokio::test]
async fn a_customer_manages_their_own_endpoints_but_is_no_operator() {
    for index in 0..every_operation(&Admin::new()).await.len() {
        let admin = Admin::new();
        let Operation { name, line, body, .. } = every_operation(&admin).await.remove(index);
        let answer = admin.customer("acme").call_with(&line, body).await;
        if is_for_operators(&name) {
            answer.refused(403, "operator");
        } else {
            assert_eq!(answer.status / 100, 2, "{name}");
        }
    }
}

#[tokio::test]
async fn a_customer_cannot_name_another_tenant_nor_the_default_one() {
    let acme = Admin::new().customer("acme");
    let endpoint = acme.endpoint(json!({})).await;
    assert_eq!(acme.get(&endpoint).await["tenant"], "acme");
    for list in ["/webhooks", &format!("{endpoint}/deliveries"), "/events/a/deliveries"] {
        acme.get(&format!("{list}?tenant=acme")).await;
        acme.call(&format!("GET {list}?tenant=globex")).await.refused(403, "their own");
        acme.call(&format!("GET {list}?tenant=")).await.refused(403, "their own");
        acme.call(&format!("GET {list}?tenant=acme&tenant=globex")).await.refused(400, "twice");
    }
    acme.call_with("POST /webhooks", json!({ "url": URL, "tenant": "" }))
        .await
        .refused(422, "tenant");
    let moved = acme.call_with(&format!("PATCH {endpoint}"), json!({ "tenant": "globex" })).await;
    moved.refused(422, "unknown field `tenant`");
}

#[tokio::test]
async fn one_event_id_in_three_tenants_is_three_events() {
    let admin = Admin::new();
    let mut endpoints = Vec::new();
    for tenant in [json!(null), json!("acme"), json!("globex")] {
        endpoints.push(admin.endpoint(json!({ "tenant": tenant })).await);
    }
    for query in ["id=order-1", "id=order-1&tenant=acme", "id=order-1&tenant=globex"] {
        admin.publish(query).await;
    }
    let path = "/events/order-1/deliveries";
    assert_eq!(admin.column(path, "tenant").await, [json!("globex"), json!("acme"), json!(null)]);
    for (caller, query, own) in [
        (&admin, "?tenant=", &endpoints[0]),
        (&admin, "?tenant=acme", &endpoints[1]),
        (&admin.customer("globex"), "", &endpoints[2]),
    ] {
        assert_eq!(caller.column(&format!("{path}{query}"), "endpoint_id").await, [id_in(own)]);
        assert_eq!(caller.column(&format!("/webhooks{query}"), "id").await, [id_in(own)]);
    }
}

#[tokio::test]
async fn a_cursor_from_anothers_list_opens_nothing() {
    let admin = Admin::new();
    for _ in 0..3 {
        admin.endpoint(json!({ "tenant": "acme" })).await;
    }
    let page = admin.get("/webhooks?limit=1").await;
    let path = format!("/webhooks?cursor={}", page["next_cursor"].as_str().unwrap());
    assert_eq!(admin.customer("acme").column(&path, "id").await.len(), 2);
    assert!(admin.customer("globex").column(&path, "id").await.is_empty());
}
