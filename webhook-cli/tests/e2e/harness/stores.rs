use std::any::Any;
use std::sync::Arc;

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;
use webhook_kit::admin::AdminStore;
use webhook_kit::store::{EventState, Inbox, InboxEntry, InboxFilter, Page, Tenants};
use webhook_kit::testkit::servers::{Database, Redis, RedisCluster};
use webhook_kit::{PostgresStore, SqliteStore};

use super::eventually;

/// Makes a module with one test for each store, from an `async fn(TestStore)` of that name.
macro_rules! on_stores {
    ($test:ident: $($store:ident),+) => {
        mod $test {
            $(
                #[tokio::test]
                async fn $store() {
                    super::$test($crate::harness::TestStore::$store()).await;
                }
            )+
        }
    };
}
pub(crate) use on_stores;

/// An empty store, which lasts until this is dropped.
pub(crate) struct TestStore {
    url: String,
    _server: Box<dyn Any>,
}

impl TestStore {
    pub(crate) fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite://{}", folder.path().join("store.db").display());
        Self { url, _server: Box::new(folder) }
    }

    pub(crate) fn postgres() -> Self {
        let database = Database::create();
        Self { url: database.url().into(), _server: Box::new(database) }
    }

    pub(crate) fn redis() -> Self {
        let server = Redis::start();
        Self { url: server.url().into(), _server: Box::new(server) }
    }

    pub(crate) fn redis_cluster() -> Self {
        let cluster = RedisCluster::start();
        Self { url: cluster.url().into(), _server: Box::new(cluster) }
    }

    /// A store on a server that the test keeps, in order to stop it.
    pub(crate) fn at(url: &str) -> Self {
        Self { url: url.into(), _server: Box::new(()) }
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    /// Every event in the inbox, oldest first.
    pub(crate) async fn events(&self) -> Vec<InboxEntry> {
        list_all(&*self.open().await).await
    }

    /// Waits until no event is pending, and answers with all, oldest first.
    pub(crate) async fn settled_events(&self) -> Vec<InboxEntry> {
        let inbox = self.open().await;
        let is_settled = |all: &Vec<InboxEntry>| all.iter().all(|e| e.state != EventState::Pending);
        eventually("the inbox to drain", async || Some(list_all(&*inbox).await).filter(is_settled))
            .await
    }

    /// Makes all finished work this many days older.
    pub(crate) async fn age(&self, days: i64) {
        if self.url.starts_with("sqlite:") {
            let micros = days * 86_400_000_000;
            let sql = ["inbox_outcomes", "outbox_progress"].map(|table| {
                format!("UPDATE webhook_{table} SET finished_at = finished_at - {micros};")
            });
            let mut connection = SqliteConnection::connect(&self.url).await.unwrap();
            sqlx::raw_sql(AssertSqlSafe(sql.concat())).execute(&mut connection).await.unwrap();
        } else {
            let earlier = format!("finished_at - interval '{days} days'");
            let sql = ["inbox_outcomes", "outbox_outcomes", "outbox_events"]
                .map(|table| format!("UPDATE webhook_kit.{table} SET finished_at = {earlier};"));
            let mut connection = PgConnection::connect(&self.url).await.unwrap();
            sqlx::raw_sql(AssertSqlSafe(sql.concat())).execute(&mut connection).await.unwrap();
        }
    }

    /// A connection of the test's own, to a SQL store.
    pub(crate) async fn open(&self) -> Arc<dyn AdminStore> {
        match self.url.starts_with("sqlite:") {
            true => Arc::new(SqliteStore::connect(&self.url).await.unwrap()),
            false => Arc::new(PostgresStore::connect(&self.url).await.unwrap()),
        }
    }
}

async fn list_all(inbox: &dyn Inbox) -> Vec<InboxEntry> {
    let (filter, mut page) = (InboxFilter::new(Tenants::All), Page::first(Page::MAX_LIMIT));
    let mut all = Vec::new();
    loop {
        let entries = inbox.list_events(&filter, page).await.unwrap();
        let Some(oldest) = entries.last() else { break };
        page = page.after(oldest.sequence);
        all.extend(entries);
    }
    all.reverse();
    all
}
