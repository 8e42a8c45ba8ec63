//! sqlx's pool makes a round trip on each release, which costs about as much as an accept. This
//! one makes none: it keeps a connection only after a call that ended well, and finds out that an
//! idle one has died by using it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sqlx::PgConnection;
use sqlx::postgres::PgRow;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};
use webhook_core::store::{StoreError, StoreErrorKind};

use crate::connection::{Connection, Connector, Statement};
use crate::error::{
    failed_write, in_doubt, is_connection_lost, is_deadlock, not_done, unavailable,
};
use crate::pooler::run_uncached;

/// Firewalls forget a quiet connection without telling either end.
const LONGEST_IDLE: Duration = Duration::from_secs(60);

const DEADLOCK_RETRIES: u32 = 3;

pub(crate) struct Pool {
    connector: Arc<Connector>,
    slots: Semaphore,
    /// With the time that each was last used, oldest first.
    idle: Mutex<Vec<(Connection, Instant)>>,
    timeout: Duration,
}

impl Pool {
    pub(crate) fn new(connector: &Arc<Connector>, size: usize, timeout: Duration) -> Self {
        let slots = Semaphore::new(size.min(Semaphore::MAX_PERMITS));
        Self { connector: Arc::clone(connector), slots, idle: Mutex::default(), timeout }
    }

    /// Runs and commits one statement, which must be safe to repeat. `statement` is told whether
    /// an earlier try may have taken effect.
    pub(crate) async fn run<'q>(
        &self,
        statement: impl Fn(bool) -> Statement<'q>,
    ) -> Result<Vec<PgRow>, StoreError> {
        let started = Instant::now();
        let _slot = self.slot().await?;
        self.within(self.timeout.saturating_sub(started.elapsed()), self.try_run(statement)).await
    }

    async fn try_run<'q>(
        &self,
        statement: impl Fn(bool) -> Statement<'q>,
    ) -> Result<Vec<PgRow>, StoreError> {
        let (mut is_repeat, mut deadlocks) = (false, 0);
        let error = loop {
            let (mut connection, was_idle) = match self.take().await {
                Ok(taken) => taken,
                Err(error) => break error,
            };
            match connection.run(statement(is_repeat)).await {
                Ok(rows) => {
                    self.keep(connection);
                    return Ok(rows);
                }
                Err(error) if self.note_failure(&error) && was_idle && !is_repeat => {
                    is_repeat = true;
                }
                Err(error) if is_deadlock(&error) && deadlocks < DEADLOCK_RETRIES => deadlocks += 1,
                Err(error) => break failed_write(error),
            }
        };
        Err(if is_repeat { in_doubt(error) } else { error })
    }

    /// Runs several statements, and commits them together.
    pub(crate) async fn in_transaction<T>(
        &self,
        work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>,
    ) -> Result<T, StoreError> {
        let _slot = self.slot().await?;
        let (mut connection, _) = self.take().await?;
        let writing = async {
            let began = connection.begin().await.inspect_err(|error| _ = self.note_failure(error));
            let mut transaction = began.map_err(not_done)?;
            let written = work(&mut transaction).await.map_err(not_done)?;
            transaction.commit().await.map_err(failed_write)?;
            Ok(written)
        };
        let written = self.bounded(writing).await?;
        self.keep(connection);
        Ok(written)
    }

    /// Runs one statement on a connection of the application's.
    pub(crate) async fn run_on(
        &self,
        connection: &mut PgConnection,
        statement: Statement<'_>,
    ) -> Result<Vec<PgRow>, StoreError> {
        let running = async {
            let rows = match self.connector.legacy_pooler {
                true => run_uncached(statement, connection).await,
                false => statement.fetch_all(connection).await,
            };
            rows.map_err(failed_write)
        };
        self.bounded(running).await
    }

    /// Waits for the right to use one connection.
    pub(crate) async fn slot(&self) -> Result<SemaphorePermit<'_>, StoreError> {
        let slot = timeout(self.timeout, self.slots.acquire()).await.ok().and_then(Result::ok);
        slot.ok_or_else(|| unavailable(format!("every connection was busy for {:?}", self.timeout)))
    }

    /// A connection, and whether it was idle and so may have died unnoticed.
    pub(crate) async fn take(&self) -> Result<(Connection, bool), StoreError> {
        let idle = {
            let mut idle = self.idle();
            let too_old = idle.partition_point(|(_, used)| used.elapsed() > LONGEST_IDLE);
            idle.drain(..too_old);
            idle.pop()
        };
        match idle {
            Some((connection, _)) => Ok((connection, true)),
            None => Ok((self.connector.connect().await?, false)),
        }
    }

    /// Keeps a connection that is in no transaction.
    pub(crate) fn keep(&self, connection: Connection) {
        self.idle().push((connection, Instant::now()));
    }

    /// Says whether the error is a lost connection. If so, the idle ones are taken for lost too.
    pub(crate) fn note_failure(&self, error: &sqlx::Error) -> bool {
        let is_lost = is_connection_lost(error);
        if is_lost {
            self.idle().clear();
        }
        is_lost
    }

    /// Bounds the time of work on a connection, also when the server is frozen.
    pub(crate) async fn bounded<T>(
        &self,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.within(self.timeout, work).await
    }

    async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        timeout(limit, work).await.unwrap_or_else(|_| {
            self.idle().clear();
            let cause = format!("Postgres did not answer within {:?}", self.timeout);
            Err(StoreError::in_doubt(StoreErrorKind::Unavailable, cause))
        })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Connection, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
