//! Throwaway databases with `fsync` on, and the checks on what they hold.

use std::collections::HashSet;
use std::fmt;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{AssertSqlSafe, PgPool, SqlitePool};
use tempfile::TempDir;
use webhook_kit::admin::AdminStore;
use webhook_kit::{PostgresStore, SqliteStore};
use webhook_testkit::servers::Postgres;

use crate::distance;
use crate::events::{self, Id};

/// Passes a database's URL to a server's process.
pub(crate) const STORE_VARIABLE: &str = "BENCH_STORE";

/// What is added to each round trip to Postgres.
pub(crate) static LATENCY: OnceLock<Duration> = OnceLock::new();

/// Runs the same code on either variant of an enum with one for each driver.
macro_rules! on_either {
    ($type:ident, $value:expr, $name:ident => $code:expr) => {
        match $value {
            $type::Postgres($name) => $code,
            $type::Sqlite($name) => $code,
        }
    };
}
pub(crate) use on_either;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Kind {
    Postgres,
    Sqlite,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Postgres { "Postgres" } else { "SQLite" })
    }
}

/// sqlx's default pool.
#[derive(Clone)]
pub(crate) enum Pool {
    Postgres(PgPool),
    Sqlite(SqlitePool),
}

impl Pool {
    pub(crate) async fn connect(url: &str) -> Result<Self> {
        if !url.starts_with("sqlite:") {
            return Ok(Self::Postgres(PgPool::connect(url).await?));
        }
        let options = (url.parse::<SqliteConnectOptions>()?.create_if_missing(true))
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full);
        Ok(Self::Sqlite(SqlitePool::connect_with(options).await?))
    }
}

/// Where databases are made.
pub(crate) enum Engine {
    Postgres(Rc<Postgres>),
    Sqlite,
}

impl Engine {
    pub(crate) fn start(kind: Kind) -> Self {
        match kind {
            Kind::Postgres => Self::Postgres(Rc::new(Postgres::start())),
            Kind::Sqlite => Self::Sqlite,
        }
    }

    pub(crate) async fn database(&self) -> Result<Database> {
        let (url, home) = match self {
            Self::Postgres(server) => {
                let name = format!("bench_{}", fastrand::u64(..));
                server.sql(&format!("CREATE DATABASE {name}"));
                let (address, _) = server.url().rsplit_once('/').context("a URL with no path")?;
                let (user, host) = address.rsplit_once('@').context("a URL with no user")?;
                let host = match LATENCY.get() {
                    Some(&delay) => distance::relay(host.parse()?, delay)?,
                    None => host.parse()?,
                };
                (format!("{user}@{host}/{name}"), Home::Server(Rc::clone(server), name))
            }
            Self::Sqlite => {
                let folder = tempfile::tempdir()?;
                let url = format!("sqlite://{}/bench.db", folder.path().display());
                (url, Home::Folder { _removed_on_drop: folder })
            }
        };
        Ok(Database { pool: Pool::connect(&url).await?, url, home })
    }
}

/// An empty database, removed when it is dropped.
pub(crate) struct Database {
    pub(crate) pool: Pool,
    url: String,
    home: Home,
}

enum Home {
    Server(Rc<Postgres>, String),
    Folder { _removed_on_drop: TempDir },
}

impl Database {
    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    pub(crate) fn kind(&self) -> Kind {
        if matches!(self.pool, Pool::Postgres(_)) { Kind::Postgres } else { Kind::Sqlite }
    }

    /// The library's store with its default settings, migrated.
    pub(crate) async fn store(&self) -> Result<Arc<dyn AdminStore>> {
        if self.kind() == Kind::Postgres {
            return Ok(Arc::new(self.postgres_store().await?));
        }
        let store = SqliteStore::connect(&self.url).await?;
        store.migrate().await?;
        Ok(Arc::new(store))
    }

    pub(crate) async fn postgres_store(&self) -> Result<PostgresStore> {
        let store = PostgresStore::connect(&self.url).await?;
        store.migrate().await?;
        Ok(store)
    }

