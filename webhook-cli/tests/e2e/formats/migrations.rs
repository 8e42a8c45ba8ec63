//! A store never applies a migration twice, so an edit would reach new stores only.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use webhook_kit::testkit::servers::Database;
use webhook_kit::{Key, PostgresStore, SqliteStore};

use super::fixture::{file, restore};

const RULE: &str = "a released migration never changes; a new one adds its fixtures";

/// The digest of a file of the workspace, or of a folder's files.
fn digest(path: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
    let mut files = match fs::read_dir(&path) {
        Ok(entries) => Vec::from_iter(entries.map(|entry| entry.unwrap().path())),
        Err(_) => vec![path],
    };
    files.sort();
    Key::custom(files.iter().map(|file| fs::read(file).unwrap())).to_string()
}

#[test]
fn released_migrations_are_pinned() {
    let released = [
        (
            "webhook-store-sqlite/migrations/0001_tables.sql",
            "46075e5bb0a2e7c8c7bc33365628a2f5650610c5598a8b80c636230dd4284177",
        ),
        (
            "webhook-store-sqlite/migrations/0002",
            "444ac5594247ce5d68d1684525642964c7a4492e7edba9ad49028fead70147d8",
        ),
        (
            "webhook-store-postgres/migrations/0001",
            "c5b6e551a8c647754abe61996d182429cf10f23d3f0ea20c2a8609c15f285111",
        ),
        (
            "webhook-store-postgres/migrations/0002",
            "49f8ecbc06b10709debffe260ad17bfd79e46b634352c511bd88fdb47c74218f",
        ),
    ];
    let found = released.map(|(path, _)| digest(path));
    assert_eq!(found, released.map(|(_, digest)| digest), "{RULE}");
}

/// The fixtures hold the whole schema as their release made it, with its functions and indexes.
#[track_caller]
fn assert_same_schema(fixture: Vec<String>, new: Vec<String>) {
    let [fixture, new] = [fixture, new].map(BTreeSet::from_iter);
    let differences = Vec::from_iter(fixture.symmetric_difference(&new));
    assert!(!new.is_empty() && differences.is_empty(), "{RULE}: {differences:#?}");
}

#[tokio::test]
async fn a_new_sqlite_store_has_the_schema_of_the_newest_fixture() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let store = SqliteStore::open(&path).await.unwrap();
    store.migrate().await.unwrap();
    let schema = async |options: SqliteConnectOptions| {
        let query = sqlx::query_scalar("SELECT sql FROM sqlite_schema WHERE sql NOT NULL");
        query.fetch_all(&mut options.connect().await.unwrap()).await.unwrap()
    };
    let fixture = SqliteConnectOptions::new().filename(file(2, "sqlite.sqlite3"));
    let fixture = schema(fixture.read_only(true).immutable(true)).await;
    assert_same_schema(fixture, schema(SqliteConnectOptions::new().filename(&path)).await);
}

#[tokio::test]
async fn a_new_postgres_store_has_the_schema_of_the_newest_fixture() {
    const SCHEMA: &str = "
        SELECT concat_ws(' ', oid::regprocedure, md5(pg_get_functiondef(oid))) FROM pg_proc
        WHERE pronamespace = 'webhook_kit'::regnamespace
        UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'webhook_kit'
        UNION ALL SELECT concat_ws(' ', table_name, column_name, udt_name, is_nullable, column_default)
        FROM information_schema.columns WHERE table_schema = 'webhook_kit'";
    let (fixture, new) = (restore(&file(2, "postgres.sql")).await, Database::create());
    PostgresStore::connect(new.url()).await.unwrap().migrate().await.unwrap();
    let schema = |database: &Database| database.sql(SCHEMA).lines().map(str::to_owned).collect();
    assert_same_schema(schema(&fixture), schema(&new));
}
