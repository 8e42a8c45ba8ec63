use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use async_trait::async_trait;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Row};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use webhook_core::store::{Committed, Lease, StoreError, TransactionWork, Transactional};
use webhook_core::{Arrival, HandlerError};

use crate::error::{code, describe, failed_write, is_caused_by_earlier_work, not_done};
use crate::stock::Taken;
use crate::wire::scalar;
use crate::{PostgresStore, lock};

/// What `inbox_mark_done` raises.
const LEASE_LOST: &str = "WK001";
const TRANSACTION_ENDED: &str = "WK002";

/// This is sent unprepared. The transaction may be over, and a pooler could then send the
/// preparation and the execution to different server connections.
const HAS_ENDED: &str =
    "SELECT current_setting('webhook_kit.in_transaction', true) IS DISTINCT FROM 'yes'";

const ENDED_EARLY: &str = "the handler ended its transaction early, so some of its writes may \
    stand: it sent COMMIT or ROLLBACK, or a nested `begin` failed or was cancelled";

/// A connection whose transaction has begun, and the right to use it.
type Begun = (Taken, OwnedSemaphorePermit);

/// The handlers that wait for a connection. A handler that commits begins the next one's transaction
/// in the same message, and hands it over.
#[derive(Default)]
pub(crate) struct Successors(Mutex<VecDeque<oneshot::Sender<Begun>>>);

impl Successors {
    fn still_waiting(&self) -> MutexGuard<'_, VecDeque<oneshot::Sender<Begun>>> {
        let mut line = lock(&self.0);
        line.retain(|successor| !successor.is_closed());
        line
    }
}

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
        let (mut connection, mut slot) = self.begin().await?;
        let committed = match work(connection.driver()).await {
            Ok(()) => {
                // On a crowded server, handlers that came earlier wait for this connection in the stock.
                let successor = match pool.is_crowded() {
                    true => None,
                    false => self.shared.successors.still_waiting().pop_front(),
                };
                let next = successor.as_ref().map(|_| connection.handlers_beginning());
                let committing = self.commit_if_held(connection.driver(), lease, next);
                match (pool.bounded(committing).await?, successor) {
                    (Committed::Yes, None) => {
                        connection.keep();
                        return Ok(Committed::Yes);
                    }
                    (Committed::Yes, Some(successor)) => match successor.send((connection, slot)) {
                        Ok(()) => return Ok(Committed::Yes),
                        Err(unwanted) => {
                            (connection, slot) = unwanted;
                            Committed::Yes
                        }
                    },
                    (uncommitted, _) => uncommitted,
                }
            }
            Err(error) => match pool.bounded(has_ended(connection.driver())).await {
                Ok(true) => ended_early(),
                Ok(false) => Committed::WorkFailed(error),
                Err(_) => return Ok(Committed::WorkFailed(error)),
            },
        };
        if pool.bounded(roll_back(connection.driver())).await.is_ok() {
            connection.keep();
        }
        drop(slot);
        Ok(committed)
    }
}

impl PostgresStore {
    async fn begin(&self) -> Result<Begun, StoreError> {
        let (pool, (successor, handed_over)) = (&self.shared.handlers, oneshot::channel());
        self.shared.successors.still_waiting().push_back(successor);
        let slot = tokio::select! {
            biased;
            Ok(begun) = handed_over => return Ok(begun),
            slot = pool.slot() => slot?,
        };
        let mut is_first_try = true;
        loop {
            let mut connection = pool.take().await?;
            let beginning = async { Ok(connection.begin_for_handler().await) };
            match pool.bounded(beginning).await? {
                Ok(()) => return Ok((connection, slot)),
                Err(error) if pool.note_failure(&error) && connection.was_idle && is_first_try => {
                    is_first_try = false;
                }
                Err(error) => return Err(not_done(error)),
            }
        }
    }

    /// The mark and the commit go in one message. That saves a round trip, and a client that stalls
    /// cannot keep the event's row locked between the two. Such a message takes no parameters.
    async fn commit_if_held(
        &self,
        transaction: &mut PgConnection,
        Lease { sequence, token, .. }: Lease,
        next_beginning: Option<String>,
    ) -> Result<Committed, StoreError> {
        let token = u128::from_be_bytes(*token.as_bytes());
        let next = next_beginning.unwrap_or_default();
        let sql = self.shared.schema.expand(&format!(
            r"SELECT {{schema}}.inbox_mark_done({sequence}, E'\\x{token:032x}'); COMMIT; {next}"
        ));
        match transaction.fetch_all(AssertSqlSafe(sql)).await {
            Ok(rows) => {
                if scalar::<&str>(&rows)? == "done, published" {
                    self.shared.outbox_signal.raise();
                }
                Ok(Committed::Yes)
            }
            Err(error) if code(&error) == LEASE_LOST => Ok(Committed::LeaseLost),
            Err(error) if code(&error) == TRANSACTION_ENDED => Ok(ended_early()),
            Err(error) if is_caused_by_earlier_work(&error) => Ok(work_failed(error)),
            Err(error) => Err(failed_write(error)),
        }
    }
}

async fn has_ended(transaction: &mut PgConnection) -> Result<bool, StoreError> {
    match transaction.fetch_one(HAS_ENDED).await {
        Ok(row) => row.try_get(0).map_err(not_done),
        Err(error) if is_caused_by_earlier_work(&error) => Ok(false),
        Err(error) => Err(not_done(error)),
    }
}

async fn roll_back(transaction: &mut PgConnection) -> Result<(), StoreError> {
    transaction.execute("ROLLBACK").await.map(drop).map_err(not_done)
}

/// A retry would repeat whatever the handler has committed by itself.
fn ended_early() -> Committed {
    Committed::WorkFailed(HandlerError::reject(ENDED_EARLY))
}

fn work_failed(error: sqlx::Error) -> Committed {
    Committed::WorkFailed(describe(&error).into())
}
