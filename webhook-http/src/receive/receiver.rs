use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::{Arc, PoisonError, RwLock};
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::TryFutureExt;
use http::request::Parts;
use http::{Request, Response};
use http_body::Body;
use http_body_util::Full;
use tower_service::Service;
use webhook_core::store::{Activity, BoxFuture, Inbox, Store};
use webhook_core::{Clock, ConfigError, Reception, Source, SourceName, TraceContext};
use webhook_retry::Intake;

use super::body::Incoming;
use super::exchange::{Admitted, Exchange, Host, Label, Route};
use super::refusals::Refused;
use super::{Limits, meters, refusals};
use crate::HttpAnswer;

/// Durable mode: a tower service that verifies a request, commits its events to an inbox, and
/// only then answers with success. A [`Worker`](webhook_retry::Worker) handles them later.
///
/// Any doubt about the commit is a 503, so that the provider sends the event again. Clones share
/// their commits and limits.
///
/// ```
/// # use tower::ServiceExt;
/// # use webhook_core::{Secret, Source};
/// # use webhook_http::Receiver;
/// # use webhook_verify::providers;
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let store = webhook_testkit::MemoryStore::new();
/// let source = Source::new("stripe", providers::stripe([Secret::new("whsec_example")])?)?;
/// let app = axum::Router::new().route_service("/stripe", Receiver::new(source, store)?);
///
/// let unsigned = http::Request::post("/stripe").body(String::from("{}"))?;
/// assert_eq!(app.oneshot(unsigned).await?.status(), 401);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Receiver {
    shared: Arc<Shared>,
    /// The source that it serves at any path. Otherwise the path names one.
    only: Option<SourceName>,
}

#[derive(Debug)]
struct Shared {
    routes: RwLock<Routes>,
    intake: Intake,
    activity: Activity,
    host: Host,
}

type Routes = BTreeMap<String, Arc<Route>>;

impl Receiver {
    /// A receiver for one source, at whatever path it is mounted, with the default [`Limits`].
    pub fn new(source: Source, store: impl Inbox) -> Result<Self, ConfigError> {
        let name = source.name().clone();
        Self::builder(store).source(source).build()?.only(name.as_str())
    }

    /// Starts a receiver that takes the last segment of the path as the source's name.
    pub fn builder(store: impl Inbox) -> ReceiverBuilder {
        let activity = store.activity().cloned().unwrap_or_default();
        let (routes, intake) = (RwLock::default(), Intake::new(store));
        let shared = Shared { routes, intake, activity, host: Host::new() };
        ReceiverBuilder { sources: Vec::new(), shared }
    }

    /// A clone that serves this one of its sources, at whatever path it is mounted.
    pub fn only(&self, source: &str) -> Result<Self, ConfigError> {
        let unknown = || ConfigError::new(format!("the receiver has no source named {source:?}"));
        let name = self.shared.route(source).ok_or_else(unknown)?.source.name().clone();
        Ok(Self { shared: Arc::clone(&self.shared), only: Some(name) })
    }

    /// Serves these sources from now on, in every clone, as when a secret is rotated. Requests that
    /// have begun go on as they were. After an error, nothing has changed.
    pub fn replace_sources(
        &self,
        sources: impl IntoIterator<Item = Source>,
    ) -> Result<(), ConfigError> {
        let Shared { routes, activity, host, intake, .. } = &*self.shared;
        let mut by_name = BTreeMap::new();
        for source in sources {
            source.validate()?;
            intake.check_source(&source)?;
            if let Some(twice) = by_name.insert(source.name().to_string(), source) {
                return Err(ConfigError::new(format!("two sources are named {}", twice.name())));
            }
        }
        host.limits.serve(by_name.values())?;

        let mut routes = routes.write().unwrap_or_else(PoisonError::into_inner);
        let route = |(name, source): (String, Source)| {
            let route = Route::new(source, activity.clone(), false);
            if let Some(former) = routes.get(&name) {
                route.meters.continue_from(&former.meters);
            }
            (name, route)
        };
        *routes = by_name.into_iter().map(route).collect();
        Ok(())
    }

    /// Without tower: handles a request whose body has been read, and returns what to answer. It
    /// needs a tokio runtime. Bounding the size of the body and the time to read it is the caller's
    /// job.
    pub async fn handle(&self, request: webhook_core::Request<'_>) -> HttpAnswer {
        let Some(route) = self.route_at(request.path()) else {
            return refuse_unknown(Some(&self.shared.activity), request.method(), request.path());
        };
        let exchange = Exchange::begin(&self.shared.host, &route, || request.trace());
        self.commit(&exchange, &route, pin!(exchange.receive_buffered(&request))).await
    }

