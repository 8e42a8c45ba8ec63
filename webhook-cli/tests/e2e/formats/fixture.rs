//! Opens a copy of a fixture.

use std::any::Any;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use webhook_kit::admin::AdminStore;
use webhook_kit::store::{DedupStore, Expired};
use webhook_kit::testkit::servers::Database;
use webhook_kit::time::{from_unix_micros, to_unix_micros};
use webhook_kit::{Event, PostgresStore, SqliteStore, Worker};

/// Makes a module with one test for each SQL fixture, from an `async fn(Fixture)` of that name.
/// The longer form names the files' suffix, and the tests of each format.
macro_rules! on_fixtures {
    ($test:ident) => {
        on_fixtures!($test: "", sqlite_1 postgres_1 = 1, sqlite_2 postgres_2 = 2);
    };
    ($test:ident: $suffix:literal, $($sqlite:ident $postgres:ident = $format:literal),+) => {
        mod $test {
            use $crate::formats::fixture::Fixture;
            $(
                #[tokio::test]
                async fn $sqlite() {
                    super::$test(Fixture::sqlite($format, $suffix).await).await;
                }

                #[tokio::test]
                async fn $postgres() {
                    super::$test(Fixture::postgres($format, $suffix).await).await;
                }
            )+
        }
    };
}
pub(super) use on_fixtures;

/// The wait, lease or retention of whatever in a fixture must not have ended.
pub(super) const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
pub(super) const HOUR: Duration = Duration::from_secs(3600);
/// Bytes that are not text.
pub(super) const ODD: &[u8] = b"\0\xff'";

/// Every time in a fixture that did not come from the store's clock.
pub(super) fn fixed_time() -> SystemTime {
    from_unix_micros(1_767_225_600_000_001)
}

pub(super) fn file(format: u32, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{format}/{name}"))
}

pub(super) async fn restore(dump: &Path) -> Database {
    let (database, dump) = (Database::create(), AssertSqlSafe(fs::read_to_string(dump).unwrap()));
    let mut connection = PgConnection::connect(database.url()).await.unwrap();
    sqlx::raw_sql(dump).execute(&mut connection).await.unwrap();
    database
}

pub(super) trait SqlStore: AdminStore + DedupStore {}

impl<S: AdminStore + DedupStore> SqlStore for S {}

/// A migrated copy, which lasts until this is dropped.
pub(super) struct Fixture {
    pub(super) store: Arc<dyn SqlStore>,
    pub(super) notes: Notes,
    _copy: Box<dyn Any>,
}

/// What the writer noted, since it differs from run to run.
#[derive(Deserialize)]
pub(super) struct Notes {
    began: i64,
    ended: i64,
    /// How many events the source `filler` has.
    pub(super) filler: u64,
    pub(super) endpoints: BTreeMap<String, EndpointNotes>,
}

#[derive(Deserialize)]
pub(super) struct EndpointNotes {
    pub(super) id: String,
    /// Oldest first.
    pub(super) secrets: Vec<String>,
}

impl Fixture {
    pub(super) async fn sqlite(format: u32, suffix: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        fs::write(&path, fs::read(file(format, &format!("sqlite{suffix}.sqlite3"))).unwrap())
            .unwrap();
        let url = format!("sqlite://{}", path.display());
        let store = SqliteStore::connect(&url).await.unwrap();
        store.migrate().await.unwrap();
        Self::new(store, &file(format, &format!("sqlite{suffix}.json")), folder).await
    }

    pub(super) async fn postgres(format: u32, suffix: &str) -> Self {
        let database = restore(&file(format, &format!("postgres{suffix}.sql"))).await;
        let store = PostgresStore::connect(database.url()).await.unwrap();
        store.migrate().await.unwrap();
        Self::new(store, &file(format, &format!("postgres{suffix}.json")), database).await
    }

    async fn new(store: impl SqlStore, notes: &Path, copy: impl Any) -> Self {
        store.ping().await.unwrap();
        let notes = serde_json::from_slice(&fs::read(notes).unwrap()).unwrap();
        Self { store: Arc::new(store), notes, _copy: Box::new(copy) }
    }

    #[track_caller]
    pub(super) fn assert_written_then(&self, time: SystemTime) {
        let (time, span) = (to_unix_micros(time), self.notes.began..=self.notes.ended);
        assert!(span.contains(&time), "{time} is outside {span:?}");
    }

    /// Runs a worker, and answers with what its handler got, in order.
    pub(super) async fn work(&self, source: &str) -> Vec<Event> {
        let handled = Arc::new(Mutex::new(Vec::new()));
        let record = Arc::clone(&handled);
        let worker =
            Worker::new(Arc::clone(&self.store)).lease(HOUR).on(source, async move |event| {
                record.lock().unwrap().push(event);
                Ok(())
            });
        worker.run_until_idle().await.unwrap();
        handled.lock().unwrap().clone()
    }

    /// Prunes all there is of a kind, and answers how many records that was.
    pub(super) async fn prune(&self, expired: Expired) -> u64 {
        let mut count = 0;
        loop {
            match self.store.prune(&expired, 500).await.unwrap() {
                0 => return count,
                more => count += more,
            }
        }
    }
}
