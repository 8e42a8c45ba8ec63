//! Promise S8. Times are virtual, so these are statements about scheduling and not about speed.

use std::time::Duration;

use tokio::time::{Instant, sleep};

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
async fn failing_endpoints_share_half_the_slots_and_all_get_turns() {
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
    assert_eq!(sender.wire.take_most_hanging(), 128);
    for endpoint in &hanging {
        let attempts: usize =
            sender.deliveries(endpoint).await.iter().map(|d| d.attempts.len()).sum();
        assert!(attempts >= 5, "{attempts}");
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
