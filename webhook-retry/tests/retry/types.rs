//! Handlers by type, with parsed payloads.

use serde::Deserialize;
use serde::de::IgnoredAny;
use webhook_core::store::{EventState, Inbox, InboxFilter, Tenants, Transactional};
use webhook_retry::Worker;
use webhook_testkit::{Gate, TestEvent};

use crate::support::*;

async fn seed_typed(store: &Store, events: &[(&str, &str)]) {
    let arrival = |&(name, payload): &(&str, &str)| {
        TestEvent::new(SOURCE, name).event_type(name).payload(payload.to_owned()).arrival()
    };
    store.accept(&Vec::from_iter(events.iter().map(arrival))).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_most_exact_pattern_takes_an_event_in_whatever_order_they_were_given() {
    let (store, seen) = (store(), Seen::new());
    seed_typed(&store, &["a.b.c", "a.b.d", "a.x", "z"].map(|name| (name, "{}"))).await;
    seed(&store, ["untyped"]).await;
    let worker =
        ["*", "a.*", "a.b.c", "a.b.*"].into_iter().fold(Worker::new(store), |worker, pattern| {
            let seen = seen.clone();
            worker.on_type(SOURCE, pattern, async move |event, _: IgnoredAny| {
                seen.push(format!("{}>{pattern}", event.event_id().unwrap()));
                Ok(())
            })
        });
    worker.concurrency(1).run_until_idle().await.unwrap();
    assert_eq!(seen.all(), ["a.b.c>a.b.c", "a.b.d>a.b.*", "a.x>a.*", "z>*", "untyped>*"]);
}

#[derive(Deserialize)]
struct Invoice {
    lines: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    cents: u32,
}

#[tokio::test(start_paused = true)]
async fn a_payload_that_does_not_parse_is_dead_at_once_and_names_the_field() {
    let store = store();
    let events = [
        ("t.good", r#"{"lines": [{"cents": 7}]}"#),
        ("t.wrong", r#"{"lines": [{"cents": 7}, {"cents": "private"}]}"#),
        ("t.missing", r#"{"lines": [{}]}"#),
        ("t.text", "private"),
    ];
    seed_typed(&store, &events).await;
    let worker = Worker::new(store.clone()).on_type_in_transaction(
        SOURCE,
        "t.*",
        async |_, invoice: Invoice, tx| {
            tx.write(invoice.lines[0].cents.to_string());
            Ok(())
        },
    );
    worker.run_until_idle().await.unwrap();

    assert_eq!(store.inner().committed(), ["7"]);
    for (id, cause) in [
        ("t.wrong", "at `lines[1].cents`"),
        ("t.missing", "missing field `cents`"),
        ("t.text", "line 1"),
    ] {
        let entry = entry(&store, id).await;
        let error = errors(&entry).concat();
        assert_eq!((entry.state, entry.attempts), (EventState::Dead, 1));
        assert!(error.contains(cause) && !error.contains("private"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_type_with_no_handler_is_ignored_until_it_has_one_and_is_replayed() {
    let store = store();
    seed_typed(&store, &[("refund", "{}")]).await;
    let worker =
        Worker::new(store.clone()).on_type(SOURCE, "paid", async |_, _: IgnoredAny| Ok(()));
    worker.run_until_idle().await.unwrap();
    assert_eq!(entry(&store, "refund").await.state, EventState::Ignored);

    let ignored =
        InboxFilter { state: Some(EventState::Ignored), ..InboxFilter::new(Tenants::All) };
    store.replay_events(&ignored).await.unwrap();
    worker.on(SOURCE, async |_| Ok(())).run_until_idle().await.unwrap();
    assert_eq!(entry(&store, "refund").await.state, EventState::Done);
}

#[tokio::test(start_paused = true)]
async fn slow_plain_handlers_take_no_connection_from_their_sources_transactional_ones() {
    let (store, gate) = (store(), Gate::new());
    let (slow, held) = (store.max_transactions(), gate.clone());
    seed(&store, 0..slow).await;
    let worker = Worker::new(store.clone()).concurrency(slow * 2).on(SOURCE, async move |_| {
        held.pass().await;
        Ok(())
    });
    let _running =
        start(worker.on_type_in_transaction(SOURCE, "paid", async |_, _: IgnoredAny, _| Ok(())));
    gate.reached(slow).await;
    seed_typed(&store, &[("paid", "{}")]).await;
    finished(&store, "paid").await;
    assert!(entries(&store).await.iter().all(|entry| entry.failures.is_empty()));
}

#[test]
fn handlers_that_cannot_work_are_refused_by_name() {
    let typed = |worker: Worker<Store>, pattern| {
        worker.on_type(SOURCE, pattern, async |_, _: IgnoredAny| Ok(()))
    };
    let new = || Worker::new(store());
    for (worker, cause) in [
        (typed(typed(new(), "a.*"), "a.*"), "two handlers for \"a.*\""),
        (typed(new(), "a*"), "has the type \"a*\""),
        (typed(new(), "a").route(SOURCE, "r", ["*"]), "a route named main"),
        (new().route(SOURCE, "r", [""; 0]), "no type"),
        (new().on_follow_up("_notices", async |_, (): ()| Ok(())), "cannot start with"),
    ] {
        let refusal = worker.validate().unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
