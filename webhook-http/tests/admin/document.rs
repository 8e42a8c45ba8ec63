//! The OpenAPI document. `evidence/interop/openapi` checks the server against it at length.

use serde_json::{Value, json};
use webhook_core::Reply;
use webhook_testkit::TestEvent;

use crate::support::{Admin, URL, id_in};

/// A well-formed call of one operation, on records that exist.
pub(crate) struct Operation {
    /// As in `GET /webhooks/{id}`.
    pub(crate) name: String,
    pub(crate) line: String,
    pub(crate) body: Value,
    pub(crate) responses: Value,
}

/// Gives the tenant `acme` one record of each kind, and answers with a call on them for every
/// operation in the document. So a new route cannot escape the tests that walk this list.
pub(crate) async fn every_operation(admin: &Admin) -> Vec<Operation> {
    let endpoint = admin.endpoint(json!({ "tenant": "acme" })).await;
    admin.publish("tenant=acme&id=order-1").await;
    admin.call_with("PUT /event-types/crm", json!({ "description": "" })).await.json(200);
    admin.dispatch(Ok(Reply::new(500, "acme's answer"))).await;
    let event =
        admin.receive(TestEvent::new("crm", "evt_1").tenant("acme").event_type("bad")).await;
    admin.work().await;

    let waiting =
        admin.receive(TestEvent::new("crm", "evt_2").tenant("acme").event_type("slow")).await;
    admin.work().await;

    let mut operations = Vec::new();
    for (template, item) in admin.get("/openapi.json").await["paths"].as_object().unwrap() {
        let path = template
            .replace("/webhooks/{id}", &endpoint)
            .replace("/events/{id}", "/events/order-1")
            .replace("/inbox/{id}/retry", &format!("{waiting}/retry"))
            .replace("/inbox/{id}", &format!("/inbox/{}", id_in(&event)))
            .replace("{name}", "crm")
            .replace("{tenant}", "acme");
        for (method, operation) in item.as_object().unwrap() {
            let name = format!("{} {template}", method.to_uppercase());
            let (query, body) = match &*name {
                "POST /webhooks" => ("", json!({ "url": URL, "tenant": "acme" })),
                "PATCH /webhooks/{id}" => ("", json!({ "url": "https://elsewhere.example/" })),
                "POST /events" => ("?type=order.paid&tenant=acme", json!({})),
                "DELETE /events/{id}" | "GET /events/{id}" | "GET /events/{id}/payload" => {
                    ("?tenant=acme", json!({}))
                }
                "POST /webhooks/{id}/resend" => ("", json!({ "event_id": "order-1" })),
                "PUT /tenants/{tenant}" => ("", json!({ "name": "Acme Inc." })),
                "PUT /event-types/{name}" => ("", json!({ "description": "Changed" })),
                _ => ("", json!({})),
            };
            let line = format!("{} {path}{query}", method.to_uppercase());
            operations.push(Operation {
                name,
                line,
                body,
                responses: operation["responses"].clone(),
            });
        }
    }
    operations
}

#[tokio::test]
async fn every_operation_succeeds_with_a_status_that_it_declares() {
    let count = every_operation(&Admin::new()).await.len();
    assert_eq!(count, 43);
    for index in 0..count {
        let admin = Admin::new();
        let Operation { name, line, body, responses } = every_operation(&admin).await.remove(index);
        let status = admin.call_with(&line, body).await.status.to_string();
        assert!(status.starts_with('2') && responses.get(&status).is_some(), "{name}: {status}");
    }
}

#[tokio::test]
async fn every_reference_resolves() {
    let answer = Admin::new().call("GET /openapi.json").await;
    let document = answer.json(200);
    assert!(document["openapi"].as_str().unwrap().starts_with("3.1."));
    for rest in answer.text().split(r##""$ref":"#"##).skip(1) {
        let pointer = rest.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
}

#[tokio::test]
async fn the_manual_names_every_operation() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/admin-api.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    for Operation { name, .. } in every_operation(&Admin::new()).await {
        assert!(manual.contains(&format!("| `{name}` |")), "docs/admin-api.md lacks {name}");
    }
}
