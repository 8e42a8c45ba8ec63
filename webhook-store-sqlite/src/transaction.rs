use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use sqlx::{Connection, Sqlite, SqliteConnection, Transaction};
use tokio::time::timeout;
use webhook_core::Arrival;
use webhook_core::store::{
    Committed, Lease, StoreError, StoreErrorKind, TransactionWork, Transactional,
};

use crate::SqliteStore;
use crate::error::{failed_commit, is_rejected, misconfigured, not_done, unavailable};
use crate::inbox::{insert_all, mark_done};
use crate::writer::{CommitBan, now};

tokio::task_local! {
    /// The store whose write lock the running handler has.
    static HANDLING: SqliteStore;
}

impl SqliteStore {
    /// A call from inside a handler's transaction would wait for the lock that the handler has.
    pub(crate) fn refuse_inside_handler(&self) -> Result<(), StoreError> {
        let is_this_file = |store: &Self| {
            Arc::ptr_eq(&store.shared, &self.shared) || store.shared.path == self.shared.path
        };
        if HANDLING.try_with(is_this_file).unwrap_or(false) {
            return Err(misconfigured(
                "a SQLite store cannot be used inside a handler's transaction: use the handler's \
                 own connection, or a handler without a transaction",
            ));
        }
        Ok(())
    }
}

#[async_trait]
impl Transactional for SqliteStore {
    type Connection = SqliteConnection;

    fn max_transactions(&self) -> usize {
        1
    }

    async fn accept_in(
        &self,
        connection: &mut SqliteConnection,
        follow_ups: &[Arrival],
    ) -> Result<(), StoreError> {
        self.bounded(async {
            // Inside a transaction this is a savepoint, so a failed call leaves no half behind.
            let mut whole = connection.begin().await.map_err(not_done)?;
            insert_all(&mut whole, &Vec::from_iter(follow_ups), now()).await.map_err(not_done)?;
            whole.commit().await.map_err(failed_commit)
        })
        .await
    }

    async fn handle_in_transaction(
        &self,
        lease: Lease,
        work: TransactionWork<SqliteConnection>,
    ) -> Result<Committed, StoreError> {
        self.refuse_inside_handler()?;
        let _turn = timeout(self.shared.timeout, self.shared.handler_turn.lock())
            .await
            .map_err(|_| unavailable("too many handlers are waiting for a transaction"))?;
        let mut write = self.shared.writer.begin().await?;
        // Some errors end the transaction, and each later write would then commit by itself.
        let ban = write.ban_commits();
        // This tells sqlx of the open transaction, so that the handler can nest its own.
        let mut transaction = write.begin_with("SAVEPOINT handler").await.map_err(not_done)?;

        let limit = self.shared.transaction_time_limit;
        let working = HANDLING.scope(self.clone(), async { work(&mut transaction).await });
        let Ok(worked) = timeout(limit, working).await else {
            let cause = format!("the handler's transaction passed its time limit of {limit:?}");
            return Ok(Committed::WorkFailed(cause.into()));
        };
        let committed = match worked {
            Ok(()) => self.bounded(commit_if_held(transaction, lease, ban)).await?,
            Err(error) => {
                drop(transaction);
                Committed::WorkFailed(error)
            }
        };
        if self.shared.has_published.swap(false, Ordering::Relaxed) {
            self.shared.outbox_signal.raise();
        }
        // A dropped transaction is rolled back next, unless the handler left a statement running.
        if matches!(timeout(limit, write.ping()).await, Ok(Ok(()))) && !write.is_in_transaction() {
            write.keep_connection();
        }
        Ok(committed)
    }
}

async fn commit_if_held(
    mut transaction: Transaction<'_, Sqlite>,
    lease: Lease,
    ban: CommitBan,
) -> Result<Committed, StoreError> {
    // If the transaction has ended, the handler's writes are gone.
    match sqlx::query("RELEASE handler").execute(&mut *transaction).await {
        Err(error) if is_rejected(&error) => {
            return Ok(Committed::WorkFailed("the handler ended its transaction early".into()));
        }
        released => released.map_err(not_done)?,
    };
    if !mark_done(&mut transaction, lease).await.map_err(not_done)? {
        return Ok(Committed::LeaseLost);
    }
    ban.lift();
    match transaction.commit().await.map_err(failed_commit) {
        Ok(()) => Ok(Committed::Yes),
        // The handler's writes broke a deferred constraint.
        Err(error) if error.kind() == StoreErrorKind::Refused => {
            Ok(Committed::WorkFailed(error.into()))
        }
        Err(error) => Err(error),
    }
}
