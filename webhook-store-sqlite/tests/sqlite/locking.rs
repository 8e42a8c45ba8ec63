use std::process::Stdio;
use std::time::Duration;

use futures_util::future::join_all;
use sqlx::SqliteConnection;
use webhook_core::store::{
    Accepted, Committed, Inbox, StoreErrorKind, TransactionWork, Transactional,
};
use webhook_store_sqlite::SqliteStore;
use webhook_testkit::TestEvent;
use webhook_testkit::conformance::TransactionalFixture;

use crate::support::{File, arrival, lease, patient};

const SHARED_FILE: &str = "WEBHOOK_TEST_SHARED_SQLITE_FILE";

/// Four tasks accept the same 100 events, and handle what they can lease.
async fn work_on(store: &SqliteStore) {
    let task = async || {
        for id in 0..100 {
            store.accept(&[arrival(&id.to_string())]).await.unwrap();
            for leased in lease(store, 2).await {
                let work: TransactionWork<SqliteConnection> =
                    Box::new(|tx| Box::pin(async { Ok(File::write_effect(tx, "paid").await?) }));
                let committed = store.handle_in_transaction(leased.lease, work).await.unwrap();
                assert!(matches!(committed, Committed::Yes));
            }
        }
    };
    join_all((0..4).map(|_| task())).await;
}

/// Starts itself twice more, with the file's path in the environment.
#[tokio::test]
async fn two_processes_with_four_tasks_each_see_no_busy_error() {
    if let Some(path) = std::env::var_os(SHARED_FILE) {
        return work_on(&patient().open(path).await.unwrap()).await;
    }
    let file = File::migrated().await;
    let process = |_| {
        tokio::process::Command::new(std::env::current_exe().unwrap())
            .arg("two_processes_with_four_tasks_each")
            .env(SHARED_FILE, &file.path)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
    };
    for output in join_all((0..2).map(process)).await {
        let output = output.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    assert_eq!(file.count_effects("paid").await, 100);
    assert_eq!(file.count("webhook_inbox_outcomes WHERE attempts = 1").await, 100);
}

#[tokio::test]
async fn a_store_that_writes_without_pause_does_not_starve_another() {
    let file = File::migrated().await;
    let other = patient().open(&file.path).await.unwrap();
    let lease = file.leased("held").await;
    let hog = async {
        for _ in 0..200 {
            let slow: TransactionWork<SqliteConnection> = Box::new(|_| {
                Box::pin(async {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    Err("not yet".into())
                })
            });
            drop(file.store.handle_in_transaction(lease, slow).await.unwrap());
        }
    };
    let modest = async {
        for id in 0..20 {
            other.accept(&[arrival(&id.to_string())]).await.unwrap();
        }
    };
    tokio::select! {
        biased;
        () = hog => panic!("the other store had under 20 turns in 200"),
        () = modest => {}
    }
}

#[tokio::test]
async fn the_wait_for_a_lock_is_bounded_and_the_store_recovers() {
    let file = File::migrated().await;
    let brief = Duration::from_millis(500);
    let builder = SqliteStore::builder().timeout(brief).transaction_time_limit(brief);
    let hasty = builder.open(&file.path).await.unwrap();
    let blocker = file.application.begin_with("BEGIN IMMEDIATE").await.unwrap();

    let error = hasty.accept(&[arrival("a")]).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Unavailable);
    blocker.rollback().await.unwrap();
    assert_eq!(file.store.accept(&[arrival("a")]).await.unwrap(), [Accepted::Stored]);
}

#[tokio::test]
async fn a_full_database_says_so_stores_nothing_and_quotes_no_payload() {
    let file = File::migrated().await;
    file.cap_pages(100).await;

    let large = TestEvent::new("shop", "large").payload("card-4242".repeat(100_000));
    let batch = [arrival("small"), large.arrival()];
    let error = file.store.accept(&batch).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_happened()), (StoreErrorKind::Full, false));
    assert!(!format!("{error} {error:?}").contains("card-4242"));
    assert_eq!(file.count("webhook_inbox_events").await, 1);
    assert_eq!(file.store.accept(&batch[..1]).await.unwrap(), [Accepted::Stored]);
}

#[tokio::test]
async fn a_process_that_is_frozen_with_the_turn_holds_up_no_write() {
    let file = File::migrated().await;
    let turn = std::fs::File::open(format!("{}-turn", file.path.display())).unwrap();
    turn.lock().unwrap();
    // With a second's wait for each, these would not end within the limit.
    let writing = async {
        for id in 0..200 {
            file.store.accept(&[arrival(&id.to_string())]).await.unwrap();
        }
    };
    tokio::time::timeout(Duration::from_secs(120), writing).await.unwrap();
}
