//! Leases: taken only for what can start, renewed while it runs, and worthless once lost.

use std::future::pending;
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::time::sleep;
use webhook_core::Failure;
use webhook_core::store::{EventState, Inbox};
use webhook_retry::Worker;
use webhook_testkit::{Fault, Gate, Operation, TestEvent};

use crate::support::*;

fn gated(store: &Store, gate: &Gate) -> Worker<Store> {
    let gate = gate.clone();
    Worker::new(store.clone()).on(SOURCE, async move |_| {
        gate.pass().await;
        Ok(())
    })
}

async fn attempts(store: &Store) -> u32 {
    entries(store).await.iter().map(|entry| entry.attempts).sum()
}

#[tokio::test(start_paused = true)]
async fn a_slow_handler_keeps_its_lease() {
    let store = store();
    seed(&store, ["slow"]).await;
    let worker = |store| {
        Worker::new(store).lease(secs(3)).on(SOURCE, async |_| {
            sleep(secs(200)).await;
            Ok(())
        })
    };
    let _both = (start(worker(store.clone())), start(worker(neighbour(&store))));
    let entry = finished(&store, "slow").await;
    assert_eq!((entry.state, entry.attempts), (EventState::Done, 1));
}

#[tokio::test(start_paused = true)]
async fn a_worker_leases_only_what_it_can_start_from_its_own_sources() {
    let (store, gate) = (store(), Gate::new());
    store.accept(&[TestEvent::new("other", "foreign").arrival()]).await.unwrap();
    seed(&store, 0..10).await;
    let _running = start(gated(&store, &gate).concurrency(3));
    gate.reached(3).await;
    store.wait_for_calls(Operation::ExtendEvents, 2).await;
    assert_eq!(attempts(&store).await, 3);

    gate.open();
    finished(&store, "9").await;
    assert_eq!(entry(&store, "foreign").await.attempts, 0);
}

#[tokio::test(start_paused = true)]
async fn running_payloads_stay_within_their_budget() {
    let (store, gate) = (store(), Gate::new());
    let large = |n: usize| TestEvent::new(SOURCE, n.to_string()).payload(vec![0; 1_000]).arrival();
    store.accept(&(0..10).map(large).collect::<Vec<_>>()).await.unwrap();
    let _running = start(gated(&store, &gate).max_bytes(2_000));
    store.wait_for_calls(Operation::ExtendEvents, 2).await;
    assert_eq!(attempts(&store).await, 2);

    gate.open();
    assert_eq!(finished(&store, "9").await.state, EventState::Done);
}

