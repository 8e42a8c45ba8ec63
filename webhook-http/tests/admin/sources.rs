//! Listing, pausing and resuming sources.

use serde_json::json;
use webhook_core::{Secret, SourceName};
use webhook_http::{AdminApi, Backend, BearerToken};
use webhook_testkit::TestEvent;

use crate::support::{Admin, TOKEN};

fn with_sources() -> Admin {
    let names =
        |names: &[&str]| Vec::from_iter(names.iter().map(|it| SourceName::new(it).unwrap()));
    Admin::with(|_, store| {
        let backend = Backend::from(store.clone()).sources(names(&["pay", "crm"]));
        let bearer = BearerToken::new(&Secret::new(TOKEN)).unwrap();
        AdminApi::new(backend.inline_sources(names(&["slack"])), bearer)
    })
}

#[tokio::test]
async fn a_source_is_paused_and_resumed_however_often_it_is_asked() {
    let admin = with_sources();
    for (verb, paused) in [("pause", true), ("pause", true), ("resume", false), ("resume", false)] {
        let answer = admin.call(&format!("POST /sources/pay/{verb}")).await.json(200);
        assert_eq!(answer, json!({ "name": "pay", "paused": paused }));
        assert_eq!(admin.column("/sources", "paused").await, [false, paused, false]);
    }
    let first = admin.get("/sources?limit=2").await;
    let rest = format!("/sources?cursor={}", first["next_cursor"].as_str().unwrap());
    assert_eq!(admin.column(&rest, "name").await, ["slack"]);
}

#[tokio::test]
async fn what_cannot_be_paused_is_refused() {
    let admin = with_sources();
    admin.call("POST /sources/pya/pause").await.refused(404, "no such source");
    admin.call("POST /sources/slack/pause").await.refused(409, "inline");
    for line in ["GET /sources", "POST /sources/pay/pause", "POST /sources/pay/resume"] {
        Admin::new().customer("acme").call(line).await.refused(403, "operator");
    }

    admin.receive(TestEvent::new("elsewhere", "1")).await;
    admin.call("POST /sources/elsewhere/pause").await.json(200);
    assert_eq!(admin.column("/sources", "name").await, ["crm", "elsewhere", "pay", "slack"]);
}
