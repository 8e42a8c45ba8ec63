//! A process that dies between a transactional handler's writes and their commit.
//!
//! Each test runs this binary again, as the process to be killed.

use std::future::pending;
use std::process::Command;
use std::time::Duration;

use sqlx::{Connection, Executor};
use webhook_kit::receive::Failure;
use webhook_kit::store::EventState;
use webhook_kit::{PostgresStore, SqliteStore, Worker};

use crate::harness::*;

/// Gives the store's URL to the child, and so tells it that it is the child.
const CHILD: &str = "WEBHOOK_TEST_CHILD_STORE";
const WRITE: &str = "INSERT INTO ledger (cents) VALUES (4200)";

fn child(test: &str, store: &TestStore) -> Process {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]).env(CHILD, store.url());
    Process::spawn(command)
}

macro_rules! killed_before_the_commit {
    ($test:ident, $store:ident, $connect:expr, $connection:ty) => {
        #[tokio::test]
        async fn $test() {
            if let Ok(url) = std::env::var(CHILD) {
                let worker = Worker::new($connect(&url).await.unwrap())
                    .lease(Duration::from_secs(1))
                    .on_in_transaction("crm", async |_, tx: &mut $connection| {
                        tx.execute(WRITE).await?;
                        eprintln!("the row is written");
                        pending().await
                    });
                return worker.run(tokio::time::sleep(PATIENCE)).await.unwrap();
            }

            let store = TestStore::$store();
            Setup::on(&store, CRM).serve().await.deliver(&event("evt_1", "{}")).await;
            let mut ledger = <$connection>::connect(store.url()).await.unwrap();
            ledger.execute("CREATE TABLE ledger (cents BIGINT)").await.unwrap();
            let mut rows =
                async || ledger.fetch_all("SELECT cents FROM ledger").await.unwrap().len();

            let mut child = child(concat!("transactions::", stringify!($test)), &store);
            child.logged("the row is written").await;
            child.signal(Signal::KILL);
            assert_eq!(child.finish().await.code, None);
            assert_eq!((rows().await, store.events().await[0].state), (0, EventState::Pending));

            let worker = Worker::new($connect(store.url()).await.unwrap())
                .on_in_transaction("crm", async |_, tx: &mut $connection| {
                    Ok(tx.execute(WRITE).await.map(drop)?)
                });
            worker.run(store.settled_events()).await.unwrap();
            let stored = store.events().await.remove(0);
            assert_eq!((rows().await, stored.state), (1, EventState::Done));
            assert_eq!(stored.failures[0].error, Failure::LEASE_EXPIRED);
        }
    };
}

/// The default time limit could roll the child's transaction back before the kill does.
async fn patient_sqlite(url: &str) -> Result<SqliteStore, webhook_kit::store::StoreError> {
    SqliteStore::builder().transaction_time_limit(PATIENCE).connect(url).await
}

killed_before_the_commit!(
    on_sqlite_a_kill_leaves_no_row_and_the_retry_leaves_one,
    sqlite,
    patient_sqlite,
    sqlx::SqliteConnection
);
killed_before_the_commit!(
    on_postgres_a_kill_leaves_no_row_and_the_retry_leaves_one,
    postgres,
    PostgresStore::connect,
    sqlx::PgConnection
);
