//! A handler's writes and the "done" mark commit together or not at all.

use std::future::pending;

use webhook_core::store::{EventState, Inbox, StoreErrorKind, Transactional};
use webhook_core::{Event, HandlerError};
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
