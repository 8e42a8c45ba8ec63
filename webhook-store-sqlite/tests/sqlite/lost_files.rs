//! Files that are deleted or replaced under a running store.
#![cfg(unix)]

use std::fs;

use sqlx::SqliteConnection;
use webhook_core::Key;
use webhook_core::store::{
    DedupStore, Inbox, Outbox, Store, StoreErrorKind, TransactionWork, Transactional,
};
use webhook_store_sqlite::SqliteStore;

use crate::disk::{Folder, accept, copy, events_in, eventually};
use crate::support::{File, HOUR, arrival, lease, publication, token};

async fn assert_refuses(store: &SqliteStore, cause: &str) {
    for error in [
        store.accept(&[arrival("late")]).await.unwrap_err(),
        store.publish(&[publication(1)]).await.unwrap_err(),
        store.claim(Key::custom(["late"]), token(), HOUR).await.unwrap_err(),
        store.migrate().await.unwrap_err(),
        store.ping().await.unwrap_err(),
    ] {
        assert_eq!(error.kind(), StoreErrorKind::Unavailable);
        assert!(error.to_string().contains(cause), "{cause}: {error}");
    }
}

/// A store with 200 events, half of them in its log, and a `.backup` with the first 10.
async fn running(folder: &Folder) -> SqliteStore {
    accept(&folder.open().await, 0..10).await;
    copy(&folder.file(""), &folder.file(".backup"));
    accept(&folder.open().await, 10..100).await;
    let store = folder.open().await;
    accept(&store, 100..200).await;
    store
}

#[tokio::test]
async fn a_deleted_database_stops_the_store() {
    let folder = Folder::new();
    let store = running(&folder).await;
    fs::remove_file(folder.file("")).unwrap();
    assert_refuses(&store, "webhooks.db\" was deleted").await;
    drop(store);
    assert!(!folder.file("").exists());
}

#[tokio::test]
async fn a_deleted_log_or_index_stops_the_store_and_loses_nothing() {
    for suffixes in [&["-wal"][..], &["-shm"], &["-wal", "-shm"]] {
        let folder = Folder::new();
        let store = running(&folder).await;
        suffixes.iter().for_each(|suffix| fs::remove_file(folder.file(suffix)).unwrap());
        assert_refuses(&store, &format!("{}\" was deleted", suffixes[0])).await;
        drop(store);
        assert_eq!(events_in(&folder.file("")).await, 200);
    }
}

#[tokio::test]
async fn a_new_store_watches_its_log_too() {
    let folder = Folder::new();
    let store = folder.open().await;
    accept(&store, 0..10).await;
    fs::remove_file(folder.file("-wal")).unwrap();
    assert_refuses(&store, "-wal\" was deleted").await;
    drop(store);
    assert_eq!(events_in(&folder.file("")).await, 10);
}

#[tokio::test]
async fn a_deleted_log_is_saved_without_a_call_or_a_clean_stop() {
    let folder = Folder::new();
    let _store = running(&folder).await;
    let log = fs::File::open(folder.file("-wal")).unwrap();
    fs::remove_file(folder.file("-wal")).unwrap();
    eventually(async || log.metadata().unwrap().len() == 0).await;
    copy(&folder.file(""), &folder.file(".copy"));
    assert_eq!(events_in(&folder.file(".copy")).await, 200);
}

#[tokio::test]
async fn a_backup_that_is_moved_into_place_stops_the_store_and_stays_sound() {
    let folder = Folder::new();
    let store = running(&folder).await;
    fs::hard_link(folder.file(""), folder.file(".old")).unwrap();
    fs::rename(folder.file(".backup"), folder.file("")).unwrap();
    assert_refuses(&store, "webhooks.db\" was replaced").await;
    drop(store);
    assert_eq!(events_in(&folder.file("")).await, 10);
    assert_eq!(events_in(&folder.file(".old")).await, 200);
}

#[tokio::test]
async fn a_backup_that_is_copied_over_the_database_stops_the_store() {
    let folder = Folder::new();
    let store = running(&folder).await;
    copy(&folder.file(".backup"), &folder.file(""));
    assert_refuses(&store, "webhooks.db\" was overwritten").await;
}

#[tokio::test]
async fn a_log_that_is_cut_short_stops_the_store_and_spares_the_database() {
    let folder = Folder::new();
    let store = running(&folder).await;
    fs::File::create(folder.file("-wal")).unwrap();
    store.accept(&[arrival("late")]).await.unwrap_err();
    store.ping().await.unwrap_err();
    drop(store);
    copy(&folder.file(""), &folder.file(".copy"));
    assert_eq!(events_in(&folder.file(".copy")).await, 100);
}

#[tokio::test]
async fn a_commit_is_not_acknowledged_if_the_file_went_during_its_transaction() {
    let folder = Folder::new();
    let (store, path) = (running(&folder).await, folder.file(""));
    let work: TransactionWork<SqliteConnection> =
        Box::new(|_| Box::pin(async { Ok(fs::remove_file(path)?) }));
    let lease = lease(&store, 1).await[0].lease;
    assert!(store.handle_in_transaction(lease, work).await.unwrap_err().may_have_happened());
}

#[tokio::test]
async fn a_vacuum_is_not_taken_for_a_replacement() {
    let file = File::migrated().await;
    for id in 0..3 {
        file.run("INSERT INTO effects VALUES (zeroblob(1000000))").await;
        let later = crate::support::patient().open(&file.path).await.unwrap();
        file.run("DELETE FROM effects; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").await;
        for store in [&file.store, &later] {
            accept(store, id..id + 1).await;
            store.ping().await.unwrap();
        }
    }
}
