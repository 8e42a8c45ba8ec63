use std::time::{Duration, SystemTime};

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use sqlx::postgres::PgListener;
use sqlx::{Connection, Executor, PgConnection};
use webhook_core::store::Accepted::{Duplicate, Stored};
use webhook_core::store::{
    Committed, DeliveryOutcome, DeliverySettlement, Erasure, Expired, Fenced, Outbox, Retention,
    TransactionWork, Transactional, TransactionalOutbox,
};
use webhook_core::{Attempt, DisableRule, NewEvent, Next, Tenant};
use webhook_retry::Publisher;
use webhook_testkit::conformance::TransactionalFixture;

use crate::sending::{create_endpoint, lease_deliveries, publication};
use crate::support::{Db, MINUTE, leased, patient};

#[tokio::test]
async fn deliveries_exist_only_if_the_applications_transaction_commits() {
    let db = Db::migrated().await;
    create_endpoint(&db.store, "main").await;
    for commits in [false, true] {
        let mut tx = db.application.begin().await.unwrap();
        Db::write_effect(&mut tx, "paid").await.unwrap();
        assert_eq!(db.store.publish_in(&mut tx, &[publication("a")]).await.unwrap(), [Stored]);
        assert_eq!(lease_deliveries(&db.store).await, []);
        if commits { tx.commit().await } else { tx.rollback().await }.unwrap();
        assert_eq!(db.count_effects("paid").await, usize::from(commits));
        assert_eq!(db.count("webhook_kit.outbox_events").await, i64::from(commits));
        assert_eq!(lease_deliveries(&db.store).await.len(), usize::from(commits));
    }
}

#[tokio::test]
async fn publishing_keeps_to_a_plain_begin_and_commits_by_itself_without_one() {
    for db in [Db::migrated().await, Db::behind_pgbouncer().await] {
        create_endpoint(&db.store, "main").await;
        let mut connection = PgConnection::connect(db.database.url()).await.unwrap();
        connection.execute("BEGIN; SET LOCAL lock_timeout = '7min'").await.unwrap();
        db.store.publish_in(&mut connection, &[publication("undone")]).await.unwrap();
        let setting = sqlx::query_scalar::<_, String>("SHOW lock_timeout");
        assert_eq!(setting.fetch_one(&mut connection).await.unwrap(), "7min");
        connection.execute("ROLLBACK").await.unwrap();

        db.store.publish_in(&mut connection, &[publication("kept")]).await.unwrap();
        let leased = lease_deliveries(&db.store).await;
        assert_eq!(Vec::from_iter(leased.iter().map(|one| one.event.id.as_str())), ["kept"]);
    }
}

#[tokio::test]
async fn one_commit_handles_an_event_writes_a_row_and_publishes() {
    let db = Db::migrated().await;
    create_endpoint(&db.store, "main").await;
    // The handlers share a connection, so the second shows that the first left nothing on it.
    for (id, publishes) in [("loud", true), ("quiet", false)] {
        let store = db.store.clone();
        let work: TransactionWork<PgConnection> = Box::new(move |tx| {
            Box::pin(async move {
                Db::write_effect(tx, id).await?;
                if publishes {
                    store.publish_in(tx, &[publication(id)]).await?;
                }
                Ok(())
            })
        });
        let (lease, woken) = (leased(&db.store, id).await, db.store.outbox_signal().listen());
        let committed = db.store.handle_in_transaction(lease, work).await.unwrap();
        assert!(matches!(committed, Committed::Yes), "{committed:?}");
        assert_eq!(woken.now_or_never().is_some(), publishes);
    }
    let same_transaction = "effects e, webhook_kit.inbox_outcomes o, webhook_kit.outbox_queue q
        WHERE e.xmin = o.xmin AND o.xmin = q.xmin";
    assert_eq!(db.count(same_transaction).await, 1);
}

