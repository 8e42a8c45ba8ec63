use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};
use http_body::Body;
use http_body_util::Full;
use tower_service::Service;
use webhook_core::store::{Activity, BoxFuture, Inbox, Store};
use webhook_core::{Clock, ConfigError, Reception, Source, SourceName};
use webhook_retry::Intake;

use super::body::Incoming;
use super::exchange::{Admitted, Exchange, Host, Label, Route};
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
pub struct Receiver(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    routes: Routes,
    intake: Intake,
    activity: Activity,
    host: Host,
}

#[derive(Debug)]
enum Routes {
    AtAnyPath(Arc<Route>),
    ByName(BTreeMap<String, Arc<Route>>),
}

impl Receiver {
    /// A receiver for one source, at whatever path it is mounted, with the default [`Limits`].
    pub fn new(source: Source, store: impl Inbox) -> Result<Self, ConfigError> {
        source.validate()?;
        let mut shared = Self::builder(store).shared;
        shared.routes = Routes::AtAnyPath(Route::new(source, shared.activity.clone(), false));
        Ok(Self(Arc::new(shared)))
    }

    /// Starts a receiver that takes the last segment of the path as the source's name.
    pub fn builder(store: impl Inbox) -> ReceiverBuilder {
        let activity = store.activity().cloned().unwrap_or_default();
        let routes = Routes::ByName(BTreeMap::new());
        let shared = Shared { routes, intake: Intake::new(store), activity, host: Host::new() };
        ReceiverBuilder { sources: Vec::new(), shared }
    }

    /// Waits for the commits in flight, also those whose client has hung up. Call it at
    /// shutdown, once the server has stopped.
    pub async fn flush(&self) {
        self.0.host.flush().await;
    }
}

impl Shared {
    fn route_at(&self, path: &str) -> Option<&Arc<Route>> {
        match &self.routes {
            Routes::AtAnyPath(route) => Some(route),
            Routes::ByName(routes) => routes.get(last_segment(path)),
        }
    }

    async fn answer<B: Body<Data: Send> + Send + 'static>(
        &self,
        request: Request<B>,
    ) -> HttpAnswer {
        let (head, body) = request.into_parts();
        let Some(route) = self.route_at(head.uri.path()) else {
            let (answer, limits) = (refuse_unknown(Some(&self.activity), &head), &self.host.limits);
            return Incoming::new(body, head.version, limits).refuse(answer, limits);
        };
        let exchange = Exchange::begin(&self.host, route);
        let steps = async {
            let (Admitted { reception, ticket }, _) = exchange.receive(&head, body).await?;
            let arrivals = match reception {
                Reception::Events(arrivals) => arrivals,
                Reception::Handshake(answer) => return Ok(answer.into()),
            };
            let (intake, counted) = (self.intake.clone(), Arc::clone(route));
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

/// The 404 for a request at a path where no source is served, for a router's fallback. It is logged
/// and counted, so that the dashboard shows a provider that was given a mistyped URL.
pub fn refuse_unknown_source(store: &(impl Store + ?Sized), request: &Parts) -> HttpAnswer {
    refuse_unknown(store.activity(), request)
}

fn refuse_unknown(activity: Option<&Activity>, request: &Parts) -> HttpAnswer {
    let name = SourceName::new(last_segment(request.uri.path())).ok();
    meters::count_unknown_source(activity, name.as_ref().filter(|_| !request.method.is_safe()));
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
        let shared = Arc::clone(&self.0);
        Box::pin(async move { Ok(shared.answer(request).await.into()) })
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
        let Self { sources, shared } = self;
        shared.host.limits.serve(&sources)?;
        let mut by_name = BTreeMap::new();
        for source in sources {
            source.validate()?;
            let name = source.name().to_string();
            if by_name
                .insert(name.clone(), Route::new(source, shared.activity.clone(), false))
                .is_some()
            {
                return Err(ConfigError::new(format!("two sources are named {name}")));
            }
        }
        Ok(Receiver(Arc::new(Shared { routes: Routes::ByName(by_name), ..shared })))
    }
}
