//! No event that got a 200 is lost, whatever dies under load.

use std::cell::RefCell;
use std::collections::BTreeSet;

use futures_util::future::join_all;
use webhook_kit::store::EventState;
use webhook_kit::testkit::servers::Postgres;

use crate::harness::*;

const SENDERS: usize = 32;
const MOST_EVENTS_EACH: usize = 500;
/// The crash comes once this many events have their 200.
const ACKNOWLEDGED_FIRST: usize = 300;

fn config(target: &Target) -> String {
    crm_to(target) + "[worker]\nlease = \"1s\""
}

/// Posts until the crash stops every sender, and answers with the ids that got a 200.
async fn load_until(node: &Node, round: usize, crash: impl FnOnce()) -> BTreeSet<String> {
    let (acknowledged, crash) = (RefCell::new(BTreeSet::new()), RefCell::new(Some(crash)));
    let sender = async |sender: usize| {
        for number in 0..MOST_EVENTS_EACH {
            let id = format!("evt_{round}_{sender}_{number}");
            let answer = node.request("crm", &event(&id, id.clone())).send().await;
            if answer.is_ok_and(|answer| answer.status() == 200) {
                acknowledged.borrow_mut().insert(id);
            } else if crash.borrow().is_none() {
                return;
            }
            if acknowledged.borrow().len() >= ACKNOWLEDGED_FIRST {
                crash.take().into_iter().for_each(|crash| crash());
            }
        }
    };
    join_all((0..SENDERS).map(sender)).await;
    assert!(crash.borrow().is_none(), "too few events were accepted");
    acknowledged.take()
}

async fn assert_all_forwarded(acknowledged: &BTreeSet<String>, store: &TestStore, target: &Target) {
    assert!(store.settled_events().await.iter().all(|event| event.state == EventState::Done));
    let calls = target.calls();
    assert!(calls.iter().all(|call| call.body == call.event_id()));
    let forwarded: BTreeSet<_> = calls.iter().map(|call| call.event_id().to_owned()).collect();
    assert_eq!(acknowledged.difference(&forwarded).collect::<Vec<_>>(), [""; 0], "were lost");
}

on_stores!(kill_9_loses_no_acknowledged_event: sqlite, postgres, redis_inbox);
async fn kill_9_loses_no_acknowledged_event(store: TestStore) {
    let target = Target::start().await;
    let setup = Setup::on(&store, &config(&target));
    let mut acknowledged = BTreeSet::new();

    for round in 0..3 {
        let node = setup.serve().await;
        acknowledged.extend(load_until(&node, round, || node.process.signal(Signal::KILL)).await);
    }

    let _node = setup.serve().await;
    assert_all_forwarded(&acknowledged, &store, &target).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_immediate_stop_of_postgres_loses_no_acknowledged_event() {
    let (postgres, target) = (Postgres::start(), Target::start().await);
    let store = TestStore::at(postgres.url());
    let node = Setup::on(&store, &config(&target)).serve().await;

    let acknowledged = load_until(&node, 0, || postgres.stop_immediately()).await;
    postgres.restart();

    assert_all_forwarded(&acknowledged, &store, &target).await;
}
