//! Endpoints' secrets at rest, while the sealing keys change.

use serde_json::json;
use webhook_kit::store::{EndpointFilter, Page, Tenants};

use crate::harness::*;

async fn serve(store: &TestStore, keys: &[&str]) -> Node {
    let line = if keys.is_empty() { String::new() } else { format!("sealing_key_env = {keys:?}") };
    let setup = Setup::on(store, &sender(&line));
    setup.env("OLD", SEALING_KEYS[0]).env("NEW", SEALING_KEYS[1]).serve().await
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
    let url = target.url().replace("://", "://ann:tulip-42@");
    let new = json!({ "url": url, "headers": { "X-Key": "tulip-43" } });
    let earlier = serve(&store, &[]).await.admin().create(new.clone()).await;
    assert_eq!([showing(&store, "tulip").await, showing(&store, "whsec_").await], [1, 1]);

    let mut node = serve(&store, &["OLD"]).await;
    node.process.logged("sealed with the first key").await;
    let later = node.admin().create(new).await;
    assert_eq!([showing(&store, "tulip").await, showing(&store, "whsec_").await], [0, 0]);
    drop(node);
    serve(&store, &["NEW", "OLD"]).await.process.logged("sealed with the first key").await;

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
    let endpoint = serve(&store, &["OLD"]).await.admin().endpoint(&target).await;

    let mut node = serve(&store, &["NEW"]).await;
    node.process.logged("add the key to delivery.sealing_key_env").await;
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