    /// In all SQL here, `{kit}` stands for what the names of the store's tables start with.
    pub(crate) fn sql(&self, text: &str) -> AssertSqlSafe<String> {
        let prefix = if self.kind() == Kind::Postgres { "webhook_kit." } else { "webhook_" };
        AssertSqlSafe(text.replace("{kit}", prefix))
    }

    pub(crate) async fn run(&self, script: &str) -> Result<()> {
        let script = sqlx::raw_sql(self.sql(script));
        Ok(on_either!(Pool, &self.pool, pool => script.execute(pool).await.map(drop))?)
    }

    pub(crate) async fn number(&self, query: &str) -> Result<i64> {
        let query = self.sql(query);
        Ok(on_either!(Pool, &self.pool, pool => sqlx::query_scalar(query).fetch_one(pool).await)?)
    }

    pub(crate) async fn texts(&self, query: &str) -> Result<Vec<String>> {
        let query = self.sql(query);
        Ok(on_either!(Pool, &self.pool, pool => sqlx::query_scalar(query).fetch_all(pool).await)?)
    }

    /// Does now the upkeep that a bulk load would otherwise cause during a sample.
    pub(crate) async fn vacuum(&self) -> Result<()> {
        if self.kind() == Kind::Postgres {
            self.run("VACUUM ANALYZE").await?;
        }
        self.checkpoint().await
    }

    pub(crate) async fn checkpoint(&self) -> Result<()> {
        match self.kind() {
            Kind::Postgres => self.run("CHECKPOINT").await,
            Kind::Sqlite => self.run("PRAGMA wal_checkpoint(TRUNCATE)").await,
        }
    }

    pub(crate) async fn last_sequence(&self) -> Result<i64> {
        self.number("SELECT coalesce(max(sequence), 0) FROM {kit}inbox_events").await
    }

    /// Fails unless each of these events is in our inbox, after that sequence and whole.
    pub(crate) async fn require_in_inbox(&self, ids: &[Id], after: i64) -> Result<()> {
        // The binary that is measured may be of any format, and SQLite's column was renamed.
        let column = "SELECT name FROM pragma_table_info('{kit}inbox_events')
            WHERE name IN ('payload', 'body')";
        let (id, payload) = match self.kind() {
            Kind::Postgres => ("encode(event_id, 'escape')", "payload".into()),
            Kind::Sqlite => ("CAST(event_id AS TEXT)", self.texts(column).await?.concat()),
        };
        let stored = format!("SELECT {id} FROM {{kit}}inbox_events WHERE sequence > {after}");
        self.require(ids, &format!("{stored} AND length({payload}) IN ({})", lengths())).await
    }

    pub(crate) async fn require_in_baseline(&self, ids: &[Id]) -> Result<()> {
        let stored =
            format!("SELECT event_id FROM received WHERE length(payload) IN ({})", lengths());
        self.require(ids, &stored).await
    }

    async fn require(&self, ids: &[Id], query: &str) -> Result<()> {
        let (mut missing, query) = (HashSet::<Id>::from_iter(ids.iter().copied()), self.sql(query));
        let mut stored = on_either!(Pool, &self.pool, pool => {
            sqlx::query_scalar::<_, String>(query).fetch(pool)
        });
        while let Some(id) = stored.try_next().await? {
            missing.remove(&Id::parse(&id).with_context(|| format!("{id:?} was never sent"))?);
        }
        let (lost, all) = (missing.len(), ids.len());
        ensure!(lost == 0, "{lost} of {all} acknowledged events are not in the store");
        Ok(())
    }
}

/// Those that a whole payload can have, as a list in SQL.
fn lengths() -> String {
    Vec::from_iter(events::payloads().iter().map(|payload| payload.len().to_string())).join(", ")
}

impl Drop for Database {
    fn drop(&mut self) {
        // This also makes a checkpoint, so the next sample pays for none of this one's writes.
        if let Home::Server(server, name) = &self.home
            && !std::thread::panicking()
        {
            server.sql(&format!("DROP DATABASE {name} WITH (FORCE)"));
        }
    }
}
