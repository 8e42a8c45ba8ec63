use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Executor, SqliteConnection, SqlitePool};
use tempfile::TempDir;
use webhook_core::store::{Inbox, Lease, LeaseRequest, LeasedEvent, Token};
use webhook_core::{Arrival, BoxError, SourceName};
use webhook_store_sqlite::{SqliteStore, SqliteStoreBuilder};
use webhook_testkit::TestEvent;
use webhook_testkit::conformance::{Fixture, TransactionalFixture};

pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// A store, and the application's own connections to its file.
pub(crate) struct File {
    pub(crate) store: SqliteStore,
    pub(crate) application: SqlitePool,
    pub(crate) path: PathBuf,
    _folder: TempDir,
}

/// Limits that a busy machine does not reach.
pub(crate) fn patient() -> SqliteStoreBuilder {
    let minute = Duration::from_secs(60);
    SqliteStore::builder().timeout(minute).transaction_time_limit(minute)
}

impl File {
    pub(crate) async fn empty(builder: SqliteStoreBuilder) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("webhooks.db");
        let store = builder.open(&path).await.unwrap();
        let options = SqliteConnectOptions::new().filename(&path).busy_timeout(HOUR);
        Self { store, application: SqlitePool::connect_lazy_with(options), path, _folder: folder }
    }

    pub(crate) async fn migrated() -> Self {
        Self::migrated_with(patient()).await
    }

    pub(crate) async fn migrated_with(builder: SqliteStoreBuilder) -> Self {
        let file = Self::empty(builder).await;
        file.store.migrate().await.unwrap();
        file.run("CREATE TABLE effects (name TEXT NOT NULL)").await;
        file
    }

    pub(crate) async fn run(&self, sql: &str) {
        self.application.execute(AssertSqlSafe(sql)).await.unwrap();
    }

    pub(crate) async fn count(&self, rows: &str) -> i64 {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT count(*) FROM {rows}")));
        query.fetch_one(&self.application).await.unwrap()
    }

    pub(crate) async fn leased(&self, id: &str) -> Lease {
        self.store.accept(&[arrival(id)]).await.unwrap();
        lease(&self.store, 1).await[0].lease
    }
}

pub(crate) fn arrival(id: &str) -> Arrival {
    TestEvent::new("shop", id).arrival()
}

pub(crate) fn token() -> Token {
    Token::new(fastrand::u128(..).to_be_bytes())
}

pub(crate) fn request(limit: usize) -> LeaseRequest {
    LeaseRequest::new(token(), vec![SourceName::new("shop").unwrap()], limit, HOUR)
}

pub(crate) async fn lease(store: &SqliteStore, limit: usize) -> Vec<LeasedEvent> {
    store.lease_events(&request(limit)).await.unwrap()
}

#[async_trait]
impl Fixture for File {
    type Store = SqliteStore;

    fn store(&self) -> &SqliteStore {
        &self.store
    }

    async fn advance(&self, by: Duration) {
        let by = by.as_micros();
        self.run(&format!(
            "BEGIN IMMEDIATE;
             UPDATE webhook_inbox_queue SET due_at = due_at - {by};
             UPDATE webhook_inbox_events SET received_at = received_at - {by};
             UPDATE webhook_inbox_failures SET failed_at = failed_at - {by};
             UPDATE webhook_inbox_outcomes SET finished_at = finished_at - {by};
             UPDATE webhook_dedup_keys SET expires_at = expires_at - {by};
             UPDATE webhook_endpoints SET created_at = created_at - {by},
                 failing_since = failing_since - {by}, disabled_at = disabled_at - {by};
             UPDATE webhook_outbox_queue SET due_at = due_at - {by};
             UPDATE webhook_outbox_deliveries
             SET created_at = created_at - {by}, changed_at = changed_at - {by};
             UPDATE webhook_outbox_progress SET finished_at = finished_at - {by};
             COMMIT"
        ))
        .await;
    }
}

#[async_trait]
impl TransactionalFixture for File {
    async fn write_effect(connection: &mut SqliteConnection, name: &str) -> Result<(), BoxError> {
        sqlx::query("INSERT INTO effects VALUES ($1)").bind(name).execute(connection).await?;
        Ok(())
    }

    async fn count_effects(&self, name: &str) -> usize {
        let query = sqlx::query_scalar("SELECT count(*) FROM effects WHERE name = $1").bind(name);
        let count: u32 = query.fetch_one(&self.application).await.unwrap();
        count as usize
    }
}
