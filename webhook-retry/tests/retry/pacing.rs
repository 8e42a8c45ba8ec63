//! Limits, pausing and order, as workers and dispatchers keep them between them.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use webhook_core::store::{Inbox, Operation, Tenants};
use webhook_core::{NewEvent, SourceName};
use webhook_retry::{EndpointChange, NewEndpoint, Worker};
use webhook_testkit::TestEvent;

use crate::sender::{Sender, url};
use crate::support::*;

/// A worker whose handler notes when it starts, and then takes this long.
fn timed(store: &Store, starts: &Seen<Instant>, time: Duration) -> Worker<Store> {
    let starts = starts.clone();
    Worker::new(neighbour(store)).on(SOURCE, async move |_| {
        starts.push(Instant::now());
        sleep(time).await;
        Ok(())
    })
}

/// Checks promise S13, and that the limit is used in full.
fn assert_rate(starts: &[Instant], per_second: f64) {
    for (first, from) in starts.iter().enumerate() {
        for (count, to) in (1..).zip(&starts[first..]) {
            assert!(f64::from(count) <= per_second * ((*to - *from).as_secs_f64() + 1.0));
        }
    }
    let time = starts[starts.len() - 1] - starts[0];
    assert!(time.as_secs_f64() < starts.len() as f64 / per_second, "{time:?}");
}

#[tokio::test(start_paused = true)]
async fn workers_share_a_sources_rate_limit_and_use_it_in_full() {
    for per_second in [1, 7, 100] {
        let (store, starts) = (store(), Seen::new());
        seed(&store, 0..200).await;
        let worker = || timed(&store, &starts, Duration::ZERO).rate_limit(SOURCE, per_second);
        let (one, other) = (worker(), worker());
        tokio::try_join!(one.run_until_idle(), other.run_until_idle()).unwrap();
        assert!(entries(&store).await.iter().all(|entry| entry.attempts == 1));
        assert_rate(&starts.all(), per_second.into());
    }
}

#[tokio::test(start_paused = true)]
async fn dispatchers_share_an_endpoints_rate_limit_and_use_it_in_full() {
    let sender = Sender::new();
    sender.endpoints.create(NewEndpoint::new(&url("200")).rate_limit(20)).await.unwrap();
    sender.publish("200", 200).await;
    let (one, other) = (sender.dispatcher(), sender.dispatcher());
    tokio::try_join!(one.run_until_idle(), other.run_until_idle()).unwrap();
    let starts = Vec::from_iter(sender.wire.calls.all().iter().map(|call| call.at));
    assert_eq!(starts.len(), 200);
    assert_rate(&starts, 20.0);
}

#[tokio::test(start_paused = true)]
async fn a_source_keeps_to_its_concurrency_and_a_lone_one_gets_every_slot() {
    for (limit, at_once) in [(3, 3), (10_000, 64)] {
        let (store, starts) = (store(), Seen::new());
        seed(&store, 0..100).await;
        let _running = start(timed(&store, &starts, secs(10)).source_concurrency(SOURCE, limit));
        sleep(secs(5)).await;
        assert_eq!(starts.all().len(), at_once);
    }
}

#[tokio::test(start_paused = true)]
async fn a_paused_source_waits_at_no_cost() {
    let (store, starts, source) = (store(), Seen::new(), SourceName::new(SOURCE).unwrap());
    store.set_paused(&source, true).await.unwrap();
    seed(&store, ["a"]).await;
    let _running = start(timed(&store, &starts, Duration::ZERO));
    sleep(secs(600)).await;
    assert_eq!(starts.all(), []);

    let resumed = Instant::now();
    store.set_paused(&source, false).await.unwrap();
    assert_eq!(finished(&store, "a").await.attempts, 1);
    assert!(starts.all()[0] - resumed < secs(2));
}

#[tokio::test(start_paused = true)]
async fn a_failing_head_holds_up_its_line_with_no_search_until_it_is_due() {
    let sender = Sender::new();
    let new = NewEndpoint::new(&url("500")).ordered(true);
    let id = sender.endpoints.create(new).await.unwrap().0.id;
    sender.publish("500", 3).await;
    let _running = sender.start();
    sleep(secs(90)).await;
    assert_eq!(sender.store.calls(Operation::LeaseDeliveries), 2);

    let mended = EndpointChange::default().url(&url("200"));
    sender.endpoints.update(&Tenants::All, &id, mended).await.unwrap();
    sender.finished(&id).await;
    let payloads = Vec::from_iter(sender.wire.calls.all().into_iter().map(|call| call.payload));
    assert_eq!(payloads, ["0", "0", "0", "1", "2"]);
}

#[tokio::test(start_paused = true)]
async fn commits_are_bounded_by_deliveries() {
    let sender = Sender::new();
    for _ in 0..100 {
        sender.endpoint("other").await;
    }
    let publishing = (0..100).map(|_| sender.publisher.publish(NewEvent::new("a", "{}")));
    futures_util::future::try_join_all(publishing).await.unwrap();
    assert_eq!(sender.store.batch_sizes(Operation::Publish).iter().max(), Some(&20));
    assert_eq!(sender.store.calls(Operation::CountEndpoints), 1);
}

#[tokio::test(start_paused = true)]
async fn an_objects_backlog_needs_few_searches_and_still_lets_another_source_in() {
    let (store, ran) = (store(), Seen::new());
    let version = |n: i64| TestEvent::new(SOURCE, &*n.to_string()).object("plan", Some(n.into()));
    store.accept(&Vec::from_iter((0..100).map(|n| version(n).arrival()))).await.unwrap();
    let (own, other, elsewhere) = (ran.clone(), ran.clone(), neighbour(&store));
    let worker = Worker::new(store.clone()).concurrency(1).on(SOURCE, async move |event| {
        if event.event_id() == Some("20") {
            elsewhere.accept(&[TestEvent::new("other", "late").arrival()]).await?;
        }
        own.push(SOURCE);
        Ok(())
    });
    let worker = worker.on("other", async move |_| {
        other.push("other");
        Ok(())
    });
    worker.run_until_idle().await.unwrap();
    assert_eq!(ran.all().len(), 101);
    assert!(ran.all()[..32].contains(&"other"));
    assert!(store.calls(Operation::DueSources) < 25);
}
