//! Finding, replaying and dismissing received events.

use std::time::Duration;

use serde_json::json;
use webhook_core::store::{Expired, Retention};
use webhook_core::{SourceName, Version};
use webhook_testkit::TestEvent;

use crate::support::{Admin, MINUTE, START, id_in};

fn crm(id: &str) -> TestEvent {
    TestEvent::new("crm", id)
}

/// An event in each state, whose id is that state. Only `pending` is of the source `shop` and the
/// tenant `acme`, and a minute younger.
async fn filled() -> Admin {
    let admin = Admin::new();
    admin.receive(crm("done").object("order", Some(Version::from(2_i64)))).await;
    admin.work().await;
    admin.receive(crm("stale").object("order", Some(Version::from(1_i64)))).await;
    admin.receive(crm("dead").event_type("bad")).await;
    admin.work().await;
    admin.clock.advance(MINUTE);
    admin.receive(TestEvent::new("shop", "pending").tenant("acme")).await;
    admin
}

#[tokio::test]
async fn an_event_shows_what_happened_to_it() {
    let admin = Admin::new();
    let event = crm("evt_1").tenant("acme").event_type("bad").request_id("req_1");
    let path = admin.receive(event).await;
    admin.work().await;
    let shown = json!({
        "id": id_in(&path), "tenant": "acme", "source": "crm", "event_id": "evt_1",
        "event_type": "bad", "state": "dead", "attempts": 1, "received_at": START,
        "last_error": "no such order", "request_id": "req_1", "delivery_id": null,
        "event_time": null, "lacks_version": false, "next_attempt_at": null,
        "finished_at": START, "parent_id": null, "secret_id": null,
    });
    assert_eq!(admin.get(&path).await, shown);
    assert_eq!(admin.get("/inbox").await, json!({ "items": [shown], "next_cursor": null }));
    for route in ["GET {}", "GET {}/payload", "POST {}/replay", "POST {}/dismiss", "DELETE {}"] {
        let unknown = route.replace("{}", &format!("/inbox/{}", "0".repeat(64)));
        admin.call(&unknown).await.refused(404, "no such event");
    }
}

#[tokio::test]
async fn each_filter_narrows_the_list() {
    let admin = filled().await;
    let all = ["pending", "dead", "stale", "done"];
    for state in all {
        assert_eq!(admin.column(&format!("/inbox?state={state}"), "event_id").await, [state]);
        assert_eq!(admin.column(&format!("/inbox?event_id={state}"), "state").await, [state]);
    }
    for (query, ids) in [
        ("", &all[..]),
        ("source=crm", &all[1..]),
        ("tenant=", &all[1..]),
        ("tenant=acme", &["pending"]),
        ("event_type=bad", &["dead"]),
        ("source=crm&state=pending", &[]),
        ("since=2030-01-01T00:01:00Z", &["pending"]),
        ("since=2030-01-01T01:01:00%2B01:00", &["pending"]),
        ("since=0001-01-01T00:00:00Z", &all[..]),
    ] {
        assert_eq!(admin.column(&format!("/inbox?{query}"), "event_id").await, ids, "{query}");
    }
    for (query, cause) in [
        ("state=failed", "pending, done, stale, ignored, dead, dismissed"),
        ("since=2030-01-01T01:01:00+01:00", "%2B"),
        ("source=a/b", "a source's name"),
    ] {
        admin.call(&format!("GET /inbox?{query}")).await.refused(400, cause);
    }
}

#[tokio::test]
async fn an_odd_id_is_found_and_an_odd_payload_downloads_exactly() {
    let admin = Admin::new();
    let payload = &b"<script>\x00\xff"[..];
    let path = admin.receive(crm("a\0 &é%").payload(payload)).await;
    assert_eq!(admin.column("/inbox?event_id=a%00+%26%C3%A9%25", "event_id").await, ["a\0 &é%"]);
    let answer = admin.call(&format!("GET {path}/payload")).await;
    assert_eq!((answer.status, &answer.body[..]), (200, payload));
    assert_eq!(answer.headers["content-type"], "application/octet-stream");
    assert_eq!(answer.headers["content-disposition"], "attachment");
}

#[tokio::test]
async fn one_event_is_replayed_unless_it_is_pending_or_pruned() {
    let admin = Admin::new();
    let path = admin.receive(crm("evt_1")).await;
    let replay = format!("POST {path}/replay");
    admin.call(&replay).await.refused(409, "pending");
    admin.work().await;
    let named = admin.call_with(&replay, json!({ "state": "done" })).await;
    assert_eq!(named.json(202), json!({ "replayed": 1 }));
    admin.work().await;
    assert_eq!(admin.get(&path).await["attempts"], 2);

    let payloads =
        Expired::Payloads { source: SourceName::new("crm").unwrap(), age: Duration::ZERO };
    admin.store.prune(&payloads, 10).await.unwrap();
    admin.call(&replay).await.refused(409, "pruned");
    admin.call(&format!("GET {path}/payload")).await.refused(410, "pruned");
    assert_eq!(admin.get(&path).await["state"], "done");
}

