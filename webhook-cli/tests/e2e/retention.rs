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
