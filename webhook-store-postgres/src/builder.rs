use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use webhook_core::store::{Activity, Signal, StoreError};

use crate::address::Address;
use crate::connection::Connector;
use crate::error::misconfigured;
use crate::migrate;
use crate::pool::Pool;
use crate::schema::Schema;
use crate::store::{PostgresStore, Shared};

/// Accepts, leases, renewals and settlements come in batches, so each needs about one.
const INBOX_CONNECTIONS: usize = 6;
const OUTBOX_CONNECTIONS: usize = 4;

/// The settings of a [`PostgresStore`].
#[derive(Debug, Clone)]
#[must_use]
pub struct PostgresStoreBuilder {
    schema: String,
    max_connections: usize,
    max_transactions: usize,
    legacy_pooler: bool,
    timeout: Duration,
    connect_timeout: Duration,
}

impl Default for PostgresStoreBuilder {
    fn default() -> Self {
        Self {
            schema: "webhook_kit".into(),
            max_connections: 10,
            max_transactions: 10,
            legacy_pooler: false,
            timeout: Duration::from_secs(10),
            connect_timeout: Duration::from_secs(5),
        }
    }
}

impl PostgresStoreBuilder {
    /// The schema of the store's tables: up to 63 lower-case letters, digits or `_`.
    /// `webhook_kit` by default.
    pub fn schema(self, name: impl Into<String>) -> Self {
        Self { schema: name.into(), ..self }
    }

    /// The most connections for claims, publishing, lists, pruning and pings. 10 by default. The
    /// inbox's writes have up to six more of their own, and dispatchers four.
    pub fn max_connections(self, count: usize) -> Self {
        Self { max_connections: count, ..self }
    }

    /// How many handlers' transactions can be open at once, each on a connection of its own.
    /// 10 by default.
    pub fn max_transactions(self, count: usize) -> Self {
        Self { max_transactions: count, ..self }
    }

    /// Forces the slower mode for a pooler that does not track prepared statements: none is cached,
    /// and each runs in a transaction. The store chooses that mode by itself behind such a pooler,
    /// so this is for when only the connections that you pass to it go through one.
    /// `statement-cache-capacity=0` in the URL forces it as well.
    pub fn legacy_pooler(self, is_on: bool) -> Self {
        Self { legacy_pooler: is_on, ..self }
    }

    /// How long a call may take, its wait for a connection included. 10 s by default. It does not
    /// limit a handler's own work or a migration.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How long making a connection may take. 5 s by default.
    pub fn connect_timeout(self, timeout: Duration) -> Self {
        Self { connect_timeout: timeout, ..self }
    }

    /// The SQL that [`PostgresStore::migrate`] runs, for a migration tool of your own. It is one
    /// statement, which skips what is already applied. Unlike `migrate`, it can hold up writers.
    /// It fails if the schema's name is not valid.
    pub fn migration_sql(&self) -> Result<String, StoreError> {
        Ok(migrate::script(&Schema::new(&self.schema)?))
    }

    /// Connects to a URL such as `postgres://user:password@host/database?sslmode=verify-full`.
    /// It makes one connection now, and the others when they are needed.
    ///
    /// TLS follows libpq's parameters, `PG*` variables and files in `~/.postgresql`. A parameter
    /// that is unknown, or asks for a protection that the store cannot give, is refused by name.
    ///
    /// Without the feature `tls-aws-lc-rs` or `tls`, a URL that asks for TLS is refused, and a
    /// server on another host needs `sslmode=disable`.
    pub async fn connect(self, url: impl AsRef<str>) -> Result<PostgresStore, StoreError> {
        self.connect_to(Address::parse(url.as_ref())?).await
    }

    /// Connects as the application does: `connect_with(&pool.connect_options())`. The store still
    /// keeps connections of its own, and checks certificates as it does for a URL.
    pub async fn connect_with(
        self,
        options: &PgConnectOptions,
    ) -> Result<PostgresStore, StoreError> {
        self.connect_to(Address::of_options(options)?).await
    }

    async fn connect_to(self, address: Address) -> Result<PostgresStore, StoreError> {
        let schema = Schema::new(&self.schema)?;
        self.require_above_zero()?;
        let (connector, first) =
            Connector::start(address, self.legacy_pooler, self.connect_timeout).await?;
        let connector = Arc::new(connector);
        let pool = |size| Pool::new(&connector, size, self.timeout);
        let shared = Shared {
            schema,
            inbox: pool(INBOX_CONNECTIONS),
            outbox: pool(OUTBOX_CONNECTIONS),
            general: pool(self.max_connections),
            handlers: pool(self.max_transactions),
            max_transactions: self.max_transactions,
            inbox_signal: Signal::default(),
            outbox_signal: Signal::default(),
            activity: Activity::default(),
            connector,
        };
        shared.inbox.keep(first);
        Ok(PostgresStore { shared: Arc::new(shared) })
    }

    fn require_above_zero(&self) -> Result<(), StoreError> {
        let settings = [
            ("max_connections", self.max_connections == 0),
            ("max_transactions", self.max_transactions == 0),
            ("timeout", self.timeout.is_zero()),
            ("connect_timeout", self.connect_timeout.is_zero()),
        ];
        match settings.into_iter().find(|&(_, is_zero)| is_zero) {
            Some((name, _)) => Err(misconfigured(format!("`{name}` must be above zero"))),
            None => Ok(()),
        }
    }
}
