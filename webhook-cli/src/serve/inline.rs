//! Inline sources, whose events are forwarded while the provider waits.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::http::Response;
use axum::response::IntoResponse;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use webhook_kit::store::DedupStore;
use webhook_kit::{ConfigError, Event, Forwarder, Inline, Limits};

use crate::config::{Config, Handling, Served, Target};

pub(super) struct Inlines {
    each: Vec<Inline>,
    grace: Duration,
    /// Ends the calls that outlast the grace period, so that their claims are released.
    give_up: CancellationToken,
}

impl Inlines {
    /// Also answers with each source's name and relay.
    pub(super) fn new(
        sources: &[Served],
        store: &Arc<dyn DedupStore>,
        limits: &Limits,
        config: &Config,
    ) -> Result<(Self, Vec<(String, Relay)>), ConfigError> {
        let (mut each, mut relays, give_up) = (Vec::new(), Vec::new(), CancellationToken::new());
        for Served { source, handling } in sources {
            let Handling::Inline(Target { forwarder, .. }) = handling else { continue };
            let inline = Inline::new(source.clone(), Arc::clone(store))?
                .beside_worker()
                .claims(config.worker.claims())?
                .limits(limits.clone())?;
            each.push(inline.clone());
            let relay = Relay { inline, forwarder: forwarder.clone(), give_up: give_up.clone() };
            relays.push((source.name().to_string(), relay));
        }
        Ok((Self { each, grace: config.worker.shutdown_grace(), give_up }, relays))
    }

    /// Waits until no request can come and no claim is held. After `stop`, calls get their grace.
    pub(super) async fn run(self, stop: &CancellationToken, last_request: impl Future) {
        let flushing = async {
            last_request.await;
            for inline in &self.each {
                inline.flush().await;
            }
        };
        let hurrying = async {
            stop.cancelled().await;
            sleep(self.grace).await;
            self.give_up.cancel();
            std::future::pending().await
        };
        tokio::select! {
            () = flushing => {}
            never = hurrying => never,
        }
    }
}

#[derive(Clone)]
pub(super) struct Relay {
    inline: Inline,
    forwarder: Forwarder,
    give_up: CancellationToken,
}

impl Relay {
    pub(super) async fn answer(self, request: Request) -> impl IntoResponse {
        let Self { inline, forwarder, give_up } = self;
        let forward = async move |event: Event| {
            let outcome = give_up.run_until_cancelled(forwarder.forward(&event)).await;
            outcome.ok_or("the server is shutting down")?
        };
        Response::from(inline.handle_http(request, forward).await)
    }
}
