use futures_util::future::join_all;
use sqlx::{Connection, PgConnection};
use url::Url;
use webhook_core::Key;
use webhook_core::store::{
    Accepted, Claim, Committed, DedupStore, Fenced, Inbox, InboxFilter, Outcome, Page, Settlement,
    Tenants, TransactionWork, Transactional,
};
use webhook_store_postgres::PostgresStore;
use webhook_testkit::servers::{PgBouncer, Postgres, Proxy};

use crate::support::{Db, HOUR, arrival, lease, leased, patient, token};

/// Takes an event through every kind of statement, and checks that each answer is its own.
async fn use_every_statement(store: &PostgresStore, id: &str) {
    let event = [arrival(id)];
    assert_eq!(store.accept(&event).await.unwrap(), [Accepted::Stored]);
    assert_eq!(store.accept(&[arrival(id)]).await.unwrap(), [Accepted::Duplicate]);

    let mut filter = InboxFilter::new(Tenants::All);
    filter.key = Some(event[0].envelope.key);
    let listed = store.list_events(&filter, Page::first(9)).await.unwrap();
    assert_eq!(listed[0].envelope, event[0].envelope);

    let (key, holder) = (Key::custom([id]), token());
    assert_eq!(store.claim(key, holder, HOUR).await.unwrap(), Claim::Claimed);
    assert_eq!(store.complete(key, token(), HOUR).await.unwrap(), Fenced::Lost);
    assert_eq!(store.complete(key, holder, HOUR).await.unwrap(), Fenced::Applied);

    for leased in lease(store, 3).await {
        assert_eq!(store.extend_events(&[leased.lease], HOUR).await.unwrap(), [Fenced::Applied]);
        let done = [Settlement::new(leased.lease, Outcome::Done)];
        assert_eq!(store.settle_events(&done).await.unwrap(), [Fenced::Applied]);
    }
}

#[tokio::test]
async fn five_hundred_events_pass_through_pgbouncer_with_different_statements_at_once() {
    let db = Db::empty().await;
    let pooler = PgBouncer::start(db.database.url());
    let by_option = patient().legacy_pooler(true).connect(pooler.url());
    let by_url = patient().connect(format!("{}?statement-cache-capacity=0", pooler.url()));
    let stores = [by_option.await.unwrap(), by_url.await.unwrap()];
    tokio::try_join!(stores[0].migrate(), stores[1].migrate()).unwrap();
    assert_five_hundred_pass(&db, &stores).await;
}

#[tokio::test]
async fn an_undeclared_pgbouncer_works() {
    let db = Db::migrated().await;
    let pooler = PgBouncer::start(db.database.url());
    assert_five_hundred_pass(&db, &[patient().connect(pooler.url()).await.unwrap()]).await;
}

#[tokio::test]
async fn a_pgbouncer_that_appears_after_the_start_is_found() {
    let server = Postgres::start_with(&[("fsync", "off")]);
    server.sql("CREATE DATABASE pooled");
    let pooler = PgBouncer::start(&format!("{}/pooled", server.url().rsplit_once('/').unwrap().0));
    // The store has one URL, so the server must take the pooler's login too.
    let mut url: Url = pooler.url().parse().unwrap();
    server.sql(&format!("CREATE USER client SUPERUSER PASSWORD '{}'", url.password().unwrap()));
    url.set_port(Some(server.port())).unwrap();

    let proxy = Proxy::to_url(url.as_str());
    let store = patient().connect(proxy.url()).await.unwrap();
    store.migrate().await.unwrap();
    assert!(caches_statements(&store, "before").await);
    proxy.redirect(pooler.url());
    proxy.cut();
    proxy.restore();
    assert_eq!(caches_statements(&store, "after").await, PgBouncer::tracks_statements());
}

#[tokio::test]
async fn an_idle_pooler_with_one_session_is_found_whatever_it_logs_in_with() {
    let db = Db::migrated().await;
    assert!(caches_statements(&db.store, "direct").await);
    let like_ours = "client_encoding=UTF8 datestyle='ISO, MDY' timezone=UTC application_name=pool";
    for (index, login) in ["", like_ours].into_iter().enumerate() {
        let mut one = vec![("default_pool_size", "1")];
        one.extend(PgBouncer::tracks_statements().then_some(("max_prepared_statements", "0")));
        let pooler = PgBouncer::start_with_login(db.database.url(), login, &one);
        let store = patient().connect(pooler.url()).await.unwrap();
        assert!(!caches_statements(&store, &format!("clean {index}")).await);

        // The application's first statement has the name that the check used, and now keeps it.
        let mut application = PgConnection::connect(pooler.url()).await.unwrap();
        sqlx::query("SELECT").execute(&mut application).await.unwrap();
        let store = patient().connect(pooler.url()).await.unwrap();
        assert!(!caches_statements(&store, &format!("used {index}")).await);
    }
}

#[tokio::test]
async fn a_pooler_that_allows_no_transactions_is_refused_at_the_start() {
    let db = Db::empty().await;
    let pooler = PgBouncer::start_with(db.database.url(), &[("pool_mode", "statement")]);
    let error = patient().connect(pooler.url()).await.unwrap_err();
    assert!(error.to_string().contains("statement pooling mode"), "{error}");
}

pub(crate) async fn caches_statements(store: &PostgresStore, id: &str) -> bool {
    let (tell, told) = tokio::sync::oneshot::channel();
    let work: TransactionWork<PgConnection> = Box::new(|tx| {
        Box::pin(async {
            sqlx::query("SELECT").execute(&mut *tx).await?;
            tell.send(tx.cached_statements_size() > 0).unwrap();
            Ok(())
        })
    });
    let committed = store.handle_in_transaction(leased(store, id).await, work).await;
    assert!(matches!(committed, Ok(Committed::Yes)));
    told.await.unwrap()
}

async fn assert_five_hundred_pass(db: &Db, stores: &[PostgresStore]) {
    let task = async |task: usize| {
        for event in 0..25 {
            use_every_statement(&stores[task % stores.len()], &format!("{task}-{event}")).await;
        }
    };
    join_all((0..20).map(task)).await;
    let done_once = "webhook_kit.inbox_outcomes WHERE state = 'done' AND attempts = 1";
    assert_eq!(db.count(done_once).await, 500);
}
