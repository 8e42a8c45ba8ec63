//! What a handler gets when someone replays an event.

use webhook_core::store::{EventState, Inbox, InboxFilter, Tenants};
use webhook_core::{HandlerError, NewEvent, Verdict};
use webhook_retry::{Publisher, SendError, Worker};
use webhook_testkit::TestEvent;

use crate::sender::Sender;
use crate::support::*;

async fn replay(store: &Store, state: EventState) {
    let mut filter = InboxFilter::new(Tenants::All);
    filter.state = Some(state);
    assert_eq!(store.replay_events(&filter).await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_skipped_event_that_is_replayed_reaches_the_handler_as_stale() {
    let (store, seen) = (store(), Seen::new());
    let record = seen.clone();
    let worker = Worker::new(store.clone()).on(SOURCE, async move |event| {
        record.push((event.verdict(), event.replayed_from()));
        if event.event_id() == Some("2") { Err(HandlerError::reject("no")) } else { Ok(()) }
    });
    for version in [2_i64, 1] {
        let event = TestEvent::new(SOURCE, version.to_string()).object("x", Some(version.into()));
        store.accept(&[event.arrival()]).await.unwrap();
        worker.run_until_idle().await.unwrap();
    }
    replay(&store, EventState::Stale).await;
    worker.run_until_idle().await.unwrap();
    assert_eq!(seen.all(), [(Verdict::Newer, None), (Verdict::Stale, Some(EventState::Stale))]);
    assert_eq!(entry(&store, "1").await.state, EventState::Done);
}

#[tokio::test(start_paused = true)]
async fn an_id_that_is_derived_from_the_event_is_published_once_and_as_one_type() {
    let sender = Sender::new();
    let (store, endpoint) = (&sender.store, sender.endpoint("200").await);
    let publisher = Publisher::new(store.clone());
    let in_handler = publisher.clone();
    let worker = Worker::new(store.clone()).on_in_transaction(SOURCE, async move |event, tx| {
        in_handler.publish_in(tx, NewEvent::new("200", "{}").id(event.effect_key("paid"))).await?;
        Ok(())
    });
    seed(store, ["a"]).await;
    worker.run_until_idle().await.unwrap();
    replay(store, EventState::Done).await;
    worker.run_until_idle().await.unwrap();
    assert_eq!(
        (entry(store, "a").await.attempts, sender.deliveries(&endpoint).await.len()),
        (2, 1)
    );

    let refund = NewEvent::new("refunded", "{}").id(arrival("a").envelope.key.effect("paid"));
    let (refused, other) =
        tokio::join!(publisher.publish(refund), publisher.publish(NewEvent::new("200", "{}")));
    assert!(matches!(refused, Err(SendError::IdTaken(_))), "{refused:?}");
    other.unwrap();
}
