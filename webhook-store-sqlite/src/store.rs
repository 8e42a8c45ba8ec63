use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::SqlitePool;
use tokio::sync::Mutex;
use tokio::time::timeout;
use webhook_core::store::{Activity, Signal, Store, StoreError, StoreErrorKind};

use crate::builder::SqliteStoreBuilder;
use crate::caretaker::Caretaker;
use crate::error::{in_doubt, not_done};
use crate::writer::{Write, Writer};

/// A store in a SQLite file, with every role. Clones share its connections.
///
/// Several processes on one host may share the file, and so may the application's own tables.
/// A write is on the disk when it returns.
///
/// Dropping the last clone [closes](Self::close) the database, and blocks until that is done.
#[derive(Clone)]
pub struct SqliteStore {
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Shared {
    pub(crate) path: PathBuf,
    pub(crate) caretaker: Caretaker,
    pub(crate) writer: Arc<Writer>,
    /// Query both pools through [`SqliteStore::read`], so that closing finds their connections.
    pub(crate) readers: SqlitePool,
    /// For pings and dispatchers, since slow searches can keep every other reader busy.
    pub(crate) quick_reader: SqlitePool,
    /// Handlers queue here first, so that another write waits for one of them at most.
    pub(crate) handler_turn: Mutex<()>,
    pub(crate) timeout: Duration,
    pub(crate) transaction_time_limit: Duration,
    pub(crate) inbox_signal: Signal,
    pub(crate) outbox_signal: Signal,
    /// Set by `publish_in`, so that a handler's commit wakes dispatchers only if need be.
    pub(crate) has_published: AtomicBool,
    pub(crate) activity: Activity,
}

impl SqliteStore {
    /// The default settings, to be changed.
    pub fn builder() -> SqliteStoreBuilder {
        SqliteStoreBuilder::default()
    }

    /// Opens the file, and creates it if it is missing. Call [`migrate`](Self::migrate) next.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::builder().open(path).await
    }

    /// Like [`open`](Self::open), from a URL such as `sqlite://webhooks.db`.
    pub async fn connect(url: impl AsRef<str>) -> Result<Self, StoreError> {
        Self::builder().connect(url).await
    }

    /// Moves the write-ahead log into the file and closes it, for every clone. Unless something else
    /// has the database open, the file is then whole by itself. Later calls fail.
    ///
    /// Dropping the last clone does the same. Call this to learn whether it worked, or if the store
    /// is never dropped, as in a `static` or before `std::process::exit`.
    pub async fn close(&self) -> Result<(), StoreError> {
        self.refuse_inside_handler()?;
        self.shared.caretaker.close().await
    }

    pub(crate) fn from(shared: Shared) -> Self {
        Self { shared: Arc::new(shared) }
    }

    /// Every call but a handler's transaction runs through this, which bounds its time.
    pub(crate) async fn call<T>(
        &self,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.refuse_inside_handler()?;
        self.bounded(work).await
    }

    /// A [`call`](Self::call) that is one transaction, which commits if `work` succeeds.
    pub(crate) async fn write<T>(
        &self,
        work: impl AsyncFnOnce(&mut Write<'_>) -> sqlx::Result<T>,
    ) -> Result<T, StoreError> {
        self.call(async {
            let mut write = self.shared.writer.begin().await?;
            let result = work(&mut write).await;
            write.finish(result).await
        })
        .await
    }

    /// A [`call`](Self::call) that only reads.
    pub(crate) async fn read<T>(
        &self,
        query: impl Future<Output = sqlx::Result<T>>,
    ) -> Result<T, StoreError> {
        // A new connection would start a log of its own in place of a deleted one.
        self.shared.writer.files.check()?;
        self.call(self.shared.caretaker.host(async { query.await.map_err(not_done) })).await
    }

    /// Bounds the time of `work`, and lets it succeed only if a restart would find what it wrote.
    pub(crate) async fn bounded<T>(
        &self,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        // The margin lets a wait for the write lock report itself, as a call that did nothing.
        let limit = self.shared.timeout.saturating_add(Duration::from_millis(100));
        let result = timeout(limit, work).await.unwrap_or_else(|_| {
            let cause = format!("SQLite did not answer within {:?}", self.shared.timeout);
            Err(StoreError::in_doubt(StoreErrorKind::Unavailable, cause))
        });
        match (self.shared.writer.files.check(), result) {
            (Ok(_), result) => result,
            (Err(lost), Err(error)) if !error.may_have_happened() => Err(lost),
            (Err(lost), _) => Err(in_doubt(lost)),
        }
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.shared.path).finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn ping(&self) -> Result<(), StoreError> {
        self.probe().await
    }

    fn check_caller(&self) -> Result<(), StoreError> {
        self.refuse_inside_handler()
    }

    fn activity(&self) -> Option<&Activity> {
        Some(&self.shared.activity)
    }
}

#[cfg(test)]
mod tests {
    use webhook_core::store::{DueRequest, Outbox};

    use super::*;

    #[tokio::test]
    async fn a_read_that_timed_out_frees_its_reader() {
        let folder = tempfile::tempdir().unwrap();
        let hasty = SqliteStore::builder().transaction_time_limit(Duration::from_millis(1));
        let store =
            hasty.timeout(Duration::from_secs(1)).open(folder.path().join("db")).await.unwrap();
        let run =
            async |sql| store.read(sqlx::query(sql).execute(&store.shared.quick_reader)).await;
        run("SELECT 1").await.unwrap();
        let endless =
            "WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n";
        assert_eq!(run(endless).await.unwrap_err().kind(), StoreErrorKind::Unavailable);
        run("SELECT 1").await.unwrap();
    }

    #[tokio::test]
    async fn busy_readers_hold_up_no_ping_or_dispatcher() {
        let folder = tempfile::tempdir().unwrap();
        let store = SqliteStore::open(folder.path().join("store.db")).await.unwrap();
        store.migrate().await.unwrap();
        let (readers, mut busy) = (&store.shared.readers, Vec::new());
        for _ in 0..readers.options().get_max_connections() {
            busy.push(readers.acquire().await.unwrap());
        }
        store.ping().await.unwrap();
        assert_eq!(store.due_endpoints(&DueRequest::new(9)).await.unwrap().lanes, []);
    }
}
