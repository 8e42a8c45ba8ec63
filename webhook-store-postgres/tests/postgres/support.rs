use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, PgPool};
use webhook_core::store::{Inbox, Lease, LeaseRequest, LeasedEvent, Token};
use webhook_core::{Arrival, BoxError, SourceName};
use webhook_store_postgres::{PostgresStore, PostgresStoreBuilder};
use webhook_testkit::TestEvent;
use webhook_testkit::conformance::{Fixture, TransactionalFixture};
use webhook_testkit::servers::{Database, PgBouncer};

pub(crate) const MINUTE: Duration = Duration::from_secs(60);
pub(crate) const HOUR: Duration = Duration::from_secs(3600);
pub(crate) const USUAL: &str = "default_transaction_isolation = 'read committed'";

/// A store, and the application's own connections to its database.
pub(crate) struct Db {
    pub(crate) store: PostgresStore,
    pub(crate) application: PgPool,
    pub(crate) database: Arc<Database>,
    _pooler: Option<PgBouncer>,
    _loan: Option<Loan>,
}

/// Creating and migrating a database takes longer than most conformance cases do. They change
/// nothing but rows, so a case takes over the database of one that has passed.
struct Loan {
    database: Arc<Database>,
    setting: &'static str,
}

/// Each with the setting that its connections start with.
static SPARE: Mutex<Vec<(Arc<Database>, &str)>> = Mutex::new(Vec::new());

/// A call that a case dropped half-way may still be running, so its connection is ended first.
const EMPTY_THE_TABLES: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL;
    DO $$ DECLARE name text; BEGIN
        FOR name IN
            SELECT format('%I.%I', schemaname, tablename) FROM pg_tables
            WHERE schemaname IN ('webhook_kit', 'public') AND tablename <> 'store_migrations'
            ORDER BY tablename
        LOOP
            EXECUTE format('LOCK %1$s; DELETE FROM %1$s', name);
        END LOOP;
    END $$";

impl Drop for Loan {
    fn drop(&mut self) {
        // A static is never dropped, which would leave databases behind on someone's own server.
        if !std::thread::panicking() && std::env::var_os("WEBHOOK_TEST_POSTGRES_URL").is_none() {
            SPARE.lock().unwrap().push((Arc::clone(&self.database), self.setting));
        }
    }
}

/// Limits that a busy machine does not reach.
pub(crate) fn patient() -> PostgresStoreBuilder {
    PostgresStore::builder().timeout(MINUTE).connect_timeout(MINUTE)
}

impl Db {
    pub(crate) async fn empty() -> Self {
        Self::on(Database::create().into(), None, patient()).await
    }

    pub(crate) async fn migrated() -> Self {
        Self::empty().await.migrate().await
    }

    /// A store for a conformance case, whose connections start with this setting.
    pub(crate) async fn for_case(setting: &'static str, is_pooled: bool) -> Self {
        let spare = SPARE.lock().unwrap().extract_if(.., |(_, its)| *its == setting).next();
        let database = match spare {
            Some((database, _)) => database,
            None => Self::with_default(setting).await.database,
        };
        database.sql(EMPTY_THE_TABLES);
        let pooler = is_pooled
            .then(|| PgBouncer::start_with(database.url(), &[("ignore_startup_parameters", "")]));
        // The pooler has five server connections, so handlers get three.
        let builder = match is_pooled {
            true => patient().legacy_pooler(true).max_transactions(3),
            false => patient(),
        };
        let loan = Loan { database: Arc::clone(&database), setting };
        Self { _loan: Some(loan), ..Self::on(database, pooler, builder).await }
    }

    pub(crate) async fn behind_pgbouncer() -> Self {
        Self::for_case(USUAL, true).await
    }

    /// A migrated database whose connections start with this setting.
    pub(crate) async fn with_default(setting: &str) -> Self {
        let database = Database::create();
        let name = database.sql("SELECT current_database()");
        database.sql(&format!("ALTER DATABASE {name} SET {setting}"));
        Self::on(database.into(), None, patient()).await.migrate().await
    }

    async fn on(
        database: Arc<Database>,
        pooler: Option<PgBouncer>,
        builder: PostgresStoreBuilder,
    ) -> Self {
        let url = pooler.as_ref().map_or(database.url(), PgBouncer::url);
        let store = builder.connect(url).await.unwrap();
        let options = PgPoolOptions::new().max_connections(32).acquire_timeout(MINUTE);
        let application = options.connect_lazy(database.url()).unwrap();
        Self { store, application, database, _pooler: pooler, _loan: None }
    }

    async fn migrate(self) -> Self {
        self.store.migrate().await.unwrap();
        self.run("CREATE TABLE effects (name text NOT NULL)").await;
        self
    }

