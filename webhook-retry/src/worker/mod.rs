mod events;
mod handler;
mod meters;
mod planner;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;
use webhook_core::store::{Inbox, Transactional};
use webhook_core::{ConfigError, Event, HandlerError, RateLimit, RetryPolicy, SourceName};

use self::events::Events;
use self::handler::Handler;
pub use self::handler::TransactionalHandler;
use self::planner::Limits;
use crate::lease_loop::{self, Settings, Until, stopping_at};
use crate::{RunError, check_duration};

/// Runs a handler for each stored event, until it succeeds or its attempts are used up.
///
/// Any number of workers, in any number of processes, may share a store. Sources share the slots
/// fairly, so one that is slow, hanging or backlogged holds up no other.
///
/// ```
/// # use webhook_retry::Worker;
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (store, shutdown) = (webhook_testkit::MemoryStore::new(), async {});
/// Worker::new(store)
///     .on("stripe", async |event| {
///         println!("{:?} on attempt {}", event.event_type(), event.attempt());
///         Ok(())
///     })
///     .run(shutdown)
///     .await?;
/// # Ok(()) }
/// ```
#[must_use = "a worker does nothing until it is run"]
pub struct Worker<S> {
    store: Arc<S>,
    handlers: Vec<(String, Handler)>,
    wanting_stale: BTreeSet<String>,
    concurrencies: BTreeMap<String, usize>,
    rate_limits: BTreeMap<String, u32>,
    max_transactions: usize,
    retry: RetryPolicy,
    timeout: Duration,
    settings: Settings,
}

impl<S: Inbox> Worker<S> {
    /// A worker with no handlers yet.
    pub fn new(store: S) -> Self {
        Self {
            store: Arc::new(store),
            handlers: Vec::new(),
            wanting_stale: BTreeSet::new(),
            concurrencies: BTreeMap::new(),
            rate_limits: BTreeMap::new(),
            max_transactions: 0,
            retry: RetryPolicy::default(),
            timeout: Duration::from_secs(300),
            settings: Settings::new(64),
        }
    }

    /// Handles a source's events. The handler is cloned for each, and runs at least once: after
    /// a crash it may run again, so give its effects an [`Event::effect_key`].
    pub fn on<F, Fut>(mut self, source: &str, handler: F) -> Self
    where
        F: FnOnce(Event) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<(), HandlerError>> + Send + 'static,
    {
        self.handlers.push((source.to_owned(), Handler::plain(handler)));
        self
    }

    /// Gives the source's handler its [stale](webhook_core::Verdict::Stale) events too, instead
    /// of skipping them. They then end as done or dead, like any other.
    pub fn include_stale(mut self, source: &str) -> Self {
        self.wanting_stale.insert(source.to_owned());
        self
    }

    /// When failed events are tried again. The default is [`RetryPolicy::default`].
    pub fn retry(mut self, policy: RetryPolicy) -> Self {
        self.retry = policy;
        self
    }

    /// How long a handler may run before it is dropped and has failed. The default is 5 minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How long a crashed worker's events wait for another. Running handlers' leases are renewed.
    /// The default is 30 s.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// How many handlers run at once, from 1 to 10,000. The default is 64.
    ///
    /// Transactional handlers are counted apart, and the store may allow fewer of them.
    pub fn concurrency(mut self, handlers: usize) -> Self {
        self.settings.concurrency = handlers;
        self
    }

    /// How many of them may be this source's, from 1 to 10,000.
    pub fn source_concurrency(mut self, source: &str, handlers: usize) -> Self {
        self.concurrencies.insert(source.to_owned(), handlers);
        self
    }

    /// How many of this source's events may start in a second, from 1 to 100,000, over all the
    /// workers that have this setting. Waiting for it costs no attempt and no slot.
    pub fn rate_limit(mut self, source: &str, per_second: u32) -> Self {
        self.rate_limits.insert(source.to_owned(), per_second);
        self
    }

