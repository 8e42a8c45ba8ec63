//! Sources with `mode = "inline"`.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::harness::*;

fn inline_to(target: &Target) -> String {
    crm_to(target) + "mode = \"inline\"\n"
}

on_stores!(only_a_success_completes_the_event: sqlite, postgres, redis);
async fn only_a_success_completes_the_event(store: TestStore) {
    let target = Target::replying(&[Reply::Status(400), Reply::Status(201)]).await;
    let node = Setup::on(&store, &inline_to(&target)).serve().await;
    let event = event("evt_1", b"\x00\xff".to_vec());

    let failed = node.request("crm", &event).send().await.unwrap();
    assert_eq!(failed.status(), 503);
    assert!(failed.headers().contains_key("retry-after"));
    let handled = node.request("crm", &event).send().await.unwrap();
    assert_eq!(handled.status(), 201);
    assert_eq!(handled.text().await.unwrap(), "noted");
    assert_eq!(node.post(&event).await, 200);

    let [first, second] = &target.calls()[..] else { panic!("two calls") };
    assert_eq!(first.header("webhook-id"), second.header("webhook-id"));
    assert_eq!(second.body, event.body());
}

#[tokio::test]
async fn an_aborted_event_is_not_forwarded_again() {
    let (store, target) = (TestStore::redis(), Target::replying(&[Reply::Abort]).await);
    // On Redis the mode needs no key.
    let node = Setup::on(&store, &crm_to(&target)).serve().await;
    let event = event("evt_1", "{}");

    assert_eq!([node.post(&event).await, node.post(&event).await], [200, 200]);
    assert_eq!(target.calls().len(), 1);
}

#[tokio::test]
async fn one_process_serves_sources_of_both_modes() {
    let (store, target) = (TestStore::sqlite(), Target::start().await);
    let config = inline_to(&target).replace("crm]", "chat]") + &crm_to(&target);
    let node = Setup::on(&store, &config).serve().await;

    for source in ["chat", "crm"] {
        let answer = node.request(source, &event("evt_1", "{}")).send().await.unwrap();
        assert_eq!(answer.status(), 200);
    }

    let [stored] = &store.settled_events().await[..] else { panic!("one record") };
    assert_eq!(stored.envelope.source.as_str(), "crm");
    let calls = target.calls();
    assert_eq!(
        calls.iter().map(|call| call.header("webhook-source")).collect::<Vec<_>>(),
        ["chat", "crm"]
    );
}

on_stores!(one_event_sent_32_times_to_two_processes_has_one_effect: sqlite, postgres, redis, redis_cluster);
async fn one_event_sent_32_times_to_two_processes_has_one_effect(store: TestStore) {
    let target = Target::replying(&[Reply::Held]).await;
    let setup = Setup::on(&store, &inline_to(&target));
    let nodes: [Node; 2] = tokio::join!(setup.serve(), setup.serve()).into();
    let event = event("evt_1", "{}");

    let mut posts: FuturesUnordered<_> = (0..32).map(|copy| nodes[copy % 2].post(&event)).collect();
    assert_eq!(posts.by_ref().take(31).collect::<Vec<_>>().await, [503; 31]);
    target.release();
    posts.next().await;

    for node in &nodes {
        node.deliver(&event).await;
    }
    assert_eq!(target.calls().len(), 1);
}

on_stores!(a_killed_process_leaves_its_claim_to_expire: sqlite, postgres, redis);
async fn a_killed_process_leaves_its_claim_to_expire(store: TestStore) {
    let target = Target::replying(&[Reply::Held]).await;
    let setup = Setup::on(&store, &(inline_to(&target) + "[worker]\nlease = \"2s\""));
    let (mut doomed, survivor) = tokio::join!(setup.serve(), setup.serve());
    let event = event("evt_1", "{}");

    let sent_at = std::time::Instant::now();
    let unanswered = tokio::spawn(doomed.request("crm", &event).send());
    target.wait_for(1).await;
    doomed.stop(Signal::KILL).await;
    assert!(unanswered.await.unwrap().is_err());

    // Until the claim expires every answer is 503, and the first 200 has an effect behind it.
    survivor.deliver(&event).await;
    assert!(sent_at.elapsed().as_millis() >= 2_000, "the claim ended before its lease");
    assert_eq!(target.calls().len(), 2);
    assert_eq!(survivor.post(&event).await, 200);
    assert_eq!(target.calls().len(), 2);
}
