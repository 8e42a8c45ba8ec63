//! From format 1 to format 2, beside its users.

use std::fs;

use futures_util::future::try_join_all;
use sqlx::{AssertSqlSafe, Executor};
use webhook_core::store::{Inbox, Store};
use webhook_testkit::servers::{PgBouncer, Postgres};

use crate::migrations::layout;
use crate::support::{Db, arrival, lease, patient};

/// What a process of format 1 sends to accept an event. It gives up on a lock after a second.
const OLD_ACCEPT: &str = "
    SET LOCAL statement_timeout = '1s';
    SELECT webhook_kit.inbox_accept_one(sha256(random()::text::bytea), '', 'shop', 'request', NULL,
        NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', '{}')";

fn format_1() -> String {
    let files = "tables accept lease settle claim history outbox_tables endpoints publish dispatch \
                 outbox_settle outbox_history prune erase";
    let read = |name| fs::read_to_string(format!("migrations/0001/{name}.sql")).unwrap();
    let sql = String::from_iter(files.split(' ').map(read));
    let sql =
        sql.replace("{schema}", "webhook_kit").replace("{search_settings}", "{function_settings}");
    format!(
        "CREATE SCHEMA webhook_kit;
         CREATE TABLE webhook_kit.store_migrations (
            version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());
         INSERT INTO webhook_kit.store_migrations VALUES (1);
         {}",
        sql.replace("{function_settings}", "LANGUAGE plpgsql")
    )
}

async fn in_format_1() -> Db {
    let db = Db::empty().await;
    db.run(&format_1()).await;
    db.run(OLD_ACCEPT).await;
    db
}

/// Waits until a statement of the migration's shows.
async fn until_migration_runs(db: &Db, statement: &str) {
    let sessions = format!(
        "pg_stat_activity WHERE datname = current_database() AND application_name = 'webhook-kit'
         AND query LIKE '%{statement}%'"
    );
    db.until(&sessions, 1).await;
}

#[tokio::test]
async fn many_stores_upgrade_at_once_to_what_a_new_store_has() {
    let db = in_format_1().await;
    assert!(db.store.ping().await.unwrap_err().to_string().contains("migrate"));
    try_join_all((0..4).map(|_| db.store.migrate())).await.unwrap();
    assert_eq!(layout(&db), layout(&Db::migrated().await));
    assert_eq!(lease(&db.store, 9).await.len(), 1);
}

#[tokio::test]
async fn the_exported_sql_upgrades_and_so_does_a_store_behind_a_pooler() {
    let (by_hand, pooled) = (in_format_1().await, in_format_1().await);
    by_hand.run(&patient().migration_sql().unwrap()).await;
    let pooler = PgBouncer::start(pooled.database.url());
    let store = patient().legacy_pooler(true).connect(pooler.url()).await.unwrap();
    store.migrate().await.unwrap();
    assert_eq!(layout(&by_hand), layout(&pooled));
}

#[tokio::test]
async fn an_upgrade_waits_for_a_dump_while_writers_go_on_and_survives_being_stopped() {
    let db = in_format_1().await;
    let mut dump =
        db.application.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ").await.unwrap();
    dump.execute("SELECT FROM webhook_kit.inbox_queue, webhook_kit.endpoints").await.unwrap();

    // The first try is stopped while its index waits for the dump's snapshot, and leaves it invalid.
    tokio::select! {
        result = db.store.migrate() => panic!("it cannot have finished: {result:?}"),
        () = async { db.until_blocked(1).await; db.run(OLD_ACCEPT).await } => {}
    }
    db.run(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE datname = current_database() AND query LIKE 'CREATE INDEX CONCURRENTLY%'",
    )
    .await;
    dump.commit().await.unwrap();
    assert_eq!(db.count("pg_index WHERE NOT indisvalid").await, 1);

    // A reader with no snapshot lets the indexes through, and keeps the last step waiting.
    let mut reader = db.application.begin().await.unwrap();
    reader.execute("LOCK webhook_kit.inbox_queue IN ACCESS SHARE MODE").await.unwrap();
    let writing = async {
        until_migration_runs(&db, "pg_locks").await;
        for _ in 0..20 {
            db.run(OLD_ACCEPT).await;
        }
        reader.commit().await.unwrap();
    };
    tokio::join!(db.store.migrate(), writing).0.unwrap();
    assert_eq!(db.count("pg_index WHERE NOT indisvalid").await, 0);
    assert_eq!(lease(&db.store, 99).await.len(), 22);
}

#[tokio::test]
async fn an_upgrade_lets_the_index_of_a_killed_one_finish() {
    const INDEX: &str = "SELECT 'webhook_kit.inbox_outcomes_expiry'::regclass::oid";
    let db = in_format_1().await;
    let mut dump =
        db.application.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ").await.unwrap();
    dump.execute("SELECT FROM webhook_kit.inbox_queue").await.unwrap();
    tokio::select! {
        result = db.store.migrate() => panic!("it cannot have finished: {result:?}"),
        () = db.until_blocked(1) => {}
    }
    let half_built = db.database.sql(INDEX);

    let dumping = async {
        until_migration_runs(&db, "pg_stat_activity").await;
        dump.commit().await.unwrap();
    };
    tokio::join!(db.store.migrate(), dumping).0.unwrap();
    assert_eq!(db.database.sql(INDEX), half_built);
}

#[tokio::test]
async fn the_last_step_gives_its_locks_up_and_tries_again() {
    let db = in_format_1().await;
    let lock = "LOCK webhook_kit.inbox_outcomes IN ACCESS SHARE MODE";
    // The migration's own lock on the schema holds it back after it has looked for long readers.
    let mut gate = db.application.begin().await.unwrap();
    gate.execute("SELECT pg_advisory_xact_lock(x'776562686f6f6b73'::bigint)").await.unwrap();
    let interfering = async {
        db.until("pg_locks l JOIN pg_stat_activity a USING (pid) WHERE NOT granted AND locktype = 'advisory' AND datname = current_database()", 1).await;
        let mut reader = db.application.begin().await.unwrap();
        reader.execute(lock).await.unwrap();
        gate.commit().await.unwrap();
        // It looks for long readers again only after it has failed to get the locks.
        until_migration_runs(&db, "pg_locks").await;
        db.run(OLD_ACCEPT).await;
        reader.commit().await.unwrap();
    };
    tokio::join!(db.store.migrate(), interfering).0.unwrap();
    assert_eq!(lease(&db.store, 9).await.len(), 2);
}

#[tokio::test]
async fn a_process_of_format_1_is_shut_out() {
    let calls = [
        OLD_ACCEPT,
        "SELECT webhook_kit.inbox_accept('{}', '{}', '{}', '{}', '{}', '{}', '{}', '{}', '{}', '{}',
            '{}', '{}', '{}', '{}', '{}')",
        "SELECT webhook_kit.inbox_lease('t', '{}', 1, 1, 1, '', false)",
        "SELECT webhook_kit.inbox_replay('{}')",
        "SELECT webhook_kit.inbox_erase('{}')",
        "SELECT webhook_kit.inbox_prune_events('shop', 0, 1)",
        "SELECT webhook_kit.inbox_prune_payloads('shop', 0, 1)",
        "SELECT webhook_kit.dedup_claim('k', NULL, 1)",
        "SELECT webhook_kit.outbox_publish('{}', '{}', '{}', '{}', '{}', '{}', '{}', '{}', '{}')",
        "SELECT webhook_kit.outbox_lease('t', '{}', '{}', 1, 1, false)",
        "SELECT webhook_kit.outbox_prune(0, 1)",
        "SELECT (endpoint).url FROM webhook_kit.endpoint_create('e', '', '', '{}', '', '', 9) endpoint",
        "UPDATE webhook_kit.endpoints SET url = ''",
        "SELECT version FROM webhook_kit.store_migrations",
    ];
    let db = in_format_1().await;
    for call in calls {
        db.run(call).await;
    }
    db.store.migrate().await.unwrap();
    for call in calls {
        assert!(db.application.execute(AssertSqlSafe(call)).await.is_err(), "{call}");
    }
}

#[tokio::test]
async fn the_roles_of_format_1_keep_their_rights_whoever_upgrades() {
    let server = Postgres::start();
    server.sql(&format!(
        "CREATE ROLE owner; CREATE ROLE app LOGIN PASSWORD 'tulip';
         GRANT CREATE ON DATABASE postgres TO owner;
         ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
         SET ROLE owner; {};
         GRANT USAGE ON SCHEMA webhook_kit TO app;
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA webhook_kit TO app;
         GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA webhook_kit TO app;
         GRANT USAGE ON ALL SEQUENCES IN SCHEMA webhook_kit TO app",
        format_1()
    ));
    let url = format!("postgres://app:tulip@127.0.0.1:{}/postgres", server.port());
    let app = patient().connect(url).await.unwrap();
    assert!(app.migrate().await.unwrap_err().to_string().contains("owner"));

    patient().connect(server.url()).await.unwrap().migrate().await.unwrap();
    app.migrate().await.unwrap();
    app.accept(&[arrival("a")]).await.unwrap();
    assert_eq!(lease(&app, 9).await.len(), 1);
    let owners = "SELECT DISTINCT tableowner FROM pg_tables WHERE schemaname = 'webhook_kit'";
    assert_eq!(server.sql(owners), "owner");
}
