//! Shutdown stops taking work, finishes or releases what it holds, and costs no attempt.

use std::future::pending;

use tokio::time::{Instant, sleep};
use webhook_core::store::EventState;
use webhook_core::{DeliveryPolicy, HandlerError};
use webhook_retry::Worker;
use webhook_testkit::{Fault, Gate, Operation};

use crate::sender::Sender;
use crate::support::*;

#[tokio::test(start_paused = true)]
async fn quick_handlers_finish_and_slow_ones_are_released() {
    let store = store();
    seed(&store, ["quick", "slow", "waiting"]).await;
    let worker = Worker::new(store.clone()).concurrency(2).lease(secs(2));
    let running = start(worker.on(SOURCE, async |event| {
        sleep(secs(if event.event_id() == Some("quick") { 8 } else { 200 })).await;
        Ok(())
    }));
    until(async || entry(&store, "slow").await.attempts == 1).await;
    running.shut_down().await;

    assert_eq!(entry(&store, "quick").await.state, EventState::Done);
    for id in ["slow", "waiting"] {
        let entry = entry(&store, id).await;
        assert_eq!((entry.state, entry.attempts, entry.failures), (EventState::Pending, 0, vec![]));
    }
    Worker::new(store.clone()).on(SOURCE, async |_| Ok(())).run_until_idle().await.unwrap();
    assert_eq!(entry(&store, "slow").await.state, EventState::Done);
}

#[tokio::test(start_paused = true)]
async fn a_retired_worker_takes_no_more_and_is_hurried_only_by_shutdown() {
    let store = store();
    seed(&store, ["slow", "endless", "waiting"]).await;
    let worker = Worker::new(store.clone()).concurrency(2).on(SOURCE, async |event| {
        sleep(secs(if event.event_id() == Some("slow") { 60 } else { 200 })).await;
        Ok(())
    });
    worker.run_or_retire(sleep(secs(100)), sleep(secs(1))).await.unwrap();

    assert_eq!(entry(&store, "slow").await.state, EventState::Done);
    for id in ["endless", "waiting"] {
        let entry = entry(&store, id).await;
        assert_eq!((entry.state, entry.attempts), (EventState::Pending, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_whose_reply_never_came_is_handed_back() {
    let (store, never) = (store(), Gate::new());
    seed(&store, ["a"]).await;
    store.inject_next(Operation::LeaseEvents, 1, Fault::StallReply(never.clone()));
    let running = start(Worker::new(store.clone()).on(SOURCE, async |_| Ok(())));
    never.reached(1).await;
    assert_eq!(entry(&store, "a").await.attempts, 1);
    running.shut_down().await;
    assert_eq!(entry(&store, "a").await.attempts, 0);
}

#[tokio::test(start_paused = true)]
async fn a_death_is_kept_if_the_grace_ends_while_its_notice_is_looked_up() {
    let store = store();
    seed(&store, ["a"]).await;
    store.inject(Operation::Records, Fault::Delay(secs(4)));
    let worker = Worker::new(store.clone()).shutdown_grace(secs(1));
    let worker = worker.on(SOURCE, async |_| Err(HandlerError::reject("no")));
    worker.run(sleep(secs(1))).await.unwrap();
    assert_eq!(entry(&store, "a").await.state, EventState::Dead);
}

#[tokio::test(start_paused = true)]
async fn a_call_is_kept_if_the_grace_ends_while_its_notices_are_looked_up() {
    let sender = Sender::new();
    let id = sender.endpoint("500").await;
    sender.publish("500", 1).await;
    sender.store.inject(Operation::Records, Fault::Delay(secs(4)));
    let dispatcher = sender.dispatcher().policy(DeliveryPolicy::default().retry(schedule(&[])));
    let running = Running::new(|stopped| dispatcher.shutdown_grace(secs(1)).run(stopped));
    until(async || sender.wire.calls.all().len() == 1).await;
    running.shut_down().await;
    assert_eq!(sender.deliveries(&id).await[0].attempts.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn shutdown_is_bounded_when_the_store_hangs() {
    let (store, never) = (store(), Gate::new());
    seed(&store, ["a"]).await;
    store.inject_next(Operation::LeaseEvents, 1, Fault::Delay(secs(0)));
    for operation in [Operation::LeaseEvents, Operation::SettleEvents, Operation::ExtendEvents] {
        store.inject(operation, Fault::Stall(never.clone()));
    }
    let worker = Worker::new(store.clone()).shutdown_grace(secs(3));
    let running = start(worker.on(SOURCE, async |_| pending().await));
    never.reached(1).await;
    let began = Instant::now();
    running.shut_down().await;
    assert!(began.elapsed() <= secs(13), "{:?}", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_replaces_another_waits_out_what_would_refuse_a_start() {
    let store = store();
    let worker = Worker::new(store.clone()).on(SOURCE, async |_| Ok(()));
    worker.clone().run(sleep(secs(1))).await.unwrap();

    seed(&store, ["a"]).await;
    let rotated_password = Fault::Fail(webhook_core::store::StoreErrorKind::Misconfigured);
    store.inject_next(Operation::DueSources, 2, rotated_password);
    worker.run(sleep(secs(60))).await.unwrap();
    assert_eq!(entry(&store, "a").await.state, EventState::Done);
}
