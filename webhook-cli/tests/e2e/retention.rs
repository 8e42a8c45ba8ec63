//! What the server prunes, and what it keeps.

use reqwest::Method;
use serde_json::json;
use webhook_kit::testkit::TestRequest;

use crate::harness::*;

const OFTEN: &str = "[retention]\ninterval = '50ms'\n";

fn version(id: &str, version: u32) -> webhook_kit::testkit::SignedRequest {
    signed(TestRequest::new(json!({ "id": "order_1", "version": version }).to_string()).id(id))
}

on_stores!(an_event_is_still_known_after_its_payload_has_gone: sqlite, postgres);
async fn an_event_is_still_known_after_its_payload_has_gone(store: TestStore) {
    let target = Target::start().await;
    let order = "order = { key = '/id', version = '/version', types = ['*'] }";
    let config = format!("{}{order}\n{ADMIN}{OFTEN}payloads = '0s'", crm_to(&target));
    let node = Setup::on(&store, &config).serve().await;
    let admin = node.admin();

    node.deliver(&version("evt_2", 2)).await;

    let path = format!("/inbox/{}", target.wait_for(1).await[0].header("webhook-id"));
    let payload = format!("{path}/payload");
    let is_gone = async || (admin.status(Method::GET, &payload).await != 200).then_some(());
    eventually("the payload to go", is_gone).await;
    assert_eq!(admin.status(Method::POST, &format!("{path}/replay")).await, 409);

    node.deliver(&version("evt_2", 2)).await;
    node.deliver(&version("evt_1", 1)).await;
    let states = Vec::from_iter(store.settled_events().await.iter().map(|e| e.state.as_str()));
    assert_eq!((states, target.calls().len()), (vec!["done", "stale"], 1));
}

on_stores!(finished_work_goes_and_unfinished_work_stays: sqlite, postgres);
async fn finished_work_goes_and_unfinished_work_stays(store: TestStore) {
    let application = Target::replying(&[Reply::Status(500)]).await;
    let customer = Target::replying(&[Reply::Status(500)]).await;
    let config = format!(
        "{}retention = '1ms'\n[worker]\nretry = ['1h']\n{}{OFTEN}deliveries = '0s'",
        crm_to(&application),
        sender("retry = ['1h']")
    );
    let node = Setup::on(&store, &config).serve().await;
    let (admin, endpoint) = (node.admin(), node.admin().endpoint(&customer).await);

    for (count, id) in (1..).zip(["unfinished", "finished"]) {
        node.deliver(&event(id, "{}")).await;
        admin.publish(id).await;
        tokio::join!(application.wait_for(count), customer.wait_for(count));
    }

    for path in ["/inbox".into(), format!("{}/deliveries", endpoint.path)] {
        let fewer = async || Some(admin.list(&path).await).filter(|left| left.len() < 2);
        let [left] = &eventually("pruning", fewer).await[..] else { panic!("nothing is left") };
        assert_eq!([&left["event_id"], &left["state"]], ["unfinished", "pending"], "{path}");
    }
}

/// A source whose provider's default retention is 30 days, and which takes the `crm` test events.
fn monthly_to(target: &Target) -> String {
    format!(
        "[sources.crm]\nprovider = 'custom'\nsecret_env = ['CRM_SECRET']\nforward_to = '{}'\n\
         [sources.crm.scheme]\nsignature_header = 'webhook-signature'\nprefix = 'v1,'\n\
         signed_content = '{{id}}.{{timestamp}}.{{body}}'\nencoding = 'base64'\n\
         secret_encoding = 'base64'\ntimestamp_header = 'webhook-timestamp'\n\
         id_header = 'webhook-id'\n",
        target.url()
    )
}

/// A source whose events go as soon as they are done.
fn canary_to(target: &Target) -> String {
    crm_to(target).replace("crm]", "canary]") + "retention = '1ms'\n"
}

