//! A handler's writes and the "done" mark commit together or not at all.

use std::future::pending;
use std::time::Duration;

use tokio::time::sleep;
use webhook_core::store::{EventState, Inbox, LeaseRequest, StoreErrorKind, Token, Transactional};
use webhook_core::{Event, HandlerError, SourceName};
use webhook_retry::Worker;
use webhook_testkit::{Fault, Gate, MemoryConnection, Operation, TestEvent};

use crate::support::*;

async fn write_row(event: Event, tx: &mut MemoryConnection) -> Result<(), HandlerError> {
    tx.write(format!("attempt {}", event.attempt()));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn only_the_attempt_that_succeeds_leaves_its_writes() {
    let store = store();
    seed(&store, ["a"]).await;
    let worker = Worker::new(store.clone()).retry(schedule(&[1, 1, 1]));
    let _running = start(worker.on_in_transaction(SOURCE, async |event, tx| {
        tx.write(format!("attempt {}", event.attempt()));
        match event.attempt() {
            1 => Err("declined".into()),
            2 => panic!("after the write"),
            3 => pending().await,
            _ => Ok(()),
        }
    }));
    assert_eq!(finished(&store, "a").await.state, EventState::Done);
    assert_eq!(store.inner().committed(), ["attempt 4"]);
}

#[tokio::test(start_paused = true)]
async fn a_commit_whose_reply_was_lost_is_not_repeated() {
    let store = store();
    seed(&store, ["a"]).await;
    store.inject_next(Operation::HandleInTransaction, 1, Fault::LoseReply);
    Worker::new(store.clone()).on_in_transaction(SOURCE, write_row).run_until_idle().await.unwrap();
    let entry = entry(&store, "a").await;
    assert_eq!((entry.state, entry.failures), (EventState::Done, vec![]));
    assert_eq!(store.inner().committed(), ["attempt 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_cannot_begin_costs_no_attempt() {
    let store = store();
    seed(&store, ["a"]).await;
    for kind in [StoreErrorKind::Unavailable, StoreErrorKind::Misconfigured, StoreErrorKind::Full] {
        store.inject_next(Operation::HandleInTransaction, 20, Fault::Fail(kind));
    }
    Worker::new(store.clone()).on_in_transaction(SOURCE, write_row).run_until_idle().await.unwrap();
    assert_eq!(store.inner().committed(), ["attempt 1"]);
}

#[tokio::test(start_paused = true)]
async fn no_more_are_leased_than_there_are_connections_and_plain_handlers_carry_on() {
    let (store, gate) = (store(), Gate::new());
    let connections = store.max_transactions();
    seed(&store, 0..connections + 5).await;
    let held = gate.clone();
    let worker = Worker::new(store.clone()).concurrency(connections + 5);
    let _running =
        start(worker.on("plain", async |_| Ok(())).on_in_transaction(SOURCE, async move |_, _| {
            held.pass().await;
            Ok(())
        }));
    gate.reached(connections).await;
    store.accept(&[TestEvent::new("plain", "other").arrival()]).await.unwrap();
    finished(&store, "other").await;
    let leased = entries(&store).await.iter().filter(|entry| entry.attempts > 0).count();
    assert_eq!(leased, connections + 1);
}

const SLOTS: usize = 10;

/// Quick handlers, until `is_stuck` says that they hang.
fn quick_until(
    store: &Store,
    is_stuck: impl Fn(&Event) -> bool + Clone + Send + Sync + 'static,
) -> Worker<Store> {
    Worker::new(store.clone()).concurrency(SLOTS).on_in_transaction(
        SOURCE,
        async move |event, tx| {
            sleep(Duration::from_millis(2)).await;
            if is_stuck(&event) {
                pending::<()>().await;
            }
            tx.write(event.event_id().unwrap());
            Ok(())
        },
    )
}

#[tokio::test(start_paused = true)]
async fn quick_handlers_share_lease_requests() {
    let store = store();
    seed(&store, 0..3000).await;
    quick_until(&store, |_| false).run_until_idle().await.unwrap();
    let mut written = store.inner().committed();
    written.sort_by_key(|id| id.parse::<u32>().unwrap());
    assert!(written.into_iter().eq((0..3000).map(|id| id.to_string())));
    let requests = store.calls(Operation::LeaseEvents);
    assert!(requests < 3000 / 15, "{requests}");
}

#[tokio::test(start_paused = true)]
async fn events_that_were_leased_ahead_go_to_another_worker_at_no_cost_if_the_handlers_hang() {
    let store = store();
    seed(&store, 0..500).await;
    let is_late = |event: &Event| event.event_id().unwrap().parse::<u32>().unwrap() >= 300;
    let _hanging = start(quick_until(&store, is_late));
    sleep(secs(1)).await;
    quick_until(&neighbour(&store), |_| false).run_until_idle().await.unwrap();
    let entries = entries(&store).await;
    let unfinished = entries.iter().filter(|entry| entry.state == EventState::Pending).count();
    assert_eq!(unfinished, SLOTS);
    assert!(entries.iter().all(|entry| entry.attempts == 1));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_leased_ahead_with_events_that_may_have_crashed_a_worker() {
    let store = store();
    seed(&store, 0..100).await;
    let sources = vec![SourceName::new(SOURCE).unwrap()];
    let crashed = LeaseRequest::new(Token::random(), sources, 100, Duration::from_millis(1));
    store.lease_events(&crashed).await.unwrap();
    seed(&store, 100..400).await;
    let _running = start(quick_until(&store, |event| !event.failures().is_empty()));
    sleep(Duration::from_millis(200)).await;
    let charged = entries(&store).await.iter().filter(|entry| entry.attempts == 2).count();
    assert_eq!(charged, SLOTS);
}

#[tokio::test(start_paused = true)]
async fn an_event_with_a_single_attempt_is_not_leased_before_it_can_start() {
    let store = store();
    seed(&store, 0..500).await;
    let is_late = |event: &Event| event.event_id().unwrap().parse::<u32>().unwrap() >= 300;
    let _running = start(quick_until(&store, is_late).retry(schedule(&[])));
    sleep(Duration::from_millis(200)).await;
    let charged = entries(&store).await.iter().filter(|entry| entry.attempts > 0).count();
    assert_eq!(charged, 300 + SLOTS);
}

#[tokio::test(start_paused = true)]
async fn a_crash_takes_no_last_attempt_from_an_event_that_has_not_started_it() {
    let store = store();
    seed(&store, 300..400).await;
    let failing = Worker::new(store.clone()).on(SOURCE, async |_| Err("no".into()));
    failing.retry(schedule(&[60])).run_until_idle().await.unwrap();
    seed(&store, 0..300).await;
    sleep(secs(120)).await;

    let worker =
        |is_stuck: fn(&Event) -> bool| quick_until(&store, is_stuck).retry(schedule(&[60]));
    let running = start(worker(|event| event.attempt() == 2));
    sleep(Duration::from_millis(200)).await;
    running.crash().await;
    sleep(secs(3_600)).await;
    worker(|_| false).run_until_idle().await.unwrap();
    let dead = entries(&store).await.iter().filter(|entry| entry.state == EventState::Dead).count();
    assert_eq!(dead, SLOTS);
}

#[tokio::test(start_paused = true)]
async fn a_last_attempt_keeps_its_turn_among_events_that_are_leased_ahead() {
    let store = store();
    seed(&store, ["last"]).await;
    let failing = Worker::new(store.clone()).on(SOURCE, async |_| Err("no".into()));
    failing.retry(schedule(&[60])).run_until_idle().await.unwrap();
    seed(&store, 0..300).await;
    sleep(secs(120)).await;
    seed(&store, 300..900).await;
    sleep(secs(1)).await;

    quick_until(&store, |_| false).retry(schedule(&[60])).run_until_idle().await.unwrap();
    let place = store.inner().committed().iter().position(|id| id == "last");
    assert!(place.is_some_and(|place| place < 400), "{place:?}");
}
