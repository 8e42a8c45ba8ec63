//! Making connections, to whichever of a URL's servers is the primary.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use sqlx::postgres::PgListener;
use tokio::time::timeout;
use webhook_core::store::{StoreError, StoreErrorKind};

use crate::address::{Address, Server};
use crate::connection::Connection;
use crate::error::{not_done, reworded, unavailable};
use crate::pooler::{Session, is_own_session, session_of};
use crate::tls::Tunnel;

/// How to reach the server. It has no `Debug`, which would show the password.
pub(crate) struct Connector {
    servers: Vec<Server>,
    /// The server to try first. It moves on at each failure, so that one which is silent cannot use
    /// up the time of every call.
    first: AtomicUsize,
    /// Whether a pooler that loses prepared statements was declared, or found at the start.
    pub(crate) legacy_pooler: bool,
    timeout: Duration,
}

impl Connector {
    /// Makes the first connection too, which shows whether there is a pooler.
    pub(crate) async fn start(
        Address { servers, has_legacy_pooler }: Address,
        legacy_pooler: bool,
        timeout: Duration,
    ) -> Result<(Arc<Self>, Connection), StoreError> {
        let legacy_pooler = legacy_pooler || has_legacy_pooler;
        let connector = Self { servers, first: AtomicUsize::new(0), legacy_pooler, timeout };
        let first = connector.connect().await?;
        Ok((Arc::new(Self { legacy_pooler: !first.caches_statements(), ..connector }), first))
    }

    /// Each server's host and port, or its socket's folder.
    pub(crate) fn servers(&self) -> String {
        Vec::from_iter(self.servers.iter().map(Server::name)).join(",")
    }

    pub(crate) async fn connect(&self) -> Result<Connection, StoreError> {
        let (first, count) = (self.first.load(Ordering::Relaxed), self.servers.len());
        let mut failures = Vec::new();
        for index in (first..first + count).map(|index| index % count) {
            let server = &self.servers[index];
            let no_answer = |_| Err(self.no_answer());
            match timeout(self.timeout, self.open(server)).await.unwrap_or_else(no_answer) {
                Ok(connection) => {
                    self.first.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(error) => {
                    failures.push((format!("{}: {}", server.name(), error.inner()), error))
                }
            }
            self.first.store((index + 1) % count, Ordering::Relaxed);
        }
        let causes = Vec::from_iter(failures.iter().map(|(cause, _)| cause.as_str()));
        let text = format!("cannot connect to Postgres at {}", causes.join("; nor at "));
        // A standby or a server that is down says nothing of why the primary has refused.
        let telling = |error: &&StoreError| {
            (crate::error::is_crowded(error), error.kind() == StoreErrorKind::Misconfigured)
        };
        let decisive = failures.iter().map(|(_, error)| error).max_by_key(telling);
        Err(decisive.map_or_else(|| unavailable(&text), |error| reworded(error, text.clone())))
    }

    /// Listens on a channel of the server that was last found to be the primary.
    pub(crate) async fn listen(
        &self,
        channel: &str,
    ) -> Result<(PgListener, Option<Tunnel>), StoreError> {
        let Server { options, transport } = &self.servers[self.first.load(Ordering::Relaxed)];
        let listening = async {
            let (mut listener, tunnel) = transport.connect::<PgListener>(options).await?;
            if !is_own_session(&mut listener).await.map_err(not_done)? {
                return Err(unavailable("it is a pooler"));
            }
            listener.listen(channel).await.map_err(not_done)?;
            Ok((listener, tunnel))
        };
        timeout(self.timeout, listening).await.unwrap_or_else(|_| Err(self.no_answer()))
    }

    fn no_answer(&self) -> StoreError {
        unavailable(format!("no answer within {:?}", self.timeout))
    }

    async fn open(&self, Server { options, transport }: &Server) -> Result<Connection, StoreError> {
        let has_others = self.servers.len() > 1;
        // Each new connection is checked, since the name may come to lead to a pooler.
        if !self.legacy_pooler {
            let (mut driver, tunnel) = transport.connect(options).await?;
            let session = session_of(&mut driver).await.map_err(not_done)?;
            if session != Session::Shared {
                return Connection::new(driver, tunnel, session, has_others).await;
            }
        }
        let uncached = options.clone().statement_cache_capacity(0);
        let (driver, tunnel) = transport.connect(&uncached).await?;
        Connection::new(driver, tunnel, Session::Shared, has_others).await
    }
}
