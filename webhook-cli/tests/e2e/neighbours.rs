//! Nobody holds up anybody else, and the controls: limits, pausing and order.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::*;

on_stores!(a_hanging_source_holds_up_no_other_and_keeps_to_its_concurrency: sqlite, postgres);
async fn a_hanging_source_holds_up_no_other_and_keeps_to_its_concurrency(store: TestStore) {
    let healthy = Target::start().await;
    let (hanging, capped) = (Target::always(Reply::Held).await, Target::always(Reply::Held).await);
    let named = |name, target| crm_to(target).replace("crm", name);
    let config = crm_to(&healthy) + &named("hanging", &hanging) + &named("capped", &capped);
    let node = Setup::on(&store, &format!("{config}concurrency = 3")).serve().await;
    for (source, count) in [("capped", 9), ("hanging", 70)] {
        for id in 0..count {
            node.request(source, &event(&id.to_string(), "{}")).send().await.unwrap();
        }
    }
    hanging.wait_for(45).await;
    for id in 0..20 {
        node.deliver(&event(&id.to_string(), "{}")).await;
    }
    healthy.wait_for(20).await;
    assert_eq!([hanging.calls().len(), capped.calls().len()], [45, 3]);
}

on_stores!(a_pause_holds_in_every_process_and_across_restarts: sqlite, postgres, redis_inbox);
async fn a_pause_holds_in_every_process_and_across_restarts(store: TestStore) {
    let (target, other) = (Target::start().await, Target::start().await);
    let sources = crm_to(&target) + &crm_to(&other).replace("crm", "other");
    let setup = Setup::on(&store, &format!("{ADMIN}{sources}"));
    let mut first = setup.serve().await;
    let paused = first.admin().post("/sources/crm/pause").await;
    assert_eq!(paused["paused"], true);
    first.stop(Signal::KILL).await;

    let (node, second) = (setup.serve().await, setup.serve().await);
    node.deliver(&event("waiting", "{}")).await;
    node.request("other", &event("later", "{}")).send().await.unwrap();
    other.wait_for(1).await;
    assert_eq!(node.admin().list("/inbox").await[0]["attempts"], 0);
    assert!(second.admin().metrics().await.contains("webhook_paused_sources 1"));

    second.admin().post("/sources/crm/resume").await;
    assert_eq!(target.wait_for(1).await[0].event_id(), "waiting");
}

on_stores!(two_processes_keep_rate_limits_and_an_order: sqlite, postgres);
async fn two_processes_keep_rate_limits_and_an_order(store: TestStore) {
    let (forwarded, limited) = (Target::start().await, Target::start().await);
    let ordered =
        Target::replying(&[Reply::Status(200), Reply::Status(500), Reply::Status(500)]).await;
    let config =
        format!("{}{}rate_limit = 10", sender("retry = ['50ms', '50ms']"), crm_to(&forwarded));
    let setup = Setup::on(&store, &config);
    let nodes = [setup.serve().await, setup.serve().await];
    nodes[0].admin().create(json!({ "url": limited.url(), "rate_limit": 10 })).await;
    nodes[0].admin().create(json!({ "url": ordered.url(), "ordered": true })).await;

    let began = Instant::now();
    for (id, node) in (0..25).zip(nodes.iter().cycle()) {
        node.admin().publish(&id.to_string()).await;
        node.deliver(&event(&id.to_string(), "{}")).await;
    }
    let time_for = async |target: &Target| {
        target.wait_for(25).await;
        began.elapsed()
    };
    let times = tokio::join!(time_for(&limited), time_for(&forwarded));
    assert!(times.0.min(times.1) >= Duration::from_millis(1_500), "{times:?}");

    let calls = ordered.wait_for(27).await;
    let ids = calls.iter().map(|call| call.header("webhook-id").parse::<u8>().unwrap());
    assert_eq!(Vec::from_iter(ids), Vec::from_iter([0, 1, 1].into_iter().chain(1..25)));
}
