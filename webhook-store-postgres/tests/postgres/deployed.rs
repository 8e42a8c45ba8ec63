//! Servers as they are hosted, moved and neglected.

use std::os::unix::fs::PermissionsExt;

use sqlx::Executor;
use webhook_core::store::{Accepted, Inbox, Outbox, Store, StoreErrorKind};
use webhook_testkit::servers::Postgres;

use crate::migrations::documented_grants;
use crate::sending::{create_endpoint, lease_deliveries, publication};
use crate::support::{Db, arrival, lease, patient};

#[tokio::test]
async fn urls_that_work_in_psql_work() {
    let sockets = tempfile::tempdir_in("/tmp").unwrap();
    // Under root, the server is another user.
    std::fs::set_permissions(&sockets, PermissionsExt::from_mode(0o777)).unwrap();
    let folder = sockets.path().to_str().unwrap();
    let server = Postgres::start_with(&[("unix_socket_directories", folder)]);
    server.sql("CREATE USER \"app.ref\" PASSWORD 'a+b#c?d'");
    let (port, encoded) = (server.port(), folder.replace('/', "%2F"));
    for rest in [
        format!("app.ref:a+b#c?d@/postgres?host={folder}&port={port}"),
        format!("app.ref:a+b#c?d@:{port}/postgres?host={folder}&sslmode=require"),
        format!("app.ref:a%2Bb%23c%3Fd@{encoded}:{port}/postgres"),
        format!("127.0.0.1:{port}?user=app.ref&password=a+b#c%3Fd&dbname=postgres"),
        format!(
            "app.ref:a+b#c?d@%2Fmissing,127.0.0.1:{port}/postgres?target_session_attrs=read-write"
        ),
        format!("app.ref:a+b#c?d@/postgres?host=/missing,{folder}&port={port}"),
    ] {
        let url = format!("postgresql://{rest}");
        let by_psql = Postgres::psql().args(["-Xw", "-c", "SELECT", "-d", &url]).output().unwrap();
        assert!(by_psql.status.success(), "{rest}: {by_psql:?}");
        patient().connect(&url).await.unwrap_or_else(|error| panic!("{rest}: {error}"));
    }
}

#[tokio::test]
async fn of_several_hosts_the_store_follows_the_primary() {
    let primary = Postgres::start_with(&[("fsync", "off")]);
    patient().connect(primary.url()).await.unwrap().migrate().await.unwrap();
    let standby = primary.start_standby();
    let url = primary.url().replace('@', &format!("@127.0.0.1:{},", standby.port()));
    let store = patient().connect(url).await.unwrap();
    store.accept(&[arrival("a")]).await.unwrap();

    primary.stop_immediately();
    let error = store.ping().await.unwrap_err().to_string();
    assert!(error.contains("it is a standby") && error.contains("refused"), "{error}");
    standby.sql("SELECT pg_promote()");
    assert_eq!(store.accept(&[arrival("b")]).await.unwrap(), [Accepted::Stored]);
}

#[tokio::test]
async fn pgbouncer_true_means_a_legacy_pooler() {
    let db = Db::migrated().await;
    let store = patient().connect(format!("{}?pgbouncer=true", db.database.url())).await.unwrap();
    assert!(!crate::pooler::caches_statements(&store, "a").await);
}

#[tokio::test]
async fn after_the_disk_was_full_a_ping_succeeds_only_once_there_is_room_and_stores_nothing() {
    let db = Db::migrated().await;
    let position =
        || db.database.sql("SELECT last_value FROM webhook_kit.inbox_events_sequence_seq");
    db.store.ping().await.unwrap();
    let after_the_first = position();
    db.store.ping().await.unwrap();
    assert_eq!(position(), after_the_first);

    db.run(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN RAISE disk_full; END $$;
         CREATE TRIGGER no_room BEFORE INSERT ON webhook_kit.inbox_events
             FOR EACH ROW EXECUTE FUNCTION no_room()",
    )
    .await;
    assert_eq!(db.store.accept(&[arrival("a")]).await.unwrap_err().kind(), StoreErrorKind::Full);
    for _ in 0..2 {
        assert_eq!(db.store.ping().await.unwrap_err().kind(), StoreErrorKind::Full);
    }
    db.run("DROP FUNCTION no_room CASCADE").await;
    db.store.ping().await.unwrap();
    assert_eq!(
        db.count("webhook_kit.inbox_events").await + db.count("webhook_kit.inbox_queue").await,
        0
    );
}

