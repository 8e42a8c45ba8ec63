//! Wakes this process's dispatchers when an event is published elsewhere.
//!
//! It only saves time, since dispatchers poll as well. So its failures are not reported, and it gives
//! up its connection whenever the server is short of them. `outbox_announce` sends the notifications.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sqlx::Executor;
use sqlx::postgres::PgListener;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};
use webhook_core::store::{Signal, StoreError};

use crate::connector::Connector;
use crate::error::{not_done, unavailable};
use crate::lock;
use crate::schema::Schema;
use crate::stock::Stock;

const CHANNEL: &str = "webhook_kit_published";

/// Of the transactions that publish at the same time, only one notifies, and the others may commit
/// after it. So the dispatchers are woken again after each of these pauses.
const ECHOES: [Duration; 3] =
    [Duration::from_millis(10), Duration::from_millis(30), Duration::from_millis(120)];
const TICK: Duration = Duration::from_secs(1);
/// A quiet connection is tried this often, since a firewall may have forgotten it. It is also the
/// longest pause between tries to connect.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Listener {
    setup: Arc<Setup>,
    task: Mutex<Option<AbortHandle>>,
}

struct Setup {
    connector: Arc<Connector>,
    stocks: [Arc<Stock>; 2],
    /// The payload of this store's notifications.
    schema: String,
    signal: Signal,
}

impl Listener {
    pub(crate) fn new(
        connector: &Arc<Connector>,
        stocks: [&Arc<Stock>; 2],
        schema: &Schema,
        signal: &Signal,
    ) -> Self {
        let setup = Setup {
            connector: Arc::clone(connector),
            stocks: stocks.map(Arc::clone),
            schema: schema.expand("{schema}"),
            signal: signal.clone(),
        };
        Self { setup: Arc::new(setup), task: Mutex::default() }
    }

    /// Listens from now until the store is dropped, unless it does already.
    pub(crate) fn start(&self) {
        let mut task = lock(&self.task);
        if task.as_ref().is_none_or(AbortHandle::is_finished) {
            *task = Some(tokio::spawn(Arc::clone(&self.setup).keep_listening()).abort_handle());
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some(task) = &*lock(&self.task) {
            task.abort();
        }
    }
}

impl Setup {
    async fn keep_listening(self: Arc<Self>) {
        let mut pause = TICK;
        loop {
            let began = Instant::now();
            let Err(error) = self.listen().await;
            tracing::debug!(%error, "not listening for published events; polling finds them");
            pause = if began.elapsed() > PATIENCE { TICK } else { PATIENCE.min(pause * 2) };
            sleep(pause).await;
        }
    }

    async fn listen(&self) -> Result<Infallible, StoreError> {
        self.give_way()?;
        let (mut listener, _tunnel) = self.connector.listen(CHANNEL).await?;
        let (mut echoes, mut heard_at) = (ECHOES.iter(), Instant::now());
        loop {
            self.give_way()?;
            let echo = echoes.next();
            match timeout(*echo.unwrap_or(&TICK), listener.try_recv()).await {
                Ok(heard) => {
                    let lost = || unavailable("the connection was lost");
                    if heard.map_err(not_done)?.ok_or_else(lost)?.payload() == self.schema {
                        self.signal.raise();
                        (echoes, heard_at) = (ECHOES.iter(), Instant::now());
                    }
                }
                Err(_) if echo.is_some() => self.signal.raise(),
                Err(_) if heard_at.elapsed() > PATIENCE => {
                    ping(&mut listener).await?;
                    heard_at = Instant::now();
                }
                Err(_) => {}
            }
        }
    }

    fn give_way(&self) -> Result<(), StoreError> {
        match self.stocks.iter().any(|stock| stock.is_crowded()) {
            true => Err(unavailable("Postgres has no room for another connection")),
            false => Ok(()),
        }
    }
}

async fn ping(listener: &mut PgListener) -> Result<(), StoreError> {
    let answer = timeout(PATIENCE, listener.execute("SELECT")).await;
    answer.map_err(|_| unavailable("it does not answer"))?.map(drop).map_err(not_done)
}
