//! Endpoints' secrets at rest, while the sealing keys change.

use reqwest::Method;
use serde_json::json;
use webhook_kit::store::{EndpointFilter, Page, Tenants};

use crate::harness::*;

fn keyless(store: &TestStore, config: &str) -> Setup {
    Setup::on(store, config).without_env("WEBHOOK_SEALING_KEY")
}

/// A sender with these keys, or else the opt-out.
fn with_keys(store: &TestStore, keys: &[&str]) -> Setup {
    let line = match keys {
        [] => "dangerously_store_secrets_in_clear = true".to_owned(),
        _ => format!("sealing_key_env = {keys:?}"),
    };
    let setup = keyless(store, &sender(&line));
    setup.env("OLD", SEALING_KEYS[0]).env("NEW", SEALING_KEYS[1])
}

async fn serve(store: &TestStore, keys: &[&str]) -> Node {
    with_keys(store, keys).serve().await
}

async fn assert_refused(setup: Setup, cause: &str) {
    let finished = Process::spawn(setup.command("serve --config webhook.toml")).finish().await;
    assert!(finished.code == Some(2) && finished.stderr.contains(cause), "{finished:?}");
}

/// How many stored endpoints show this text.
async fn showing(store: &TestStore, text: &str) -> usize {
    let all = EndpointFilter::new(Tenants::All);
    let endpoints = store.open().await.list_endpoints(&all, Page::first(10)).await.unwrap();
    let stored = endpoints.into_iter().map(|endpoint| endpoint.settings);
    let stored = stored.map(|s| s.url + &String::from_utf8_lossy(s.credentials.as_bytes()));
    stored.filter(|stored| stored.contains(text)).count()
}

on_stores!(a_key_can_be_added_and_rotated: sqlite, postgres);
async fn a_key_can_be_added_and_rotated(store: TestStore) {
    let target = Target::start().await;
    let url = target.url().replace("://", "://ann:tulip-42@") + "?key=tulip-44";
    let new = json!({ "url": url, "headers": { "X-Key": "tulip-43" } });
    let earlier = serve(&store, &[]).await.admin().create(new.clone()).await;
    assert_eq!([showing(&store, "tulip").await, showing(&store, "whsec_").await], [1, 1]);

    let mut node = serve(&store, &["OLD"]).await;
    node.process.logged("sealed with the first key").await;
    let later = node.admin().create(new).await;
    assert_eq!([showing(&store, "tulip").await, showing(&store, "whsec_").await], [0, 0]);
    drop(node);
    serve(&store, &["NEW", "OLD"]).await.process.logged("sealed with the first key").await;
    serve(&store, &["OLD", "NEW"]).await.process.logged("was replaced").await;

    let node = serve(&store, &["NEW"]).await;
    node.admin().publish("evt_1").await;
    let calls = target.wait_for(2).await;
    assert!(calls.iter().all(|call| call.header("x-key") == "tulip-43"));
    for endpoint in [earlier, later] {
        assert!(calls.iter().any(|call| call.is_signed_with(&endpoint.secret)));
    }
}

on_stores!(without_its_key_a_delivery_waits_at_no_charge: sqlite, postgres);
async fn without_its_key_a_delivery_waits_at_no_charge(store: TestStore) {
    let target = Target::start().await;
    let mut node = serve(&store, &["NEW"]).await;
    node.process.logged("sealed with the first key").await;
    let endpoint = serve(&store, &["OLD"]).await.admin().endpoint(&target).await;
    assert_refused(with_keys(&store, &["NEW"]), "sealed with another key").await;

    node.admin().publish("evt_1").await;
    node.process.logged("postponed").await;
    node.stop(Signal::TERM).await;
    assert!(target.calls().is_empty());

    let node = serve(&store, &["NEW", "OLD"]).await;
    node.admin().post(&format!("{}/replay", endpoint.path)).await;
    let delivery = node.admin().settled(&endpoint).await.remove(0);
    assert_eq!(delivery["state"], "delivered");
    assert_eq!(delivery["attempts"].as_array().unwrap().len(), 1);
}

on_stores!(without_a_key_no_secret_is_written_and_clear_ones_stay_usable: sqlite, postgres);
async fn without_a_key_no_secret_is_written_and_clear_ones_stay_usable(store: TestStore) {
    let target = Target::start().await;
    let careless = serve(&store, &[]).await;
    let endpoint = careless.admin().endpoint(&target).await;
    let node = keyless(&store, ADMIN).serve().await;
    let (admin, path) = (node.admin(), &endpoint.path);

    for (method, path, body) in [
        (Method::POST, "/webhooks", json!({ "url": "https://shop.example/tulip" })),
        (Method::PATCH, path, json!({ "headers": { "X-Key": "tulip" } })),
        (Method::POST, &format!("{path}/rotate-secret"), json!({})),
    ] {
        let (status, problem) = admin.call(method, path, body).await;
        let detail = problem["detail"].as_str().unwrap_or_default();
        assert!(status == 503 && detail.contains("WEBHOOK_SEALING_KEY"), "{problem}");
        assert!(detail.contains(".sealing(keys)"), "{problem}");
    }
    assert_eq!(showing(&store, "tulip").await, 0);

    assert_eq!(admin.list("/webhooks").await[0]["url"], target.url());
    admin.post(&format!("{path}/disable")).await;
    admin.post(&format!("{path}/enable")).await;
    admin.publish("evt_1").await;
    assert!(target.wait_for(1).await[0].is_signed_with(&endpoint.secret));
    assert_eq!(admin.status(Method::DELETE, path).await, 204);
}

on_stores!(admin_alone_seals_with_the_default_key_and_the_store_stays_sealed: sqlite, postgres);
async fn admin_alone_seals_with_the_default_key_and_the_store_stays_sealed(store: TestStore) {
    let new = json!({ "url": Target::start().await.url().to_owned() + "?key=tulip" });
    let careless = serve(&store, &[]).await;
    let endpoint = careless.admin().create(new.clone()).await;

    let mut node = Setup::on(&store, ADMIN).serve().await;
    node.process.logged("sealed with the first key").await;
    assert_eq!(node.admin().get(&endpoint.path).await["url"], new["url"]);
    assert!(
        node.admin().page(&format!("/ui/endpoints/{}/edit", endpoint.id)).await.contains("tulip")
    );

    assert_eq!(careless.admin().call(Method::POST, "/webhooks", new).await.0, 503);
    assert_refused(with_keys(&store, &[]), "the store is sealed").await;
    assert_eq!([showing(&store, "tulip").await, showing(&store, "whsec_").await], [0, 0]);
}
