use sqlx::{AssertSqlSafe, Executor, SqliteConnection};
use webhook_core::store::StoreError;

use crate::SqliteStore;
use crate::error::{not_done, unmigrated};

/// In order, numbered from 1. A released migration never changes, and a new one only adds.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/0001_tables.sql")];

const CREATE_LEDGER: &str = "CREATE TABLE IF NOT EXISTS webhook_migrations (
    version    INTEGER PRIMARY KEY,
    applied_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
) STRICT;
";

const COUNT_APPLIED: &str = "SELECT coalesce(max(version), 0) FROM webhook_migrations";

impl SqliteStore {
    /// Creates or updates the store's tables, in one transaction.
    ///
    /// It is safe to call at every start, from several processes at once, and on tables that a
    /// newer release has migrated.
    pub async fn migrate(&self) -> Result<(), StoreError> {
        self.refuse_inside_handler()?;
        let mut write = self.shared.writer.begin().await?;
        let result = apply_missing(&mut write).await;
        write.finish(result).await
    }

    /// The SQL that [`migrate`](Self::migrate) runs on a new file, for a migration tool of your
    /// own. Run it in one transaction.
    pub fn migration_sql() -> String {
        format!("{CREATE_LEDGER}{}", migrations_after(0))
    }

    pub(crate) async fn require_migrated(&self) -> Result<(), StoreError> {
        let applied = sqlx::query_scalar(COUNT_APPLIED).fetch_one(&self.shared.quick_reader);
        let applied: u32 = applied.await.map_err(not_done)?;
        if migrations_after(applied).is_empty() { Ok(()) } else { Err(unmigrated()) }
    }
}

async fn apply_missing(connection: &mut SqliteConnection) -> sqlx::Result<()> {
    connection.execute(CREATE_LEDGER).await?;
    let applied = sqlx::query_scalar(COUNT_APPLIED).fetch_one(&mut *connection).await?;
    connection.execute(AssertSqlSafe(migrations_after(applied))).await.map(drop)
}

fn migrations_after(applied: u32) -> String {
    let missing = (1..).zip(MIGRATIONS).filter(|(version, _)| *version > applied);
    let with_ledger_row = |(version, sql): (u32, &&str)| {
        format!(
            "\n-- Migration {version}\n\
             INSERT INTO webhook_migrations (version) VALUES ({version});\n\n{sql}"
        )
    };
    missing.map(with_ledger_row).collect()
}
