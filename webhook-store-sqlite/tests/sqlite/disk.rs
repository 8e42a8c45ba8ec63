//! A database as its files show it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection};
use tempfile::TempDir;
use webhook_core::store::Inbox;
use webhook_store_sqlite::SqliteStore;
use webhook_testkit::TestEvent;

use crate::support::patient;

/// A folder in which nothing has the database open but the stores of the test.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The database's path, with this at its end.
    pub(crate) fn file(&self, suffix: &str) -> PathBuf {
        self.0.path().join(format!("webhooks.db{suffix}"))
    }

    pub(crate) async fn open(&self) -> SqliteStore {
        let store = patient().open(self.file("")).await.unwrap();
        store.migrate().await.unwrap();
        store
    }
}

pub(crate) async fn accept(store: &SqliteStore, ids: Range<u32>) {
    let event = |n: u32| TestEvent::new("shop", n.to_string()).payload(vec![b'x'; 4096]).arrival();
    store.accept(&Vec::from_iter(ids.map(event))).await.unwrap();
}

/// Another process copies, because closing the database here would drop SQLite's locks.
pub(crate) fn copy(from: &Path, to: &Path) {
    assert!(std::process::Command::new("cp").args([from, to]).status().unwrap().success());
}

/// Counts the events in a database, which must be sound.
pub(crate) async fn events_in(path: &Path) -> u32 {
    let mut database = SqliteConnectOptions::new().filename(path).connect().await.unwrap();
    let check = sqlx::query_scalar::<_, String>("PRAGMA integrity_check");
    assert_eq!(check.fetch_all(&mut database).await.unwrap(), ["ok"]);
    let count = sqlx::query_scalar("SELECT count(*) FROM webhook_inbox_events");
    let count = count.fetch_one(&mut database).await.unwrap();
    database.close().await.unwrap();
    count
}

pub(crate) async fn eventually(mut is_so: impl AsyncFnMut() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(60);
    while !is_so().await {
        assert!(Instant::now() < give_up, "it never happened");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
