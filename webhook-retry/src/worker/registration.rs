//! The ways to give a worker its handlers.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use webhook_core::store::{Inbox, TransactionWork, Transactional};
use webhook_core::{EndpointDisabled, Event, HandlerError, SourceName};

use super::Worker;
use super::handler::{Handler, TransactionalHandler, TypedTransactionalHandler, parse};

const ALL: &str = "*";

/// What a handler takes if it names no type. A notice of another kind is only for who names it.
fn untyped(source: &str) -> &'static str {
    if source == SourceName::NOTICES { EndpointDisabled::EVENT_TYPE } else { ALL }
}

impl<S: Inbox> Worker<S> {
    /// Handles a source's events, of every type that has no handler of its own. The handler is
    /// cloned for each, and runs at least once: after a crash it may run again, so give its effects
    /// an [`Event::effect_key`].
    pub fn on<F, Fut>(self, source: &str, handler: F) -> Self
    where
        F: FnOnce(Event) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<(), HandlerError>> + Send + 'static,
    {
        self.with_handler(source, untyped(source), Handler::plain(handler))
    }

    /// Handles the source's events whose type matches the [pattern](webhook_core::Pattern), and
    /// gives the handler their parsed JSON. Where several patterns match, the most exact is taken.
    ///
    /// An event that does not parse is dead at once. One that no handler takes is
    /// [ignored](webhook_core::store::EventState::Ignored).
    pub fn on_type<T, F, Fut>(self, source: &str, pattern: &str, handler: F) -> Self
    where
        T: DeserializeOwned + Send + 'static,
        F: FnOnce(Event, T) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<(), HandlerError>> + Send + 'static,
    {
        let typed = move |event: Event| async move {
            let payload = parse(&event)?;
            handler(event, payload).await
        };
        self.with_handler(source, pattern, Handler::plain(typed))
    }

    /// Runs the [follow-ups](webhook_core::FollowUp) of this name. [`Event::key`] is the
    /// idempotency key of each.
    pub fn on_follow_up<T, F, Fut>(self, name: &str, handler: F) -> Self
    where
        T: DeserializeOwned + Send + 'static,
        F: FnOnce(Event, T) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<(), HandlerError>> + Send + 'static,
    {
        self.on_type(name, ALL, handler).with_follow_up(name)
    }

    /// Copies the source's events of these types to a route, whose handlers are those for the name
    /// `SOURCE.ROUTE`. Each route retries, pauses and replays alone. A source with routes has no
    /// handler of its own.
    pub fn route(
        mut self,
        source: &str,
        route: &str,
        patterns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let route = (route.to_owned(), patterns.into_iter().map(Into::into).collect());
        self.given.entry(source.to_owned()).or_default().routes.push(route);
        self
    }

    fn with_handler(mut self, source: &str, pattern: &str, handler: Handler) -> Self {
        self.given.entry(source.to_owned()).or_default().handlers.push((pattern.into(), handler));
        self
    }

    fn with_follow_up(mut self, name: &str) -> Self {
        self.given.entry(name.to_owned()).or_default().is_follow_up = true;
        self
    }
}

impl<S: Transactional> Worker<S> {
    /// Handles a source's events inside a transaction. The handler's writes and the event's
    /// "done" mark commit together or not at all, so the writes happen exactly once.
    ///
    /// The handler is an async closure or function, and is cloned for each event. Effects outside
    /// the transaction can still repeat.
    ///
    /// Write `async move |event, tx| { … }`. The form `|event, tx| async move { … }` cannot borrow
    /// `tx`, which the compiler reports as "not general enough".
    pub fn on_in_transaction<F>(self, source: &str, handler: F) -> Self
    where
        F: AsyncFnOnce(Event, &mut S::Connection) -> Result<(), HandlerError>,
        F: for<'c> TransactionalHandler<'c, S::Connection> + Clone + Send + Sync + 'static,
    {
        self.with_work(source, untyped(source), untyped_work(handler))
    }

    /// [`Worker::on_type`] inside a transaction: `async |event, payload: YourType, tx| { … }`.
    pub fn on_type_in_transaction<T, F>(self, source: &str, pattern: &str, handler: F) -> Self
    where
        T: DeserializeOwned + Send + 'static,
        F: AsyncFnOnce(Event, T, &mut S::Connection) -> Result<(), HandlerError>,
        F: for<'c> TypedTransactionalHandler<'c, T, S::Connection> + Clone + Send + Sync + 'static,
    {
        self.with_work(source, pattern, typed_work(handler))
    }

    /// [`Worker::on_follow_up`] inside a transaction.
    pub fn on_follow_up_in_transaction<T, F>(self, name: &str, handler: F) -> Self
    where
        T: DeserializeOwned + Send + 'static,
        F: AsyncFnOnce(Event, T, &mut S::Connection) -> Result<(), HandlerError>,
        F: for<'c> TypedTransactionalHandler<'c, T, S::Connection> + Clone + Send + Sync + 'static,
    {
        self.on_type_in_transaction(name, ALL, handler).with_follow_up(name)
    }

    fn with_work(
        mut self,
        source: &str,
        pattern: &str,
        prepare: impl Fn(Event) -> Prepared<S::Connection> + Send + Sync + 'static,
    ) -> Self {
        self.max_transactions = self.store.max_transactions().max(1);
        let handler = Handler::transactional(Arc::clone(&self.store), prepare);
        self.with_handler(source, pattern, handler)
    }
}

type Prepared<C> = Result<TransactionWork<C>, HandlerError>;

fn untyped_work<C: 'static, F>(handler: F) -> impl Fn(Event) -> Prepared<C>
where
    F: for<'c> TransactionalHandler<'c, C> + Clone + Send + 'static,
{
    move |event| {
        let handler = handler.clone();
        Ok(Box::new(move |connection| Box::pin(handler(event, connection))))
    }
}

fn typed_work<T, C: 'static, F>(handler: F) -> impl Fn(Event) -> Prepared<C>
where
    T: DeserializeOwned + Send + 'static,
    F: for<'c> TypedTransactionalHandler<'c, T, C> + Clone + Send + 'static,
{
    move |event| {
        let (handler, payload) = (handler.clone(), parse(&event)?);
        Ok(Box::new(move |connection| Box::pin(handler(event, payload, connection))))
    }
}