    /// Waits for the commits in flight, also those whose client has hung up. Call it at
    /// shutdown, once the server has stopped.
    pub async fn flush(&self) {
        self.shared.host.flush().await;
    }

    fn route_at(&self, path: &str) -> Option<Arc<Route>> {
        self.shared.route(self.only.as_ref().map_or_else(|| last_segment(path), SourceName::as_str))
    }

    async fn answer<B: Body<Data: Send> + Send + 'static>(
        &self,
        request: Request<B>,
    ) -> HttpAnswer {
        let ((head, body), Shared { host, activity, .. }) = (request.into_parts(), &*self.shared);
        let Some(route) = self.route_at(head.uri.path()) else {
            let answer = refuse_unknown(Some(activity), head.method.as_str(), head.uri.path());
            return Incoming::new(body, head.version, &host.limits).refuse(answer, &host.limits);
        };
        let exchange = Exchange::begin(host, &route, || TraceContext::from_headers(&head.headers));
        let receiving = pin!(exchange.receive(&head, body).map_ok(|(admitted, _)| admitted));
        self.commit(&exchange, &route, receiving).await
    }

    /// `receiving` is borrowed, since each future that it was moved into would keep room for a copy.
    async fn commit(
        &self,
        exchange: &Exchange<'_>,
        route: &Arc<Route>,
        receiving: Pin<&mut impl Future<Output = Result<Admitted, Refused>>>,
    ) -> HttpAnswer {
        let steps = async {
            let Admitted { reception, ticket } = receiving.await?;
            let arrivals = match reception {
                Reception::Events(arrivals) => arrivals,
                Reception::Handshake(answer) => return Ok(answer.into()),
            };
            let (intake, counted) = (self.shared.intake.clone(), Arc::clone(route));
            let commit = async move {
                let accepted = intake.accept(arrivals).await.map_err(refusals::store_failed)?;
                tracing::debug!(?accepted, "committed");
                accepted.into_iter().for_each(|answer| counted.meters.accepted(answer));
                Ok(())
            };
            exchange.finish_here(ticket, commit).await?;
            Ok(route.source.provider().success().clone().into())
        };
        exchange.end(exchange.traced(steps).await.unwrap_or_else(|refused| exchange.count(refused)))
    }
}

impl Shared {
    fn route(&self, name: &str) -> Option<Arc<Route>> {
        self.routes.read().unwrap_or_else(PoisonError::into_inner).get(name).cloned()
    }
}

/// The 404 for a request at a path where no source is served, for a router's fallback. It is logged
/// and counted, so that the dashboard shows a provider that was given a mistyped URL.
pub fn refuse_unknown_source(store: &(impl Store + ?Sized), request: &Parts) -> HttpAnswer {
    refuse_unknown(store.activity(), request.method.as_str(), request.uri.path())
}

fn refuse_unknown(activity: Option<&Activity>, method: &str, path: &str) -> HttpAnswer {
    let name = SourceName::plain(last_segment(path)).ok();
    let is_visit = method.parse().is_ok_and(|method: http::Method| method.is_safe());
    meters::count_unknown_source(activity, name.as_ref().filter(|_| !is_visit));
    let label = Label::new(None);
    label.on_answer(label.span.in_scope(|| refusals::unknown_source(name.as_ref())).answer)
}

fn last_segment(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

impl<B: Body<Data: Send> + Send + 'static> Service<Request<B>> for Receiver {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let receiver = self.clone();
        Box::pin(async move { Ok(receiver.answer(request).await.into()) })
    }
}

/// Builds a [`Receiver`] whose sources share their commits.
#[derive(Debug)]
#[must_use]
pub struct ReceiverBuilder {
    sources: Vec<Source>,
    shared: Shared,
}

impl ReceiverBuilder {
    /// Serves this source at any path that ends in its name.
    pub fn source(mut self, source: Source) -> Self {
        self.sources.push(source);
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.shared.host.limits = limits;
        self
    }

    /// Judges signed times by this clock instead of the system's.
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.shared.host.clock = Arc::new(clock);
        self
    }

    /// Checks the sources and the limits, and finishes.
    pub fn build(self) -> Result<Receiver, ConfigError> {
        let receiver = Receiver { shared: Arc::new(self.shared), only: None };
        receiver.replace_sources(self.sources).map(|()| receiver)
    }
}
