//! The ways in which an application first wires the parts together.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use tempfile::{NamedTempFile, TempDir, tempdir};
use webhook_kit::store::Outbox;
use webhook_kit::{
    Access, Authorizer, Dispatcher, Housekeeper, HttpTransport, NewEvent, Publisher, SqliteStore,
    Tenant, Worker,
};

async fn unmigrated_store() -> (SqliteStore, TempDir) {
    let folder = tempdir().unwrap();
    (SqliteStore::open(folder.path().join("webhooks.db")).await.unwrap(), folder)
}

#[tokio::test]
async fn a_spawned_run_that_cannot_start_says_so_in_the_log() {
    let log = NamedTempFile::new().unwrap();
    let lines = tracing_subscriber::fmt().with_ansi(false).with_writer(log.reopen().unwrap());
    let _logging = crate::support::observe(lines.finish());
    let (store, _folder) = unmigrated_store().await;
    let worker = Worker::new(store.clone()).on("stripe", async |_| Ok(()));
    let dispatcher = Dispatcher::new(store.clone(), HttpTransport::new().unwrap());
    let housekeeper = Housekeeper::new(store).prune_interval(Duration::ZERO);

    for (name, task) in [
        ("worker", tokio::spawn(worker.run(pending::<()>()))),
        ("dispatcher", tokio::spawn(dispatcher.run(pending::<()>()))),
        ("housekeeper", tokio::spawn(housekeeper.run(pending::<()>()))),
    ] {
        let error = task.await.unwrap().unwrap_err();
        let lines = std::fs::read_to_string(log.path()).unwrap();
        assert!(lines.contains(&format!("the {name} cannot start error={error}")), "{lines}");
    }
}

#[tokio::test]
async fn a_task_can_hold_a_publisher_of_a_dyn_store() {
    let (store, _folder) = unmigrated_store().await;
    store.migrate().await.unwrap();
    let publisher = Publisher::new(Arc::new(store) as Arc<dyn Outbox>);
    let event = NewEvent::new("order.paid", "{}").id("paid-1");
    let task = tokio::spawn(async move { publisher.publish(event).await });
    assert_eq!(task.await.unwrap().unwrap().as_str(), "paid-1");
}

#[tokio::test]
async fn an_authoriser_can_own_its_state() {
    let account = Arc::new(tokio::sync::RwLock::new(Tenant::new("acme").unwrap()));
    let authorizer = async move |_: Parts| Ok(Some(Access::Customer(account.read().await.clone())));
    let (request, ()) = http::Request::new(()).into_parts();
    for _ in 0..2 {
        let access = authorizer.authorize(&request).await.unwrap();
        assert_eq!(access, Some(Access::Customer(Tenant::new("acme").unwrap())));
    }
}