/// Waits until a whole round of pruning has begun and ended. The first canary may go in a round
/// that was running already, the second goes in a fresh one, and the third once that has ended.
async fn pruned(node: &Node) {
    for _ in 0..3 {
        let id = uuid::Uuid::new_v4().to_string();
        let answer = node.request("canary", &event(&id, "{}")).send().await.unwrap();
        assert_eq!(answer.status(), 200);
        let (admin, path) = (node.admin(), format!("/inbox?event_id={id}"));
        let is_gone = async || (admin.get(&path).await["items"] == json!([])).then_some(());
        eventually("the canary to be pruned", is_gone).await;
    }
}

async fn payloads(store: &TestStore) -> Vec<(&'static str, bool)> {
    store.settled_events().await.iter().map(|e| (e.state.as_str(), e.has_payload)).collect()
}

on_stores!(a_dead_event_is_kept_until_someone_sees_to_it: sqlite, postgres);
async fn a_dead_event_is_kept_until_someone_sees_to_it(store: TestStore) {
    let target = Target::replying(&[Reply::Abort, Reply::Abort]).await;
    let config = format!("{}{}{ADMIN}{OFTEN}", monthly_to(&target), canary_to(&target));
    let node = Setup::on(&store, &config).serve().await;
    let admin = node.admin();
    let dismiss = async |filter| admin.call(Method::POST, "/inbox/dismiss", filter).await;
    for (count, id) in (1..).zip(["to-replay", "to-dismiss", "done"]) {
        node.deliver(&event(id, "{}")).await;
        target.wait_for(count).await;
    }
    store.settled_events().await;
    assert_eq!(dismiss(json!({ "state": "done" })).await, (202, json!({ "dismissed": 0 })));

    store.age(31).await;
    pruned(&node).await;
    assert_eq!(payloads(&store).await, [("dead", true); 2]);

    assert_eq!(dismiss(json!({ "event_id": "to-dismiss" })).await.1, json!({ "dismissed": 1 }));
    pruned(&node).await;
    assert_eq!(payloads(&store).await, [("dead", true), ("dismissed", true)]);
    assert!(admin.metrics().await.contains("webhook_dead_events 1"));

    store.age(31).await;
    pruned(&node).await;
    assert_eq!(admin.call(Method::POST, "/inbox/replay", json!({})).await.1["replayed"], 1);
    assert_eq!(payloads(&store).await, [("done", true)]);
}

on_stores!(dead_events_go_after_the_time_that_names_them: sqlite, postgres);
async fn dead_events_go_after_the_time_that_names_them(store: TestStore) {
    let target = Target::replying(&[Reply::Abort]).await;
    let config = format!("{}{}{ADMIN}{OFTEN}dead = '90d'", monthly_to(&target), canary_to(&target));
    let node = Setup::on(&store, &config).serve().await;
    node.deliver(&event("evt_1", "{}")).await;
    store.settled_events().await;

    for (days, left) in [(89, &[("dead", true)][..]), (2, &[])] {
        store.age(days).await;
        pruned(&node).await;
        assert_eq!(payloads(&store).await, left);
    }
}

on_stores!(a_default_never_shortens_what_someone_set: sqlite, postgres);
async fn a_default_never_shortens_what_someone_set(store: TestStore) {
    let target = Target::start().await;
    let plain = format!("{}{}{}{OFTEN}", monthly_to(&target), canary_to(&target), sender(""));
    let set = format!("{plain}payloads = '365d'\ndeliveries = '365d'");
    let mut setter = Setup::on(&store, &set).serve().await;
    let endpoint = setter.admin().endpoint(&target).await;
    setter.deliver(&event("evt_1", "{}")).await;
    setter.admin().publish("order-1").await;
    tokio::join!(store.settled_events(), async { setter.admin().settled(&endpoint).await });
    let left = async |node: &Node| {
        pruned(node).await;
        (payloads(&store).await, node.admin().settled(&endpoint).await.len())
    };

    store.age(200).await;
    assert_eq!(left(&setter).await, (vec![("done", true)], 1));

    // With the setter gone, it is the other process that prunes the canaries.
    let other = Setup::on(&store, &plain).serve().await;
    setter.stop(Signal::TERM).await;
    assert_eq!(left(&other).await, (vec![("done", true)], 1));

    store.age(166).await;
    assert_eq!(left(&other).await, (vec![], 0));
}