#[tokio::test]
async fn sequences_that_a_move_left_behind_are_mended_by_any_role() {
    let server = Postgres::start_with(&[("fsync", "off")]);
    let owner = patient().connect(server.url()).await.unwrap();
    owner.migrate().await.unwrap();
    server.sql("CREATE ROLE app LOGIN PASSWORD 'tulip'");
    server.sql(documented_grants());
    let url = format!("postgres://app:tulip@127.0.0.1:{}/postgres", server.port());
    let app = patient().connect(url).await.unwrap();
    create_endpoint(&owner, "main").await;
    let add = async |id: &str| {
        assert_eq!(owner.accept(&[arrival(id)]).await.unwrap(), [Accepted::Stored]);
        assert_eq!(owner.publish(&[publication(id)]).await.unwrap(), [Accepted::Stored]);
    };
    add("a").await;
    add("b").await;
    // A finished delivery has left the table that its number came from.
    server.sql(
        "WITH done AS (DELETE FROM webhook_kit.outbox_queue RETURNING *)
         INSERT INTO webhook_kit.outbox_outcomes
         SELECT sequence, event, published_at, now(), false, false, 'delivered', endpoint_id, tenant FROM done",
    );

    for (store, id) in [(&owner, "c"), (&app, "d")] {
        server.sql("SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'");
        store.migrate().await.unwrap();
        add(id).await;
        create_endpoint(&owner, id).await;
    }
    assert_eq!(server.sql("SELECT min(sequence) FROM webhook_kit.outbox_queue"), "3");
    assert_eq!((lease(&app, 9).await.len(), lease_deliveries(&app).await.len()), (4, 3));
}

#[tokio::test]
async fn an_encoding_that_lacks_characters_is_named_at_the_start() {
    let server = Postgres::start_with(&[("fsync", "off")]);
    server.sql("CREATE DATABASE postgres_old ENCODING 'WIN1252' TEMPLATE template0");
    let url = format!("{}_old", server.url());
    let store = patient().connect(&url).await.unwrap();
    let error = store.migrate().await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Misconfigured);
    assert!(error.to_string().contains("encoding is WIN1252"), "{error}");

    // A store that is there already must still open.
    let mut by_hand = <sqlx::PgConnection as sqlx::Connection>::connect(&url).await.unwrap();
    by_hand.execute(sqlx::AssertSqlSafe(patient().migration_sql().unwrap())).await.unwrap();
    store.migrate().await.unwrap();
    let hazards = store.hazards().await.unwrap();
    assert_eq!(Vec::from_iter(hazards.iter().map(|it| it.kind)), ["fsync", "encoding"]);
}

#[tokio::test]
async fn an_old_transaction_is_a_hazard_also_to_a_role_that_cannot_see_its_start() {
    let server = Postgres::start();
    patient().connect(server.url()).await.unwrap().migrate().await.unwrap();
    server.sql("CREATE ROLE app LOGIN PASSWORD 'tulip'");
    let url = format!("postgres://app:tulip@127.0.0.1:{}/postgres", server.port());
    let store = patient().connect(url).await.unwrap();
    let mut idler = <sqlx::PgConnection as sqlx::Connection>::connect(server.url()).await.unwrap();
    idler.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await.unwrap();
    assert_eq!(store.hazards().await.unwrap(), []);

    server
        .sql("DO $$ BEGIN FOR i IN 1..10001 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$");
    assert_eq!(store.hazards().await.unwrap()[0].kind, "old_transaction");
    idler.execute("COMMIT").await.unwrap();
    assert_eq!(store.hazards().await.unwrap(), []);
}

#[tokio::test]
async fn large_payloads_are_compressed_with_lz4() {
    let (db, payload) = (Db::migrated().await, webhook_core::Bytes::from("abc".repeat(4000)));
    let mut arrivals = ["a", "b", "c"].map(arrival);
    arrivals.iter_mut().for_each(|arrival| arrival.payload = payload.clone());
    db.store.accept(&arrivals[..1]).await.unwrap();
    db.store.accept(&arrivals[1..]).await.unwrap();
    let mut published = publication("a");
    published.event.payload = payload;
    db.store.publish(&[published]).await.unwrap();
    for (table, count) in [("inbox_events", 3), ("outbox_events", 1)] {
        let with_lz4 = format!("webhook_kit.{table} WHERE pg_column_compression(payload) = 'lz4'");
        assert_eq!(db.count(&with_lz4).await, count);
    }
}
