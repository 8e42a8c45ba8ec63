use std::time::Duration;

use sqlx::{AssertSqlSafe, Executor};
use tokio::time::timeout;
use webhook_core::store::{StoreError, StoreErrorKind};

use crate::PostgresStore;
use crate::error::{failed_write, not_done, unmigrated};
use crate::schema::Schema;

/// In order, numbered from 1. A released migration never changes, and a new one leaves the release
/// before it working.
const MIGRATIONS: &[&[&str]] = &[&[
    include_str!("../migrations/0001/tables.sql"),
    include_str!("../migrations/0001/accept.sql"),
    include_str!("../migrations/0001/lease.sql"),
    include_str!("../migrations/0001/settle.sql"),
    include_str!("../migrations/0001/claim.sql"),
    include_str!("../migrations/0001/history.sql"),
    include_str!("../migrations/0001/outbox_tables.sql"),
    include_str!("../migrations/0001/endpoints.sql"),
    include_str!("../migrations/0001/publish.sql"),
    include_str!("../migrations/0001/dispatch.sql"),
    include_str!("../migrations/0001/outbox_settle.sql"),
    include_str!("../migrations/0001/outbox_history.sql"),
    include_str!("../migrations/0001/prune.sql"),
    include_str!("../migrations/0001/erase.sql"),
]];

/// What `{function_settings}` stands for. The settings last only while the function runs.
const FUNCTION_SETTINGS: &str = "
LANGUAGE plpgsql SET lock_timeout = '5s' SET jit = off SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_bitmapscan = off";

/// What `{search_settings}` stands for. A search is planned anew for each call, so the conditions
/// that are not set cost nothing. Only nested loops are allowed, and pages are free, so that the
/// plan that reads the fewest rows wins. Otherwise the planner walks the primary key for any common
/// value, which reads the whole table when all the matches are old.
const SEARCH_SETTINGS: &str = "
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_custom_plan
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_mergejoin = off
SET enable_hashjoin = off SET enable_material = off SET seq_page_cost = 0 SET random_page_cost = 0";

/// Creates only what is missing, because `IF NOT EXISTS` needs the right to create even then.
/// The lock's key spells "webhooks".
const PREPARE_LEDGER: &str = "
PERFORM pg_advisory_xact_lock(x'776562686f6f6b73'::bigint);

IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = '{name}') THEN
    CREATE SCHEMA {schema};
END IF;

IF NOT EXISTS (
    SELECT FROM pg_catalog.pg_tables WHERE schemaname = '{name}' AND tablename = 'store_migrations'
) THEN
    CREATE TABLE {schema}.store_migrations (
        version    integer PRIMARY KEY,
        applied_at timestamptz NOT NULL DEFAULT now()
    );
END IF;
";

const TIME_LIMIT: Duration = Duration::from_secs(10 * 60);

impl PostgresStore {
    /// Creates or updates the store's schema, in one transaction of ten minutes at most.
    ///
    /// It is safe to call at every start, from several processes at once, and on a schema that a
    /// newer release has migrated. With nothing to do, it needs no right to create anything.
    pub async fn migrate(&self) -> Result<(), StoreError> {
        match self.require_migrated().await {
            Err(error) if error.kind() == StoreErrorKind::Misconfigured => {}
            checked => return checked,
        }
        timeout(TIME_LIMIT, self.run_script()).await.unwrap_or_else(|_| {
            let cause = format!("the migration did not finish within {TIME_LIMIT:?}");
            Err(StoreError::in_doubt(StoreErrorKind::Unavailable, cause))
        })
    }

    async fn run_script(&self) -> Result<(), StoreError> {
        let mut connection = self.shared.connector.connect().await?;
        let mut transaction = connection.begin().await.map_err(not_done)?;
        let script = AssertSqlSafe(script(&self.shared.schema));
        transaction.execute(script).await.map_err(not_done)?;
        transaction.commit().await.map_err(failed_write)
    }

    pub(crate) async fn require_migrated(&self) -> Result<(), StoreError> {
        let latest = |_| {
            self.statement("SELECT version FROM {schema}.store_migrations WHERE version = $1")
                .bind(MIGRATIONS.len() as i32)
        };
        if self.shared.general.run(latest).await?.is_empty() { Err(unmigrated()) } else { Ok(()) }
    }
}

/// One statement that applies the missing migrations, under a lock that ends with its transaction.
pub(crate) fn script(schema: &Schema) -> String {
    let unless_applied = |(version, files): (u32, &&[&str])| {
        format!(
            "\n-- Migration {version}\n\
             IF NOT EXISTS (SELECT FROM {{schema}}.store_migrations WHERE version = {version}) THEN\n\
             INSERT INTO {{schema}}.store_migrations (version) VALUES ({version});\n\n\
             {}\nEND IF;\n",
            files
                .join("\n")
                .replace(" {function_settings}", FUNCTION_SETTINGS)
                .replace(" {search_settings}", SEARCH_SETTINGS)
        )
    };
    let migrations: String = (1..).zip(MIGRATIONS).map(unless_applied).collect();
    let ledger = PREPARE_LEDGER.replace("{name}", schema.name());
    schema.expand(&format!("DO $migrate$ BEGIN\n{ledger}{migrations}\nEND $migrate$;\n"))
}
