mod caller;
mod deliveries;
mod meters;
mod outages;
mod planner;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use webhook_core::store::Outbox;
use webhook_core::time::SystemClock;
use webhook_core::{Clock, ConfigError, DeliveryPolicy, Transport};

use self::caller::Caller;
use self::deliveries::Deliveries;
use self::outages::Outages;
use self::planner::Planner;
use super::SealingKeys;
use crate::lease_loop::{self, Settings, Stop, Until};
use crate::{RunError, check_duration};

/// Sends an outbox's deliveries, keeps every attempt, and disables endpoints that stay dead.
///
/// Any number of dispatchers, in any number of processes, may share a store. The slots are shared
/// fairly among tenants, and then among each tenant's endpoints, so slow or dead ones hold up no
/// others.
#[derive(Clone)]
#[must_use = "a dispatcher does nothing until it is run"]
pub struct Dispatcher {
    store: Arc<dyn Outbox>,
    caller: Caller,
    per_endpoint: usize,
    failing_after: Duration,
    settings: Settings,
}

impl Dispatcher {
    /// A dispatcher with the default [`DeliveryPolicy`].
    pub fn new(store: impl Outbox, transport: impl Transport) -> Self {
        Self {
            store: Arc::new(store),
            caller: Caller {
                transport: Arc::new(transport),
                policy: DeliveryPolicy::default(),
                keys: SealingKeys::default(),
                clock: Arc::new(SystemClock),
            },
            per_endpoint: 16,
            failing_after: Duration::from_hours(1),
            settings: Settings { max_bytes: 128 << 20, ..Settings::new(256) },
        }
    }

    /// What counts as delivered, when to try again, and when to give up on an endpoint.
    pub fn policy(mut self, policy: DeliveryPolicy) -> Self {
        self.caller.policy = policy;
        self
    }

    /// How long an endpoint must have failed before a notice says that it is
    /// [failing](webhook_core::EndpointOutage). The default is an hour.
    pub fn failing_after(mut self, duration: Duration) -> Self {
        self.failing_after = duration;
        self
    }

    /// The keys that open endpoints' secrets. A delivery that they cannot open waits, and its
    /// endpoint is not charged.
    pub fn sealing(mut self, keys: SealingKeys) -> Self {
        self.caller.keys = keys;
        self
    }

    /// The clock that calls are signed and dated by.
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.caller.clock = Arc::new(clock);
        self
    }

    /// How many calls are in flight at once, from 1 to 10,000. The default is 256.
    pub fn concurrency(mut self, calls: usize) -> Self {
        self.settings.concurrency = calls;
        self
    }

    /// How many of them may go to one endpoint. The default is 16.
    pub fn concurrency_per_endpoint(mut self, calls: usize) -> Self {
        self.per_endpoint = calls;
        self
    }

    /// No more calls start while the running ones' payloads add up to this. The default is 128 MiB.
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.settings.max_bytes = bytes;
        self
    }

    /// How long a crashed dispatcher's deliveries wait for another. The default is 30 s.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// How often an idle dispatcher looks for work from other processes, and from transactions
    /// of your own. The default is 750 ms.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.settings.poll_interval = interval;
        self
    }

    /// How long calls in flight get to finish at shutdown. Then they are dropped, and are
    /// repeated later at no cost to their endpoints. The default is 10 s.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.settings.grace = grace;
        self
    }

    /// Sends until `shutdown` completes, and then for at most the grace period plus 10 s.
    ///
    /// It fails only at the start, for a bad setting or a store that is not set up, and logs why.
    pub async fn run(self, shutdown: impl Future) -> Result<(), RunError> {
        self.run_or_retire(shutdown, std::future::pending::<()>()).await
    }

    /// [`Dispatcher::run`] for a dispatcher that another may replace. Once `retirement` completes it
    /// starts no more calls, and ends when its calls have. Only `shutdown` hurries them.
    pub async fn run_or_retire(
        self,
        shutdown: impl Future,
        retirement: impl Future,
    ) -> Result<(), RunError> {
        let stop = Stop::new();
        let (outages, looping) = (self.outages(), self.run_loop(Until::Stopped, &stop));
        let looping = async { looping.await.inspect_err(|_| stop.hurried.cancel()) };
        let watching = stop.retired.run_until_cancelled(outages.watch());
        let working = async { tokio::join!(looping, watching).0 };
        let outcome = stop.watching(shutdown, retirement, working).await;
        outcome.inspect_err(|error| error.log("dispatcher"))
    }

    /// Sends until nothing is due or in flight. It suits tests, and jobs that run on a timer.
    pub async fn run_until_idle(&self) -> Result<(), RunError> {
        self.run_loop(Until::Idle, &Stop::new()).await?;
        Ok(self.outages().report().await?)
    }

    /// Checks the settings, as a run does at its start.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.settings.check()?;
        if self.per_endpoint == 0 {
            return Err(ConfigError::new("concurrency_per_endpoint must be at least 1"));
        }
        check_duration("timeout", self.caller.policy.get_timeout())
    }

    fn outages(&self) -> Outages {
        Outages::new(Arc::clone(&self.store), self.failing_after)
    }

    async fn run_loop(&self, until: Until, stop: &Stop) -> Result<(), RunError> {
        self.validate()?;
        self.caller.transport.prepare(self.per_endpoint).await?;
        let planner = Planner::new(self.settings.concurrency, self.per_endpoint);
        let deliveries =
            Deliveries::new(Arc::clone(&self.store), self.caller.clone(), planner, self.outages());
        lease_loop::run(deliveries, self.settings, until, stop).await
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher").field("policy", &self.caller.policy).finish_non_exhaustive()
    }
}
