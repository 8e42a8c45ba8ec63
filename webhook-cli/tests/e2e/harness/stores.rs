use std::any::Any;
use std::sync::Arc;

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;
use webhook_kit::admin::AdminStore;
use webhook_kit::store::{EventState, Inbox, InboxEntry, InboxFilter, Page, Tenants};
use webhook_kit::testkit::servers::{Database, Redis, RedisCluster};
use webhook_kit::{PostgresStore, RedisStore, SqliteStore};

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
    pub(super) is_durable_redis: bool,
    _server: Box<dyn Any>,
}

impl TestStore {
    pub(crate) fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite://{}", folder.path().join("store.db").display());
        Self::owning(url, folder)
    }

    pub(crate) fn postgres() -> Self {
        let database = Database::create();
        Self::owning(database.url().into(), database)
    }

    pub(crate) fn redis() -> Self {
        let server = Redis::start();
        Self::owning(server.url().into(), server)
    }

    pub(crate) fn redis_cluster() -> Self {
        let cluster = RedisCluster::start();
        Self::owning(cluster.url().into(), cluster)
    }

    /// A Redis on which [`Setup::on`](super::Setup::on) makes the `crm` source durable.
    pub(crate) fn redis_inbox() -> Self {
        let server = Redis::builder().durable().start();
        Self { is_durable_redis: true, ..Self::owning(server.url().into(), server) }
    }

    pub(crate) fn cluster_inbox() -> Self {
        let cluster = Redis::builder().durable().start_cluster();
        Self { is_durable_redis: true, ..Self::owning(cluster.url().into(), cluster) }
    }

    fn owning(url: String, server: impl Any) -> Self {
        Self { url, is_durable_redis: false, _server: Box::new(server) }
    }

    /// A store on a server that the test keeps, in order to stop it.
    pub(crate) fn at(url: &str) -> Self {
        Self::owning(url.into(), ())
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    /// Every event in the inbox, oldest first.
    pub(crate) async fn events(&self) -> Vec<InboxEntry> {
        list_all(&*self.inbox().await).await
    }

    /// Waits until no event is pending, and answers with all, oldest first.
    pub(crate) async fn settled_events(&self) -> Vec<InboxEntry> {
        let inbox = self.inbox().await;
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

    async fn inbox(&self) -> Arc<dyn Inbox> {
        match self.url.starts_with("redis") {
            true => Arc::new(RedisStore::connect(&self.url).await.unwrap()),
            false => self.open().await,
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
