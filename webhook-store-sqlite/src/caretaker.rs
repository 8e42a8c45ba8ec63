//! The store's own thread, which watches the files, empties the log and closes the database.
//!
//! A task would not do: the store is often dropped while the application's runtime shuts down.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use sqlx::SqlitePool;
use tokio::runtime::{Builder, Handle};
use tokio::sync::watch;
use tokio::time::timeout;
use webhook_core::store::StoreError;

use crate::closing::close;
use crate::error::unavailable;
use crate::writer::Writer;

const ROUND: Duration = Duration::from_millis(250);

/// A try at the log holds writes back, so one that failed is not repeated as soon.
const ROUND_WHILE_BLOCKED: Duration = Duration::from_secs(1);

/// Dropping this closes the database, and blocks until that is done.
pub(crate) struct Caretaker {
    runtime: Handle,
    order: watch::Sender<Order>,
    closed: watch::Receiver<Option<Result<(), String>>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(PartialEq)]
enum Order {
    Tend,
    Close,
    Leave,
}

impl Caretaker {
    pub(crate) async fn start(
        writer: Arc<Writer>,
        readers: [SqlitePool; 2],
        closing_limit: Duration,
    ) -> io::Result<Self> {
        let (order, mut orders) = watch::channel(Order::Tend);
        let (report, closed) = watch::channel(None);
        let work = async move {
            let is_rescued = tend(&writer, &mut orders, closing_limit).await;
            let result = match timeout(closing_limit, close(&writer, &readers, is_rescued)).await {
                Ok(result) => result.map_err(|error| error.inner().to_string()),
                Err(_) => Err(format!("SQLite did not close within {closing_limit:?}")),
            };
            if let Err(cause) = &result {
                tracing::warn!("the SQLite store did not close cleanly: {cause}");
            }
            report.send_replace(Some(result));
            // Clones of a closed store may still be using this runtime.
            orders.wait_for(|order| *order == Order::Leave).await.ok();
        };
        let (started, starting) = tokio::sync::oneshot::channel();
        let run = move || match Builder::new_current_thread().enable_time().build() {
            Ok(runtime) => {
                started.send(Ok(runtime.handle().clone())).ok();
                runtime.block_on(work);
            }
            Err(error) => drop(started.send(Err(error))),
        };
        let thread = thread::Builder::new().name("webhook-sqlite".into()).spawn(run)?;
        let runtime = starting.await.map_err(io::Error::other)??;
        Ok(Self { runtime, order, closed, thread: Some(thread) })
    }

    /// Runs a query on one of the pools. sqlx hands its connection back in a spawned task, and on
    /// the caller's runtime that task might never run once the store is being dropped.
    pub(crate) fn host<F: Future>(&self, query: F) -> Hosted<'_, F> {
        Hosted { runtime: &self.runtime, query: Some(Box::pin(query)) }
    }

    pub(crate) async fn close(&self) -> Result<(), StoreError> {
        self.order.send_replace(Order::Close);
        let mut closed = self.closed.clone();
        let result = closed.wait_for(Option::is_some).await.ok().and_then(|result| result.clone());
        result.unwrap_or_else(|| Err("the store's thread has ended".into())).map_err(unavailable)
    }
}

impl Drop for Caretaker {
    fn drop(&mut self) {
        self.order.send_replace(Order::Leave);
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}

/// Makes rounds until the store closes, and says whether the log was rescued from lost files.
async fn tend(writer: &Writer, orders: &mut watch::Receiver<Order>, limit: Duration) -> bool {
    let (mut pause, mut is_rescued) = (ROUND, false);
    while timeout(pause, orders.changed()).await.is_err() {
        let round = async {
            // A passing failure is met again by the next round, and a lasting one by every call.
            writer.inspect_files().await.ok();
            writer.look_at_disk();
            // Our handles still reach a deleted log or a moved database. Joining the two saves what
            // was acknowledged, and keeps the log from being applied to a replacement.
            let is_lost = writer.files.is_refusing();
            if is_rescued || !(is_lost || writer.has_old_bytes()) {
                return ROUND;
            }
            let is_empty = writer.try_empty_log().await.unwrap_or(false);
            is_rescued = is_lost && is_empty;
            if is_empty { ROUND } else { ROUND_WHILE_BLOCKED }
        };
        pause = timeout(limit, round).await.unwrap_or(ROUND);
    }
    is_rescued
}

/// A query that spawns its tasks on the caretaker's runtime, also when it is cancelled.
pub(crate) struct Hosted<'a, F> {
    runtime: &'a Handle,
    query: Option<Pin<Box<F>>>,
}

impl<F: Future> Future for Hosted<'_, F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let _inside = self.runtime.enter();
        self.query.as_mut().map_or(Poll::Pending, |query| query.as_mut().poll(context))
    }
}

impl<F> Drop for Hosted<'_, F> {
    fn drop(&mut self) {
        let _inside = self.runtime.enter();
        self.query = None;
    }
}
