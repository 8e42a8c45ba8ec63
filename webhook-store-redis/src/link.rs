//! The connection that all calls share, replaced when it goes bad.
//!
//! The driver's `ConnectionManager` would keep a connection that has gone silent, or that leads to
//! a demoted primary.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use redis::{Cmd, FromRedisValue, RedisError, RedisResult, Value};
use webhook_core::store::{StoreError, StoreErrorKind};

use crate::address::Address;
use crate::connection::{Connection, Connector, Node, Request, Timeouts, within};
use crate::error::{call_failed, cannot_connect};

/// A connection that is open or being opened. Concurrent calls wait for the same attempt.
type Opening = Shared<BoxFuture<'static, RedisResult<Connection>>>;

pub(crate) struct Link {
    pub(crate) address: Address,
    connector: Arc<Connector>,
    timeouts: Timeouts,
    current: Mutex<Option<Opening>>,
}

enum Failure {
    NotSent(RedisError),
    /// Redis answered with an error.
    Answered(RedisError),
    Unanswered(RedisError),
}

impl Failure {
    fn of_sending(error: RedisError) -> Self {
        if error.code().is_some() { Self::Answered(error) } else { Self::Unanswered(error) }
    }

    fn spoils_connection(&self) -> bool {
        match self {
            Self::NotSent(_) | Self::Unanswered(_) => true,
            // The server is no longer the primary, or no longer knows our login.
            Self::Answered(error) => {
                matches!(error.code(), Some("READONLY" | "MASTERDOWN" | "NOAUTH"))
            }
        }
    }
}

impl Link {
    pub(crate) fn new(address: Address, connector: Connector, timeouts: Timeouts) -> Arc<Self> {
        let connector = Arc::new(connector);
        Arc::new(Self { address, connector, timeouts, current: Mutex::default() })
    }

    /// A link to the same servers, with a connection of its own.
    pub(crate) fn twin(&self) -> Arc<Self> {
        let (address, connector) = (self.address.clone(), Arc::clone(&self.connector));
        Arc::new(Self { address, connector, timeouts: self.timeouts, current: Mutex::default() })
    }

    /// Sends a command that is safe to repeat. If the connection turns out to be bad, it is sent
    /// once more on a new one.
    pub(crate) async fn call<T: FromRedisValue>(
        self: &Arc<Self>,
        command: Cmd,
        node: Option<&Node>,
    ) -> Result<T, StoreError> {
        self.send(Arc::new(Request { command, then: None }), node).await
    }

    /// [`Self::call`] for a whole request.
    pub(crate) async fn send<T: FromRedisValue>(
        self: &Arc<Self>,
        request: Arc<Request>,
        node: Option<&Node>,
    ) -> Result<T, StoreError> {
        let reply = match self.attempt(&request, node).await? {
            Ok(reply) => reply,
            Err(first @ Failure::NotSent(_)) => return Err(self.error(first, false)),
            Err(first) if !first.spoils_connection() => return Err(self.error(first, false)),
            Err(first) => {
                let in_doubt = self.leaves_doubt(&first);
                self.attempt(&request, node).await?.map_err(|last| self.error(last, in_doubt))?
            }
        };
        T::from_redis_value(reply).map_err(|error| call_failed(error.into(), true))
    }

    /// Runs as a task, so that a silent connection is noticed even if every caller gives up first.
    async fn attempt(
        self: &Arc<Self>,
        request: &Arc<Request>,
        node: Option<&Node>,
    ) -> Result<Result<Value, Failure>, StoreError> {
        let (link, request, node) = (self.clone(), request.clone(), node.cloned());
        let task = tokio::spawn(async move {
            let opening = link.opening();
            let result = match opening.clone().await {
                Ok(connection) => within(link.timeouts.response, connection.send(&request, node))
                    .await
                    .map_err(Failure::of_sending),
                Err(error) => Err(Failure::NotSent(error)),
            };
            if result.as_ref().is_err_and(Failure::spoils_connection) {
                link.current().take_if(|current| current.ptr_eq(&opening));
            }
            result
        });
        task.await.map_err(|error| StoreError::in_doubt(StoreErrorKind::Unavailable, error))
    }

    fn opening(&self) -> Opening {
        let open = || {
            let (connector, limit) = (self.connector.clone(), self.timeouts.connect);
            async move { within(limit, connector.connect()).await }.boxed().shared()
        };
        self.current().get_or_insert_with(open).clone()
    }

    fn current(&self) -> MutexGuard<'_, Option<Opening>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn leaves_doubt(&self, failure: &Failure) -> bool {
        match failure {
            Failure::NotSent(_) => false,
            // The cluster client resends by itself, so an earlier copy may have run.
            Failure::Answered(_) => self.address.cluster,
            Failure::Unanswered(_) => true,
        }
    }

    fn error(&self, failure: Failure, earlier_doubt: bool) -> StoreError {
        let in_doubt = earlier_doubt || self.leaves_doubt(&failure);
        match failure {
            Failure::NotSent(error) => cannot_connect(&self.address, error, in_doubt),
            Failure::Answered(error) | Failure::Unanswered(error) => call_failed(error, in_doubt),
        }
    }
}
