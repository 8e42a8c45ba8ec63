//! Every accepted event ends as done, stale or dead.

use std::future::pending;

use tokio::time::Instant;
use webhook_core::store::{EventState, Inbox, StoreErrorKind};
use webhook_core::{Event, Failure, HandlerError, Verdict};
use webhook_retry::{Intake, RunError, Worker};
use webhook_testkit::{Fault, Gate, Operation, TestEvent};

use crate::support::*;

async fn succeed(_: Event) -> Result<(), HandlerError> {
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_failing_handler_is_retried_on_schedule_until_the_event_is_dead() {
    let (store, times, began) = (store(), Seen::new(), Instant::now());
    seed(&store, ["a"]).await;
    let seen = times.clone();
    let worker = Worker::new(store.clone()).retry(schedule(&[5, 60]));
    let _running = start(worker.on(SOURCE, async move |event| {
        seen.push((event.attempt(), event.failures().len(), began.elapsed().as_secs()));
        Err(format!("no luck\non try {}", event.attempt()).into())
    }));

    let entry = finished(&store, "a").await;
    assert_eq!((entry.state, entry.attempts), (EventState::Dead, 3));
    assert_eq!(times.all(), [(1, 0, 0), (2, 1, 5), (3, 2, 65)]);
    assert_eq!(errors(&entry)[2], r"no luck\non try 3");
}

#[tokio::test(start_paused = true)]
async fn a_handler_can_name_its_retry_time_or_fail_for_good() {
    let (store, began) = (store(), Instant::now());
    seed(&store, ["a"]).await;
    let _running = start(Worker::new(store.clone()).on(SOURCE, async |event| {
        Err(match event.attempt() {
            1 => HandlerError::retry_after(secs(600), "rate limited"),
            _ => HandlerError::reject("no such order"),
        })
    }));

    let entry = finished(&store, "a").await;
    assert_eq!(entry.state, EventState::Dead);
    assert_eq!(errors(&entry), ["rate limited", "no such order"]);
    assert_eq!(began.elapsed().as_secs(), 600);
}

#[tokio::test(start_paused = true)]
async fn a_panic_or_a_timeout_costs_one_attempt() {
    let store = store();
    seed(&store, ["a"]).await;
    let worker = Worker::new(store.clone()).timeout(secs(100));
    let _running = start(worker.on(SOURCE, async |event| match event.attempt() {
        1 => panic!("card 4242"),
        2 => pending().await,
        _ => Ok(()),
    }));

    let entry = finished(&store, "a").await;
    assert_eq!((entry.state, entry.attempts), (EventState::Done, 3));
    assert_eq!(errors(&entry), ["the handler panicked", "the handler timed out after 100s"]);
}

#[tokio::test(start_paused = true)]
async fn an_event_that_crashes_every_worker_ends_dead() {
    let (store, gate) = (store(), Gate::new());
    seed(&store, ["poison"]).await;
    let worker = || {
        let gate = gate.clone();
        Worker::new(store.clone()).retry(schedule(&[1])).on(SOURCE, async move |_| {
            gate.pass().await;
            Ok(())
        })
    };
    for attempt in 1..=2 {
        let running = start(worker());
        gate.reached(attempt).await;
        running.crash().await;
    }
    gate.open();
    let _running = start(worker());

    let entry = finished(&store, "poison").await;
    assert_eq!((entry.state, entry.attempts), (EventState::Dead, 2));
    assert_eq!(errors(&entry), [Failure::LEASE_EXPIRED; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_shortened_schedule_still_runs_the_promised_retry() {
    let store = store();
    seed(&store, ["a"]).await;
    let failing = Worker::new(store.clone()).on(SOURCE, async |_| Err("down".into()));
    failing.run_until_idle().await.unwrap();
    let _running = start(Worker::new(store.clone()).retry(schedule(&[])).on(SOURCE, succeed));
    assert_eq!(finished(&store, "a").await.state, EventState::Done);
}

#[tokio::test(start_paused = true)]
async fn stale_events_are_skipped_unless_the_handler_asks_for_them() {
    for (wants_stale, old_state) in [(false, EventState::Stale), (true, EventState::Done)] {
        let (store, verdicts) = (store(), Seen::new());
        let version =
            |id, n: i64| TestEvent::new(SOURCE, id).object("order", Some(n.into())).arrival();
        store.accept(&[version("new", 2), version("old", 1)]).await.unwrap();
        let seen = verdicts.clone();
        let worker = Worker::new(store.clone()).on(SOURCE, async move |event| {
            seen.push(event.verdict());
            Ok(())
        });
        let worker = if wants_stale { worker.include_stale(SOURCE) } else { worker };
        worker.run_until_idle().await.unwrap();

        assert_eq!(entry(&store, "old").await.state, old_state);
        assert_eq!(
            verdicts.all(),
            [Verdict::Newer, Verdict::Stale][..1 + usize::from(wants_stale)]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_fetches_on_a_tie_ends_right_in_both_orders() {
    const CURRENT: &str = "cancelled";
    for snapshots in [["active", CURRENT], [CURRENT, "active"]] {
        let (store, copies) = (store(), Seen::new());
        let same_second =
            |status| TestEvent::new(SOURCE, status).object("plan", Some(7_i64.into()));
        store.accept(&snapshots.map(|status| same_second(status).arrival())).await.unwrap();
        let seen = copies.clone();
        let worker = Worker::new(store).on(SOURCE, async move |event| {
            let is_tied = event.verdict() == Verdict::Tied;
            seen.push(if is_tied { CURRENT } else { event.event_id().unwrap() }.to_owned());
            Ok(())
        });
        worker.run_until_idle().await.unwrap();
        assert_eq!(copies.all(), [snapshots[0], CURRENT]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_accept_wakes_the_worker_and_polling_alone_is_enough() {
    let store = store();
    let worker = Worker::new(store.clone()).poll_interval(secs(600));
    let _running = start(worker.on(SOURCE, succeed));
    store.wait_for_calls(Operation::DueSources, 1).await;
    let began = Instant::now();

    Intake::new(store.clone()).accept(vec![arrival("woken")]).await.unwrap();
    finished(&store, "woken").await;
    assert!(began.elapsed() < secs(600));

    seed(&store, ["polled"]).await;
    assert_eq!(finished(&store, "polled").await.state, EventState::Done);
}

#[tokio::test(start_paused = true)]
async fn bad_settings_are_named() {
    let worker = || Worker::new(store()).on(SOURCE, succeed);
    let cases = [
        (Worker::new(store()), "no handler"),
        (worker().on(SOURCE, succeed), "two handlers"),
        (worker().on("a b", succeed), "source's name"),
        (worker().include_stale("other"), "include_stale"),
        (worker().concurrency(0), "concurrency"),
        (worker().source_concurrency(SOURCE, 0), "concurrency must be from 1 to 10000"),
        (worker().rate_limit(SOURCE, 0), "rate_limit must be a whole number from 1 to 100000"),
        (worker().rate_limit("other", 5), "rate_limit: \"other\" has no handler"),
        (worker().lease(secs(0)), "lease"),
        (worker().timeout(std::time::Duration::MAX), "timeout"),
    ];
    for (worker, cause) in cases {
        let error = worker.run(pending::<()>()).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_not_set_up_stops_the_start() {
    let store = store();
    store.inject(Operation::DueSources, Fault::Fail(StoreErrorKind::Misconfigured));
    let result = Worker::new(store).on(SOURCE, succeed).run(pending::<()>()).await;
    assert!(matches!(result, Err(RunError::Store(_))), "{result:?}");
}