#[tokio::test]
async fn a_bulk_replay_counts_what_it_changed() {
    let admin = filled().await;
    let replay = async |filter| admin.call_with("POST /inbox/replay", filter).await;
    admin.call("POST /inbox/replay").await.refused(400, "needs a JSON object");
    replay(json!({ "status": "dead" })).await.refused(422, "unknown field `status`");
    replay(json!({ "state": "failed" })).await.refused(422, "state: it must be one of");
    assert_eq!(replay(json!({ "tenant": "acme" })).await.json(202)["replayed"], 0);

    assert_eq!(replay(json!({ "source": "crm", "state": "dead" })).await.json(202)["replayed"], 1);
    assert_eq!(admin.column("/inbox", "state").await, ["pending", "pending", "stale", "done"]);
    assert_eq!(replay(json!({ "state": "done" })).await.json(202)["replayed"], 1);
    assert_eq!(admin.column("/inbox", "state").await, ["pending", "pending", "stale", "pending"]);
}

#[tokio::test]
async fn a_bulk_replay_that_names_no_state_takes_only_dead_events() {
    let admin = filled().await;
    assert_eq!(admin.call_with("POST /inbox/replay", json!({})).await.json(202)["replayed"], 1);
    assert_eq!(admin.column("/inbox", "state").await, ["pending", "pending", "stale", "done"]);
}

/// The call of this action on the event of [`filled`] that is named after this state.
async fn line(admin: &Admin, state: &str, action: &str) -> String {
    let ids = admin.column(&format!("/inbox?event_id={state}"), "id").await;
    format!("POST /inbox/{}/{action}", ids[0].as_str().unwrap())
}

#[tokio::test]
async fn one_event_that_is_not_dead_is_replayed_only_if_its_state_is_named() {
    let admin = filled().await;
    for state in ["done", "stale"] {
        let replay = line(&admin, state, "replay").await;
        let advice =
            format!(r#"is {state}; to replay it all the same, send {{"state": "{state}"}}"#);
        admin.call(&replay).await.refused(409, &advice);
        admin.call_with(&replay, json!({ "state": "dismissed" })).await.refused(409, &advice);
        admin.call(&format!("{replay}?state={state}")).await.refused(400, "not in the query");
        admin.call_with(&replay, json!({ "state": state })).await.json(202);
    }
    let replay = line(&admin, "dead", "replay").await;
    admin.call_with(&replay, json!({ "state": "done" })).await.refused(409, "is dead");
    admin.call(&replay).await.json(202);
    admin.call_with(&replay, json!({ "state": "pending" })).await.refused(409, "is pending");
}

#[tokio::test]
async fn only_a_dead_event_is_dismissed_and_it_can_still_be_replayed() {
    let admin = filled().await;
    for state in ["pending", "done", "stale"] {
        let cause = format!("is {state}, and only a dead one");
        admin.call(&line(&admin, state, "dismiss").await).await.refused(409, &cause);
    }
    let dismiss = line(&admin, "dead", "dismiss").await;
    assert_eq!(admin.call(&dismiss).await.json(202), json!({ "dismissed": 1 }));
    admin.call(&dismiss).await.refused(409, "is dismissed");
    assert_eq!(admin.column("/inbox?state=dismissed", "event_id").await, ["dead"]);

    let replay = line(&admin, "dead", "replay").await;
    admin.call(&replay).await.refused(409, "is dismissed");
    admin.call_with(&replay, json!({ "state": "dismissed" })).await.json(202);
}

#[tokio::test]
async fn a_bulk_dismissal_takes_the_dead_events_that_match() {
    let admin = filled().await;
    admin.receive(crm("acme's").tenant("acme").event_type("bad")).await;
    admin.work().await;
    admin.call("POST /inbox/dismiss").await.refused(400, "needs a JSON object");
    for (filter, count) in [
        (json!({ "state": "done" }), 0),
        (json!({ "source": "shop" }), 0),
        (json!({ "tenant": "acme" }), 1),
        (json!({}), 1),
    ] {
        let answer = admin.call_with("POST /inbox/dismiss", filter).await;
        assert_eq!(answer.json(202), json!({ "dismissed": count }));
    }
    let states = ["dismissed", "pending", "dismissed", "stale", "done"];
    assert_eq!(admin.column("/inbox", "state").await, states);
}

#[tokio::test]
async fn an_ordered_event_says_if_its_version_could_not_be_read() {
    let admin = Admin::new();
    admin.receive(crm("readable").object("order", Some(Version::from(2_i64)))).await;
    admin.receive(crm("unreadable").object("order", None)).await;
    assert_eq!(admin.column("/inbox", "lacks_version").await, [true, false]);
}
