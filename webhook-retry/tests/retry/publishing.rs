use futures_util::future::join_all;
use webhook_core::store::EventState;
use webhook_core::{DeliveryState, NewEvent, RetryPolicy};
use webhook_retry::{NewEndpoint, SendError, Worker};
use webhook_testkit::{Fault, Operation};

use crate::sender::{Sender, url};
use crate::support::*;

#[tokio::test(start_paused = true)]
async fn an_event_reaches_only_its_tenants_subscribers() {
    let sender = Sender::new();
    for (path, tenant, types) in [
        ("all/200", "acme", &[][..]),
        ("paid/200", "acme", &["order.paid"]),
        ("sent/200", "acme", &["order.sent"]),
        ("other/200", "globex", &[]),
    ] {
        let new = NewEndpoint::new(&url(path)).tenant(tenant).event_types(types);
        sender.endpoints.create(new).await.unwrap();
    }
    sender.publisher.publish(NewEvent::new("order.paid", "{}").tenant("acme")).await.unwrap();
    sender.dispatcher().run_until_idle().await.unwrap();

    let mut called: Vec<_> = sender.wire.calls.all().into_iter().map(|call| call.url).collect();
    called.sort();
    assert_eq!(called, [url("all/200"), url("paid/200")]);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_id_or_a_lost_reply_publishes_nothing_new() {
    let sender = Sender::new();
    let endpoint = sender.endpoint("200").await;
    for payload in ["first", "second"] {
        let id = sender.publisher.publish(NewEvent::new("200", payload).id("order_1")).await;
        assert_eq!(id.unwrap().as_str(), "order_1");
    }
    sender.store.inject_next(Operation::Publish, 1, Fault::LoseReply);
    sender.publisher.publish(NewEvent::new("200", "third")).await.unwrap();
    sender.dispatcher().run_until_idle().await.unwrap();

    let payloads: Vec<_> = sender.wire.calls.all().into_iter().map(|call| call.payload).collect();
    assert_eq!(payloads, ["first", "third"]);
    assert_eq!(sender.deliveries(&endpoint).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn concurrent_publishes_share_commits() {
    let sender = Sender::new();
    let publish = |_| sender.publisher.publish(NewEvent::new("200", "{}"));
    assert!(join_all((0..100).map(publish)).await.iter().all(Result::is_ok));

    let sizes = sender.store.batch_sizes(Operation::Publish);
    assert!(sizes.len() <= 2 && sizes.iter().sum::<usize>() == 100, "{sizes:?}");
}

#[tokio::test(start_paused = true)]
async fn one_bad_event_refuses_its_whole_call_with_the_cause() {
    let sender = Sender::new();
    let (publisher, good) = (sender.publisher.clone().max_payload(4), NewEvent::new("a", "1234"));

    let large = publisher.publish_all([good.clone(), NewEvent::new("a", "12345")]).await;
    assert!(matches!(large, Err(SendError::TooLarge { limit: 4 })));
    let bad_id = publisher.publish_all([good.clone(), good.clone().id("a b")]).await;
    assert!(matches!(bad_id, Err(SendError::Invalid(_))));
    let reserved = publisher.publish_all([good.clone(), NewEvent::new("webhook.test", "")]).await;
    assert!(reserved.unwrap_err().to_string().contains("reserved"));
    let endless = publisher.publish_all(std::iter::repeat(good)).await;
    assert!(endless.unwrap_err().to_string().contains("at most 1000"));
    assert_eq!(sender.store.calls(Operation::Publish), 0);
}

#[tokio::test(start_paused = true)]
async fn a_handlers_event_is_sent_only_if_its_transaction_commits() {
    let sender = Sender::new();
    let endpoint = sender.endpoint("200").await;
    seed(&sender.store, ["paid"]).await;
    let publisher = sender.publisher.clone();
    let worker = Worker::new(sender.store.clone()).retry(RetryPolicy::schedule([secs(1)]));
    let worker = start(worker.on_in_transaction(SOURCE, async move |event, tx| {
        publisher.publish_in(tx, NewEvent::new("200", event.attempt().to_string())).await?;
        if event.attempt() == 1 { Err("rolled back".into()) } else { Ok(()) }
    }));
    let dispatcher = sender.start();

    assert_eq!(finished(&sender.store, "paid").await.state, EventState::Done);
    let [delivery] = &sender.finished(&endpoint).await[..] else { panic!("not one delivery") };
    assert_eq!(delivery.state, DeliveryState::Delivered);
    assert_eq!(sender.wire.calls.all()[0].payload, "2");
    tokio::join!(worker.shut_down(), dispatcher.shut_down());
}
