use futures_util::future::try_join_all;
use webhook_core::Key;
use webhook_core::store::{Accepted, DedupStore, Inbox, Store, StoreErrorKind};
use webhook_store_postgres::PostgresStore;
use webhook_testkit::servers::{Database, Postgres};

use crate::support::{Db, HOUR, arrival, lease, patient, request, token};

/// What the manual says to grant to the role `app`.
pub(crate) fn documented_grants() -> &'static str {
    let manual = include_str!("../../../docs/stores.md");
    let from_there = &manual[manual.find("GRANT USAGE ON SCHEMA").unwrap()..];
    from_there.split_once("```").unwrap().0
}

pub(crate) fn layout(db: &Db) -> String {
    db.database.sql(
        "SELECT concat_ws(' ', table_name, column_name, data_type) FROM information_schema.columns
         WHERE table_schema = 'webhook_kit'
         UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'webhook_kit'
         UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc
         WHERE pronamespace = 'webhook_kit'::regnamespace
         UNION ALL SELECT 'format ' || format FROM webhook_kit.store_migrations ORDER BY 1",
    )
}

#[tokio::test]
async fn an_unmigrated_store_says_to_migrate_and_then_works() {
    let db = Db::empty().await;
    for error in [
        db.store.ping().await.unwrap_err(),
        db.store.accept(&[arrival("a")]).await.unwrap_err(),
        db.store.lease_events(&request(1)).await.unwrap_err(),
        db.store.claim(Key::custom(["a"]), token(), HOUR).await.unwrap_err(),
    ] {
        assert_eq!(error.kind(), StoreErrorKind::Misconfigured);
        assert!(error.to_string().contains("migrate"), "{error}");
    }
    db.store.migrate().await.unwrap();
    db.store.ping().await.unwrap();
}

#[tokio::test]
async fn many_stores_migrate_at_once_under_any_isolation() {
    let db = Db::with_default("default_transaction_isolation = serializable").await;
    let start = async |_| {
        let store = patient().schema("fresh").connect(db.database.url()).await?;
        store.migrate().await?;
        store.accept(&[arrival("a")]).await
    };
    try_join_all((0..8).map(start)).await.unwrap();
    assert_eq!(db.count("fresh.store_migrations").await, 2);
    assert_eq!(db.count("fresh.inbox_events").await, 1);
}

#[tokio::test]
async fn the_exported_sql_equals_migrating_and_can_run_twice() {
    let (migrated, by_hand) = (Db::migrated().await, Db::empty().await);
    for _ in 0..2 {
        by_hand.database.run_script(&PostgresStore::builder().migration_sql().unwrap());
    }
    by_hand.store.ping().await.unwrap();
    assert_eq!(layout(&by_hand), layout(&migrated));
}

#[tokio::test]
async fn migrating_again_keeps_events_and_the_applications_ledger_and_refuses_a_later_format() {
    let db = Db::empty().await;
    db.run("CREATE TABLE _sqlx_migrations AS SELECT 1 AS version").await;
    db.store.migrate().await.unwrap();
    db.store.accept(&[arrival("a")]).await.unwrap();
    db.store.migrate().await.unwrap();
    assert_eq!((lease(&db.store, 9).await.len(), db.count("_sqlx_migrations").await), (1, 1));

    db.run("INSERT INTO webhook_kit.store_migrations VALUES (3)").await;
    for error in [db.store.migrate().await.unwrap_err(), db.store.ping().await.unwrap_err()] {
        assert!(error.to_string().contains("a later release"), "{error}");
    }
}

#[tokio::test]
async fn schemas_are_apart_and_their_names_are_checked() {
    let database = Database::create();
    for name in ["public", "order", "2nd", &"x".repeat(63)] {
        let store = patient().schema(name).connect(database.url()).await.unwrap();
        store.migrate().await.unwrap();
        assert_eq!(store.accept(&[arrival("a")]).await.unwrap(), [Accepted::Stored]);
    }
    for name in ["", "Hooks", "a.b", "a\"b", "a'b", "pg_hooks", &"x".repeat(64)] {
        let builder = patient().schema(name);
        assert_eq!(builder.migration_sql().unwrap_err().kind(), StoreErrorKind::Misconfigured);
        let error = builder.connect(database.url()).await.unwrap_err();
        assert!(error.to_string().contains("schema's name"), "{error}");
    }
}

#[tokio::test]
async fn a_role_that_cannot_create_anything_runs_on_a_migrated_schema() {
    let server = Postgres::start();
    server.sql("CREATE ROLE app LOGIN PASSWORD 'tulip'");
    let url = format!("postgres://app:tulip@127.0.0.1:{}/postgres", server.port());
    let store = patient().connect(url).await.unwrap();
    assert!(store.migrate().await.unwrap_err().to_string().contains("permission denied"));

    server.sql("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC");
    patient().connect(server.url()).await.unwrap().migrate().await.unwrap();
    server.sql(documented_grants());
    store.migrate().await.unwrap();
    store.accept(&[arrival("a")]).await.unwrap();
    assert_eq!(lease(&store, 9).await.len(), 1);
    store.ping().await.unwrap();
    store.hazards().await.unwrap();

    server.sql("REVOKE INSERT ON webhook_kit.inbox_queue FROM app");
    let error = store.ping().await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Misconfigured);
    assert!(error.to_string().contains("inbox_queue: the role needs the grants"), "{error}");
}
