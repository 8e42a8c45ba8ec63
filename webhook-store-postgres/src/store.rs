use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use async_trait::async_trait;
use webhook_core::store::{Activity, Fenced, Hazard, Lease, Signal, Store, StoreError};
use webhook_core::time::micros;

use crate::builder::PostgresStoreBuilder;
use crate::connection::Statement;
use crate::connector::Connector;
use crate::health;
use crate::inbox::Floors;
use crate::listener::Listener;
use crate::pool::Pool;
use crate::schema::Schema;
use crate::transaction::Successors;
use crate::wire::{fenced, with_leases};

/// A store in PostgreSQL, with every role. Clones share its connections.
///
/// Its tables have a schema of their own, so they can live in the application's database. A write
/// is on the server's disk when it returns. It needs no session state, and it reconnects by itself.
#[derive(Clone)]
pub struct PostgresStore {
    pub(crate) shared: Arc<Shared>,
}

/// There are four pools, so that no kind of work can starve another of connections.
pub(crate) struct Shared {
    pub(crate) schema: Schema,
    pub(crate) connector: Arc<Connector>,
    /// For accepts, leases, renewals, settlements and pings.
    pub(crate) inbox: Pool,
    /// For dispatchers. Publishing stays out of it, because that can wait for the application.
    pub(crate) outbox: Pool,
    /// For claims, publishing, lists and upkeep.
    pub(crate) general: Pool,
    /// For handlers' transactions. Its connections serve nothing else afterwards, since a handler can
    /// change its session.
    pub(crate) handlers: Pool,
    pub(crate) successors: Successors,
    pub(crate) max_transactions: usize,
    /// Whether a ping must store real rows, as the first does, and each after the disk was full.
    pub(crate) needs_rehearsal: Arc<AtomicBool>,
    pub(crate) floors: Floors,
    /// There is none if the outbox cannot spare a connection, or behind a pooler.
    pub(crate) listener: Option<Listener>,
    pub(crate) inbox_signal: Signal,
    pub(crate) outbox_signal: Signal,
    pub(crate) activity: Activity,
}

impl PostgresStore {
    /// The default settings, to be changed.
    pub fn builder() -> PostgresStoreBuilder {
        PostgresStoreBuilder::default()
    }

    /// Connects with the default settings. Call [`migrate`](Self::migrate) next.
    pub async fn connect(url: impl AsRef<str>) -> Result<Self, StoreError> {
        Self::builder().connect(url).await
    }

    /// A statement in which `{schema}` stands for the store's schema.
    pub(crate) fn statement<'q>(&self, sql: &'static str) -> Statement<'q> {
        sqlx::query(self.shared.schema.sql(sql))
    }

    pub(crate) async fn extend_leases(
        &self,
        pool: &Pool,
        sql: &'static str,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        let mut sorted = leases.to_vec();
        sorted.sort_unstable();
        let statement = |_| with_leases(self.statement(sql), &sorted, |l| l).bind(micros(duration));
        fenced(leases.iter(), &pool.run(statement).await?)
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore")
            .field("server", &self.shared.connector.servers())
            .field("schema", &self.shared.schema.name())
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn ping(&self) -> Result<(), StoreError> {
        health::ping(self).await
    }

    async fn hazards(&self) -> Result<Vec<Hazard>, StoreError> {
        health::hazards(self).await
    }

    fn writes_in_parallel(&self) -> bool {
        true
    }

    fn activity(&self) -> Option<&Activity> {
        Some(&self.shared.activity)
    }
}
