//! Deliveries outlast our own crashes, and other customers' trouble.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::{Value, json};
use webhook_kit::{NewEvent, Publisher};

use crate::harness::*;

/// One attempt that is charged fails its delivery and disables the endpoint.
const UNFORGIVING: &str = "retry = []\ndisable_after = 1\ntimeout = '1h'";

async fn assert_delivered_at_no_charge(admin: &Admin, endpoint: &Endpoint, count: usize) {
    let deliveries = admin.settled(endpoint).await;
    assert_eq!(deliveries.len(), count);
    for delivery in deliveries {
        let [attempt] = &delivery["attempts"].as_array().unwrap()[..] else { panic!("{delivery}") };
        assert_eq!([&delivery["state"], &attempt["status"]], [&json!("delivered"), &json!(200)]);
    }
    let now = admin.get(&endpoint.path).await;
    let health = ["enabled", "consecutive_failures", "failing_since"].map(|key| now[key].clone());
    assert_eq!(health, [json!(true), json!(0), Value::Null]);
}

on_stores!(kill_9_in_mid_delivery_loses_nothing_and_charges_nobody: sqlite, postgres);
async fn kill_9_in_mid_delivery_loses_nothing_and_charges_nobody(store: TestStore) {
    let targets = [Target::always(Reply::Held).await, Target::always(Reply::Held).await];
    let setup = Setup::on(&store, &sender(&format!("{UNFORGIVING}\nlease = '1s'")));
    let ids = BTreeSet::from_iter((0..200).map(|number| format!("evt_{number}")));
    let mut node = setup.serve().await;
    let admin = node.admin();
    let endpoints = join_all(targets.iter().map(|target| admin.endpoint(target))).await;
    join_all(ids.iter().map(|id| admin.publish(id))).await;

    // First while every call is open, and then while answers are being recorded.
    join_all(targets.iter().map(|target| target.wait_for(16))).await;
    node.stop(Signal::KILL).await;
    targets.iter().for_each(Target::release);
    let mut node = setup.serve().await;
    targets[0].wait_for(60).await;
    node.stop(Signal::KILL).await;

    let node = setup.serve().await;
    for (target, endpoint) in targets.iter().zip(&endpoints) {
        assert_delivered_at_no_charge(&node.admin(), endpoint, ids.len()).await;
        let calls = target.calls();
        assert!(calls.len() >= ids.len() + 16, "the calls that were cut short are repeated");
        assert!(calls.iter().all(|call| call.body == call.header("webhook-id")));
        assert!(calls.iter().all(|call| call.is_signed_with(&endpoint.secret)));
        assert_eq!(ids, calls.iter().map(|call| call.header("webhook-id").into()).collect());
    }
}

on_stores!(sigterm_hands_an_open_call_back_at_once: sqlite, postgres);
async fn sigterm_hands_an_open_call_back_at_once(store: TestStore) {
    let target = Target::replying(&[Reply::Held]).await;
    let keys = format!("{UNFORGIVING}\nlease = '1h'\nshutdown_grace = '100ms'");
    let setup = Setup::on(&store, &sender(&keys));
    let mut node = setup.serve().await;
    let endpoint = node.admin().endpoint(&target).await;
    node.admin().publish("evt_1").await;
    target.wait_for(1).await;

    assert_eq!(node.stop(Signal::TERM).await.code, Some(0));

    let node = setup.serve().await;
    assert_delivered_at_no_charge(&node.admin(), &endpoint, 1).await;
}

on_stores!(a_backlog_on_a_hanging_endpoint_holds_up_no_other: sqlite, postgres);
async fn a_backlog_on_a_hanging_endpoint_holds_up_no_other(store: TestStore) {
    let (hanging, healthy) = (Target::always(Reply::Held).await, Target::start().await);
    let keys = format!("{UNFORGIVING}\nconcurrency = 24\nconcurrency_per_endpoint = 12");
    let node = Setup::on(&store, &sender(&keys)).serve().await;
    let (admin, publisher) = (node.admin(), Publisher::new(store.open().await));
    admin.endpoint(&hanging).await;
    for _ in 0..5 {
        publisher.publish_all((0..1000).map(|_| NewEvent::new("order.paid", "{}"))).await.unwrap();
    }
    hanging.wait_for(12).await;

    let endpoint = admin.endpoint(&healthy).await;
    for number in 0..50 {
        admin.publish(&format!("evt_{number}")).await;
    }

    assert_delivered_at_no_charge(&admin, &endpoint, 50).await;
    assert_eq!(hanging.calls().len(), 12);
    assert!(admin.metrics().await.contains("\nwebhook_backlog{queue=\"outbox\"} 5050\n"));
}
