//! The worker's ways to take a handler, on the builder.

use serde::de::DeserializeOwned;
use webhook_core::store::{Inbox, Transactional};
use webhook_core::{Event, HandlerError};
#[cfg(doc)]
use webhook_retry::Worker;
use webhook_retry::{TransactionalHandler, TypedTransactionalHandler};

use super::WebhooksBuilder;

impl<S: Inbox> WebhooksBuilder<S> {
    /// Handles a source's events, whatever their type: see [`Worker::on`].
    pub fn on<F, Fut>(self, source: &str, handler: F) -> Self
    where
        F: FnOnce(Event) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<(), HandlerError>> + Send + 'static,
    {
        self.worker(|worker| worker.on(source, handler))
    }

    /// Handles the types that match the pattern, with their payloads parsed: see [`Worker::on_type`].
    pub fn on_type<T, F, Fut>(self, source: &str, pattern: &str, handler: F) -> Self
    where
        T: DeserializeOwned + Send + 'static,
        F: FnOnce(Event, T) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<(), HandlerError>> + Send + 'static,
    {
        self.worker(|worker| worker.on_type(source, pattern, handler))
    }

    /// Runs the follow-ups of this name: see [`Worker::on_follow_up`].
    pub fn on_follow_up<T, F, Fut>(self, name: &str, handler: F) -> Self
    where
        T: DeserializeOwned + Send + 'static,
        F: FnOnce(Event, T) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<(), HandlerError>> + Send + 'static,
    {
        self.worker(|worker| worker.on_follow_up(name, handler))
    }
}

impl<S: Transactional> WebhooksBuilder<S> {
    /// A handler whose writes happen exactly once: see [`Worker::on_in_transaction`].
    pub fn on_in_transaction<F>(self, source: &str, handler: F) -> Self
    where
        F: AsyncFnOnce(Event, &mut S::Connection) -> Result<(), HandlerError>,
        F: for<'c> TransactionalHandler<'c, S::Connection> + Clone + Send + Sync + 'static,
    {
        self.worker(|worker| worker.on_in_transaction(source, handler))
    }

    /// The same, for some types: see [`Worker::on_type_in_transaction`].
    pub fn on_type_in_transaction<T, F>(self, source: &str, pattern: &str, handler: F) -> Self
    where
        T: DeserializeOwned + Send + 'static,
        F: AsyncFnOnce(Event, T, &mut S::Connection) -> Result<(), HandlerError>,
        F: for<'c> TypedTransactionalHandler<'c, T, S::Connection> + Clone + Send + Sync + 'static,
    {
        self.worker(|worker| worker.on_type_in_transaction(source, pattern, handler))
    }

    /// The same, for follow-ups: see [`Worker::on_follow_up_in_transaction`].
    pub fn on_follow_up_in_transaction<T, F>(self, name: &str, handler: F) -> Self
    where
        T: DeserializeOwned + Send + 'static,
        F: AsyncFnOnce(Event, T, &mut S::Connection) -> Result<(), HandlerError>,
        F: for<'c> TypedTransactionalHandler<'c, T, S::Connection> + Clone + Send + Sync + 'static,
    {
        self.worker(|worker| worker.on_follow_up_in_transaction(name, handler))
    }
}
