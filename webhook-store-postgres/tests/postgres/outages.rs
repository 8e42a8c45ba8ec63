use std::time::Duration;

use futures_util::future::{select_all, try_join_all};
use sqlx::PgConnection;
use webhook_core::Key;
use webhook_core::store::{
    Accepted, Claim, Committed, DedupStore, Inbox, Outbox, Store, StoreErrorKind, TransactionWork,
    Transactional,
};
use webhook_testkit::servers::{Postgres, Proxy};

use crate::sending::publication;
use crate::support::{Db, HOUR, arrival, lease, leased, patient, token};

fn no_work() -> TransactionWork<PgConnection> {
    Box::new(|_| Box::pin(async { Ok(()) }))
}

#[tokio::test]
async fn a_crash_loses_nothing_and_no_call_fails_once_the_server_is_back() {
    let server =
        Postgres::start_with(&[("synchronous_commit", "off"), ("wal_writer_delay", "10s")]);
    let store = patient().connect(server.url()).await.unwrap();
    store.migrate().await.unwrap();
    let use_every_pool = async |round: &str| {
        let committed = store.handle_in_transaction(leased(&store, round).await, no_work()).await;
        assert!(matches!(committed, Ok(Committed::Yes)), "{committed:?}");
        let accept = async |id| store.accept(&[arrival(&format!("{round}{id}"))]).await;
        try_join_all((0..20).map(accept)).await.unwrap();
        store.ping().await.unwrap();
    };
    use_every_pool("a").await;
    server.restart();
    use_every_pool("b").await;

    server.stop_immediately();
    let error = store.accept(&[arrival("c")]).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Unavailable);
    server.restart();
    assert_eq!(lease(&store, 99).await.len(), 40);
}

#[tokio::test]
async fn a_crash_loses_nothing_after_the_running_server_was_told_not_to_flush() {
    let server = Postgres::start_with(&[("wal_writer_delay", "10s")]);
    let store = patient().connect(server.url()).await.unwrap();
    store.migrate().await.unwrap();
    server.sql("ALTER SYSTEM SET synchronous_commit = off");
    server.sql("SELECT pg_reload_conf()");
    while server.sql("SHOW synchronous_commit") != "off" {}

    for id in ["a", "b"] {
        store.accept(&[arrival(id)]).await.unwrap();
    }
    server.stop_immediately();
    server.restart();
    assert_eq!(lease(&store, 9).await.len(), 2);
}

#[tokio::test]
async fn a_lost_reply_times_out_in_doubt_and_the_repeat_gets_the_same_answer() {
    let db = Db::migrated().await;
    let proxy = Proxy::to_url(db.database.url());
    let store = patient().timeout(Duration::from_secs(3)).connect(proxy.url()).await.unwrap();
    store.accept(&[arrival("first")]).await.unwrap();

    proxy.lose_replies();
    let event = [arrival("a")];
    let error = store.accept(&event).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_happened()), (StoreErrorKind::Unavailable, true));
    assert_eq!(store.accept(&event).await.unwrap(), [Accepted::Stored]);
    assert_eq!(db.count("webhook_kit.inbox_queue").await, 2);
}

#[tokio::test]
async fn a_lease_whose_connection_breaks_after_the_commit_is_taken_once() {
    let db = Db::migrated().await;
    let proxy = Proxy::to_url(db.database.url());
    let store = patient().connect(proxy.url()).await.unwrap();
    assert!(lease(&store, 1).await.is_empty());
    store.accept(&[arrival("a"), arrival("b")]).await.unwrap();

    proxy.lose_replies();
    let break_connection = async {
        while db.count("webhook_kit.inbox_queue WHERE running").await == 0 {}
        proxy.cut();
        proxy.restore();
    };
    let (leased, ()) = tokio::join!(lease(&store, 1), break_connection);
    assert_eq!((leased[0].event.event_id(), leased[0].event.attempt()), (Some("a"), 1));
    assert_eq!(db.count("webhook_kit.inbox_queue WHERE running").await, 1);
}

#[tokio::test]
async fn handlers_do_not_stay_on_a_standby_that_the_name_once_led_to() {
    let primary = Postgres::start();
    let name = Proxy::to_url(primary.url());
    let store = patient().connect(name.url()).await.unwrap();
    store.migrate().await.unwrap();
    let (lease, standby) = (leased(&store, "a").await, primary.start_standby());

    name.redirect(standby.url());
    let must_not_run: TransactionWork<PgConnection> =
        Box::new(|_| Box::pin(async { Err("it ran on the standby".into()) }));
    let error = store.handle_in_transaction(lease, must_not_run).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Unavailable);
    assert!(error.to_string().contains("standby"), "{error}");

    name.redirect(primary.url());
    let committed = store.handle_in_transaction(lease, no_work()).await;
    assert!(matches!(committed, Ok(Committed::Yes)), "{committed:?}");
}

#[tokio::test]
async fn an_error_that_ends_the_session_leaves_the_write_in_doubt_whatever_its_code() {
    // It stands in for a panic while the commit is flushed, which has a code such as 53100.
    let db = Db::with_default("exit_on_error = on").await;
    db.run("ALTER TABLE webhook_kit.inbox_events ADD CHECK (false)").await;
    assert!(db.store.accept(&[arrival("a")]).await.unwrap_err().may_have_happened());
}

#[tokio::test]
async fn a_duplicate_waits_for_the_synchronous_standby_too() {
    let server = Postgres::start();
    let store = patient().connect(server.url()).await.unwrap();
    store.migrate().await.unwrap();
    store.accept(&[arrival("a"), arrival("b")]).await.unwrap();
    let published = [publication("a")];
    store.publish(&published).await.unwrap();
    let key = Key::custom(["done"]);
    assert_eq!(store.claim(key, token(), HOUR).await.unwrap(), Claim::Claimed);
    server.sql("UPDATE webhook_kit.dedup_keys SET done = true");
    server.sql("ALTER SYSTEM SET synchronous_standby_names = 'missing'");
    server.restart();
    // The first `nextval` after a restart writes to the log, which would make any commit wait.
    server.sql(
        "SET synchronous_commit = local; SELECT nextval(oid) FROM pg_class WHERE relkind = 'S'",
    );

    let (one, two) = ([arrival("a")], [arrival("a"), arrival("b")]);
    let first_answer =
        select_all([store.accept(&one), store.accept(&two), store.publish(&published)]);
    let all_waiting = async {
        while server.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
            != "4"
        {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        (answer, ..) = first_answer => panic!("{answer:?}"),
        answer = store.claim(key, token(), HOUR) => panic!("{answer:?}"),
        () = all_waiting => {}
    }
}
