//! Outages, shutdown and logs.

use webhook_kit::store::EventState;
use webhook_kit::testkit::TestRequest;
use webhook_kit::testkit::servers::{Postgres, Redis};

use crate::harness::*;

async fn survives_an_outage(url: &str, stop: impl FnOnce(), restart: impl FnOnce()) {
    let target = Target::start().await;
    let node = Setup::on(&TestStore::at(url), &crm_to(&target)).serve().await;
    assert_eq!(node.get("/healthz").await.status(), 200);
    let event = event("evt_1", "{}");

    stop();
    let (refused, health) = tokio::join!(node.request("crm", &event).send(), node.get("/healthz"));
    let refused = refused.unwrap();
    assert_eq!([refused.status(), health.status()], [503, 503]);
    assert!(refused.headers().contains_key("retry-after"));
    assert!(target.calls().is_empty());

    restart();
    node.wait_for_health(200).await;
    node.deliver(&event).await;
    assert_eq!(target.wait_for(1).await[0].event_id(), "evt_1");
}

#[tokio::test]
async fn postgres_down_is_a_503_and_needs_no_restart() {
    let postgres = Postgres::start();
    survives_an_outage(postgres.url(), || postgres.stop_immediately(), || postgres.restart()).await;
}

#[tokio::test]
async fn redis_down_is_a_503_and_needs_no_restart() {
    let redis = Redis::start();
    survives_an_outage(redis.url(), || redis.kill(), || redis.restart()).await;
}

on_stores!(sigterm_costs_a_running_event_no_attempt: sqlite, postgres);
async fn sigterm_costs_a_running_event_no_attempt(store: TestStore) {
    let target = Target::replying(&[Reply::Held]).await;
    let worker = "[worker]\nretry = []\nlease = \"1h\"\nshutdown_grace = \"100ms\"";
    let setup = Setup::on(&store, &(crm_to(&target) + worker));
    let mut node = setup.serve().await;
    assert_eq!(node.post(&event("evt_1", "{}")).await, 200);
    target.wait_for(1).await;

    assert_eq!(node.stop(Signal::TERM).await.code, Some(0));

    let _node = setup.serve().await;
    let stored = store.settled_events().await.remove(0);
    assert_eq!((stored.state, stored.attempts, stored.failures), (EventState::Done, 1, vec![]));
}

#[tokio::test]
async fn sigint_lets_an_open_request_finish() {
    let (store, target) = (TestStore::sqlite(), Target::replying(&[Reply::Held]).await);
    let setup = Setup::on(&store, &(crm_to(&target) + "mode = \"inline\""));
    let (mut node, event) = (setup.serve().await, event("evt_1", "{}"));
    let open = tokio::spawn(node.request("crm", &event).send());
    let _idle = RawClient::sending(&node, "").await;
    target.wait_for(1).await;

    node.process.signal(Signal::INT);
    node.process.logged("no longer accepting").await;
    target.release();

    assert_eq!(open.await.unwrap().unwrap().status(), 200);
    assert_eq!(node.process.finish().await.code, Some(0));
    assert_eq!(setup.serve().await.post(&event).await, 200);
    assert_eq!(target.calls().len(), 1);
}

#[tokio::test]
async fn shutdown_releases_the_claim_of_an_inline_request_that_is_given_up() {
    let (store, target) = (TestStore::sqlite(), Target::replying(&[Reply::Held]).await);
    let keys = "mode = \"inline\"\n[worker]\nlease = \"1h\"\nshutdown_grace = \"100ms\"";
    let setup = Setup::on(&store, &(crm_to(&target) + keys));
    let (mut node, event) = (setup.serve().await, event("evt_1", "{}"));
    let open = tokio::spawn(node.request("crm", &event).send());
    target.wait_for(1).await;

    assert_eq!(node.stop(Signal::TERM).await.code, Some(0));

    assert_eq!(open.await.unwrap().unwrap().status(), 503);
    assert_eq!(setup.serve().await.post(&event).await, 200);
    assert_eq!(target.calls().len(), 2);
}

on_stores!(trace_logs_hold_no_secret_signature_or_payload: sqlite, postgres, redis);
async fn trace_logs_hold_no_secret_signature_or_payload(store: TestStore) {
    let target = Target::replying(&[Reply::Status(500)]).await;
    let config = crm_to(&target)
        .replace("http://", "http://ann:tulip-42@")
        .replace("/events", "/e?k=tulip-43")
        + "forward_secret_env = [\"FORWARD_SECRET\"]\n[worker]\nretry = [\"0s\"]";
    let setup = Setup::on(&store, &config).env("RUST_LOG", "trace");
    let mut node =
        Node::start(&setup, setup.command("serve --config webhook.toml --log-format json")).await;
    let body = r#"{"card":"tulip-44"}"#;
    let (event, forged) = (event("evt_1", body), TestRequest::new(body));

    node.deliver(&event).await;
    assert_eq!(node.post(&signed(forged.header("webhook-signature", "v1,tulip45a"))).await, 401);
    let call = target.wait_for(2).await.remove(1);
    let Finished { stdout, stderr, .. } = node.stop(Signal::TERM).await;

    assert_eq!(stdout, "");
    for line in stderr.lines() {
        assert!(serde_json::from_str::<serde_json::Value>(line).unwrap()["level"].is_string());
    }
    let store_url = reqwest::Url::parse(store.url()).unwrap();
    let secrets = [
        "tulip",
        &SECRET[6..],
        &FORWARD_SECRET[6..],
        &event.headers()["webhook-signature"].to_str().unwrap()[3..],
        &call.header("webhook-signature")[3..],
        call.header("authorization").trim_start_matches("Basic "),
    ];
    for secret in secrets.into_iter().chain(store_url.password()) {
        assert!(!stderr.contains(secret), "{secret} is in the log");
    }
}
