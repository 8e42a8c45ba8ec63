use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use tokio::sync::Mutex;
use webhook_core::store::{Activity, Signal, StoreError};

use crate::caretaker::Caretaker;
use crate::error::{misconfigured, unavailable};
use crate::space::Space;
use crate::store::{Shared, SqliteStore};
use crate::writer::Writer;

const READERS: u32 = 4;
/// SQLite's default, which the store leaves as it is.
const PAGE_SIZE: u64 = 4096;

/// A statement for many rows has one form for each count, and the handlers' statements come on top.
const CACHED_STATEMENTS: usize = 512;

/// The settings of a [`SqliteStore`].
#[derive(Debug, Clone)]
#[must_use]
pub struct SqliteStoreBuilder {
    timeout: Duration,
    transaction_time_limit: Duration,
}

impl Default for SqliteStoreBuilder {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(10), transaction_time_limit: Duration::from_secs(2) }
    }
}

impl SqliteStoreBuilder {
    /// How long a call may take, beyond the wait for one handler's transaction. 10 s by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How long a handler's transaction may stay open before it fails and is rolled back. 2 s by
    /// default. Every other write waits meanwhile, accepts included, so keep it short.
    pub fn transaction_time_limit(self, limit: Duration) -> Self {
        Self { transaction_time_limit: limit, ..self }
    }

    /// Opens the file, and creates it for its owner alone if it is missing. Its folder must exist.
    pub async fn open(self, path: impl AsRef<Path>) -> Result<SqliteStore, StoreError> {
        self.open_with(SqliteConnectOptions::new().filename(path)).await
    }

    /// Like [`open`](Self::open), from a URL: `sqlite://webhooks.db` or `sqlite:///var/webhooks.db`.
    pub async fn connect(self, url: impl AsRef<str>) -> Result<SqliteStore, StoreError> {
        let url = url.as_ref().trim();
        if !url.starts_with("sqlite:") {
            return Err(misconfigured("a SQLite URL starts with sqlite://"));
        }
        let options = url.parse().map_err(|error| misconfigured(format!("bad URL: {error}")))?;
        self.open_with(options).await
    }

    /// Opens the application's own database: `connect_with(&pool.connect_options())`. The options
    /// hold for handlers' transactions too, but for those that durability rests on.
    pub async fn connect_with(
        self,
        options: &SqliteConnectOptions,
    ) -> Result<SqliteStore, StoreError> {
        self.open_with(options.clone()).await
    }

    async fn open_with(self, options: SqliteConnectOptions) -> Result<SqliteStore, StoreError> {
        if self.timeout.is_zero() || self.transaction_time_limit.is_zero() {
            return Err(misconfigured("`timeout` and `transaction_time_limit` must be above zero"));
        }
        require_writable_file(&options)?;
        let timeout = self.timeout.saturating_add(self.transaction_time_limit);
        // Connections are opened later too, when the working directory may be another.
        let path = std::path::absolute(options.get_filename()).map_err(|error| {
            misconfigured(format!("cannot find the working directory: {error}"))
        })?;
        // The writer creates the file, once. SQLite would make it readable by all.
        let options = options.filename(&path).create_if_missing(false);
        let options = options.shared_cache(false).statement_cache_capacity(CACHED_STATEMENTS);
        let space = Space::of(&path);
        let writing = (options.clone())
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // Always on, since any write can move a row and leave a copy that erasure would miss.
            .pragma("secure_delete", "ON")
            // On macOS a plain `fsync` leaves the write in the drive's cache.
            .pragma("fullfsync", "ON")
            // Keys are random, so each event changes a page of their index. A longer log copies
            // such a page back once for many changes.
            .pragma("wal_autocheckpoint", (space.log_size() / PAGE_SIZE).max(1).to_string())
            // A long read lets the log grow, and the file would otherwise stay that large.
            .pragma("journal_size_limit", "67108864")
            // A commit that splits a page walks the whole cache, so a larger one gains nothing.
            .pragma("cache_size", "-4096")
            // Otherwise a statement in a transaction copies each page that it changes to a file.
            .pragma("temp_store", "MEMORY");
        let writer = Arc::new(Writer::open(writing, space, timeout).await?);
        let [readers, quick_reader] = [READERS, 1].map(|count| {
            let census = Arc::clone(&writer.census);
            let pool = SqlitePoolOptions::new().max_connections(count).test_before_acquire(false);
            let watch = Arc::clone(&census);
            pool.after_connect(move |connection, _| {
                let census = Arc::clone(&census);
                Box::pin(async move {
                    census.limit_reader(connection, timeout).await?;
                    census.count(connection).await
                })
            })
            .before_acquire(move |connection, _| {
                let census = Arc::clone(&watch);
                Box::pin(
                    async move { census.limit_reader(connection, timeout).await.map(|()| true) },
                )
            })
            .connect_lazy_with(options.clone().pragma("query_only", "ON"))
        });
        let pools = [readers.clone(), quick_reader.clone()];
        let caretaker = Caretaker::start(Arc::clone(&writer), pools, timeout)
            .await
            .map_err(|error| unavailable(format!("cannot start the store's thread: {error}")))?;
        Ok(SqliteStore::from(Shared {
            path: path.canonicalize().unwrap_or(path),
            caretaker,
            writer,
            readers,
            quick_reader,
            handler_turn: Mutex::new(()),
            timeout,
            transaction_time_limit: self.transaction_time_limit,
            inbox_signal: Signal::default(),
            outbox_signal: Signal::default(),
            has_published: AtomicBool::new(false),
            activity: Activity::default(),
        }))
    }
}

fn require_writable_file(options: &SqliteConnectOptions) -> Result<(), StoreError> {
    let name = options.get_filename().to_string_lossy();
    // sqlx shows the other settings only as a URL. The name is replaced, as not all fit in one.
    let settings = options.clone().filename("name").to_url_lossy();
    let has = |key, value| settings.query_pairs().any(|(k, v)| k == key && v == value);
    if has("mode", "memory") || has("vfs", "memdb") || name.ends_with(":memory:") {
        return Err(misconfigured(
            "an in-memory database would lose accepted events: name a file, or test with MemoryStore",
        ));
    }
    if name.is_empty() {
        return Err(misconfigured("no database file is named"));
    }
    if name.starts_with("file:") {
        return Err(misconfigured("a `file:` URI is not supported: name the file by its path"));
    }
    if has("mode", "ro") || has("immutable", "true") {
        return Err(misconfigured("the database cannot be opened read-only"));
    }
    Ok(())
}
