mod events;
mod handler;
mod meters;
mod planner;
mod registration;
mod takers;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use webhook_core::store::Inbox;
use webhook_core::{ConfigError, FollowUp, NoticeKind, RateLimit, RetryPolicy, Source, SourceName};

use self::events::{Events, Terms};
pub use self::handler::{TransactionalHandler, TypedTransactionalHandler};
use self::planner::Limits;
use self::takers::{Given, Takers};
use crate::lease_loop::{self, Settings, Stop, Until};
use crate::{RunError, check_duration, notices};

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
    given: BTreeMap<String, Given>,
    wanting_stale: BTreeSet<String>,
    concurrencies: BTreeMap<String, usize>,
    rate_limits: BTreeMap<String, u32>,
    max_transactions: usize,
    terms: Terms,
    settings: Settings,
}

impl<S: Inbox> Worker<S> {
    /// A worker with no handlers yet.
    pub fn new(store: S) -> Self {
        Self {
            store: Arc::new(store),
            given: BTreeMap::new(),
            wanting_stale: BTreeSet::new(),
            concurrencies: BTreeMap::new(),
            rate_limits: BTreeMap::new(),
            max_transactions: 0,
            terms: Terms {
                retry: RetryPolicy::default(),
                timeout: Duration::from_secs(300),
                longest_postponement: Duration::from_hours(24),
            },
            settings: Settings::new(64),
        }
    }

    /// Gives the source's handler its [stale](webhook_core::Verdict::Stale) events too, instead
    /// of skipping them. They then end as done or dead, like any other.
    pub fn include_stale(mut self, source: &str) -> Self {
        self.wanting_stale.insert(source.to_owned());
        self
    }

    /// When failed events are tried again. The default is [`RetryPolicy::default`].
    pub fn retry(mut self, policy: RetryPolicy) -> Self {
        self.terms.retry = policy;
        self
    }