#[tokio::test(start_paused = true)]
async fn a_late_worker_changes_nothing() {
    let (store, stall) = (store(), Gate::new());
    seed(&store, ["a"]).await;
    store.inject(Operation::ExtendEvents, Fault::DOWN);
    store.inject(Operation::SettleEvents, Fault::Stall(stall.clone()));
    let late = start(Worker::new(store.clone()).on(SOURCE, async |_| Ok(())));
    stall.reached(1).await;

    let holding = Gate::new();
    let _successor = start(gated(&neighbour(&store), &holding));
    holding.reached(1).await;
    stall.open();
    late.shut_down().await;
    assert_eq!(entry(&store, "a").await.state, EventState::Pending);

    holding.open();
    let entry = finished(&store, "a").await;
    assert_eq!((entry.attempts, errors(&entry)), (2, vec![Failure::LEASE_EXPIRED]));
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_is_cut_off_from_the_store_stops_with_its_lease() {
    let (store, running) = (store(), Seen::new());
    seed(&store, ["a"]).await;
    store.inject(Operation::ExtendEvents, Fault::Stall(Gate::new()));
    let seen = running.clone();
    let worker = Worker::new(store.clone()).lease(secs(30));
    let _running = start(worker.on(SOURCE, async move |event| {
        let (alive, dropped) = tokio::sync::oneshot::channel::<()>();
        seen.push(format!("start {}", event.attempt()));
        tokio::spawn(async move {
            dropped.await.unwrap_err();
            seen.push("stop".to_owned());
        });
        let _alive = alive;
        pending().await
    }));
    until(async || running.all().len() >= 3).await;
    assert_eq!(running.all(), ["start 1", "stop", "start 2"]);
}

/// Slow handlers that tell whether each of their runs started while no other was running.
#[derive(Clone)]
struct Rivals {
    turn: Arc<Mutex<()>>,
    started_alone: Seen<bool>,
}

impl Rivals {
    fn new() -> Self {
        Self { turn: Arc::default(), started_alone: Seen::new() }
    }

    fn start(&self, store: Store) -> Running {
        let Self { turn, started_alone } = self.clone();
        start(Worker::new(store).lease(secs(30)).on(SOURCE, async move |_| {
            let turn = turn.try_lock_owned();
            started_alone.push(turn.is_ok());
            sleep(secs(100)).await;
            Ok(())
        }))
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_is_lost_before_its_reply_comes_starts_nothing() {
    let (store, reply, rivals) = (store(), Gate::new(), Rivals::new());
    seed(&store, ["a"]).await;
    store.inject_next(Operation::LeaseEvents, 1, Fault::StallReply(reply.clone()));
    let _late = rivals.start(store.clone());
    reply.reached(1).await;
    let _successor = rivals.start(neighbour(&store));
    until(async || !rivals.started_alone.all().is_empty()).await;
    reply.open();
    finished(&store, "a").await;
    assert_eq!(rivals.started_alone.all(), [true]);
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_is_recovered_near_its_end_is_kept() {
    let (store, rivals) = (store(), Rivals::new());
    let _first = rivals.start(store.clone());
    // The lease then ends half-way between two rounds of renewal.
    sleep(secs(5)).await;
    seed(&store, ["a"]).await;
    store.inject_next(Operation::LeaseEvents, 1, Fault::LoseReply);
    store.inject(Operation::LeaseEvents, Fault::DOWN);
    sleep(secs(27)).await;
    store.heal_all();
    let _second = rivals.start(neighbour(&store));
    assert_eq!(finished(&store, "a").await.attempts, 1);
    assert_eq!(rivals.started_alone.all(), [true]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_reply_does_not_lengthen_a_renewal() {
    let (store, reply, rivals) = (store(), Gate::new(), Rivals::new());
    seed(&store, ["a"]).await;
    store.inject_next(Operation::ExtendEvents, 1, Fault::StallReply(reply.clone()));
    store.inject(Operation::ExtendEvents, Fault::DOWN);
    let _cut_off = rivals.start(store.clone());
    reply.reached(1).await;
    store.inject(Operation::LeaseEvents, Fault::DOWN);
    sleep(secs(10)).await;
    reply.open();
    let _successor = rivals.start(neighbour(&store));
    finished(&store, "a").await;
    assert_eq!(rivals.started_alone.all(), [true, true]);
}

#[tokio::test(start_paused = true)]
async fn lost_replies_and_outages_cost_no_attempt() {
    let (store, runs) = (store(), Seen::new());
    seed(&store, ["a"]).await;
    store.inject_next(Operation::LeaseEvents, 3, Fault::DOWN);
    store.inject_next(Operation::LeaseEvents, 1, Fault::LoseReply);
    store.inject_next(Operation::LeaseEvents, 2, Fault::DOWN);
    store.inject_next(Operation::SettleEvents, 60, Fault::DOWN);
    store.inject_next(Operation::SettleEvents, 1, Fault::LoseReply);
    let seen = runs.clone();
    let _running = start(Worker::new(store.clone()).on(SOURCE, async move |event| {
        seen.push(event.attempt());
        Ok(())
    }));
    assert_eq!(finished(&store, "a").await.state, EventState::Done);
    assert_eq!(runs.all(), [1]);
}

#[tokio::test(start_paused = true)]
async fn outcomes_share_commits() {
    let store = store();
    seed(&store, 0..60).await;
    Worker::new(store.clone()).on(SOURCE, async |_| Ok(())).run_until_idle().await.unwrap();
    let sizes = store.batch_sizes(Operation::SettleEvents);
    assert_eq!(sizes.iter().sum::<usize>(), 60);
    assert!(sizes.len() <= 3, "{sizes:?}");
}

#[tokio::test(start_paused = true)]
async fn the_next_events_start_while_a_bounded_number_of_successes_wait_to_be_recorded() {
    for (concurrency, started) in [(1, 1), (8, 16)] {
        let (store, gate, seen) = (store(), Gate::new(), Seen::new());
        seed(&store, 0..50).await;
        store.inject(Operation::SettleEvents, Fault::Stall(gate.clone()));
        let log = seen.clone();
        let worker = Worker::new(store.clone()).concurrency(concurrency);
        let _running = start(worker.on(SOURCE, async move |_| {
            log.push(());
            Ok(())
        }));
        sleep(secs(5)).await;
        assert_eq!(seen.all().len(), started);
        gate.open();
        until(async || seen.all().len() == 50).await;
    }
}
