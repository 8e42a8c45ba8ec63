//! One event goes to several services, and each retries, pauses and replays alone.

use reqwest::Method;
use serde_json::{Value, json};
use webhook_kit::testkit::{SignedRequest, TestRequest};

use crate::harness::*;

const TRACE: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

fn typed(id: &str, name: &str) -> SignedRequest {
    signed(
        TestRequest::new(json!({ "type": name }).to_string()).id(id).header("traceparent", TRACE),
    )
}

fn route(name: &str, target: &Target, keys: &str) -> String {
    format!("[sources.crm.routes.{name}]\nforward_to = \"{}\"\n{keys}\n", target.url())
}

async fn find(admin: &Admin, source: &str, state: &str) -> Value {
    let is_it = |it: &Value| it["source"] == source && it["state"] == state;
    eventually(state, async || admin.list("/inbox").await.into_iter().find(is_it)).await
}

on_stores!(each_route_goes_its_own_way: sqlite, postgres, cluster_inbox);
async fn each_route_goes_its_own_way(store: TestStore) {
    let (own, billing) =
        (Target::always(Reply::Held).await, Target::replying(&[Reply::Abort]).await);
    let audit = Target::start().await;
    let keys =
        "types = ['invoice.*']\nforward_headers_env = { Authorization = 'APP_AUTHORIZATION' }";
    let config =
        [ADMIN.into(), crm_to(&own), route("billing", &billing, keys), route("audit", &audit, "")];
    let node =
        Setup::on(&store, &config.concat()).env("APP_AUTHORIZATION", "Bearer s3cret").serve().await;
    let admin = node.admin();
    admin.post("/sources/crm.audit/pause").await;
    node.deliver(&typed("a", "invoice.paid")).await;
    node.deliver(&typed("b", "contact.created")).await;

    let dead = find(&admin, "crm.billing", "dead").await;
    let (id, parent) = (dead["id"].as_str().unwrap(), dead["parent_id"].as_str().unwrap());
    admin.post(&format!("/inbox/{id}/replay")).await;
    let call = &billing.wait_for(2).await[1];
    let names = [
        "webhook-id",
        "webhook-source",
        "webhook-route",
        "webhook-event-id",
        "authorization",
        "traceparent",
    ];
    assert_eq!(
        names.map(|name| call.header(name)),
        [id, "crm", "billing", "a", "Bearer s3cret", TRACE]
    );
    assert!(own.wait_for(2).await.iter().any(|call| call.header("webhook-id") == parent));
    assert!(audit.calls().is_empty() && !node.process.log().contains("s3cret"));

    admin.post("/sources/crm.audit/resume").await;
    assert!(
        audit
            .wait_for(2)
            .await
            .iter()
            .all(|call| ![id, parent].contains(&call.header("webhook-id")))
    );
    own.release();
    assert_eq!(store.settled_events().await.len(), 7);
    assert_eq!([&own, &billing, &audit].map(|target| target.calls().len()), [2; 3]);
    assert!(
        admin
            .page(&format!("/ui/inbox/{parent}"))
            .await
            .contains(&format!("/ui/inbox/{id}\">crm.billing"))
    );
    assert!(admin.page(&format!("/ui/inbox/{id}")).await.contains(&format!("/ui/inbox/{parent}")));
    assert!(admin.page("/ui/sources/crm.billing").await.contains("crm.billing"));

    assert!(admin.status(Method::DELETE, &format!("/inbox/{parent}")).await < 300);
    assert_eq!(store.events().await.len(), 3);
}

on_stores!(a_pending_event_reaches_a_new_route_and_keeps_its_id_at_the_old_target: sqlite);
async fn a_pending_event_reaches_a_new_route_and_keeps_its_id_at_the_old_target(store: TestStore) {
    let (own, added) = (Target::replying(&[Reply::Status(503)]).await, Target::start().await);
    let config = format!("{ADMIN}[worker]\nretry = ['1h']\n{}", crm_to(&own));
    let mut before = Setup::on(&store, &config).serve().await;
    before.deliver(&typed("a", "invoice.paid")).await;
    own.wait_for(1).await;
    before.stop(Signal::TERM).await;

    let after = Setup::on(&store, &(config + &route("added", &added, ""))).serve().await;
    after.admin().post("/inbox/retry").await;
    let calls = own.wait_for(2).await;
    assert_eq!(calls[0].header("webhook-id"), calls[1].header("webhook-id"));
    assert_eq!(added.wait_for(1).await[0].event_id(), "a");
}

on_stores!(a_rate_limit_costs_no_attempt_and_other_types_are_ignored: sqlite);
async fn a_rate_limit_costs_no_attempt_and_other_types_are_ignored(store: TestStore) {
    let target = Target::replying(&[Reply::Limited; 2]).await;
    let config = format!(
        "{ADMIN}[worker]\nretry = []\n{CRM}{}",
        route("billing", &target, "types = ['paid']")
    );
    let node = Setup::on(&store, &config).serve().await;
    node.deliver(&typed("a", "paid")).await;
    node.deliver(&typed("b", "other")).await;
    assert_eq!(find(&node.admin(), "crm.billing", "done").await["attempts"], 1);
    assert_eq!(find(&node.admin(), "crm", "ignored").await["event_id"], "b");
    assert_eq!(target.calls().len(), 3);
}

#[tokio::test]
async fn a_route_that_cannot_work_is_refused_by_its_key() {
    let to = "forward_to = 'http://127.0.0.1:9/'";
    for (table, key) in [
        ("[sources.crm.routes.a]".to_owned(), "sources.crm.routes.a.forward_to"),
        (format!("[sources.crm.routes.a]\n{to}\ntypes = ['a*']"), "routes.a.types[0]"),
        (format!("[sources.crm.routes.a]\n{to}\ntypes = []"), "routes.a.types"),
        (format!("[sources.crm.routes.'a.b']\n{to}"), "a route's name"),
        (format!("{to}\n[sources.crm.routes.main]\n{to}"), "routes.main"),
        (format!("{to}\nmode = 'inline'\n[sources.crm.routes.a]\n{to}"), "sources.crm.routes:"),
        (
            format!("{to}\nforward_headers_env = {{ Host = 'ADMIN_TOKEN' }}"),
            "forward_headers_env.host",
        ),
        (
            format!("{to}\nforward_headers_env = {{ X-Key = 'Bearer pasted' }}"),
            "forward_headers_env.x-key",
        ),
    ] {
        let refusal =
            Setup::new(&format!("{CRM}{table}")).run("serve --check --config webhook.toml").await;
        assert!(refusal.stderr.contains(key) && !refusal.stderr.contains("pasted"), "{refusal:?}");
    }
}
