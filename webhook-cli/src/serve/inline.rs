//! Inline sources, whose events are forwarded while the provider waits.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::Response;
use axum::response::IntoResponse;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tower::service_fn;
use webhook_kit::store::DedupStore;
use webhook_kit::{ConfigError, Event, Forwarder, Inline, Limits};

use super::mount;
use crate::config::{Config, Handling, Served, Target};

pub(super) struct Inlines {
    each: Vec<Inline>,
    pub(super) routes: Router,
    grace: Duration,
    /// Ends the calls that outlast the grace period, so that their claims are released.
    give_up: CancellationToken,
}

impl Inlines {
    pub(super) fn new(
        sources: &[Served],
        store: &Arc<dyn DedupStore>,
        limits: &Limits,
        config: &Config,
    ) -> Result<Self, ConfigError> {
        let (mut each, mut routes, give_up) = (Vec::new(), Router::new(), CancellationToken::new());
        for Served { source, handling } in sources {
            let Handling::Inline(Target { forwarder, .. }) = handling else { continue };
            let inline = Inline::new(source.clone(), Arc::clone(store))?
                .beside_worker()
                .claims(config.worker.claims())?
                .limits(limits.clone())?;
            each.push(inline.clone());
            let relay = Relay { inline, forwarder: forwarder.clone(), give_up: give_up.clone() };
            let service = service_fn(move |request| relay.clone().answer(request));
            routes = mount(routes, source, service);
        }
        Ok(Self { each, routes, grace: config.worker.shutdown_grace(), give_up })
    }

    /// After `stop`, waits until no request can come and no claim is held.
    pub(super) async fn run(self, stop: &CancellationToken, closed: &CancellationToken) {
        stop.cancelled().await;
        if timeout(self.grace, self.flush(closed)).await.is_err() {
            self.give_up.cancel();
            self.flush(closed).await;
        }
    }

    async fn flush(&self, closed: &CancellationToken) {
        closed.cancelled().await;
        for inline in &self.each {
            inline.flush().await;
        }
    }
}

#[derive(Clone)]
struct Relay {
    inline: Inline,
    forwarder: Forwarder,
    give_up: CancellationToken,
}

impl Relay {
    async fn answer(self, request: Request) -> Result<impl IntoResponse, Infallible> {
        let Self { inline, forwarder, give_up } = self;
        let forward = async move |event: Event| {
            let outcome = give_up.run_until_cancelled(forwarder.forward(&event)).await;
            outcome.ok_or("the server is shutting down")?
        };
        Ok(Response::from(inline.handle_http(request, forward).await))
    }
}
