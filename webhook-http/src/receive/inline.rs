use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use http::HeaderMap;
use http_body::Body;
use tokio::runtime::Handle;
use webhook_core::store::{DedupStore, StoreError};
use webhook_core::{
    Answer, Arrival, Clock, ConfigError, Event, HandlerError, Reception, RefusalReason, Request,
    Source, TraceContext,
};
use webhook_retry::{ClaimOutcome, ClaimPolicy};

use super::exchange::{Admitted, Exchange, Host, Route};
use super::refusals::{self, Refused};
use super::{IntoAnswer, Limits};
use crate::HttpAnswer;
use crate::answer::judge;

/// How long a remembered retention is used before the store is asked again.
const AGREEMENT_LASTS: Duration = Duration::from_secs(60);

/// Inline mode: verifies a request, claims its key, and runs a handler while the provider waits.
/// Nothing but the key is stored, so a failed event comes back only if the provider resends it.
///
/// | The handler | The key | The answer |
/// | --- | --- | --- |
/// | Succeeds | Done | The handler's, or the provider's success answer |
/// | Fails, panics or times out | Free | 503 |
/// | [Rejects](HandlerError::reject) the event | Done | The one that stops the provider's retries |
/// | Succeeded before | Done | The provider's success answer |
/// | Is running for another copy | Held | 503 |
///
/// The handler runs on a task of its own, to its end or timeout, even if the client hangs up.
/// Clones share their limits and tasks. With tower, see [`WebhookLayer`](super::WebhookLayer).
///
/// ```
/// # use webhook_core::{Request, Secret, Source};
/// # use webhook_http::Inline;
/// # use webhook_verify::providers;
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let store = webhook_testkit::MemoryStore::new();
/// let source = Source::new("stripe", providers::stripe([Secret::new("whsec_example")])?)?;
/// let inline = Inline::new(source, store)?;
///
/// let headers = [("stripe-signature", "t=1,v1=00")];
/// let answer = inline.handle(Request::new(&headers, b"{}"), async |_event| Ok(())).await;
/// assert_eq!(answer.status(), 401);
/// # Ok(()) }
/// ```
#[derive(Clone, derive_more::Debug)]
pub struct Inline {
    route: Arc<Route>,
    #[debug(skip)]
    store: Arc<dyn DedupStore>,
    claims: ClaimPolicy,
    host: Host,
    rejections: Arc<AtomicU64>,
    has_looked_for_pending: Arc<AtomicBool>,
    /// `claims` with the retention that the store remembers, and when that was read.
    agreed: Arc<Mutex<Option<(ClaimPolicy, Instant)>>>,
}

/// How a request ends when it is not refused.
pub(super) enum Conclusion<T> {
    /// The handler ran, and succeeded with this.
    Handled(T),
    /// A handshake, a duplicate or an event that was rejected for good gets this answer of ours.
    Answered(Answer),
}

impl Inline {
    /// Inline mode for this source. It refuses a provider that sends only batches, and a source that
    /// orders its events: both need durable mode.
    pub fn new(source: Source, store: impl DedupStore) -> Result<Self, ConfigError> {
        source.validate()?;
        let needs_inbox = |cause: &str| {
            ConfigError::new(format!("the source {} needs durable mode: {cause}", source.name()))
        };
        if source.provider().needs_inbox() {
            return Err(needs_inbox("its provider sends batches, whose events share one answer"));
        }
        if source.is_ordered() {
            return Err(needs_inbox("it has an order, and inline mode keeps no versions"));
        }
        let inline = Self {
            route: Route::new(source, store.activity().cloned().unwrap_or_default(), true),
            store: Arc::new(store),
            claims: ClaimPolicy::default(),
            host: Host::new(),
            rejections: Arc::default(),
            has_looked_for_pending: Arc::default(),
            agreed: Arc::default(),
        };
        inline.claims(ClaimPolicy::default())
    }