    pub(crate) async fn run(&self, sql: &str) {
        self.application.execute(AssertSqlSafe(sql)).await.unwrap();
    }

    pub(crate) async fn count(&self, rows: &str) -> i64 {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT count(*) FROM {rows}")));
        query.fetch_one(&self.application).await.unwrap()
    }

    /// Waits until there are this many rows.
    pub(crate) async fn until(&self, rows: &str, count: i64) {
        let waiting = async { while self.count(rows).await != count {} };
        tokio::time::timeout(MINUTE, waiting).await.unwrap();
    }

    /// Waits until this many connections to the database are waiting for a lock.
    pub(crate) async fn until_blocked(&self, count: i64) {
        let blocked = format!(
            "(SELECT FROM pg_stat_activity
              WHERE datname = current_database() AND wait_event_type = 'Lock' LIMIT {count}) waiting"
        );
        self.until(&blocked, count).await;
    }
}

/// The number that a statement answers, and how many rows and index entries it reads to do so.
pub(crate) async fn cost_of(connection: &mut PgConnection, sql: &str) -> (i64, i64) {
    const ROWS_READ: &str = "
        SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
        WHERE relnamespace = 'webhook_kit'::regnamespace";
    let mut tx = connection.begin().await.unwrap();
    let mut number = async |sql: &str| {
        sqlx::query_scalar::<_, i64>(AssertSqlSafe(sql)).fetch_one(&mut *tx).await.unwrap()
    };
    let (before, answer, after) =
        (number(ROWS_READ).await, number(sql).await, number(ROWS_READ).await);
    tx.commit().await.unwrap();
    (answer, after - before)
}

pub(crate) fn arrival(id: &str) -> Arrival {
    TestEvent::new("shop", id).arrival()
}

pub(crate) fn token() -> Token {
    Token::random()
}

pub(crate) fn request(limit: usize) -> LeaseRequest {
    LeaseRequest::new(token(), vec![SourceName::new("shop").unwrap()], limit, HOUR)
}

pub(crate) async fn lease(store: &PostgresStore, limit: usize) -> Vec<LeasedEvent> {
    store.lease_events(&request(limit)).await.unwrap()
}

pub(crate) async fn leased(store: &PostgresStore, id: &str) -> Lease {
    store.accept(&[arrival(id)]).await.unwrap();
    lease(store, 1).await[0].lease
}

#[async_trait]
impl Fixture for Db {
    type Store = PostgresStore;

    fn store(&self) -> &PostgresStore {
        &self.store
    }

    async fn advance(&self, by: Duration) {
        let by = format!("webhook_kit.microseconds({})", by.as_micros());
        self.run(&format!(
            "UPDATE webhook_kit.inbox_queue
                SET due_at = due_at - {by}, replayed_at = replayed_at - {by};
             UPDATE webhook_kit.records SET expires_at = expires_at - {by};
             UPDATE webhook_kit.inbox_events SET received_at = received_at - {by};
             UPDATE webhook_kit.inbox_failures SET failed_at = failed_at - {by};
             UPDATE webhook_kit.inbox_outcomes SET finished_at = finished_at - {by};
             UPDATE webhook_kit.endpoints SET created_at = created_at - {by},
                failing_since = failing_since - {by}, disabled_at = disabled_at - {by};
             UPDATE webhook_kit.outbox_events
                SET published_at = published_at - {by}, finished_at = finished_at - {by};
             UPDATE webhook_kit.outbox_queue
                SET published_at = published_at - {by}, due_at = due_at - {by},
                replayed_at = replayed_at - {by};
             UPDATE webhook_kit.outbox_outcomes
                SET published_at = published_at - {by}, finished_at = finished_at - {by};
             UPDATE webhook_kit.outbox_lanes
                SET opens_at = opens_at - {by}, spent_until = spent_until - {by};
             UPDATE webhook_kit.inbox_sources
                SET allowed_at = allowed_at - {by}, spent_until = spent_until - {by};
             UPDATE webhook_kit.dedup_keys SET expires_at = expires_at - {by}"
        ))
        .await;
    }
}

#[async_trait]
impl TransactionalFixture for Db {
    async fn write_effect(connection: &mut PgConnection, name: &str) -> Result<(), BoxError> {
        sqlx::query("INSERT INTO effects VALUES ($1)").bind(name).execute(connection).await?;
        Ok(())
    }

    async fn count_effects(&self, name: &str) -> usize {
        let query = sqlx::query_scalar("SELECT count(*) FROM effects WHERE name = $1").bind(name);
        let count: i64 = query.fetch_one(&self.application).await.unwrap();
        count as usize
    }
}
