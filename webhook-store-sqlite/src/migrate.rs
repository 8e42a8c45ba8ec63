use sqlx::{AssertSqlSafe, Executor, SqliteConnection};
use webhook_core::store::StoreError;

use crate::SqliteStore;
use crate::error::{misconfigured, unmigrated};

/// The format that this release reads and writes. The ledger has a row for each format.
const FORMAT: u32 = 2;

/// One transaction of a migration.
struct Step {
    /// It runs on a file of this format.
    format: u32,
    sql: &'static str,
    /// Whether the file has the next format afterwards. Any other step is safe to repeat.
    advances: bool,
}

/// A released step never changes. The slow ones stand apart, so that the step that shuts out the
/// processes of the format before takes only a moment.
const STEPS: [Step; 4] = [
    Step { format: 0, sql: include_str!("../migrations/0001_tables.sql"), advances: true },
    Step { format: 1, sql: include_str!("../migrations/0002/indexes.sql"), advances: false },
    Step { format: 1, sql: include_str!("../migrations/0002/switch.sql"), advances: true },
    Step { format: 2, sql: include_str!("../migrations/0002/tidy.sql"), advances: false },
];

const CREATE_LEDGER: &str = "CREATE TABLE IF NOT EXISTS webhook_migrations (
    version    INTEGER PRIMARY KEY,
    applied_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
) STRICT;
";

const COUNT_APPLIED: &str = "SELECT count(*) FROM webhook_migrations";

impl SqliteStore {
    /// Creates or updates the store's tables. It is safe to call at every start, and from several
    /// processes at once. If it is stopped, the next call carries on.
    ///
    /// An update shuts out the processes of an earlier release.
    pub async fn migrate(&self) -> Result<(), StoreError> {
        self.refuse_inside_handler()?;
        for step in &STEPS {
            let mut write = self.shared.writer.begin().await?;
            let result = step.apply_if_due(&mut write).await;
            write.finish(result).await?;
        }
        self.require_migrated().await
    }

    /// The SQL that [`migrate`](Self::migrate) runs on a new file, for a migration tool of your
    /// own. Run it in one transaction. A file of format 1 needs the part from `-- Migration 2` on.
    pub fn migration_sql() -> String {
        let [first, rest @ ..] = &STEPS.map(|step| step.script());
        format!("{CREATE_LEDGER}\n-- Migration 1\n{first}\n-- Migration 2\n{}", rest.join("\n"))
    }

    pub(crate) async fn require_migrated(&self) -> Result<(), StoreError> {
        let applied = sqlx::query_scalar(COUNT_APPLIED).fetch_one(&self.shared.quick_reader);
        match self.read(applied).await? {
            FORMAT => Ok(()),
            ..FORMAT => Err(unmigrated()),
            later => Err(misconfigured(format!(
                "a later release has migrated it to format {later}, and this one knows only \
                 {FORMAT}: run that release, or restore a backup"
            ))),
        }
    }
}

impl Step {
    async fn apply_if_due(&self, connection: &mut SqliteConnection) -> sqlx::Result<()> {
        connection.execute(CREATE_LEDGER).await?;
        let format: u32 = sqlx::query_scalar(COUNT_APPLIED).fetch_one(&mut *connection).await?;
        if format == self.format {
            connection.execute(AssertSqlSafe(self.script())).await?;
        }
        Ok(())
    }

    fn script(&self) -> String {
        let Self { format, sql, advances } = self;
        match advances {
            true => format!(
                "{sql}\nINSERT INTO webhook_migrations VALUES ({}, CURRENT_TIMESTAMP);\n",
                format + 1
            ),
            false => sql.to_string(),
        }
    }
}
