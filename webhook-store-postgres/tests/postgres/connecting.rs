use std::time::Duration;

use sqlx::{Executor, PgConnection};
use webhook_core::Key;
use webhook_core::store::{
    Accepted, Committed, DedupStore, Inbox, StoreErrorKind, TransactionWork, Transactional,
};
use webhook_store_postgres::PostgresStore;
use webhook_testkit::TestEvent;
use webhook_testkit::servers::Postgres;

use crate::support::{Db, HOUR, arrival, leased, patient, token};

async fn assert_refused(url: &str, kind: StoreErrorKind, cause: &str) {
    let error = patient().connect(url).await.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(cause), "{error}");
    assert!(!format!("{error} {error:?}").contains("tulip"), "{error}");
}

#[tokio::test]
async fn a_failed_connect_names_the_cause_and_never_the_password() {
    use StoreErrorKind::{Misconfigured, Unavailable};
    let server = Postgres::start();
    let at = format!("127.0.0.1:{}", server.port());
    for (url, cause) in [
        (format!("postgres://postgres:tulip@{at}/postgres"), "password authentication failed"),
        (format!("{}_missing", server.url()), "\"postgres_missing\" does not exist"),
        (format!("{}?sslmode=require", server.url()), "TLS"),
        (format!("{}?sslmode=tulip", server.url()), "sslmode"),
        (format!("{}?sslpassword=tulip", server.url()), "`sslpassword`"),
        (format!("{}?sslMode=tulip", server.url()), "`sslMode`: write `sslmode`"),
        (format!("{}?colour=tulip", server.url()), "unknown parameter `colour`"),
        (format!("{}?Password=tulip", server.url()), "write `password`"),
        (format!("{}?password=a&sslMode=require", server.url()), "`sslMode`"),
        (format!("{}?password=a&tulip=b", server.url()), "parameter 2 "),
        (format!("{}?application_name=tulip?sslmode=require", server.url()), "with `&`"),
        (format!("{}?tulip", server.url()), "parameter 1 "),
        (format!("postgres://{at}?tulip=b@{at}/postgres"), "password authentication failed"),
        (format!("postgres://ann:tulip@a,b/postgres?port=1,2,{}", server.port()), "3 values for 2"),
        ("postgres://ann:tulip@/postgres?host=@abstract".into(), "abstract Unix socket"),
        (format!("postgres://ann@{at}/postgres?passfile=tulip"), "`PGPASSFILE`"),
        (format!("postgres://ann:tulip%ff@{at}/postgres"), "password is not UTF-8"),
        (format!("postgres://127.0.0.1:tulip/42@{at}/postgres"), "percent-encode"),
        (format!("postgres://{at}/tulip@{at}/postgres"), "percent-encode"),
        (format!("mysql://ann:tulip@{at}/postgres"), "starts with postgres://"),
        ("host=127.0.0.1 password=tulip".into(), "starts with postgres://"),
    ] {
        assert_refused(&url, Misconfigured, cause).await;
    }

    let store = patient().connect(format!(" {}\n", server.url())).await.unwrap();
    let expected = format!(r#"PostgresStore {{ server: "{at}", schema: "webhook_kit", .. }}"#);
    assert_eq!(format!("{store:?}"), expected);
    server.stop_immediately();
    assert_refused(&format!("postgres://ann:tulip@{at}/postgres"), Unavailable, "refused").await;
}

#[tokio::test]
async fn a_server_that_never_answers_times_out() {
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://ann@{}/shop", mute.local_addr().unwrap());
    let hasty = PostgresStore::builder().connect_timeout(Duration::from_millis(50));
    let error = hasty.connect(url).await.unwrap_err();
    assert!(error.to_string().contains("no answer within 50ms"), "{error}");
}

#[tokio::test]
async fn a_refused_row_is_not_quoted() {
    let db = Db::migrated().await;
    db.run("ALTER TABLE webhook_kit.inbox_events ADD CHECK (length(payload) < 5)").await;
    let card = TestEvent::new("shop", "a").payload("card-4242").arrival();
    let error = db.store.accept(&[arrival("b"), card]).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_happened()), (StoreErrorKind::Refused, false));
    let shown = format!("{error} {error:?}");
    assert!(!shown.contains("card") && !shown.contains("63617264"), "{shown}");
    assert_eq!(db.store.accept(&[arrival("b")]).await.unwrap(), [Accepted::Stored]);
}

#[tokio::test]
async fn commits_wait_for_the_disk_whatever_the_servers_default() {
    assert_commits_wait(Db::with_default("synchronous_commit = off").await).await;
}

#[tokio::test]
async fn commits_wait_for_standbys_whatever_the_servers_default() {
    assert_commits_wait(Db::with_default("synchronous_commit = local").await).await;
}

async fn assert_commits_wait(db: Db) {
    // A deferred trigger sees the setting that the commit uses.
    db.run(
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO effects VALUES (current_setting('synchronous_commit')); RETURN NULL;
         END $$",
    )
    .await;
    for table in ["inbox_events", "inbox_outcomes", "dedup_keys"] {
        db.run(&format!(
            "CREATE CONSTRAINT TRIGGER note AFTER INSERT ON webhook_kit.{table}
             INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()"
        ))
        .await;
    }
    let work: TransactionWork<PgConnection> =
        Box::new(|tx| Box::pin(async { Ok(tx.execute("SELECT").await.map(drop)?) }));
    let committed = db.store.handle_in_transaction(leased(&db.store, "a").await, work).await;
    assert!(matches!(committed, Ok(Committed::Yes)));
    let _ = db.store.claim(Key::custom(["k"]), token(), HOUR).await.unwrap();
    assert_eq!(db.database.sql("SELECT string_agg(name, ' ') FROM effects"), "on on on");
}

#[tokio::test]
async fn the_applications_own_options_are_used_with_their_checks() {
    use sqlx::postgres::PgSslMode;

    let db = crate::support::Db::migrated().await;
    let options = (*db.application.connect_options()).clone().application_name("own");
    let _store = crate::support::patient().connect_with(&options).await.unwrap();
    db.until("pg_stat_activity WHERE datname = current_database() AND application_name = 'own'", 1)
        .await;

    let checked = options.ssl_mode(PgSslMode::VerifyCa).ssl_root_cert("/no/such/authority.pem");
    let refusal = crate::support::patient().connect_with(&checked).await.unwrap_err().to_string();
    assert!(refusal.contains("cannot read `sslrootcert`") || refusal.contains("TLS"), "{refusal}");
}
