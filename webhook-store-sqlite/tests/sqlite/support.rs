use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Executor, SqliteConnection, SqlitePool};
use tempfile::TempDir;
use webhook_core::store::{
    Committed, DeliveryLeaseRequest, DeliveryOutcome, DeliverySettlement, Inbox, Lease,
    LeaseRequest, LeasedDelivery, LeasedEvent, Outbox, Publication, Token, TransactionWork,
    Transactional,
};
use webhook_core::{
    Arrival, Attempt, BoxError, Credentials, DisableRule, EndpointId, EndpointSettings, EventId,
    NewEvent, Next, SourceName, Tenant,
};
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

    /// Adds events that are done just now, with the ids 1, 2 and so on. Each tenth is `rare`.
    pub(crate) async fn fill_inbox(&self, count: u32) {
        self.run(&format!(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
             INSERT INTO webhook_inbox_events
                 (key, received_at, tenant, source, request_id, event_id, event_type, headers, body)
             SELECT randomblob(32), 0, '', 'shop', 'filled', CAST(i AS BLOB),
                 iif(i % 10, NULL, CAST('rare' AS BLOB)), x'', x'00' FROM n;

             INSERT INTO webhook_inbox_outcomes (sequence, source, state, attempts, finished_at, has_spare_payload)
             SELECT sequence, source, 'done', 1, unixepoch() * 1000000, TRUE
             FROM webhook_inbox_queue WHERE due_at = 0;

             DELETE FROM webhook_inbox_queue WHERE due_at = 0"
        ))
        .await;
    }

    /// The cap belongs to one connection, and a handler is the way to reach the writer's.
    pub(crate) async fn cap_pages(&self, pages: u32) {
        let pragma = AssertSqlSafe(format!("PRAGMA max_page_count = {pages}"));
        let cap: TransactionWork<SqliteConnection> =
            Box::new(|tx| Box::pin(async { Ok(tx.execute(pragma).await.map(drop)?) }));
        let capped = self.store.handle_in_transaction(self.leased("cap").await, cap).await;
        assert!(matches!(capped, Ok(Committed::Yes)));
    }

    /// Adds an endpoint of the default tenant, for every type.
    pub(crate) async fn endpoint(&self, name: &str) -> EndpointId {
        let id = EndpointId::new(name).unwrap();
        let credentials = Credentials::from_stored(format!("secret of {name}"));
        let settings = EndpointSettings::new(String::new(), Vec::new(), credentials, token());
        self.store.create_endpoint(&id, &Tenant::default(), &settings, 99).await.unwrap().unwrap();
        id
    }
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

pub(crate) async fn lease(store: &SqliteStore, limit: usize) -> Vec<LeasedEvent> {
    store.lease_events(&request(limit)).await.unwrap()
}

pub(crate) fn publication(id: impl ToString) -> Publication {
    let event = NewEvent::new("order.paid", "{}").check(|| EventId::new(&id.to_string()).unwrap());
    Publication::new(event.unwrap(), token())
}

pub(crate) async fn lease_deliveries(
    store: &SqliteStore,
    endpoint: &EndpointId,
    quota: usize,
) -> Vec<LeasedDelivery> {
    let request = DeliveryLeaseRequest::new(token(), vec![(endpoint.clone(), quota)], HOUR);
    store.lease_deliveries(&request).await.unwrap()
}

pub(crate) fn attempted(lease: Lease, next: Next, response: &'static str) -> DeliverySettlement {
    let mut attempt = Attempt::new(SystemTime::now(), Duration::ZERO);
    attempt.response_body = response.into();
    DeliverySettlement::new(
        lease,
        DeliveryOutcome::Attempted { attempt, next, rule: DisableRule::after(10) },
    )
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
             UPDATE webhook_dedup_keys SET ends_at = ends_at - {by};
             UPDATE webhook_records SET expires_at = expires_at - {by};
             UPDATE webhook_inbox_reruns SET replayed_at = replayed_at - {by};
             UPDATE webhook_endpoints SET created_at = created_at - {by},
                 failing_since = failing_since - {by}, disabled_at = disabled_at - {by};
             UPDATE webhook_outbox_queue SET due_at = due_at - {by};
             UPDATE webhook_outbox_deliveries
             SET published_at = published_at - {by}, changed_at = changed_at - {by};
             UPDATE webhook_outbox_lanes
             SET opens_at = opens_at - {by}, spent_until = spent_until - {by};
             UPDATE webhook_inbox_sources
             SET allowed_at = allowed_at - {by}, spent_until = spent_until - {by};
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
