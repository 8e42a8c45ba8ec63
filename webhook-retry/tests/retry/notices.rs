//! Notices are made only for whoever names them, and an outage makes few.

use std::time::Duration;

use serde_json::Value;
use webhook_core::store::{Inbox, InboxFilter, Page, Tenants};
use webhook_core::{DeliveryPolicy, EndpointDisabled, HandlerError, RetryPolicy, SourceName};
use webhook_retry::{EndpointChange, Worker};

use crate::sender::{Sender, url};
use crate::support::*;

async fn types(store: &Store) -> Vec<String> {
    let mut filter = InboxFilter::new(Tenants::All);
    filter.source = Some(SourceName::from_stored(SourceName::NOTICES));
    let all = store.list_events(&filter, Page::first(99)).await.unwrap();
    all.into_iter().rev().map(|it| it.envelope.event_type.unwrap().as_str().to_owned()).collect()
}

async fn ask_for(store: &Store, pattern: &str) {
    let worker = Worker::new(store.clone()).on_type(
        SourceName::NOTICES,
        pattern,
        async |_, _: Value| Ok(()),
    );
    worker.run_until_idle().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_plain_handler_names_and_gets_only_the_disabling() {
    let (sender, seen) = (Sender::new(), Seen::new());
    let told = seen.clone();
    let plain = Worker::new(sender.store.clone()).on(SourceName::NOTICES, async move |event| {
        told.push(event.json::<EndpointDisabled>()?.reason);
        Ok(())
    });
    let policy = DeliveryPolicy::default().retry(RetryPolicy::schedule([])).disable_after(1);
    for (behaviour, made) in [("500", 1), ("501", 3)] {
        sender.endpoint(behaviour).await;
        sender.publish(behaviour, 1).await;
        sender.dispatcher().policy(policy.clone()).run_until_idle().await.unwrap();
        plain.run_until_idle().await.unwrap();
        assert_eq!(types(&sender.store).await.len(), made);
        ask_for(&sender.store, "delivery.failed").await;
    }
    assert_eq!(seen.all(), ["too_many_failures"; 2]);
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_told_by_the_clock_once_and_so_is_its_end() {
    let sender = Sender::new();
    ask_for(&sender.store, "endpoint.*").await;
    let id = sender.endpoint("500").await;
    sender.publish("500", 40).await;
    let policy = DeliveryPolicy::default().retry(RetryPolicy::schedule([Duration::from_hours(3)]));
    let dispatcher = sender.dispatcher().policy(policy).poll_interval(Duration::from_mins(5));
    let _running = [(); 2].map(|()| Running::new(|stopped| dispatcher.clone().run(stopped)));

    tokio::time::sleep(Duration::from_mins(59)).await;
    assert!(types(&sender.store).await.is_empty());
    tokio::time::sleep(Duration::from_mins(30)).await;
    assert_eq!(types(&sender.store).await, ["endpoint.failing"]);
    sender
        .endpoints
        .update(&Tenants::All, &id, EndpointChange::default().url(&url("200")))
        .await
        .unwrap();
    tokio::time::sleep(Duration::from_hours(2)).await;
    assert_eq!(types(&sender.store).await, ["endpoint.failing", "endpoint.recovered"]);
}

#[tokio::test(start_paused = true)]
async fn a_few_dead_events_an_hour_get_a_notice_and_a_dead_notice_gets_none() {
    let store = store();
    let worker = Worker::new(store.clone()).on(SOURCE, async |_| Err(HandlerError::reject("no")));
    seed(&store, ["unasked"]).await;
    worker.run_until_idle().await.unwrap();
    assert!(types(&store).await.is_empty());

    let reject = async |_, _: Value| Err(HandlerError::reject("no"));
    seed(&store, ["a", "b", "c", "d", "e", "f", "g"]).await;
    worker.on_type(SourceName::NOTICES, "event.dead", reject).run_until_idle().await.unwrap();
    assert_eq!(types(&store).await, ["event.dead"; 5]);
}

#[test]
fn a_type_that_is_no_notice_is_refused() {
    let worker = Worker::new(webhook_testkit::MemoryStore::new());
    let refusal = worker
        .on_type(SourceName::NOTICES, "endpoint.failed", async |_, _: Value| Ok(()))
        .validate();
    assert!(refusal.unwrap_err().to_string().contains("endpoint.failing"));
}
