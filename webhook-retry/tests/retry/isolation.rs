//! Promises R12, S8 and S12. Times are virtual, so these are statements about scheduling and not about speed.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use webhook_core::NewEvent;
use webhook_retry::{Intake, NewEndpoint, Worker};
use webhook_testkit::TestEvent;

use crate::sender::{Sender, url};
use crate::support::*;

/// Publishes to a healthy endpoint, and answers how long its last call waited.
async fn wait_of_healthy_calls(sender: &Sender) -> Duration {
    let (healthy, published) = (sender.endpoint("200").await, Instant::now());
    sender.publish("200", 100).await;
    sender.finished(&healthy).await;
    let calls = sender.wire.calls.all();
    calls.iter().rfind(|call| call.url == url("200")).unwrap().at - published
}

#[tokio::test(start_paused = true)]
async fn a_backlog_on_a_hanging_endpoint_holds_up_no_other() {
    let sender = Sender::new();
    sender.endpoint("hang").await;
    for _ in 0..5 {
        sender.publish("hang", 1_000).await;
    }
    let running = sender.start();
    until(async || sender.wire.hanging() == 16).await;

    assert_eq!(wait_of_healthy_calls(&sender).await.as_secs(), 0);
    assert_eq!(sender.wire.take_most_hanging(), 16);
    running.crash().await;
}

#[tokio::test(start_paused = true)]
async fn a_tenants_failing_endpoints_get_three_eighths_of_the_slots_and_all_get_turns() {
    let sender = Sender::new();
    let mut hanging = Vec::new();
    for _ in 0..100 {
        hanging.push(sender.endpoint("hang").await);
    }
    sender.publish("hang", 30).await;
    let running = sender.start();
    sleep(secs(25)).await;
    sender.wire.take_most_hanging();

    assert_eq!(wait_of_healthy_calls(&sender).await.as_secs(), 0);
    sleep(secs(30)).await;
    assert_eq!(sender.wire.take_most_hanging(), 96);
    for endpoint in &hanging {
        let attempts: usize =
            sender.deliveries(endpoint).await.iter().map(|d| d.attempts.len()).sum();
        assert!(attempts >= 3, "{attempts}");
    }
    running.crash().await;
}

#[tokio::test(start_paused = true)]
async fn a_healthy_endpoint_is_found_behind_pages_of_failing_ones() {
    let sender = Sender::new();
    for _ in 0..600 {
        sender.endpoint("hang").await;
    }
    sender.publish("hang", 4).await;
    let running = sender.start();
    sleep(secs(55)).await;

    assert_eq!(wait_of_healthy_calls(&sender).await.as_secs(), 0);
    running.crash().await;
}

#[tokio::test(start_paused = true)]
async fn the_first_calls_of_a_hundred_hanging_endpoints_hold_up_no_other() {
    let sender = Sender::new();
    for _ in 0..100 {
        sender.endpoint("hang").await;
    }
    sender.publish("hang", 20).await;
    let _running = sender.start();
    until(async || sender.wire.hanging() > 100).await;
    assert_eq!(wait_of_healthy_calls(&sender).await.as_secs(), 0);
}

#[tokio::test(start_paused = true)]
async fn sixty_four_hanging_tenants_hold_up_no_other() {
    let sender = Sender::new();
    let _running = sender.start();
    for number in 0..64 {
        let tenant = format!("tenant-{number}");
        for _ in 0..if number == 0 { 300 } else { 3 } {
            sender.endpoints.create(NewEndpoint::new(&url("hang")).tenant(&*tenant)).await.unwrap();
        }
        sender.publisher.publish(NewEvent::new("a", "{}").tenant(&*tenant)).await.unwrap();
        until(async || sender.wire.hanging() == 192 + number).await;
    }
    assert_eq!(wait_of_healthy_calls(&sender).await.as_secs(), 0);
}

#[tokio::test(start_paused = true)]
async fn hanging_sources_with_large_payloads_hold_up_no_other() {
    for (hanging, size) in [(16, 1), (8, 1 << 20)] {
        let (store, started) = (store(), Seen::new());
        let names = Vec::from_iter((0..hanging).map(|number| format!("hanging-{number}")));
        let hang = |worker: Worker<_>, name: &String| worker.on(name, |_| std::future::pending());
        let seen = started.clone();
        let worker =
            names.iter().fold(Worker::new(store.clone()), hang).on(SOURCE, async move |_| {
                seen.push(Instant::now());
                Ok(())
            });
        let (_running, intake) = (start(worker), Intake::new(store.clone()));
        let payload = webhook_core::Bytes::from(vec![0; size]);
        for name in &names {
            let event = |id: u8| TestEvent::new(name, id.to_string()).payload(payload.clone());
            intake.accept((0..70).map(|id| event(id).arrival()).collect()).await.unwrap();
            sleep(secs(1)).await;
        }
        let sent = Instant::now();
        intake.accept((0..100).map(|id| arrival(&id.to_string())).collect()).await.unwrap();
        until(async || started.all().len() == 100).await;
        assert_eq!((started.all()[99] - sent).as_secs(), 0, "beside {hanging}");
    }
}
