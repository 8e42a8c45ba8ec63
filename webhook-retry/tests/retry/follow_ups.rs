//! Work that is left by other work, and routes.

use webhook_core::store::{EventState, Inbox, InboxEntry, InboxFilter, Tenants};
use webhook_core::{Event, FollowUp, HandlerError, SourceName};
use webhook_retry::{Housekeeper, Worker, follow_up_in};
use webhook_testkit::{Fault, Operation, TestEvent};

use crate::support::*;

async fn of_source(store: &Store, name: &str) -> Vec<InboxEntry> {
    let all = entries(store).await.into_iter();
    all.filter(|entry| entry.envelope.source.as_str() == name).collect()
}

fn leave_then_fail_once(event: &Event) -> Result<(), HandlerError> {
    event.follow_up(FollowUp::new("receipt", event.attempt()))?;
    if event.attempt() == 1 { Err("declined".into()) } else { Ok(()) }
}

#[tokio::test(start_paused = true)]
async fn only_the_attempt_that_succeeds_leaves_its_follow_up_and_that_retries_alone() {
    for in_transaction in [false, true] {
        let (store, seen) = (store(), Seen::new());
        seed(&store, ["a"]).await;
        store.inject_next(Operation::SettleEvents, 3, Fault::LoseReply);
        let (worker, runs) = (Worker::new(store.clone()).retry(schedule(&[0])), seen.clone());
        let worker = match in_transaction {
            true => worker.on_in_transaction(SOURCE, async |event, _| leave_then_fail_once(&event)),
            false => worker.on(SOURCE, async |event| leave_then_fail_once(&event)),
        };
        let worker = worker.on_follow_up("receipt", async move |event, left_by: u32| {
            runs.push((event.key(), left_by));
            Err("the mail service is down".into())
        });
        worker.run_until_idle().await.unwrap();
        let done = InboxFilter { state: Some(EventState::Done), ..InboxFilter::new(Tenants::All) };
        assert_eq!(store.replay_events(&done).await.unwrap(), 1);
        worker.run_until_idle().await.unwrap();

        let [receipt, parent] = &entries(&store).await[..] else { panic!("two events") };
        assert_eq!([parent.state, receipt.state], [EventState::Done, EventState::Dead]);
        assert_eq!(receipt.envelope.parent(), Some(parent.envelope.key));
        assert_eq!(seen.all(), [(receipt.envelope.key, 2); 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_follow_up_that_would_be_lost_is_refused() {
    let (store, kept) = (store(), Seen::new());
    seed(&store, ["a"]).await;
    let keep = kept.clone();
    let worker = Worker::new(store.clone()).on(SOURCE, async move |event| {
        let leave =
            |id: u32, value: &str| event.follow_up(FollowUp::new("mail", value).id(id.to_string()));
        assert_eq!(leave(0, "same")?, leave(0, "same")?);
        assert!(leave(0, "other").unwrap_err().to_string().contains("give each an `id`"));
        assert!(leave(1, &"x".repeat(5 << 20)).unwrap_err().to_string().contains("5 MiB"));
        assert_eq!((0..200).filter(|id| leave(*id, "same").is_ok()).count(), 100);
        keep.push(event);
        Ok(())
    });
    worker.run_until_idle().await.unwrap();
    assert_eq!(of_source(&store, "mail").await.len(), 100);

    let inline = Event::new(arrival("b").envelope, "{}".into(), std::time::SystemTime::now());
    for event in [&kept.all()[0], &inline] {
        let refusal = event.follow_up(FollowUp::new("mail", "late")).unwrap_err();
        assert!(refusal.to_string().contains("only by a worker's handler"));
    }
}

#[tokio::test(start_paused = true)]
async fn the_applications_own_transaction_leaves_one_for_each_id_and_it_is_pruned() {
    let store = store();
    for (id, commits) in [("kept", true), ("kept", true), ("undone", false)] {
        let mut tx = store.inner().begin();
        follow_up_in(&store, &mut tx, FollowUp::new("mail", id).id(id).tenant("acme"))
            .await
            .unwrap();
        if commits {
            store.inner().commit(tx).unwrap();
        }
    }
    let worker = Worker::new(store.clone()).on_follow_up_in_transaction(
        "mail",
        async |event, id: String, tx| {
            tx.write(format!("{} {id}", event.tenant()));
            Ok(())
        },
    );
    worker.run_until_idle().await.unwrap();
    assert_eq!(store.inner().committed(), ["acme kept"]);

    let housekeeper = Housekeeper::new(store.clone()).follow_ups(SourceName::new("mail").unwrap());
    for (days, left) in [(99, 1), (2, 0)] {
        tokio::time::advance(secs(days * 86_400)).await;
        housekeeper.prune().await.unwrap();
        assert_eq!(entries(&store).await.len(), left);
    }
}

#[tokio::test(start_paused = true)]
async fn each_route_gets_its_types_and_one_that_retries_cannot_undo_a_newer_version() {
    let (store, seen) = (store(), Seen::new());
    let typed = |id, name, version: i64| {
        TestEvent::new(SOURCE, id).event_type(name).object("x", Some(version.into())).arrival()
    };
    store
        .accept(&[
            typed("old", "plan.set", 1),
            typed("new", "plan.set", 2),
            typed("other", "ping", 3),
        ])
        .await
        .unwrap();
    let worker = Worker::new(store.clone()).retry(schedule(&[60]));
    let worker = ["slow", "quick"].into_iter().fold(worker, |worker, route| {
        let seen = seen.clone();
        worker.route(SOURCE, route, ["plan.*"]).on(
            &format!("{SOURCE}.{route}"),
            async move |event| {
                if route == "slow" && event.event_id() == Some("old") && event.attempt() == 1 {
                    return Err("down".into());
                }
                seen.push(format!("{route} {}", event.event_id().unwrap()));
                Ok(())
            },
        )
    });
    worker.run_until_idle().await.unwrap();
    tokio::time::advance(secs(61)).await;
    worker.run_until_idle().await.unwrap();

    let mut seen = seen.all();
    seen.sort_by_key(|line| line.starts_with("slow"));
    assert_eq!(seen, ["quick old", "quick new", "slow new"]);
    assert_eq!(of_source(&store, "shop.slow").await[1].state, EventState::Stale);
    assert_eq!(entry(&store, "other").await.state, EventState::Ignored);
}