    /// How long a handler may run before it is dropped and has failed. The default is 5 minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.terms.timeout = timeout;
        self
    }

    /// Up to what age a handler may [postpone](webhook_core::HandlerError::postpone) an event at no
    /// cost. The age counts from its arrival or its last replay. The default is 24 hours.
    pub fn postpone_up_to(mut self, age: Duration) -> Self {
        self.terms.longest_postponement = age;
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
        self.run_or_retire(shutdown, std::future::pending::<()>()).await
    }

    /// [`Worker::run`] for a worker that another may replace. Once `retirement` completes it takes
    /// no more events, and ends when its handlers have. Only `shutdown` hurries them.
    pub async fn run_or_retire(
        self,
        shutdown: impl Future,
        retirement: impl Future,
    ) -> Result<(), RunError> {
        let (stop, kinds) = (Stop::new(), self.named_notices());
        let asking =
            stop.retired.run_until_cancelled(notices::keep_asking_for(&*self.store, &kinds));
        let looping = async {
            self.run_loops(Until::Stopped, &stop).await.inspect_err(|_| stop.hurried.cancel())
        };
        let working = async { tokio::join!(asking, looping).1 };
        let outcome = stop.watching(shutdown, retirement, working).await;
        outcome.map(drop).inspect_err(|error| error.log("worker"))
    }

    /// Works until nothing is due or running. It suits tests, and jobs that run on a timer.
    pub async fn run_until_idle(&self) -> Result<(), RunError> {
        notices::ask_for(&*self.store, &self.named_notices()).await?;
        // One loop may have ended before the other left a follow-up for it.
        while self.run_loops(Until::Idle, &Stop::new()).await? {}
        Ok(())
    }

    /// Checks the handlers and the settings, as a run does at its start.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.lanes().map(drop)
    }

    /// Checks that the handlers of this source's name suit its types and its order.
    pub fn validate_for(&self, source: &Source) -> Result<(), ConfigError> {
        let name = source.name();
        let Some(given) = self.given.get(name.as_str()) else { return Ok(()) };
        Takers::new(name, given)?.suit(source, self.wanting_stale.contains(name.as_str()))
    }

    /// The kinds of notice that are made only because a handler or a route names them.
    fn named_notices(&self) -> Vec<NoticeKind> {
        let source = SourceName::from_stored(SourceName::NOTICES);
        let takers = self.given.get(source.as_str()).and_then(|it| Takers::new(&source, it).ok());
        let named = takers.iter().flat_map(Takers::patterns).flat_map(NoticeKind::named_by);
        BTreeSet::from_iter(named)
            .into_iter()
            .filter(|it| *it != NoticeKind::EndpointDisabled)
            .collect()
    }

    /// Answers whether any handler has left a follow-up.
    ///
    /// The sources that have only transactional handlers get a loop of their own, with a slot for
    /// each connection.
    async fn run_loops(&self, until: Until, stop: &Stop) -> Result<bool, RunError> {
        let has_left = Arc::new(AtomicBool::new(false));
        let [mut plain, mut transactional] = [usize::MAX, self.max_transactions].map(|most| {
            let events = Events::new(self.store.clone(), self.terms.clone(), has_left.clone());
            (events, Settings { concurrency: self.settings.concurrency.min(most), ..self.settings })
        });
        for (source, takers, limits) in self.lanes()? {
            let (events, _) =
                if takers.is_transactional() { &mut transactional } else { &mut plain };
            let wants_stale = self.wanting_stale.contains(source.as_str());
            events.add(source, takers, wants_stale, limits, self.max_transactions);
        }
        let loops = [plain, transactional].into_iter().filter(|(events, _)| !events.is_empty());
        let loops = loops.map(|(events, settings)| async move {
            lease_loop::run(events, settings, until, stop)
                .await
                .inspect_err(|_| stop.hurried.cancel())
        });
        join_all(loops).await.into_iter().collect::<Result<(), _>>()?;
        Ok(has_left.load(Ordering::Relaxed))
    }

    fn lanes(&self) -> Result<Vec<(SourceName, Takers, Limits)>, ConfigError> {
        self.check()?;
        let lane = |(name, given): (&String, &Given)| {
            let source = match given.is_follow_up {
                true => FollowUp::check_name(name)?,
                false => SourceName::new(name)?,
            };
            let takers = Takers::new(&source, given)?;
            Ok((source, takers, self.limits(name)?))
        };
        self.given.iter().map(lane).collect()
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
        let mut named = (self.wanting_stale.iter().map(|source| ("include_stale", source)))
            .chain(self.concurrencies.keys().map(|source| ("source_concurrency", source)))
            .chain(self.rate_limits.keys().map(|source| ("rate_limit", source)));
        if let Some((setting, unknown)) =
            named.find(|(_, source)| !self.given.contains_key(*source))
        {
            return Err(ConfigError::new(format!("{setting}: {unknown:?} has no handler")));
        }
        if self.given.is_empty() {
            return Err(ConfigError::new("the worker has no handler; add one with `on`"));
        }
        check_duration("timeout", self.terms.timeout)?;
        self.settings.check()
    }
}

impl<S> Worker<S> {
    /// The names that it has handlers or routes for, each with whether it is a follow-up's.
    pub fn names(&self) -> impl Iterator<Item = (&str, bool)> {
        self.given.iter().map(|(name, given)| (&**name, given.is_follow_up))
    }

    /// The names of its routes, as `SOURCE.ROUTE`.
    pub fn routes(&self) -> impl Iterator<Item = String> {
        self.given.iter().flat_map(|(source, given)| {
            given.routes.iter().map(move |(route, _)| format!("{source}.{route}"))
        })
    }
}

impl<S> Clone for Worker<S> {
    fn clone(&self) -> Self {
        Self {
            store: Arc::clone(&self.store),
            given: self.given.clone(),
            wanting_stale: self.wanting_stale.clone(),
            concurrencies: self.concurrencies.clone(),
            rate_limits: self.rate_limits.clone(),
            terms: self.terms.clone(),
            ..*self
        }
    }
}

impl<S> fmt::Debug for Worker<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("sources", &self.given.keys()).finish_non_exhaustive()
    }
}
