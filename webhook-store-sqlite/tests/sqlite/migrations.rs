use webhook_core::Key;
use webhook_core::store::{DedupStore, Inbox, Store, StoreErrorKind};
use webhook_store_sqlite::SqliteStore;

use crate::support::{File, HOUR, arrival, lease, patient, request, token};

async fn layout(file: &File) -> Vec<String> {
    let query = sqlx::query_scalar(
        "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL
         UNION ALL SELECT 'format ' || format FROM webhook_migrations ORDER BY 1",
    );
    query.fetch_all(&file.application).await.unwrap()
}

#[tokio::test]
async fn an_unmigrated_store_says_to_migrate_and_then_works() {
    let file = File::empty(patient()).await;
    for error in [
        file.store.ping().await.unwrap_err(),
        file.store.accept(&[arrival("a")]).await.unwrap_err(),
        file.store.lease_events(&request(1)).await.unwrap_err(),
        file.store.claim(Key::custom(["a"]), token(), HOUR).await.unwrap_err(),
    ] {
        assert_eq!(error.kind(), StoreErrorKind::Misconfigured);
        assert!(error.to_string().contains("migrate"), "{error}");
    }
    file.store.migrate().await.unwrap();
    file.store.ping().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn many_stores_open_and_migrate_a_new_file_at_once() {
    for _ in 0..5 {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new.db");
        let start = |number: u32| {
            let path = path.clone();
            tokio::spawn(async move {
                let store = patient().open(path).await.unwrap();
                store.migrate().await.unwrap();
                store.accept(&[arrival(&number.to_string())]).await.unwrap();
            })
        };
        futures_util::future::try_join_all((0..8).map(start)).await.unwrap();
        assert_eq!(lease(&SqliteStore::open(&path).await.unwrap(), 99).await.len(), 8);
    }
}

#[tokio::test]
async fn the_exported_sql_equals_migrating() {
    let (migrated, by_hand) = (File::empty(patient()).await, File::empty(patient()).await);
    migrated.store.migrate().await.unwrap();
    by_hand.run(&SqliteStore::migration_sql()).await;
    by_hand.store.ping().await.unwrap();
    by_hand.store.migrate().await.unwrap();
    assert_eq!(layout(&by_hand).await, layout(&migrated).await);
}

#[tokio::test]
async fn migrating_again_keeps_events_and_the_applications_ledger_and_refuses_a_later_format() {
    let file = File::empty(patient()).await;
    file.run("CREATE TABLE _sqlx_migrations (version); INSERT INTO _sqlx_migrations VALUES (1)")
        .await;
    file.store.migrate().await.unwrap();
    file.store.accept(&[arrival("a")]).await.unwrap();
    file.store.migrate().await.unwrap();
    assert_eq!((lease(&file.store, 9).await.len(), file.count("_sqlx_migrations").await), (1, 1));

    file.run("INSERT INTO webhook_migrations (format) VALUES (3)").await;
    for error in [file.store.migrate().await.unwrap_err(), file.store.ping().await.unwrap_err()] {
        assert!(error.to_string().contains("a later release"), "{error}");
    }
}

#[tokio::test]
async fn an_upgrade_carries_on_from_its_indexes_and_shuts_format_1_out() {
    let calls = [
        "SELECT max(version) FROM webhook_migrations",
        "SELECT payload FROM webhook_inbox_events",
        "SELECT payload FROM webhook_outbox_events",
        "SELECT expires_at FROM webhook_dedup_keys",
        "SELECT url FROM webhook_endpoints",
    ];
    let (file, script) = (File::empty(patient()).await, SqliteStore::migration_sql());
    file.run(script.split_once("-- Migration 2").unwrap().0).await;
    file.run(include_str!("../../migrations/0002/indexes.sql")).await;
    for call in calls {
        file.run(call).await;
    }
    assert!(file.store.ping().await.unwrap_err().to_string().contains("migrate"));

    file.store.migrate().await.unwrap();
    for call in calls {
        assert!(sqlx::query(call).execute(&file.application).await.is_err(), "{call}");
    }
    let new = File::empty(patient()).await;
    new.store.migrate().await.unwrap();
    assert_eq!(layout(&file).await, layout(&new).await);
}
