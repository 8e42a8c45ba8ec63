use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, SqliteConnection};
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{sleep, timeout};
use webhook_core::store::{StoreError, StoreErrorKind};
use webhook_core::time::to_unix_micros;

use crate::census::{Census, INTERRUPT_INTERVAL};
use crate::error::{failed_commit, is_busy, is_disk_fault, misconfigured, not_done, unavailable};
use crate::files::Files;
use crate::floor::Floor;
use crate::permissions::{create_database, warn_if_public};
use crate::space::Space;
use crate::sql::Statement;
use crate::turnstile::{POLL_INTERVAL, Turnstile};

/// The store's one writing connection. Tasks get it in the order that they asked.
#[derive(Debug)]
pub(crate) struct Writer {
    options: SqliteConnectOptions,
    idle: Mutex<Option<Connection>>,
    longest_wait: Duration,
    pub(crate) turnstile: Turnstile,
    /// Open for as long as the store is, so that SQLite never deletes the log in between, and so
    /// that a log which someone else deletes can still be read. It runs the checkpoints.
    pub(crate) anchor: Mutex<Option<SqliteConnection>>,
    pub(crate) files: Files,
    pub(crate) floor: Floor,
    pub(crate) census: Arc<Census>,
    pub(crate) has_old_bytes: AtomicBool,
    pub(crate) space: Space,
    /// Whether the disk has refused a write, and no ping has written since.
    pub(crate) has_failed: AtomicBool,
}

impl Writer {
    /// Creates the file if need be, and puts it in WAL mode.
    pub(crate) async fn open(
        options: SqliteConnectOptions,
        space: Space,
        longest_wait: Duration,
    ) -> Result<Self, StoreError> {
        // SQLite's own wait sleeps for up to 100 ms at a time, and cannot be cancelled.
        let options = options.busy_timeout(Duration::ZERO);
        let path = options.get_filename();
        let cannot_open = |kind, cause: &dyn std::fmt::Display| {
            StoreError::not_done(kind, format!("cannot open {path:?}: {cause}"))
        };
        let unusable = |error| cannot_open(StoreErrorKind::Misconfigured, &error);
        create_database(path).map_err(unusable)?;
        // On a full disk, even opening needs the reserve.
        space.look();
        let opening = timeout(longest_wait, async {
            let mut anchor = connect(&options.clone().disable_statement_logging()).await?;
            // A file that has just been put in WAL mode gets its log with the first read.
            while let Err(error) = sqlx::query("PRAGMA schema_version").execute(&mut anchor).await {
                pause_if_busy(error).await?;
            }
            // Recovery revives a commit that was killed before its flush. This flushes it, before
            // a duplicate can be acknowledged on its word.
            sqlx::query("PRAGMA wal_checkpoint(PASSIVE)").execute(&mut anchor).await?;
            Ok(anchor)
        });
        let anchor = opening.await.map_err(|_| locked(longest_wait))?.map_err(|error| {
            let error = not_done(error);
            cannot_open(error.kind(), error.inner())
        })?;
        warn_if_public(path);
        let writer = Self {
            turnstile: Turnstile::beside(path).map_err(|error| {
                misconfigured(format!("cannot open the lock file beside {path:?}: {error}"))
            })?,
            files: Files::watch(path).map_err(unusable)?,
            options,
            idle: Mutex::default(),
            longest_wait,
            anchor: Mutex::new(Some(anchor)),
            floor: Floor::default(),
            census: Arc::default(),
            has_old_bytes: AtomicBool::new(false),
            space,
            has_failed: AtomicBool::new(false),
        };
        // A process may have crashed between an erasure and emptying the log.
        if !writer.try_empty_log().await.unwrap_or(false) {
            writer.note_old_bytes();
        }
        // Calls report what is wrong with a file that cannot be measured.
        writer.inspect_files().await.ok();
        Ok(writer)
    }

    /// Waits for the file's write lock, and begins a transaction.
    pub(crate) async fn begin(&self) -> Result<Write<'_>, StoreError> {
        let beginning = timeout(self.longest_wait, self.begin_when_free());
        beginning.await.map_err(|_| locked(self.longest_wait))?
    }

    /// Commits one statement in a single call to the driver's thread, and counts the rows that it
    /// changed. Answers `None`, having done nothing, if another connection has the write lock.
    pub(crate) async fn try_alone(
        &self,
        statement: Statement<'_>,
    ) -> Result<Option<u64>, StoreError> {
        let taking = timeout(self.longest_wait, async {
            let taken = self.take_connection().await;
            drop(self.turnstile.wait().await);
            taken
        });
        let taken = taking.await.map_err(|_| locked(self.longest_wait))?;
        let (mut slot, mut connection) = taken?;
        let changed = match statement.execute(&mut connection.driver).await {
            Ok(result) => Some(result.rows_affected()),
            Err(error) if is_busy(&error) => None,
            Err(error) => return Err(failed_commit(self.noted(error))),
        };
        *slot = Some(connection);
        Ok(changed)
    }

    /// Tends the reserve. Once that is given up, the log is emptied, so that the file gets the room
    /// that it is owed before anything else can take it.
    pub(crate) fn look_at_disk(&self) {
        if self.space.look() {
            self.note_old_bytes();
        }
    }

    /// Remembers a write that the disk has refused.
    fn noted(&self, error: sqlx::Error) -> sqlx::Error {
        if is_disk_fault(&error) {
            self.has_failed.store(true, Ordering::Relaxed);
            self.look_at_disk();
            self.note_old_bytes();
        }
        error
    }

    /// Checks that the files are in place and that nothing was copied over the database.
    pub(crate) async fn inspect_files(&self) -> Result<(), StoreError> {
        if self.files.check()? < self.floor.length() {
            let (mut slot, connection) = self.take_connection().await?;
            *slot = Some(connection);
        } else if let Some(anchor) = self.anchor.lock().await.as_mut() {
            self.floor.update(&self.files, anchor).await?;
        }
        Ok(())
    }

    /// Waits for this process's present write, and keeps the next from beginning.
    pub(crate) async fn hold_writes(&self) -> Slot<'_> {
        self.idle.lock().await
    }

    async fn take_connection(&self) -> Result<(Slot<'_>, Connection), StoreError> {
        let mut slot = self.hold_writes().await;
        let length = self.files.check()?;
        let mut connection = match slot.take() {
            Some(connection) => connection,
            None => Connection::open(&self.options, &self.census).await.map_err(not_done)?,
        };
        // This connection is the one to ask, since it has cached the file's header as it was.
        if length < self.floor.length() {
            self.floor.update(&self.files, &mut connection.driver).await?;
        }
        Ok((slot, connection))
    }

    async fn begin_when_free(&self) -> Result<Write<'_>, StoreError> {
        let (slot, mut connection) = self.take_connection().await?;
        let _turn = self.turnstile.wait().await;
        // A raw BEGIN is safe here, since a connection is only reused after its transaction ends.
        while let Err(error) = connection.run("BEGIN IMMEDIATE").await {
            pause_if_busy(error).await.map_err(not_done)?;
        }
        Ok(Write { connection, slot, writer: self, now: now() })
    }
}

