use async_trait::async_trait;
use sqlx::{Executor, PgConnection, Postgres, Row, Transaction};
use webhook_core::store::{Committed, Lease, StoreError, TransactionWork, Transactional};
use webhook_core::{Arrival, HandlerError};

use crate::PostgresStore;
use crate::error::{describe, failed_write, is_caused_by_earlier_work, not_done};

/// Marking the event done locks its row until the commit, and no other worker can take over a
/// locked event. So the statement also tells the server to end the session if the client stalls
/// before it commits.
const MARK_DONE: &str = "
    SELECT {schema}.inbox_mark_done($1, $2),
        set_config('idle_in_transaction_session_timeout', '10s', true)";

/// This is sent unprepared. The transaction may be over, and a pooler could then send the
/// preparation and the execution to different server connections.
const HAS_ENDED: &str =
    "SELECT current_setting('webhook_kit.in_transaction', true) IS DISTINCT FROM 'yes'";

const ENDED_EARLY: &str = "the handler ended its transaction early, so some of its writes may \
    stand: it sent COMMIT or ROLLBACK, or a nested `begin` failed or was cancelled";

#[async_trait]
impl Transactional for PostgresStore {
    type Connection = PgConnection;

    fn max_transactions(&self) -> usize {
        self.shared.max_transactions
    }

    async fn accept_in(
        &self,
        connection: &mut PgConnection,
        follow_ups: &[Arrival],
    ) -> Result<(), StoreError> {
        crate::inbox::accept_in(self, connection, follow_ups).await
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
            let mut connection = pool.take().await?;
            let was_idle = connection.was_idle;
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
                Err(error) => match pool.bounded(has_ended(transaction)).await {
                    Ok(true) => ended_early(),
                    Ok(false) => Committed::WorkFailed(error),
                    Err(_) => return Ok(Committed::WorkFailed(error)),
                },
            };
            if pool.bounded(connection.finish_rollback()).await.is_ok() {
                connection.keep();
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
        let row = match mark_done.fetch_one(&mut *transaction).await {
            Ok(row) => row,
            Err(error) if is_caused_by_earlier_work(&error) => return Ok(work_failed(error)),
            Err(error) => return Err(not_done(error)),
        };
        let has_published = match row.try_get(0).map_err(not_done)? {
            "done" => false,
            "done, published" => true,
            "ended" => return Ok(ended_early()),
            _ => return Ok(Committed::LeaseLost),
        };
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

async fn has_ended(mut transaction: Transaction<'_, Postgres>) -> Result<bool, StoreError> {
    match transaction.fetch_one(HAS_ENDED).await {
        Ok(row) => row.try_get(0).map_err(not_done),
        Err(error) if is_caused_by_earlier_work(&error) => Ok(false),
        Err(error) => Err(not_done(error)),
    }
}

/// A retry would repeat whatever the handler has committed by itself.
fn ended_early() -> Committed {
    Committed::WorkFailed(HandlerError::reject(ENDED_EARLY))
}

fn work_failed(error: sqlx::Error) -> Committed {
    Committed::WorkFailed(describe(&error).into())
}
