use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use sqlx::{Connection, Executor, SqliteConnection};
use webhook_core::Key;
use webhook_core::store::{
    Committed, Inbox, Lease, Store, StoreErrorKind, TransactionWork, Transactional,
};
use webhook_testkit::conformance::TransactionalFixture;

use crate::support::{File, HOUR, arrival, patient};

/// Writes an effect, runs the SQL, and ignores its errors.
fn careless(sql: &'static str) -> TransactionWork<SqliteConnection> {
    Box::new(move |connection| {
        Box::pin(async move {
            File::write_effect(connection, "paid").await?;
            connection.execute(sql).await.ok();
            Ok(())
        })
    })
}

async fn assert_fails(file: &File, lease: Lease, sql: &'static str, cause: &str) {
    let committed = file.store.handle_in_transaction(lease, careless(sql)).await.unwrap();
    let Committed::WorkFailed(error) = committed else { panic!("{committed:?}") };
    assert!(error.to_string().contains(cause), "{error}");
    assert_eq!(file.count_effects("paid").await, 0);
    assert_eq!(file.count("webhook_inbox_queue WHERE running").await, 1);
    file.store.accept(&[arrival("next")]).await.unwrap();
}

#[tokio::test]
async fn an_endless_query_is_interrupted_at_the_time_limit() {
    let limit = Duration::from_millis(200);
    let file = File::migrated_with(patient().transaction_time_limit(limit)).await;
    let endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT max(i) FROM n";
    assert_fails(&file, file.leased("a").await, endless, "time limit of 200ms").await;
}

#[tokio::test]
async fn an_ignored_rollback_does_not_leave_the_event_done() {
    let file = File::migrated().await;
    let rolls_back = "INSERT OR ROLLBACK INTO effects VALUES (NULL)";
    assert_fails(&file, file.leased("a").await, rolls_back, "ended its transaction").await;
}

#[tokio::test]
async fn no_write_commits_without_the_done_mark() {
    let file = File::migrated().await;
    let lease = file.leased("a").await;
    for ending in ["INSERT OR ROLLBACK INTO effects VALUES (NULL)", "ROLLBACK", "COMMIT"] {
        let carries_on: TransactionWork<SqliteConnection> = Box::new(move |connection| {
            Box::pin(async move {
                careless(ending)(connection).await?;
                Ok(File::write_effect(connection, "paid").await?)
            })
        });
        let committed = file.store.handle_in_transaction(lease, carries_on).await;
        assert!(matches!(committed, Ok(Committed::WorkFailed(_))), "{ending}: {committed:?}");
        assert_eq!(file.count_effects("paid").await, 0, "{ending}");
        file.store.accept(&[arrival(ending)]).await.unwrap();
    }
    let committed = file.store.handle_in_transaction(lease, careless("SELECT 1")).await;
    assert!(matches!(committed, Ok(Committed::Yes)), "{committed:?}");
    assert_eq!(file.count_effects("paid").await, 1);
}

#[tokio::test]
async fn a_broken_deferred_constraint_is_the_handlers_failure() {
    let file = File::migrated().await;
    file.run(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY);
         CREATE TABLE lines (id REFERENCES orders DEFERRABLE INITIALLY DEFERRED)",
    )
    .await;
    assert_fails(&file, file.leased("a").await, "INSERT INTO lines VALUES (7)", "FOREIGN KEY")
        .await;
}

#[tokio::test]
async fn a_handler_can_nest_and_claim_but_not_call_the_store() {
    let file = File::migrated().await;
    let store = file.store.clone();
    let work: TransactionWork<SqliteConnection> = Box::new(move |connection| {
        Box::pin(async move {
            let error = store.accept(&[arrival("b")]).await.unwrap_err();
            assert_eq!(error.kind(), StoreErrorKind::Misconfigured);
            assert_eq!(store.check_caller().unwrap_err().kind(), StoreErrorKind::Misconfigured);
            assert!(store.claim_in(connection, Key::custom(["k"]), HOUR).await?);
            let mut nested = connection.begin().await?;
            File::write_effect(&mut nested, "paid").await?;
            nested.rollback().await?;
            Ok(File::write_effect(connection, "paid").await?)
        })
    });
    let committed = file.store.handle_in_transaction(file.leased("a").await, work).await;
    assert!(matches!(committed, Ok(Committed::Yes)), "{committed:?}");
    assert_eq!(file.count_effects("paid").await, 1);
    assert_eq!(file.count("webhook_dedup_keys").await, 1);
}

#[tokio::test]
async fn an_accept_waits_for_one_stuck_handler_and_not_for_those_behind_it() {
    let limit = Duration::from_millis(200);
    let file = File::migrated_with(patient().transaction_time_limit(limit)).await;
    let lease = file.leased("a").await;
    let started = Arc::new(AtomicUsize::new(0));
    let handlers = (0..20).map(|_| {
        let started = Arc::clone(&started);
        let stuck: TransactionWork<SqliteConnection> = Box::new(move |_| {
            started.fetch_add(1, Ordering::SeqCst);
            Box::pin(std::future::pending())
        });
        file.store.handle_in_transaction(lease, stuck)
    });
    let next = [arrival("b")];
    tokio::select! {
        biased;
        _ = futures_util::future::join_all(handlers) => panic!("the accept came last"),
        accepted = file.store.accept(&next) => drop(accepted.unwrap()),
    }
    // The accept can meet the lock of the first handler's connection while that is closing. It then
    // queues again, behind one more.
    assert!((1..=2).contains(&started.load(Ordering::SeqCst)));
}