#[tokio::test]
async fn an_open_publishing_transaction_holds_up_nothing_else() {
    let db = Db::migrated().await;
    let endpoint = create_endpoint(&db.store, "main").await;
    db.store.publish(&[publication("old")]).await.unwrap();
    let mut tx = db.application.begin().await.unwrap();
    let answers = db.store.publish_in(&mut tx, &[publication("old"), publication("slow")]).await;
    assert_eq!(answers.unwrap(), [Duplicate, Stored]);

    assert_eq!(db.store.publish(&[publication("quick")]).await.unwrap(), [Stored]);
    let attempt = Attempt::new(SystemTime::now(), Duration::ZERO);
    let failed =
        DeliveryOutcome::Attempted { attempt, next: Next::Failed, rule: DisableRule::after(2) };
    let leased = lease_deliveries(&db.store).await;
    let ends = Vec::from_iter(leased.iter().map(|l| DeliverySettlement::of(l, failed.clone())));
    assert_eq!(db.store.settle_deliveries(&ends).await.unwrap(), [Fenced::Applied; 2]);
    db.store.enable_endpoint(&endpoint).await.unwrap();
    assert_eq!(db.store.prune(&Expired::Published { age: Duration::ZERO }, 1).await.unwrap(), 1);
    // The other published event, and the notice of the disabling.
    assert_eq!(db.store.erase(&Erasure::Tenant(Tenant::default())).await.unwrap(), 2);

    tx.commit().await.unwrap();
    assert_eq!(lease_deliveries(&db.store).await, []);
    assert_eq!(db.count("webhook_kit.outbox_outcomes WHERE state = 'skipped'").await, 1);
}

#[tokio::test]
async fn only_the_event_whose_id_is_held_waits() {
    let db = Db::migrated().await;
    let (publisher, mut tx) =
        (Publisher::new(db.store.clone()), db.application.begin().await.unwrap());
    let event = |id: &str| NewEvent::new("order.paid", "{}").id(id);
    publisher.publish_in(&mut tx, event("held")).await.unwrap();

    let ids = ["a", "b", "c", "held", "d", "e"];
    let mut publishing =
        FuturesUnordered::from_iter(ids.map(|id| publisher.publish_and_tell(event(id))));
    for _ in 1..ids.len() {
        assert_eq!(publishing.next().await.unwrap().unwrap().1, Stored);
    }
    tx.commit().await.unwrap();
    assert_eq!(publishing.next().await.unwrap().unwrap().1, Duplicate);
}

#[tokio::test]
async fn a_dispatcher_is_woken_by_other_processes_also_after_losing_its_connection() {
    let db = Db::migrated().await;
    let listening = "pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%' AND state = 'idle'";
    lease_deliveries(&db.store).await;
    let other = patient().connect(db.database.url()).await.unwrap();
    for way in ["publish", "publish_in", "sql"] {
        db.until(listening, 1).await;
        let woken = db.store.outbox_signal().listen();
        let mut connection = db.application.acquire().await.unwrap();
        match way {
            "publish" => drop(other.publish(&[publication(way)]).await.unwrap()),
            "publish_in" => {
                drop(other.publish_in(&mut connection, &[publication(way)]).await.unwrap())
            }
            _ => db.run("SELECT webhook_kit.publish('order.paid', '{}')").await,
        }
        tokio::time::timeout(MINUTE, woken).await.expect(way);
        db.run(&format!("SELECT pg_terminate_backend(pid) FROM {listening}")).await;
        db.until(listening, 0).await;
    }
}

#[tokio::test]
async fn of_the_transactions_that_publish_at_once_few_notify() {
    let db = Db::migrated().await;
    let mut listener = PgListener::connect(db.database.url()).await.unwrap();
    listener.listen("webhook_kit_published").await.unwrap();
    let mut open = Vec::new();
    for id in 0..12 {
        let mut tx = db.application.begin().await.unwrap();
        db.store.publish_in(&mut tx, &[publication(&id.to_string())]).await.unwrap();
        open.push(tx);
    }
    for tx in open {
        tx.commit().await.unwrap();
    }
    db.run("NOTIFY webhook_kit_published, 'end'").await;
    let mut notified = 0;
    while listener.recv().await.unwrap().payload() != "end" {
        notified += 1;
    }
    let span = "SELECT ceil(extract(epoch FROM max(published_at) - min(published_at)))::bigint FROM webhook_kit.outbox_events";
    let seconds: i64 = sqlx::query_scalar(span).fetch_one(&db.application).await.unwrap();
    assert!((1..=seconds + 2).contains(&notified), "{notified} in {seconds} s");
}