/// Where the connection goes back. Other tasks wait while this is held.
type Slot<'a> = MutexGuard<'a, Option<Connection>>;

/// An open write transaction. Dropping it closes the connection, which rolls it back.
pub(crate) struct Write<'a> {
    connection: Connection,
    slot: Slot<'a>,
    writer: &'a Writer,
    now: i64,
}

impl Write<'_> {
    /// When the write lock was taken.
    pub(crate) fn now(&self) -> i64 {
        self.now
    }

    /// Says that this transaction replaces or removes secrets, whose old bytes must leave the disk.
    pub(crate) fn note_old_bytes(&self) {
        self.writer.note_old_bytes();
    }

    /// Commits if `result` is a success, and passes it on.
    pub(crate) async fn finish<T>(mut self, result: sqlx::Result<T>) -> Result<T, StoreError> {
        let value = result.map_err(|error| not_done(self.writer.noted(error)))?;
        let committed = self.connection.run("COMMIT").await;
        committed.map_err(|error| failed_commit(self.writer.noted(error)))?;
        *self.slot = Some(self.connection);
        Ok(value)
    }

    /// Turns every commit into a rollback, until the ban is lifted or the connection is kept.
    pub(crate) fn ban_commits(&self) -> CommitBan {
        self.connection.commit_ban.0.store(true, Ordering::SeqCst);
        self.connection.commit_ban.clone()
    }

    /// Keeps the connection after its transaction has ended some other way.
    pub(crate) fn keep_connection(mut self) {
        self.connection.commit_ban.lift();
        *self.slot = Some(self.connection);
    }
}

impl Deref for Write<'_> {
    type Target = SqliteConnection;

    fn deref(&self) -> &SqliteConnection {
        &self.connection.driver
    }
}

impl DerefMut for Write<'_> {
    fn deref_mut(&mut self) -> &mut SqliteConnection {
        &mut self.connection.driver
    }
}

/// Whether a connection refuses to commit. Dropping it lifts nothing, since a statement of a
/// dropped handler may still be running.
#[derive(Debug, Clone, Default)]
pub(crate) struct CommitBan(Arc<AtomicBool>);

impl CommitBan {
    pub(crate) fn lift(&self) {
        self.0.store(false, Ordering::SeqCst);
    }
}

/// A connection whose running statement is interrupted when it is dropped. Otherwise an endless
/// query would keep the write lock.
#[derive(Debug)]
pub(crate) struct Connection {
    driver: SqliteConnection,
    is_dropped: Arc<AtomicBool>,
    commit_ban: CommitBan,
}

impl Connection {
    async fn open(options: &SqliteConnectOptions, census: &Census) -> sqlx::Result<Self> {
        let mut driver = connect(options).await?;
        census.count(&mut driver).await?;
        let is_dropped = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_dropped);
        let may_continue = move || !flag.load(Ordering::Relaxed);
        let commit_ban = CommitBan::default();
        let is_banned = Arc::clone(&commit_ban.0);
        let mut handle = driver.lock_handle().await?;
        handle.set_progress_handler(INTERRUPT_INTERVAL, may_continue);
        handle.set_commit_hook(move || !is_banned.load(Ordering::SeqCst));
        drop(handle);
        Ok(Self { driver, is_dropped, commit_ban })
    }

    async fn run(&mut self, sql: &'static str) -> sqlx::Result<()> {
        sqlx::query(sql).execute(&mut self.driver).await.map(drop)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.is_dropped.store(true, Ordering::Relaxed);
    }
}

/// The store's clock. Processes that share a file share a host, and so the clock.
pub(crate) fn now() -> i64 {
    to_unix_micros(SystemTime::now())
}

async fn connect(options: &SqliteConnectOptions) -> sqlx::Result<SqliteConnection> {
    loop {
        match options.connect().await {
            Ok(connection) => return Ok(connection),
            Err(error) => pause_if_busy(error).await?,
        }
    }
}

async fn pause_if_busy(error: sqlx::Error) -> sqlx::Result<()> {
    if !is_busy(&error) {
        return Err(error);
    }
    // Uneven, so that processes that collided once do not collide for ever.
    sleep(POLL_INTERVAL * fastrand::u32(1..=2)).await;
    Ok(())
}

fn locked(wait: Duration) -> StoreError {
    unavailable(format!("other writers kept the database locked for {wait:?}"))
}
