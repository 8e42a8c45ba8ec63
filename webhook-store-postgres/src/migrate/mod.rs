mod script;
mod upgrade;

use std::time::Duration;

use sqlx::{AssertSqlSafe, Executor, Row};
use tokio::time::timeout;
use webhook_core::store::{StoreError, StoreErrorKind};

use self::script::FORMAT;
pub(crate) use self::script::whole as script;
use crate::PostgresStore;
use crate::error::{failed_write, misconfigured, not_done, unmigrated};
use crate::health::{ENCODING_REMEDY, holds_any_text};
use crate::wire::scalar;

const TIME_LIMIT: Duration = Duration::from_secs(60 * 60);

impl PostgresStore {
    /// Creates or updates the store's schema. It is safe to call at every start, and from several
    /// processes at once. With nothing to do, it needs no right to create anything.
    ///
    /// An update keeps no writer waiting for as long as a second. It waits for long transactions,
    /// such as a `pg_dump`, for an hour at most. If it is stopped, the next call carries on. Its
    /// last step shuts out the processes of an earlier release.
    ///
    /// It also mends sequences that a move by logical replication has left behind their tables.
    pub async fn migrate(&self) -> Result<(), StoreError> {
        let migrating = async {
            match self.format().await {
                Ok(1) => self.upgrade().await?,
                Ok(FORMAT..) => {}
                Err(error) if error.kind() != StoreErrorKind::Misconfigured => return Err(error),
                Ok(_) | Err(_) => self.create_schema().await?,
            }
            require_format(self.format().await?)?;
            self.mend_sequences().await
        };
        timeout(TIME_LIMIT, migrating).await.unwrap_or_else(|_| {
            let cause = "the migration did not finish within an hour; look for a long transaction \
                         in pg_stat_activity, and run it again to carry on";
            Err(StoreError::in_doubt(StoreErrorKind::Unavailable, cause))
        })
    }

    async fn create_schema(&self) -> Result<(), StoreError> {
        let _slot = self.shared.general.slot().await?;
        let mut connection = self.shared.general.take().await?;
        let mut transaction = connection.begin().await.map_err(not_done)?;
        let shown = transaction.fetch_one("SHOW server_encoding").await;
        let encoding: String = shown.and_then(|row| row.try_get(0)).map_err(not_done)?;
        if !holds_any_text(&encoding) {
            return Err(misconfigured(format!(
                "the database's encoding is {encoding}, which cannot hold every tenant's name: \
                 {ENCODING_REMEDY}"
            )));
        }
        let script = AssertSqlSafe(script(&self.shared.schema));
        transaction.execute(script).await.map_err(not_done)?;
        transaction.commit().await.map_err(failed_write)?;
        connection.keep();
        Ok(())
    }

    /// After a move it reads whole tables, so the limit on a call's time is not for this.
    async fn mend_sequences(&self) -> Result<(), StoreError> {
        let _slot = self.shared.general.slot().await?;
        let mut connection = self.shared.general.take().await?;
        let mend = self.statement("SELECT {schema}.mend_sequences()").persistent(false);
        for row in connection.run(mend).await.map_err(failed_write)? {
            let sequence: &str = row.try_get(0).map_err(not_done)?;
            tracing::warn!(
                sequence,
                "a sequence was behind its table, as after a move; it is mended"
            );
        }
        connection.keep();
        Ok(())
    }

    async fn format(&self) -> Result<i64, StoreError> {
        let count = |_| self.statement("SELECT count(*) FROM {schema}.store_migrations");
        scalar(&self.shared.general.run(count).await?)
    }
}

pub(crate) fn require_format(format: i64) -> Result<(), StoreError> {
    match format {
        FORMAT => Ok(()),
        ..FORMAT => Err(unmigrated()),
        later => Err(misconfigured(format!(
            "a later release has migrated it to format {later}, and this one knows only \
             {FORMAT}: run that release, or restore a backup"
        ))),
    }
}
