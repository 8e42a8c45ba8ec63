use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{
    AssertSqlSafe, Connection as _, Execute, Executor, PgConnection, Postgres, Row, Transaction,
};
use webhook_core::store::StoreError;

use crate::error::{not_done, unavailable};
use crate::pooler::Session;
use crate::tls::Tunnel;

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

/// A call that times out or is dropped closes its connection. Unless the server looks for that, the
/// query runs on and keeps its locks. Behind a pooler, only a transaction can ask it to.
const WATCH_CLIENT: &str = "SET client_connection_check_interval = '1s'";
const WATCH_CLIENT_LOCALLY: &str = "; SET LOCAL client_connection_check_interval = '1s'";

const DESCRIBE_SERVER: &str = "
    SELECT pg_is_in_recovery() AS is_standby,
        current_setting('transaction_read_only') = 'on' AS is_read_only,
        (SELECT (pid, extract(epoch FROM backend_start))::text
         FROM pg_catalog.pg_stat_get_activity(pg_backend_pid())
         WHERE backend_start IS NOT NULL) AS session,
        current_setting('synchronous_commit') NOT IN ('off', 'local')
            AND current_setting('default_transaction_isolation') = 'read committed'
            AS has_safe_defaults,
        current_setting('server_version_num')::integer >= 140000 AND version() LIKE '%linux%'
            AS can_watch_clients";

pub(crate) struct Connection {
    driver: PgConnection,
    _tunnel: Option<Tunnel>,
    caches_statements: bool,
    /// Whether even a single statement must be put in a transaction.
    needs_transactions: bool,
    /// What a transaction must set, so that the server notices if we leave.
    watch: &'static str,
    /// Its pid and start as a row in SQL, if it has a session of its own.
    pub(crate) session: Option<String>,
}

impl Connection {
    pub(crate) async fn new(
        mut driver: PgConnection,
        tunnel: Option<Tunnel>,
        session: Session,
        has_other_servers: bool,
    ) -> Result<Self, StoreError> {
        // Plain text with no parameters is never prepared, so any pooler passes it on intact.
        let server = driver.fetch_one(DESCRIBE_SERVER).await.map_err(not_done)?;
        let fact = |name: &str| server.try_get::<bool, _>(name).map_err(not_done);
        // After a failover the name can lead here for a while. A handler's connection would stay
        // for good, because its refused writes look like the handler's own failures.
        if fact("is_standby")? {
            return Err(unavailable("it is a standby, and the store needs the primary"));
        }
        // A lone server that is read-only can still show its history.
        if has_other_servers && fact("is_read_only")? {
            return Err(unavailable("it is read-only"));
        }
        let (is_own, can_watch) = (session == Session::Own, fact("can_watch_clients")?);
        if is_own && can_watch {
            driver.execute(WATCH_CLIENT).await.map_err(not_done)?;
        }
        // It goes back into SQL, so nothing but numbers may pass.
        let is_row = |text: &String| text.bytes().all(|byte| b"(0123456789.,)".contains(&byte));
        let row: Option<String> = server.try_get("session").map_err(not_done)?;
        let caches_statements = session != Session::Shared;
        Ok(Self {
            driver,
            _tunnel: tunnel,
            caches_statements,
            needs_transactions: !caches_statements || !fact("has_safe_defaults")?,
            watch: if can_watch && !is_own { WATCH_CLIENT_LOCALLY } else { "" },
            session: row.filter(|row| is_own && is_row(row)),
        })
    }

    pub(crate) fn caches_statements(&self) -> bool {
        self.caches_statements
    }

    pub(crate) async fn begin(&mut self) -> sqlx::Result<Transaction<'_, Postgres>> {
        let sql = [BEGIN, LIMIT_STALLS, self.watch, FLUSH_AT_COMMIT].concat();
        self.driver.begin_with(AssertSqlSafe(sql)).await
    }

    /// Begins a transaction that the caller ends in SQL of its own, which sqlx has no call for.
    ///
    /// So sqlx is left believing that the first one never ends. A handler's nested `begin` then makes a
    /// savepoint, as it must, and the connection is fit only for handlers from then on.
    pub(crate) async fn begin_for_handler(&mut self) -> sqlx::Result<()> {
        let sql = AssertSqlSafe(self.handlers_beginning());
        match self.driver.is_in_transaction() {
            true => self.driver.execute(sql).await.map(drop),
            false => self.driver.begin_with(sql).await.map(std::mem::forget),
        }
    }

    /// The SQL that begins a handler's transaction.
    pub(crate) fn handlers_beginning(&self) -> String {
        let flush = if self.needs_transactions { FLUSH_AT_COMMIT } else { "" };
        [BEGIN, MARK_TRANSACTION, self.watch, flush].concat()
    }

    /// For a handler's work, and the few commands that cannot run in a transaction.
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
