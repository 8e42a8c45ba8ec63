//! Paths and bodies as people really send them.

use std::io;

use axum::body::Body;
use futures_util::stream;
use serde_json::json;

use crate::support::{Admin, URL};

#[tokio::test]
async fn json_is_taken_as_tools_and_editors_write_it() {
    let admin = Admin::new();
    let clean = json!({ "url": URL }).to_string();
    for (media_type, body) in [
        ("Application/JSON; charset=UTF-8", clean.clone()),
        ("application/merge-patch+json", clean.clone()),
        ("application/x-www-form-urlencoded", clean.clone()),
        ("", format!("\u{feff}{clean}\r\n")),
    ] {
        let request = admin.request("POST /webhooks").header("content-type", media_type);
        assert_eq!(admin.send(request, body).await.json(201)["url"], URL);
    }
}

#[tokio::test]
async fn a_body_that_cannot_be_read_says_why() {
    let admin = Admin::new();
    let create = || admin.request("POST /webhooks");
    let broken = stream::iter([Ok("{"), Err(io::Error::other("reset"))]);
    for (request, body, status, cause) in [
        (create(), Body::empty(), 400, "needs a JSON object"),
        (create(), "{'url': 1}".into(), 400, "line 1 column 2"),
        (create(), "[".repeat(100_000).into(), 400, "not valid JSON"),
        (create(), Body::from_stream(broken), 400, "cut short"),
        (create(), "[]".into(), 422, "must be a JSON object"),
        (create(), " ".repeat((256 << 10) + 1).into(), 413, "262144 bytes"),
        (create().header("content-type", "text/xml"), "<a/>".into(), 415, "application/json"),
        (create().header("content-encoding", "gzip"), "{}".into(), 415, "Content-Encoding"),
    ] {
        admin.send(request, body).await.refused(status, cause);
    }
}

#[tokio::test]
async fn null_is_the_same_as_no_body() {
    let admin = Admin::new();
    let endpoint = admin.endpoint(json!({})).await;
    admin.call_with(&format!("POST {endpoint}/replay"), json!(null)).await.json(202);
    admin.call_with("POST /inbox/replay", json!(null)).await.refused(400, "needs a JSON object");
}

#[tokio::test(start_paused = true)]
async fn a_body_that_stalls_is_a_408() {
    let admin = Admin::new();
    for line in ["POST /webhooks", "POST /events?type=a"] {
        let stalled = Body::from_stream(stream::pending::<io::Result<String>>());
        admin.send(admin.request(line), stalled).await.refused(408, "within 10s");
    }
}

#[tokio::test]
async fn a_filter_in_the_wrong_place_is_refused_rather_than_ignored() {
    let admin = Admin::new();
    let endpoint = admin.endpoint(json!({})).await;
    for line in [
        "POST /webhooks?tenant=acme",
        "POST /inbox/replay?state=dead",
        &format!("POST {endpoint}/replay?since=2030-01-01T00:00:00Z"),
    ] {
        admin.call_with(line, json!({})).await.refused(400, "not in the query");
    }
    admin.call("GET /inbox?status=dead").await.refused(400, "unknown field `status`");
}

#[tokio::test]
async fn an_unknown_route_or_a_malformed_id_is_a_404() {
    let admin = Admin::new();
    for (line, cause) in [
        ("GET /", "no such route"),
        ("GET /webhooks/", "no such route"),
        ("GET /webhooks/a%20b", "nothing has this id"),
        ("GET /webhooks/%FF", "not UTF-8"),
        ("GET /events/a%00/deliveries", "nothing has this id"),
        ("GET /inbox/evt_1", "nothing has this id"),
        ("DELETE /tenants/a%0A", "nothing has this id"),
    ] {
        admin.call(line).await.refused(404, cause);
    }
}

#[tokio::test]
async fn a_wrong_method_is_a_405_that_lists_the_right_ones() {
    let answer = Admin::new().call("PUT /webhooks/ep_1").await;
    answer.refused(405, "method");
    let mut allowed: Vec<_> = answer.headers["allow"].to_str().unwrap().split(',').collect();
    allowed.sort_unstable();
    assert_eq!(allowed, ["DELETE", "GET", "HEAD", "PATCH"]);
}
