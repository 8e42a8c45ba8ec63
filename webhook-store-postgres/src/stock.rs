//! The open connections that several pools draw from.
//!
//! It opens one only when none is idle, so it never holds more than its pools have slots.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use sqlx::{AssertSqlSafe, Executor};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};
use webhook_core::store::StoreError;

use crate::connection::Connection;
use crate::connector::Connector;
use crate::error::is_crowded;
use crate::lock;

/// Firewalls forget a quiet connection without telling either end.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
/// How long a server that had no room for another connection is not asked again.
const PAUSE_WHEN_CROWDED: Duration = Duration::from_secs(1);

/// Postgres 13 has no such setting.
const STOP_WATCHING: &str = "SELECT set_config(name, '0', false) FROM pg_catalog.pg_settings
    WHERE name = 'client_connection_check_interval'";

pub(crate) struct Stock {
    connector: Arc<Connector>,
    state: Mutex<State>,
    /// Is notified when a connection comes back or closes.
    changed: Notify,
    /// While the server is crowded, calls get connections in the order that they asked.
    line: tokio::sync::Mutex<()>,
    other: Other,
}

/// The store's other stock, which helps when this one is empty and the server has no room.
enum Other {
    /// The main one, which can spare a connection.
    Main(Weak<Stock>),
    /// The handlers'. A handler may have changed a session, so theirs can only be closed.
    Handlers(Arc<Stock>),
}

#[derive(Default)]
struct State {
    /// With the time that each was last used, oldest first.
    idle: Vec<(Connection, Instant)>,
    in_use: usize,
    /// It stays set until a new connection has been made.
    crowded_until: Option<Instant>,
    /// The sessions of connections that were dropped in the middle of a call.
    abandoned: Vec<String>,
}

/// A connection in use. Unless it is kept, it is closed, and its session is ended.
pub(crate) struct Taken {
    connection: Connection,
    /// Whether it was idle, and so may have died unnoticed.
    pub(crate) was_idle: bool,
    receipt: Receipt,
}

struct Receipt {
    stock: Arc<Stock>,
    session: Option<String>,
}

impl Stock {
    /// The main stock, and that of handlers.
    pub(crate) fn pair(connector: &Arc<Connector>) -> (Arc<Self>, Arc<Self>) {
        let new = |other| Self {
            connector: Arc::clone(connector),
            state: Mutex::default(),
            changed: Notify::new(),
            line: tokio::sync::Mutex::default(),
            other,
        };
        let mut handlers = None;
        let main = Arc::new_cyclic(|main| {
            let theirs = handlers.insert(Arc::new(new(Other::Main(main.clone()))));
            new(Other::Handlers(Arc::clone(theirs)))
        });
        (main, handlers.expect("it was made with the main one"))
    }

    /// If the server has no room, it waits without limit for one of our own; the caller sets one.
    pub(crate) async fn take(self: &Arc<Self>) -> Result<Taken, StoreError> {
        let mut _turn = None;
        loop {
            let changed = self.changed.notified();
            if self.is_crowded() && _turn.is_none() {
                _turn = Some(self.line.lock().await);
            }
            if let Some(mut taken) = self.take_idle() {
                self.end_abandoned(&mut taken).await;
                return Ok(taken);
            }
            let pause =
                { Some(self.state()).filter(|it| it.in_use > 0).and_then(|it| it.crowded_until) };
            if let Some(until) = pause.filter(|until| *until > Instant::now()) {
                let _over = timeout_at(until, changed).await;
                continue;
            }
            match self.connector.connect().await {
                Ok(connection) => {
                    let mut taken = self.hand_out(&mut self.state(), connection, false);
                    self.state().crowded_until = None;
                    self.end_abandoned(&mut taken).await;
                    return Ok(taken);
                }
                Err(error) if is_crowded(&error) && self.can_do_without(&error) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Whether the server had no room for the last connection that this stock asked for.
    pub(crate) fn is_crowded(&self) -> bool {
        self.state().crowded_until.is_some()
    }

    /// Adds a connection that is in no transaction.
    pub(crate) fn add(&self, connection: Connection) {
        self.state().idle.push((connection, Instant::now()));
    }

    pub(crate) fn close_idle(&self) {
        self.state().idle.clear();
    }

    /// After a timeout, the network may have lost every connection that has not answered meanwhile.
    pub(crate) fn close_quiet(&self, timeout: Duration) {
        self.state().idle.retain(|(_, used)| used.elapsed() < timeout / 2);
    }

    fn take_idle(self: &Arc<Self>) -> Option<Taken> {
        let mut state = self.state();
        let too_old = state.idle.partition_point(|(_, used)| used.elapsed() > LONGEST_IDLE);
        state.idle.drain(..too_old);
        let (connection, _) = state.idle.pop()?;
        Some(self.hand_out(&mut state, connection, true))
    }

    fn hand_out(
        self: &Arc<Self>,
        state: &mut State,
        mut connection: Connection,
        was_idle: bool,
    ) -> Taken {
        state.in_use += 1;
        let receipt = Receipt { stock: Arc::clone(self), session: connection.session.take() };
        Taken { connection, was_idle, receipt }
    }

    /// Notes that the server has no room, and says whether it is worth trying again.
    fn can_do_without(&self, refusal: &StoreError) -> bool {
        if self.state().held() == 0 {
            match &self.other {
                Other::Main(main) => {
                    let spare = main.upgrade().and_then(|main| main.spare());
                    self.state().idle.extend(spare);
                }
                Other::Handlers(handlers) if handlers.state().idle.pop().is_some() => return true,
                Other::Handlers(_) => {}
            }
        }
        let mut state = self.state();
        let held = state.held();
        if state.crowded_until.replace(Instant::now() + PAUSE_WHEN_CROWDED).is_none() && held > 0 {
            tracing::warn!(held, %refusal, "Postgres has no room, so calls share the connections that are open");
        }
        held > 0
    }

    /// An idle connection, unless it is the only one.
    fn spare(&self) -> Option<(Connection, Instant)> {
        let mut state = self.state();
        if state.held() > 1 { state.idle.pop() } else { None }
    }

    /// A session does not notice that its client has gone while it waits for a standby, or if the
    /// network has lost the news. Such sessions would pile up beyond our bound, and keep their locks.
    ///
    /// They are terminated and not cancelled, since a commit whose wait for a standby is cancelled
    /// reports success. A failure here is one of the connection, which its next use will find.
    async fn end_abandoned(&self, connection: &mut Connection) {
        let sessions = std::mem::take(&mut self.state().abandoned);
        if !sessions.is_empty() {
            let sql = format!(
                "SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
                 WHERE (pid, extract(epoch FROM backend_start)) IN ({})",
                sessions.join(", ")
            );
            connection.driver().execute(AssertSqlSafe(sql)).await.ok();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    fn held(&self) -> usize {
        self.idle.len() + self.in_use
    }
}

impl Taken {
    /// Lets its statements run to their end if it is dropped. It must not be kept afterwards.
    pub(crate) async fn let_run_on(&mut self) -> sqlx::Result<()> {
        if self.receipt.session.take().is_some() {
            self.driver().execute(STOP_WATCHING).await?;
        }
        Ok(())
    }

    /// Hands it back. It must be in no transaction.
    pub(crate) fn keep(self) {
        let Self { mut connection, mut receipt, .. } = self;
        connection.session = receipt.session.take();
        receipt.stock.add(connection);
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        let mut state = self.stock.state();
        state.in_use -= 1;
        state.abandoned.extend(self.session.take());
        self.stock.changed.notify_one();
    }
}

impl Deref for Taken {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Taken {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}