    /// No more events start while the running ones' payloads add up to this. The default is 64 MiB.
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.settings.max_bytes = bytes;
        self
    }

    /// How often an idle worker looks for work from other processes. The default is 750 ms.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.settings.poll_interval = interval;
        self
    }

    /// How long running handlers get to finish at shutdown. Then they are dropped, and their
    /// events are handed back at no cost of an attempt. The default is 10 s.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.settings.grace = grace;
        self
    }

    /// Works until `shutdown` completes, and then for at most the grace period plus 10 s.
    ///
    /// It fails only at the start, for a bad setting or a store that is not set up, and logs why.
    pub async fn run(self, shutdown: impl Future) -> Result<(), RunError> {
        let stop = CancellationToken::new();
        let outcome = stopping_at(shutdown, &stop, self.run_loops(Until::Stopped, &stop)).await;
        outcome.inspect_err(|error| error.log("worker"))
    }

    /// Works until nothing is due or running. It suits tests, and jobs that run on a timer.
    pub async fn run_until_idle(&self) -> Result<(), RunError> {
        self.run_loops(Until::Idle, &CancellationToken::new()).await
    }

    async fn run_loops(&self, until: Until, stop: &CancellationToken) -> Result<(), RunError> {
        let loops = self.loops()?.into_iter().map(|(events, settings)| async move {
            lease_loop::run(events, settings, until, stop).await.inspect_err(|_| stop.cancel())
        });
        join_all(loops).await.into_iter().collect()
    }

    /// Transactional handlers get a loop of their own, so that it leases no more events than
    /// there are connections for.
    fn loops(&self) -> Result<Vec<(Events, Settings)>, ConfigError> {
        self.check()?;
        let mut loops = Vec::new();
        for (in_transaction, most) in [(false, usize::MAX), (true, self.max_transactions)] {
            let mut events = Events::new(self.store.clone(), self.retry.clone(), self.timeout);
            let handlers = self.handlers.iter();
            for (source, handler) in handlers.filter(|(_, h)| h.in_transaction() == in_transaction)
            {
                let wants_stale = self.wanting_stale.contains(source);
                events.add(
                    SourceName::new(source)?,
                    handler.clone(),
                    wants_stale,
                    self.limits(source)?,
                );
            }
            if !events.is_empty() {
                let concurrency = self.settings.concurrency.min(most);
                loops.push((events, Settings { concurrency, ..self.settings }));
            }
        }
        Ok(loops)
    }

    fn limits(&self, source: &str) -> Result<Limits, ConfigError> {
        let of_source = |cause| ConfigError::new(format!("the source {source:?}: {cause}"));
        let concurrency = self.concurrencies.get(source).copied();
        concurrency.map_or(Ok(()), Settings::check_concurrency).map_err(of_source)?;
        let rate_limit = self.rate_limits.get(source).map(|&calls| RateLimit::per_second(calls));
        Ok(Limits {
            concurrency: concurrency.unwrap_or(usize::MAX),
            rate_limit: rate_limit.transpose().map_err(of_source)?,
        })
    }

    fn check(&self) -> Result<(), ConfigError> {
        let mut sources = BTreeSet::new();
        if let Some((twice, _)) = self.handlers.iter().find(|(source, _)| !sources.insert(source)) {
            return Err(ConfigError::new(format!("the source {twice:?} has two handlers")));
        }
        let mut named = (self.wanting_stale.iter().map(|source| ("include_stale", source)))
            .chain(self.concurrencies.keys().map(|source| ("source_concurrency", source)))
            .chain(self.rate_limits.keys().map(|source| ("rate_limit", source)));
        if let Some((setting, unknown)) = named.find(|(_, source)| !sources.contains(source)) {
            return Err(ConfigError::new(format!("{setting}: {unknown:?} has no handler")));
        }
        if sources.is_empty() {
            return Err(ConfigError::new("the worker has no handler; add one with `on`"));
        }
        check_duration("timeout", self.timeout)?;
        self.settings.check()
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
    pub fn on_in_transaction<F>(mut self, source: &str, handler: F) -> Self
    where
        F: AsyncFnOnce(Event, &mut S::Connection) -> Result<(), HandlerError>,
        F: for<'c> TransactionalHandler<'c, S::Connection> + Clone + Send + Sync + 'static,
    {
        self.max_transactions = self.store.max_transactions().max(1);
        let handler = Handler::transactional(Arc::clone(&self.store), handler);
        self.handlers.push((source.to_owned(), handler));
        self
    }
}

impl<S> fmt::Debug for Worker<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources: Vec<_> = self.handlers.iter().map(|(source, _)| source).collect();
        f.debug_struct("Worker").field("sources", &sources).finish_non_exhaustive()
    }
}
