//! sqlx's pool makes a round trip on each release, which costs about as much as an accept. This
//! one makes none: it keeps a connection only after a call that ended well, and finds out that an
//! idle one has died by using it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sqlx::PgConnection;
use sqlx::postgres::PgRow;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};
use webhook_core::store::{StoreError, StoreErrorKind};
use webhook_core::time::LONGEST_WAIT;

use crate::connection::Statement;
use crate::error::{
    failed_write, in_doubt, is_connection_lost, is_deadlock, is_mere_refusal, not_done, unavailable,
};
use crate::pooler::run_uncached;
use crate::stock::{Stock, Taken};

const DEADLOCK_RETRIES: u32 = 3;

/// One kind of work's share of the connections.
pub(crate) struct Pool {
    stock: Arc<Stock>,
    slots: Arc<Semaphore>,
    terms: Terms,
}

/// What all of a store's pools have in common.
#[derive(Clone)]
pub(crate) struct Terms {
    pub(crate) timeout: Duration,
    pub(crate) legacy_pooler: bool,
    /// Is set when a statement finds the disk full.
    pub(crate) needs_rehearsal: Arc<AtomicBool>,
}

impl Pool {
    pub(crate) fn new(stock: &Arc<Stock>, size: usize, terms: &Terms) -> Self {
        let slots = Arc::new(Semaphore::new(size.min(Semaphore::MAX_PERMITS)));
        Self { stock: Arc::clone(stock), slots, terms: terms.clone() }
    }

    /// Runs and commits one statement, which must be safe to repeat. `statement` is told whether
    /// an earlier try may have taken effect.
    pub(crate) async fn run<'q>(
        &self,
        statement: impl Fn(bool) -> Statement<'q>,
    ) -> Result<Vec<PgRow>, StoreError> {
        let deadline = self.deadline();
        let _slot = self.slot().await?;
        let (mut is_repeat, mut deadlocks) = (false, 0);
        let error = loop {
            let mut connection = match self.take_by(deadline).await {
                Ok(taken) => taken,
                Err(error) => break error,
            };
            let error = match timeout_at(deadline, connection.run(statement(is_repeat))).await {
                Ok(Ok(rows)) => {
                    connection.keep();
                    return Ok(rows);
                }
                Ok(Err(error)) => error,
                Err(_) => break self.timed_out(),
            };
            if self.note_failure(&error) && connection.was_idle && !is_repeat {
                is_repeat = true;
                continue;
            }
            // A crowded server might not give us another.
            if is_mere_refusal(&error)
                && matches!(timeout_at(deadline, connection.finish_rollback()).await, Ok(Ok(())))
            {
                connection.keep();
            }
            if !is_deadlock(&error) || deadlocks == DEADLOCK_RETRIES {
                break failed_write(error);
            }
            deadlocks += 1;
        };
        if error.kind() == StoreErrorKind::Full {
            self.terms.needs_rehearsal.store(true, Ordering::Relaxed);
        }
        Err(if is_repeat { in_doubt(error) } else { error })
    }

    /// Runs several statements, and commits them together.
    pub(crate) async fn in_transaction<T>(
        &self,
        work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>,
    ) -> Result<T, StoreError> {
        let _slot = self.slot().await?;
        let mut connection = self.take().await?;
        let writing = async {
            let began = connection.begin().await.inspect_err(|error| _ = self.note_failure(error));
            let mut transaction = began.map_err(not_done)?;
            let written = work(&mut transaction).await.map_err(not_done)?;
            transaction.commit().await.map_err(failed_write)?;
            Ok(written)
        };
        let written = self.bounded(writing).await?;
        connection.keep();
        Ok(written)
    }

    /// Runs one statement on a connection of the application's.
    pub(crate) async fn run_on(
        &self,
        connection: &mut PgConnection,
        statement: Statement<'_>,
    ) -> Result<Vec<PgRow>, StoreError> {
        let running = async {
            let rows = match self.terms.legacy_pooler {
                true => run_uncached(statement, connection).await,
                false => statement.fetch_all(connection).await,
            };
            rows.map_err(failed_write)
        };
        self.bounded(running).await
    }

    /// Waits for the right to use one connection.
    pub(crate) async fn slot(&self) -> Result<OwnedSemaphorePermit, StoreError> {
        let slot = timeout(self.terms.timeout, Arc::clone(&self.slots).acquire_owned()).await;
        slot.ok().and_then(Result::ok).ok_or_else(|| self.no_connection())
    }

    /// A connection, for a caller that has a slot.
    pub(crate) async fn take(&self) -> Result<Taken, StoreError> {
        self.take_by(self.deadline()).await
    }

    async fn take_by(&self, deadline: Instant) -> Result<Taken, StoreError> {
        timeout_at(deadline, self.stock.take()).await.unwrap_or_else(|_| Err(self.no_connection()))
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.stock.is_crowded()
    }

    /// Says whether the error is a lost connection. If so, the idle ones are taken for lost too.
    pub(crate) fn note_failure(&self, error: &sqlx::Error) -> bool {
        let is_lost = is_connection_lost(error);
        if is_lost {
            self.stock.close_idle();
        }
        is_lost
    }

    /// Bounds the time of work on a connection, also when the server is frozen.
    pub(crate) async fn bounded<T>(
        &self,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        timeout(self.terms.timeout, work).await.unwrap_or_else(|_| Err(self.timed_out()))
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.terms.timeout.min(LONGEST_WAIT)
    }

    fn no_connection(&self) -> StoreError {
        unavailable(format!("every connection was busy for {:?}", self.terms.timeout))
    }

    fn timed_out(&self) -> StoreError {
        self.stock.close_quiet(self.terms.timeout);
        let cause = format!("Postgres did not answer within {:?}", self.terms.timeout);
        StoreError::in_doubt(StoreErrorKind::Unavailable, cause)
    }
}
