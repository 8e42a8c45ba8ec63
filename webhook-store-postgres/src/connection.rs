use std::time::Duration;

use sqlx::postgres::{PgArguments, PgConnectOptions, PgRow};
use sqlx::query::Query;
use sqlx::{
    AssertSqlSafe, Connection as _, Execute, Executor, PgConnection, Postgres, Row, Transaction,
};
use tokio::time::timeout;
use webhook_core::store::StoreError;

use crate::address::Address;
use crate::error::{not_done, unavailable};
use crate::pooler::keeps_statements;
use crate::tls::{Transport, Tunnel};

pub(crate) type Statement<'q> = Query<'q, Postgres, PgArguments>;

/// The store's SQL relies on a new snapshot for each statement.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

/// The store's promises rely on the flush, here and on any synchronous standby.
const FLUSH_AT_COMMIT: &str = "; SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') IN ('off', 'local')";

/// A client that stalls before its commit must not keep its locks.
const LIMIT_STALLS: &str = "; SET LOCAL idle_in_transaction_session_timeout = '10s'";

/// The setting lasts as long as the transaction, which shows whether the handler has ended it.
const MARK_TRANSACTION: &str = "; SET LOCAL webhook_kit.in_transaction = 'yes'";

/// Dropping a handler closes its connection. Unless the server looks for that, the handler's query
/// runs on and keeps its locks.
const WATCH_CLIENT: &str = "; SET LOCAL client_connection_check_interval = '1s'";

const DESCRIBE_SERVER: &str = "
    SELECT pg_is_in_recovery() AS is_standby,
        current_setting('synchronous_commit') NOT IN ('off', 'local')
            AND current_setting('default_transaction_isolation') = 'read committed'
            AS has_safe_defaults,
        current_setting('server_version_num')::integer >= 140000 AND version() LIKE '%linux%'
            AS can_watch_clients";

/// How to reach the server. It has no `Debug`, which would show the password.
pub(crate) struct Connector {
    options: PgConnectOptions,
    transport: Transport,
    /// Whether a pooler that loses prepared statements was declared, or found at the start.
    pub(crate) legacy_pooler: bool,
    pub(crate) timeout: Duration,
}

impl Connector {
    /// Makes the first connection too, which shows whether there is a pooler.
    pub(crate) async fn start(
        address: Address,
        legacy_pooler: bool,
        timeout: Duration,
    ) -> Result<(Self, Connection), StoreError> {
        let Address { options, transport, has_no_statement_cache } = address;
        let legacy_pooler = legacy_pooler || has_no_statement_cache;
        let connector = Self { options, transport, legacy_pooler, timeout };
        let first = connector.connect().await?;
        Ok((Self { legacy_pooler: !first.caches_statements, ..connector }, first))
    }

    /// The server's host and port, or its socket's folder.
    pub(crate) fn server(&self) -> String {
        match self.options.get_socket() {
            Some(folder) => folder.display().to_string(),
            None => format!("{}:{}", self.options.get_host(), self.options.get_port()),
        }
    }

    pub(crate) async fn connect(&self) -> Result<Connection, StoreError> {
        let connected = match timeout(self.timeout, self.open()).await {
            Ok(connected) => connected,
            Err(_) => Err(unavailable(format!("no answer within {:?}", self.timeout))),
        };
        connected.map_err(|error| {
            let cause = error.inner();
            let cause = format!("cannot connect to Postgres at {}: {cause}", self.server());
            StoreError::not_done(error.kind(), cause)
        })
    }

    async fn open(&self) -> Result<Connection, StoreError> {
        // Each new connection is checked, since the name may come to lead to a pooler.
        if !self.legacy_pooler {
            let (mut driver, tunnel) = self.transport.connect(&self.options).await?;
            if keeps_statements(&mut driver).await.map_err(not_done)? {
                return Connection::new(driver, tunnel, true).await;
            }
        }
        let uncached = self.options.clone().statement_cache_capacity(0);
        let (driver, tunnel) = self.transport.connect(&uncached).await?;
        Connection::new(driver, tunnel, false).await
    }
}

pub(crate) struct Connection {
    driver: PgConnection,
    _tunnel: Option<Tunnel>,
    caches_statements: bool,
    /// Whether even a single statement must be put in a transaction.
    needs_transactions: bool,
    can_watch_clients: bool,
}

impl Connection {
    async fn new(
        mut driver: PgConnection,
        tunnel: Option<Tunnel>,
        caches_statements: bool,
    ) -> Result<Self, StoreError> {
        // Plain text with no parameters is never prepared, so any pooler passes it on intact.
        let server = driver.fetch_one(DESCRIBE_SERVER).await.map_err(not_done)?;
        let fact = |name: &str| server.try_get::<bool, _>(name).map_err(not_done);
        // After a failover the name can lead here for a while. A handler's connection would stay
        // for good, because its refused writes look like the handler's own failures.
        if fact("is_standby")? {
            return Err(unavailable("it is a standby, and the store needs the primary"));
        }
        Ok(Self {
            driver,
            _tunnel: tunnel,
            caches_statements,
            needs_transactions: !caches_statements || !fact("has_safe_defaults")?,
            can_watch_clients: fact("can_watch_clients")?,
        })
    }

    pub(crate) async fn begin(&mut self) -> sqlx::Result<Transaction<'_, Postgres>> {
        self.begin_with([LIMIT_STALLS, FLUSH_AT_COMMIT]).await
    }

    pub(crate) async fn begin_for_handler(&mut self) -> sqlx::Result<Transaction<'_, Postgres>> {
        let watch = if self.can_watch_clients { WATCH_CLIENT } else { "" };
        let flush = if self.needs_transactions { FLUSH_AT_COMMIT } else { "" };
        self.begin_with([MARK_TRANSACTION, watch, flush]).await
    }

    async fn begin_with<const N: usize>(
        &mut self,
        settings: [&'static str; N],
    ) -> sqlx::Result<Transaction<'_, Postgres>> {
        self.driver.begin_with(AssertSqlSafe(BEGIN.to_owned() + &settings.concat())).await
    }

    /// For the few commands that cannot run in a transaction.
    pub(crate) fn driver(&mut self) -> &mut PgConnection {
        &mut self.driver
    }

    /// Sends the rollback that a dropped transaction has only queued. Without one, it is free.
    pub(crate) async fn finish_rollback(&mut self) -> Result<(), StoreError> {
        if self.driver.should_flush() {
            self.driver.ping().await.map_err(not_done)?;
        }
        match self.driver.is_in_transaction() {
            true => Err(unavailable("a nested transaction was left open")),
            false => Ok(()),
        }
    }

    /// Runs one statement and commits it.
    pub(crate) async fn run(&mut self, statement: Statement<'_>) -> sqlx::Result<Vec<PgRow>> {
        // A statement that is not cached takes two round trips, which any pooler may split.
        if !self.needs_transactions && Execute::persistent(&statement) {
            return statement.fetch_all(&mut self.driver).await;
        }
        let mut transaction = self.begin().await?;
        let rows = statement.fetch_all(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(rows)
    }
}
