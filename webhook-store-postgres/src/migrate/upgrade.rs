//! Takes a schema from format 1 to format 2 while it is in use.
//!
//! The indexes are built first, concurrently, and the old processes do not notice them. All the
//! rest is one short transaction. So wherever this is stopped, one of the two formats is whole.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Executor, PgConnection, Row};
use tokio::time::sleep;
use webhook_core::store::StoreError;

use super::script::{self, FORMAT, INDEXES, SWITCHED_TABLES};
use crate::PostgresStore;
use crate::connection::Connection;
use crate::error::{failed_write, is_contention, not_done};

const PAUSE: Duration = Duration::from_millis(100);
/// Lets the writers that queued behind a failed try catch up.
const PAUSE_AFTER_LOCKING: Duration = Duration::from_secs(1);

/// It is only tried, because an index build would wait for the snapshot of whoever waits for it.
const TAKE_TURN: &str = "
    SELECT pg_try_advisory_xact_lock(hashtextextended('{schema} upgrade', 0)),
        set_config('idle_in_transaction_session_timeout', '0', true)";

const HAS_TIMEOUTS: &str =
    "SELECT current_setting('statement_timeout') <> '0' OR current_setting('lock_timeout') <> '0'";

const IS_RUNNING: &str = "
    SELECT FROM pg_catalog.pg_stat_activity
    WHERE datname = current_database() AND state = 'active' AND query = ANY ($1)";

/// The first lock lets writers pass, and so may wait long enough for autovacuum to give way.
/// Writers queue behind the second, so it is given up after half a second.
const LOCK: &str = "
    SET LOCAL statement_timeout = '5s'; SET LOCAL lock_timeout = 0;
    LOCK {tables} IN SHARE UPDATE EXCLUSIVE MODE;
    SET LOCAL statement_timeout = '500ms';
    LOCK {tables} IN ACCESS EXCLUSIVE MODE;
    SET LOCAL statement_timeout = '5s'";

/// The transactions that have read or written one of the tables, other than vacuums.
const USERS: &str = "
    SELECT virtualtransaction, pid FROM pg_catalog.pg_locks
    WHERE granted AND mode <> 'ShareUpdateExclusiveLock'
        AND relation = ANY (ARRAY[{tables}]::regclass[])
        AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())";

impl PostgresStore {
    pub(super) async fn upgrade(&self) -> Result<(), StoreError> {
        // Neither pool has work before the migration, and their slots keep us within the bound.
        let (inbox, outbox) = (&self.shared.inbox, &self.shared.outbox);
        let _slots = (inbox.slot().await?, outbox.slot().await?);
        // The turn belongs to a transaction, so it works behind a pooler and ends with a crash.
        let mut holder = inbox.take().await?;
        let _turn = loop {
            let mut turn = holder.begin().await.map_err(not_done)?;
            let taken = turn.fetch_one(self.shared.schema.sql(TAKE_TURN)).await;
            if taken.and_then(|row| row.try_get(0)).map_err(not_done)? {
                break turn;
            }
            turn.rollback().await.map_err(not_done)?;
            sleep(PAUSE).await;
        };

        let mut connection = outbox.take().await?;
        // Otherwise a process that is killed for starting slowly could never finish a large index.
        connection.let_run_on().await.map_err(not_done)?;
        while self.format().await? < FORMAT {
            tracing::info!("migrating the store to format {FORMAT}");
            match self.try_upgrade(&mut connection).await {
                Err(error) if is_contention(&error) => {
                    connection.finish_rollback().await?;
                    sleep(PAUSE_AFTER_LOCKING).await;
                }
                tried => tried.map_err(failed_write)?,
            }
        }
        Ok(())
    }

    async fn try_upgrade(&self, connection: &mut Connection) -> sqlx::Result<()> {
        self.build_indexes(connection.driver()).await?;
        self.outwait_present_users(connection.driver()).await?;

        let schema = &self.shared.schema;
        let mut transaction = connection.begin().await?;
        transaction.execute(AssertSqlSafe(script::unlocked_part(schema))).await?;
        // One message with its commit, so that the locks never wait for this process. The chain
        // leaves an empty transaction for sqlx to end.
        let last =
            format!("{}; {} COMMIT AND CHAIN", self.on_tables(LOCK), script::locked_part(schema));
        transaction.execute(AssertSqlSafe(last)).await?;
        transaction.commit().await
    }

    async fn build_indexes(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        // A role's timeouts would end each try at a large index. Behind a pooler, lifting them
        // would do so for strangers.
        let has_timeouts: bool = connection.fetch_one(HAS_TIMEOUTS).await?.try_get(0)?;
        if has_timeouts && !self.shared.connector.legacy_pooler {
            connection.execute("SET statement_timeout = 0; SET lock_timeout = 0").await?;
        }
        let sql = |text: String| self.shared.schema.expand(&text);
        let steps = INDEXES.map(|(name, definition)| {
            let drop_half_built = format!("DROP INDEX CONCURRENTLY IF EXISTS {{schema}}.{name}");
            [drop_half_built, format!("CREATE INDEX CONCURRENTLY {name} {definition}")].map(sql)
        });
        // The server carries on the last statement of a migration that was killed, although its turn
        // has ended. A second statement on the same index would deadlock with it, or fail.
        let is_running = || sqlx::query(IS_RUNNING).persistent(false).bind(steps.concat());
        while connection.fetch_optional(is_running()).await?.is_some() {
            sleep(PAUSE).await;
        }
        for ((name, _), statements) in INDEXES.into_iter().zip(steps.clone()) {
            let find = sql(format!(
                "SELECT FROM pg_catalog.pg_index
                 WHERE indexrelid = to_regclass('{{schema}}.{name}') AND indisvalid"
            ));
            if connection.fetch_optional(AssertSqlSafe(find)).await?.is_none() {
                for statement in statements {
                    connection.execute(AssertSqlSafe(statement)).await?;
                }
            }
        }
        Ok(())
    }

    /// Asking for the locks would stall the writers each time, and in vain while a dump runs.
    async fn outwait_present_users(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        let mut awaited = self.users(connection).await?;
        for round in 1_u64.. {
            let Some((_, pid)) = awaited.first() else { break };
            if round % 100 == 0 {
                tracing::warn!(pid, "the migration waits for a long transaction to end");
            }
            sleep(PAUSE).await;
            let present = self.users(connection).await?;
            awaited.retain(|user| present.contains(user));
        }
        Ok(())
    }

    async fn users(
        &self,
        connection: &mut PgConnection,
    ) -> sqlx::Result<Vec<(String, Option<i32>)>> {
        let elements = SWITCHED_TABLES.split(", ").map(|table| format!("'{table}'"));
        let query = USERS.replace("{tables}", &Vec::from_iter(elements).join(", "));
        let rows = connection.fetch_all(AssertSqlSafe(self.shared.schema.expand(&query))).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }

    fn on_tables(&self, sql: &str) -> String {
        self.shared.schema.expand(&sql.replace("{tables}", SWITCHED_TABLES))
    }
}
