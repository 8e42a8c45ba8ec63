//! Listing, pausing and resuming sources.

use serde_json::json;
use webhook_core::SourceName;
use webhook_core::store::{Announcement, Role, Store};
use webhook_testkit::TestEvent;

use crate::support::Admin;

fn with_sources() -> (Admin, [Announcement; 3]) {
    let admin = Admin::new();
    let roles = [("pay", false), ("crm", false), ("slack", true)].map(|(name, is_inline)| {
        let role = Role::Receiver { is_inline, secrets: Vec::new() };
        admin.store.activity().unwrap().announce(&SourceName::new(name).unwrap(), role)
    });
    (admin, roles)
}

#[tokio::test]
async fn a_source_is_paused_and_resumed_however_often_it_is_asked() {
    let (admin, _roles) = with_sources();
    for (verb, paused) in [("pause", true), ("pause", true), ("resume", false), ("resume", false)] {
        let answer = admin.call(&format!("POST /sources/pay/{verb}")).await.json(200);
        assert_eq!([&answer["name"], &answer["paused"]], [&json!("pay"), &json!(paused)]);
        assert_eq!(admin.column("/sources", "paused").await, [false, paused, false]);
    }
    let first = admin.get("/sources?limit=2").await;
    let rest = format!("/sources?cursor={}", first["next_cursor"].as_str().unwrap());
    assert_eq!(admin.column(&rest, "name").await, ["slack"]);
}

#[tokio::test]
async fn what_cannot_be_paused_is_refused() {
    let (admin, _roles) = with_sources();
    admin.call("POST /sources/pya/pause").await.refused(404, "no such source");
    admin.call("POST /sources/slack/pause").await.refused(409, "inline");
    for line in ["GET /sources", "POST /sources/pay/pause", "POST /sources/pay/resume"] {
        Admin::new().customer("acme").call(line).await.refused(403, "operator");
    }

    admin.receive(TestEvent::new("elsewhere", "1")).await;
    admin.call("POST /sources/elsewhere/pause").await.json(200);
    assert_eq!(admin.column("/sources", "name").await, ["crm", "elsewhere", "pay", "slack"]);
}
