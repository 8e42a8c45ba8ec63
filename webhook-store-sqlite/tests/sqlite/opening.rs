use webhook_core::store::{Inbox, Store, StoreErrorKind};
use webhook_store_sqlite::SqliteStore;

use crate::support::arrival;

#[tokio::test]
async fn a_url_creates_the_file_and_events_outlive_the_store() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!(" sqlite://{}/my%20hooks.db\n", folder.path().display());
    let store = SqliteStore::connect(&url).await.unwrap();
    store.migrate().await.unwrap();
    store.accept(&[arrival("a")]).await.unwrap();
    drop(store);

    let store = SqliteStore::open(folder.path().join("my hooks.db")).await.unwrap();
    store.ping().await.unwrap();
    assert_eq!(crate::support::lease(&store, 9).await[0].event.event_id(), Some("a"));
}

#[tokio::test]
async fn a_url_that_cannot_work_is_refused_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| format!("sqlite://{}/{name}", folder.path().display());
    std::fs::write(folder.path().join("notes.txt"), "not a database ".repeat(99)).unwrap();
    for (url, cause) in [
        ("sqlite::memory:".into(), "in-memory"),
        ("sqlite://:memory:".into(), "in-memory"),
        ("sqlite:file::memory:".into(), "in-memory"),
        (at("a.db?mode=memory"), "in-memory"),
        (at("a.db?mode=ro"), "read-only"),
        (at("a.db?colour=red"), "colour"),
        (at("missing/a.db"), "missing/a.db"),
        (at("notes.txt"), "not a database"),
        ("sqlite:file:a.db".into(), "name the file by its path"),
        ("sqlite://".into(), "no database file"),
        ("postgres://ann:tulip-42@127.0.0.1/db".into(), "starts with sqlite://"),
    ] {
        let error = SqliteStore::connect(&url).await.unwrap_err();
        assert_eq!(error.kind(), StoreErrorKind::Misconfigured, "{url}");
        assert!(error.to_string().contains(cause), "{url}: {error}");
        assert!(!format!("{error:?}").contains("tulip-42"));
    }
    assert!(SqliteStore::open(":memory:").await.unwrap_err().to_string().contains("in-memory"));
}

#[tokio::test]
async fn opening_flushes_what_an_earlier_process_left_in_the_log() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hooks.db");
    let earlier = SqliteStore::open(&path).await.unwrap();
    earlier.migrate().await.unwrap();
    let size = || std::fs::metadata(&path).unwrap().len();
    let before = size();
    let _later = SqliteStore::open(&path).await.unwrap();
    assert!(size() > before);
}
