use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use webhook_core::store::{EventState, Inbox, InboxEntry, InboxFilter, Page, Tenants};
use webhook_core::{Arrival, RetryPolicy};
use webhook_retry::{RunError, Worker};
use webhook_testkit::{FaultyStore, MemoryStore, TestEvent, TokioClock};

pub(crate) type Store = FaultyStore<MemoryStore>;

pub(crate) const SOURCE: &str = "shop";

pub(crate) fn store() -> Store {
    FaultyStore::new(MemoryStore::with_clock(TokioClock::new()))
}

/// Another process's way to the same data, with faults of its own.
pub(crate) fn neighbour(store: &Store) -> Store {
    FaultyStore::new(store.inner().clone())
}

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn schedule(waits: &[u64]) -> RetryPolicy {
    RetryPolicy::schedule(waits.iter().copied().map(secs))
}

pub(crate) fn arrival(id: &str) -> Arrival {
    TestEvent::new(SOURCE, id).arrival()
}

pub(crate) async fn seed(store: &Store, ids: impl IntoIterator<Item = impl ToString>) {
    let arrivals: Vec<_> = ids.into_iter().map(|id| arrival(&id.to_string())).collect();
    store.inner().accept(&arrivals).await.unwrap();
}

pub(crate) async fn entries(store: &Store) -> Vec<InboxEntry> {
    store.inner().list_events(&InboxFilter::new(Tenants::All), Page::first(500)).await.unwrap()
}

pub(crate) async fn entry(store: &Store, id: &str) -> InboxEntry {
    let has_id = |entry: &InboxEntry| entry.envelope.event_id == Some(id.into());
    entries(store).await.into_iter().find(has_id).unwrap()
}

pub(crate) fn errors(entry: &InboxEntry) -> Vec<&str> {
    entry.failures.iter().map(|failure| failure.error.as_str()).collect()
}

pub(crate) async fn until(holds: impl AsyncFn() -> bool) {
    let polling = async {
        while !holds().await {
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(secs(3_600), polling).await.expect("the condition never held");
}

pub(crate) async fn finished(store: &Store, id: &str) -> InboxEntry {
    until(async || entry(store, id).await.state != EventState::Pending).await;
    entry(store, id).await
}

/// What handlers have seen, in order.
pub(crate) struct Seen<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone> Seen<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn push(&self, value: T) {
        self.0.lock().unwrap().push(value);
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

impl<T> Clone for Seen<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

pub(crate) struct Running {
    stop: oneshot::Sender<()>,
    task: JoinHandle<Result<(), RunError>>,
}

pub(crate) fn start(worker: Worker<Store>) -> Running {
    Running::new(|stopped| worker.run(stopped))
}

impl Running {
    pub(crate) fn new<F>(run: impl FnOnce(oneshot::Receiver<()>) -> F) -> Self
    where
        F: Future<Output = Result<(), RunError>> + Send + 'static,
    {
        let (stop, stopped) = oneshot::channel();
        Self { stop, task: tokio::spawn(run(stopped)) }
    }

    pub(crate) async fn shut_down(self) {
        self.stop.send(()).unwrap();
        self.task.await.unwrap().unwrap();
    }

    pub(crate) async fn crash(self) {
        self.task.abort();
        assert!(self.task.await.unwrap_err().is_cancelled());
    }
}