    /// Sets the claim's lease and the handler's timeout. Unless `claims` sets a retention, the
    /// source's applies.
    pub fn claims(self, claims: ClaimPolicy) -> Result<Self, ConfigError> {
        let claims = claims.for_source(&self.route.source);
        claims.validate()?;
        Ok(Self { claims, agreed: Arc::default(), ..self })
    }

    /// Replaces the default limits, which also bound the handlers that run at once.
    pub fn limits(mut self, limits: Limits) -> Result<Self, ConfigError> {
        limits.serve([&self.route.source])?;
        self.host.limits = limits;
        Ok(self)
    }

    /// Says that a worker handles the events that this source accepted in durable mode. Otherwise
    /// pending ones are logged as an error, since inline mode cannot finish them.
    #[must_use]
    pub fn beside_worker(self) -> Self {
        Self { has_looked_for_pending: Arc::new(AtomicBool::new(true)), ..self }
    }

    /// Judges signed times by this clock instead of the system's.
    #[must_use]
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.host.clock = Arc::new(clock);
        self
    }

    /// Runs the handlers on this runtime instead of the caller's. actix-web needs it, because it
    /// ends its workers' runtimes at shutdown, before [`Inline::flush`] can wait for them.
    #[must_use]
    pub fn runtime(mut self, runtime: Handle) -> Self {
        self.host.runtime = Some(runtime);
        self
    }

    /// Handles a request whose body has been read, and returns what to answer. It needs a tokio
    /// runtime. Bounding the size of the body and the time to read it is the caller's job.
    pub async fn handle<F, Fut, T>(&self, request: Request<'_>, handler: F) -> HttpAnswer
    where
        F: FnOnce(Event) -> Fut + Send + 'static,
        Fut: Future<Output = Result<T, HandlerError>> + Send + 'static,
        T: IntoAnswer,
    {
        let exchange = self.begin(|| request.trace());
        let steps = async {
            let admitted = exchange.receive_buffered(&request).await?;
            self.answer(&exchange, admitted, handler).await
        };
        exchange.end(exchange.traced(steps).await.unwrap_or_else(|refused| exchange.count(refused)))
    }

    /// Like [`Inline::handle`], but reads the body too, within the limits.
    pub async fn handle_http<B, F, Fut, T>(
        &self,
        request: http::Request<B>,
        handler: F,
    ) -> HttpAnswer
    where
        B: Body<Data: Send> + Send + 'static,
        F: FnOnce(Event) -> Fut + Send + 'static,
        Fut: Future<Output = Result<T, HandlerError>> + Send + 'static,
        T: IntoAnswer,
    {
        let (head, body) = request.into_parts();
        let exchange = self.begin(|| TraceContext::from_headers(&head.headers));
        let steps = async {
            let (admitted, _) = exchange.receive(&head, body).await?;
            self.answer(&exchange, admitted, handler).await
        };
        exchange.end(exchange.traced(steps).await.unwrap_or_else(|refused| exchange.count(refused)))
    }

    /// Waits for the running handlers, also those whose client has hung up. Call it at shutdown,
    /// once the server has stopped, and before a serverless function returns.
    pub async fn flush(&self) {
        self.host.flush().await;
    }

    /// How many events the handlers of this value and its clones have rejected for good.
    pub fn rejections(&self) -> u64 {
        self.rejections.load(Ordering::Relaxed)
    }

    pub(super) fn begin(&self, caller: impl FnOnce() -> Option<TraceContext>) -> Exchange<'_> {
        Exchange::begin(&self.host, &self.route, caller)
    }

    async fn answer<
        T: IntoAnswer,
        Fut: Future<Output = Result<T, HandlerError>> + Send + 'static,
    >(
        &self,
        exchange: &Exchange<'_>,
        admitted: Admitted,
        handler: impl FnOnce(Event) -> Fut + Send + 'static,
    ) -> Result<HttpAnswer, Refused> {
        let judged = async |event| {
            let Some(answer) = handler(event).await?.into_answer() else { return Ok(None) };
            judge("the handler", answer.status, &HeaderMap::new())?;
            Ok(Some(answer))
        };
        Ok(match self.run(exchange, admitted, judged).await? {
            Conclusion::Handled(Some(answer)) => answer,
            Conclusion::Handled(None) => self.route.source.provider().success().clone().into(),
            Conclusion::Answered(answer) => answer.into(),
        })
    }

    /// Runs the handler under a claim. An error is the refusal that makes the provider try again.
    pub(super) async fn run<T, Fut>(
        &self,
        exchange: &Exchange<'_>,
        Admitted { reception, ticket }: Admitted,
        handler: impl FnOnce(Event) -> Fut + Send + 'static,
    ) -> Result<Conclusion<T>, Refused>
    where
        T: Send + 'static,
        Fut: Future<Output = Result<T, HandlerError>> + Send + 'static,
    {
        let arrivals = match reception {
            Reception::Events(arrivals) => arrivals,
            Reception::Handshake(answer) => return Ok(Conclusion::Answered(answer)),
        };
        if arrivals.is_empty() {
            return Ok(Conclusion::Answered(self.route.source.provider().success().clone()));
        }
        let Ok([arrival]) = <[Arrival; 1]>::try_from(arrivals) else {
            return Err(refusals::unavailable(
                RefusalReason::HandlerFailed,
                "inline mode takes one event a request; send batches to a durable source",
            ));
        };
        let event =
            Event::new(arrival.envelope.clone(), arrival.payload.clone(), self.host.clock.now());
        let this = self.clone();
        let work = async move {
            this.look_for_pending_events().await;
            let claims = this.agreed_claims().await.map_err(refusals::store_failed)?;
            // Called inside the block, so that it runs only under the claim.
            let claimed =
                claims.handle_arrival(&this.store, &arrival, async { handler(event).await });
            this.conclude(claimed.await.map_err(refusals::store_failed)?)
        };
        exchange.finish(ticket, work).await
    }

    async fn agreed_claims(&self) -> Result<ClaimPolicy, StoreError> {
        let agreed = || self.agreed.lock().unwrap_or_else(PoisonError::into_inner);
        let known = agreed().clone().filter(|(_, read_at)| read_at.elapsed() < AGREEMENT_LASTS);
        if let Some((claims, _)) = known {
            return Ok(claims);
        }
        let claims = self.claims.clone().as_agreed(&self.store, self.route.source.name()).await?;
        *agreed() = Some((claims.clone(), Instant::now()));
        Ok(claims)
    }

    /// Inline mode has a handler only while a request lasts, so it cannot finish them itself.
    async fn look_for_pending_events(&self) {
        let source = self.route.source.name();
        if !self.has_looked_for_pending.swap(true, Ordering::Relaxed)
            && self.store.inbox_has_pending(source).await.unwrap_or(false)
        {
            tracing::error!(
                "events that this source accepted in durable mode are still pending; keep \
                 `Worker::on(\"{source}\", ..)` running until they are done"
            );
        }
    }

    fn conclude<T>(&self, claimed: ClaimOutcome<T>) -> Result<Conclusion<T>, Refused> {
        let provider = self.route.source.provider();
        self.route.meters.claimed(&claimed);
        match claimed {
            ClaimOutcome::Handled(value) | ClaimOutcome::Unmarked(Ok(value)) => {
                Ok(Conclusion::Handled(value))
            }
            ClaimOutcome::Duplicate => Ok(Conclusion::Answered(provider.success().clone())),
            ClaimOutcome::InFlight => Err(refusals::unavailable(
                RefusalReason::InFlight,
                "a copy of the event is in flight",
            )),
            ClaimOutcome::Failed(error) => Err(refusals::unavailable_for(
                error.requested_wait(),
                RefusalReason::HandlerFailed,
                error,
            )),
            ClaimOutcome::Rejected(error) | ClaimOutcome::Unmarked(Err(error)) => {
                self.rejections.fetch_add(1, Ordering::Relaxed);
                tracing::warn!(%error, "the handler rejected the event for good");
                Ok(Conclusion::Answered(provider.rejection().clone()))
            }
        }
    }
}
