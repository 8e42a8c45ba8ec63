//! Forgetting an event or a tenant.

use serde_json::json;
use webhook_core::Reply;
use webhook_testkit::TestEvent;

use crate::support::{Admin, MINUTE};

#[tokio::test]
async fn an_erased_received_event_is_gone_and_its_copy_is_still_a_duplicate() {
    let admin = Admin::new();
    let event = TestEvent::new("crm", "evt_1").tenant("acme");
    admin.receive(TestEvent::new("crm", "evt_1")).await;
    let path = admin.receive(event.clone()).await;
    assert_eq!(admin.call(&format!("DELETE {path}")).await.json(200), json!({ "erased": 1 }));

    admin.receive(event).await;
    for route in ["GET {}", "GET {}/payload", "POST {}/replay", "DELETE {}"] {
        admin.call(&route.replace("{}", &path)).await.refused(404, "no such event");
    }
    assert_eq!(admin.column("/inbox", "tenant").await, [json!(null)]);
}

#[tokio::test]
async fn an_erased_published_event_loses_its_attempts_and_is_never_sent_again() {
    let admin = Admin::new();
    for tenant in ["acme", "globex"] {
        admin.endpoint(json!({ "tenant": tenant })).await;
        admin.publish(&format!("id=a&tenant={tenant}")).await;
    }
    admin.dispatch(Ok(Reply::new(500, "personal data"))).await;

    admin.call("DELETE /events/a").await.refused(404, "?tenant=");
    assert_eq!(admin.call("DELETE /events/a?tenant=acme").await.json(200), json!({ "erased": 1 }));
    admin.call("DELETE /events/a?tenant=acme").await.refused(404, "no such event");
    admin.publish("id=a&tenant=acme").await;

    assert_eq!(admin.column("/events/a/deliveries", "tenant").await, ["globex"]);
    admin.clock.advance(MINUTE);
    assert_eq!(admin.deliver().await.len(), 1);
}

#[tokio::test]
async fn an_erased_tenant_leaves_nothing_and_takes_nothing_of_anothers() {
    let admin = Admin::new();
    for (tenant, encoded) in [("a/b é", "a%2Fb%20%C3%A9"), ("globex", "globex")] {
        admin.endpoint(json!({ "tenant": tenant })).await;
        admin.publish(&format!("id=a&tenant={encoded}")).await;
        admin.receive(TestEvent::new("crm", "evt_1").tenant(tenant)).await;
    }
    for erased in [2, 0] {
        let answer = admin.call("DELETE /tenants/a%2Fb%20%C3%A9").await;
        assert_eq!(answer.json(200), json!({ "erased": erased }));
    }
    for list in ["/webhooks", "/events/a/deliveries", "/inbox"] {
        assert_eq!(admin.column(list, "tenant").await, ["globex"]);
    }
    assert_eq!(admin.deliver().await.len(), 1);
}
