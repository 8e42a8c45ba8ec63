//! What a clean stop leaves.

use std::sync::Barrier;

use tokio::runtime::Builder;
use webhook_core::store::{Inbox, InboxFilter, Page, Store, Tenants};
use webhook_store_sqlite::SqliteStore;

use crate::disk::{Folder, accept, copy, events_in};
use crate::support::{File, arrival};

fn assert_one_file(folder: &Folder) {
    for suffix in ["-wal", "-shm"] {
        assert!(!folder.file(suffix).exists(), "{suffix} is left");
    }
}

async fn read(store: &SqliteStore) {
    store.ping().await.unwrap();
    store.list_events(&InboxFilter::new(Tenants::All), Page::first(9)).await.unwrap();
}

#[tokio::test]
async fn a_dropped_store_can_be_copied_and_restored_at_once() {
    let folder = Folder::new();
    for (ids, backup) in [(0..10, ".first"), (10..200, ".second")] {
        let store = folder.open().await;
        accept(&store, ids).await;
        read(&store).await;
        drop(store);
        assert_one_file(&folder);
        copy(&folder.file(""), &folder.file(backup));
    }
    assert_eq!(events_in(&folder.file(".second")).await, 200);
    copy(&folder.file(".first"), &folder.file(""));
    assert_eq!(events_in(&folder.file("")).await, 10);
}

/// This is what returning from `#[tokio::main]` does.
#[test]
fn a_runtime_that_ends_amid_calls_leaves_one_file() {
    for round in 0..10 {
        let folder = Folder::new();
        let builder = [Builder::new_current_thread, Builder::new_multi_thread][round % 2];
        builder().enable_all().build().unwrap().block_on(async {
            let store = folder.open().await;
            let (writing, reading) = (store.clone(), store.clone());
            tokio::spawn(async move {
                for id in 100.. {
                    accept(&writing, id..id + 1).await;
                }
            });
            tokio::spawn(async move {
                loop {
                    read(&reading).await;
                }
            });
            accept(&store, 0..10).await;
            read(&store).await;
        });
        assert_one_file(&folder);
        let runtime = builder().enable_all().build().unwrap();
        assert!(runtime.block_on(events_in(&folder.file(""))) >= 10);
    }
}

#[tokio::test]
async fn two_stores_that_stop_together_leave_one_file() {
    for _ in 0..5 {
        let (folder, together) = (Folder::new(), &Barrier::new(2));
        let stores = [folder.open().await, folder.open().await];
        std::thread::scope(|scope| {
            for store in stores {
                scope.spawn(move || {
                    together.wait();
                    drop(store);
                });
            }
        });
        assert_one_file(&folder);
    }
}

#[tokio::test]
async fn the_file_is_whole_though_the_application_keeps_it_open() {
    let file = File::migrated().await;
    accept(&file.store, 0..10).await;
    drop(file.store);
    let backup = file.path.with_extension("backup");
    copy(&file.path, &backup);
    assert_eq!(events_in(&backup).await, 10);
}

#[tokio::test]
async fn close_ends_every_clone() {
    let folder = Folder::new();
    let store = folder.open().await;
    accept(&store, 0..10).await;
    store.clone().close().await.unwrap();
    store.close().await.unwrap();
    for error in [store.ping().await.unwrap_err(), store.accept(&[arrival("a")]).await.unwrap_err()]
    {
        assert!(error.to_string().contains("has been closed"), "{error}");
    }
    assert_one_file(&folder);
    assert_eq!(events_in(&folder.file("")).await, 10);
}

#[tokio::test]
async fn close_says_when_a_reader_keeps_writes_in_the_log() {
    let file = File::migrated().await;
    let mut reader = file.application.begin().await.unwrap();
    sqlx::query("SELECT * FROM effects").fetch_all(&mut *reader).await.unwrap();
    accept(&file.store, 0..10).await;
    let error = file.store.close().await.unwrap_err();
    assert!(error.to_string().contains("still in its -wal"), "{error}");
}
