use async_trait::async_trait;
use sqlx::{PgConnection, Postgres, Row, Transaction};
use webhook_core::HandlerError;
use webhook_core::store::{Committed, Lease, StoreError, TransactionWork, TransactionalInbox};

use crate::PostgresStore;
use crate::error::{describe, failed_write, is_caused_by_earlier_work, not_done};

/// Answers nothing if the transaction that the store began has ended, and otherwise whether the
/// lease was still running. From here on the event's row is locked, so the server is told to hang
/// up on a client that stalls before its commit.
const MARK_DONE: &str = "
    SELECT set_config('idle_in_transaction_session_timeout', '10s', true), EXISTS (
        SELECT FROM {schema}.inbox_settle(ARRAY[$1], ARRAY[$2], '{done}', '{0}', '{0}', '{NULL}')
        WHERE was_running) AS was_running,
        (current_setting('webhook_kit.has_published', true) = 'yes') IS TRUE AS has_published
    WHERE current_setting('webhook_kit.in_transaction', true) = 'yes'";

const ENDED_EARLY: &str = "the handler ended its transaction early, so some of its writes may \
    stand: take COMMIT and ROLLBACK out of its SQL";

#[async_trait]
impl TransactionalInbox for PostgresStore {
    type Connection = PgConnection;

    fn max_transactions(&self) -> usize {
        self.shared.max_transactions
    }

    async fn handle_in_transaction(
        &self,
        lease: Lease,
        work: TransactionWork<PgConnection>,
    ) -> Result<Committed, StoreError> {
        let pool = &self.shared.handlers;
        let _slot = pool.slot().await?;
        let mut is_first_try = true;
        loop {
            let (mut connection, was_idle) = pool.take().await?;
            let beginning = async { Ok(connection.begin_for_handler().await) };
            let mut transaction = match pool.bounded(beginning).await? {
                Ok(transaction) => transaction,
                Err(error) if pool.note_failure(&error) && was_idle && is_first_try => {
                    is_first_try = false;
                    continue;
                }
                Err(error) => return Err(not_done(error)),
            };
            let committed = match work(&mut transaction).await {
                Ok(()) => pool.bounded(self.commit_if_held(transaction, lease)).await?,
                Err(error) => {
                    drop(transaction);
                    Committed::WorkFailed(error)
                }
            };
            if pool.bounded(connection.finish_rollback()).await.is_ok() {
                pool.keep(connection);
            }
            return Ok(committed);
        }
    }
}

impl PostgresStore {
    async fn commit_if_held(
        &self,
        mut transaction: Transaction<'_, Postgres>,
        lease: Lease,
    ) -> Result<Committed, StoreError> {
        let mark_done =
            self.statement(MARK_DONE).bind(lease.sequence).bind(*lease.token.as_bytes());
        let row = match mark_done.fetch_optional(&mut *transaction).await {
            Ok(Some(row)) => row,
            // A retry would repeat whatever the handler has committed by itself.
            Ok(None) => return Ok(Committed::WorkFailed(HandlerError::reject(ENDED_EARLY))),
            Err(error) if is_caused_by_earlier_work(&error) => return Ok(work_failed(error)),
            Err(error) => return Err(not_done(error)),
        };
        if !row.try_get::<bool, _>("was_running").map_err(not_done)? {
            return Ok(Committed::LeaseLost);
        }
        let has_published: bool = row.try_get("has_published").map_err(not_done)?;
        let committed = transaction.commit().await;
        if has_published {
            self.shared.outbox_signal.raise();
        }
        match committed {
            Ok(()) => Ok(Committed::Yes),
            Err(error) if is_caused_by_earlier_work(&error) => Ok(work_failed(error)),
            Err(error) => Err(failed_write(error)),
        }
    }
}

fn work_failed(error: sqlx::Error) -> Committed {
    Committed::WorkFailed(describe(&error).into())
}
