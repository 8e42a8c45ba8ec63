//! Few connections, and sessions that outlive their calls.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use sqlx::PgConnection;
use webhook_core::Key;
use webhook_core::store::{
    Committed, DedupStore, DueRequest, Inbox, Outbox, Store, TransactionWork, Transactional,
};
use webhook_store_postgres::PostgresStore;
use webhook_testkit::servers::Postgres;

use crate::migrations::documented_grants;
use crate::sending::publication;
use crate::support::{Db, HOUR, MINUTE, arrival, lease, patient, token};

const OURS: &str =
    "pg_stat_activity WHERE datname = current_database() AND application_name = 'few'";

async fn work_at_once(store: &PostgresStore) {
    let round = async |id: usize| {
        store.accept(&[arrival(&id.to_string())]).await?;
        store.publish(&[publication(&id.to_string())]).await?;
        store.due_endpoints(&DueRequest::new(9)).await?;
        let _ = store.claim(Key::custom([id.to_string().as_str()]), token(), HOUR).await?;
        store.ping().await
    };
    try_join_all((0..100).map(round)).await.unwrap();
    let handle = async |leased: webhook_core::store::LeasedEvent| {
        let work: TransactionWork<PgConnection> = Box::new(|_| Box::pin(async { Ok(()) }));
        let committed = store.handle_in_transaction(leased.lease, work).await;
        assert!(matches!(committed, Ok(Committed::Yes)), "{committed:?}");
    };
    assert_eq!(join_all(lease(store, 100).await.into_iter().map(handle)).await.len(), 100);
}

async fn until(server: &Postgres, sql: &str, answer: &str) {
    let waiting = async {
        while server.sql(sql) != answer {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(MINUTE, waiting).await.unwrap();
}

#[tokio::test]
async fn five_connections_serve_every_purpose() {
    let db = Db::empty().await;
    let url = format!("{}?application_name=few", db.database.url());
    let too_few = patient().total_connections(4).connect(&url).await.unwrap_err();
    assert!(too_few.to_string().contains("at least 5"), "{too_few}");

    let store = patient().total_connections(5).connect(&url).await.unwrap();
    store.migrate().await.unwrap();
    work_at_once(&store).await;
    assert_eq!((db.count(OURS).await, store.max_transactions()), (5, 1));
}

#[tokio::test]
async fn on_a_server_with_no_room_calls_wait_for_our_own_connections() {
    let server = Postgres::start_with(&[("fsync", "off")]);
    patient().connect(server.url()).await.unwrap().migrate().await.unwrap();
    server.sql("CREATE ROLE app LOGIN PASSWORD 'tulip' CONNECTION LIMIT 2");
    server.sql(documented_grants());
    let url = format!("postgres://app:tulip@127.0.0.1:{}/postgres", server.port());
    let store = patient().connect(&url).await.unwrap();
    work_at_once(&store).await;

    let latecomer = patient().connect(&url).await.unwrap_err();
    assert!(latecomer.to_string().contains("too many connections"), "{latecomer}");
}

#[tokio::test]
async fn a_statement_that_timed_out_does_not_run_on() {
    let db = Db::migrated().await;
    db.run(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN PERFORM pg_sleep(3600); RETURN NEW; END $$;
         CREATE TRIGGER dawdle BEFORE INSERT ON webhook_kit.inbox_events
             FOR EACH ROW EXECUTE FUNCTION dawdle()",
    )
    .await;
    let url = format!("{}?application_name=few", db.database.url());
    let store = patient().timeout(Duration::from_secs(1)).connect(url).await.unwrap();
    assert!(store.accept(&[arrival("a")]).await.unwrap_err().may_have_happened());
    db.until(OURS, 0).await;
}

#[tokio::test]
async fn commits_that_wait_for_a_missing_standby_do_not_pile_up() {
    let server = Postgres::start();
    patient().connect(server.url()).await.unwrap().migrate().await.unwrap();
    server.sql("ALTER SYSTEM SET synchronous_standby_names = 'missing'");
    server.restart();
    let store = patient().timeout(Duration::from_secs(1)).connect(server.url()).await.unwrap();

    assert!(store.accept(&[arrival("a")]).await.is_err());
    // The first copy is visible once its session has ended, and must still not be acknowledged.
    assert!(store.accept(&[arrival("a")]).await.is_err());
    assert!(store.ping().await.is_err());
    while store.now().await.is_err() {}
    until(&server, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'", "0").await;
}
