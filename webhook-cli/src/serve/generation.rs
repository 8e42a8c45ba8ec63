//! All that is made from one reading of the configuration. A reload makes another, and the former
//! finishes what it has begun.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;
use webhook_kit::receive::refuse_unknown_source;
use webhook_kit::store::{BoxFuture, Inbox};
use webhook_kit::{Limits, Receiver, RunError, Sending, Webhooks, WebhooksBuilder};

use super::admin;
use super::inline::{Inlines, Relay};
use super::metrics::Metrics;
use super::wiring;
use crate::config::{AtKey, Config, Handling, Invalid, Plan, Served};
use crate::store::Roles;

/// What every generation shares.
pub(super) struct Base {
    pub(super) store: Roles,
    pub(super) limits: Limits,
    pub(super) health: Router,
    /// Without `[admin]`, nothing is recorded.
    pub(super) metrics: Option<Metrics>,
}

pub(super) struct Generation {
    /// What each address shows. A request keeps its routes until it is answered, so once these
    /// have been replaced, `users` tells when the last has gone.
    pub(super) public: (Router, Option<TlsAcceptor>),
    pub(super) admin: (Router, Option<TlsAcceptor>),
    pub(super) work: Work,
}

pub(super) struct Work {
    /// Whether it uses an inbox, and so offers the API and the dashboard.
    pub(super) has_inbox: bool,
    /// [`Parts::run`], for whatever type of store.
    run: Box<dyn FnOnce([CancellationToken; 3]) -> Running + Send>,
}

type Running = BoxFuture<'static, Result<(), RunError>>;

struct Parts<S> {
    inlines: Inlines,
    /// Where the store serves only claims, there is none.
    webhooks: Option<Webhooks<S>>,
    users: TaskTracker,
}

/// Who answers a source's requests.
#[derive(Clone)]
enum Taker {
    Durable(Receiver),
    Inline(Box<Relay>),
}

impl Generation {
    /// Checks all that can be checked. It changes nothing in the store, and starts nothing.
    pub(super) async fn new(base: &Base, config: &Config, mut plan: Plan) -> anyhow::Result<Self> {
        if let Some(store) = &base.store.sql {
            let sending = std::mem::replace(&mut plan.sending, Sending::without_key());
            let builder = Webhooks::builder(Arc::clone(store)).sending(sending);
            return Self::with(Some(builder), base, config, plan).await;
        }
        // A Redis that has only ever kept claims need not be set up for more, and gets no more.
        let is_durable = plan.sources.iter().any(|it| !matches!(it.handling, Handling::Inline(_)));
        let inbox = base.store.redis.clone().filter(|store| is_durable || store.has_inbox());
        Self::with(inbox.map(Webhooks::builder), base, config, plan).await
    }

    async fn with<S: Inbox>(
        builder: Option<WebhooksBuilder<S>>,
        base: &Base,
        config: &Config,
        plan: Plan,
    ) -> anyhow::Result<Self> {
        let Plan { address, sources, admin, offers, notices, .. } = plan;
        let Base { store, limits, .. } = base;
        let (inlines, relays) = Inlines::new(&sources, &store.claims, limits, config)?;
        let build = |builder| wiring::webhooks(builder, config, &sources, limits.clone(), notices);
        let webhooks = builder.map(build).transpose().at("sources")?;

        let inline = relays.into_iter().map(|(name, relay)| (name, Taker::Inline(relay.into())));
        let mut takers: HashMap<_, _> = inline.collect();
        if let Some(webhooks) = &webhooks {
            webhooks.check_keys().await.map_err(|error| match error {
                RunError::Config(refusal) => {
                    Invalid::new("delivery.sealing_key_env", refusal).into()
                }
                error => anyhow::anyhow!("store: {error}"),
            })?;
            for Served { source, .. } in &sources {
                let durable = || Taker::Durable(webhooks.receiver());
                takers.entry(source.name().to_string()).or_insert_with(durable);
            }
        }
        let admin = match admin.zip(base.metrics.as_ref()) {
            Some((settings, metrics)) => (
                admin::routes(&settings, &offers, metrics, webhooks.as_ref())?,
                settings.address.tls(),
            ),
            None => Default::default(),
        };
        sources.iter().for_each(announce);

        let users = TaskTracker::new();
        let shared = Arc::new((takers, Arc::clone(&store.claims), users.token()));
        let receive = async move |request: Request| {
            let (takers, claims, _user) = &*shared;
            match source_in(request.uri().path()).and_then(|name| takers.get(name)) {
                Some(taker) => taker.clone().answer(request).await,
                None => {
                    http::Response::from(refuse_unknown_source(claims, &request.into_parts().0))
                        .into_response()
                }
            }
        };
        let portal = admin::portal(&offers, webhooks.as_ref())?;
        let public = (base.health.clone().merge(portal).fallback(receive), address.tls());
        let has_inbox = webhooks.is_some();
        let parts = Parts { inlines, webhooks, users };
        Ok(Self {
            public,
            admin,
            work: Work { has_inbox, run: Box::new(|tokens| Box::pin(parts.run(tokens))) },
        })
    }
}

impl Taker {
    async fn answer(self, request: Request) -> Response {
        match self {
            Self::Durable(receiver) => receiver.oneshot(request).await.into_response(),
            // This future is large. In a box, it adds nothing to a durable request's.
            Self::Inline(relay) => Box::pin(relay.answer(request)).await.into_response(),
        }
    }
}

impl Work {
    /// Works until `stop`, or until `retired` and the end of all that it has begun. `closed` tells
    /// that the listeners have given up on their requests.
    pub(super) async fn run(
        self,
        stop: CancellationToken,
        retired: CancellationToken,
        closed: CancellationToken,
    ) -> Result<(), RunError> {
        (self.run)([stop, retired, closed]).await
    }
}

impl<S: Inbox> Parts<S> {
    async fn run(self, [stop, retired, closed]: [CancellationToken; 3]) -> Result<(), RunError> {
        let Self { inlines, webhooks, users } = self;
        users.close();
        let serving = inlines.run(&stop, closed.run_until_cancelled(users.wait()));
        let Some(webhooks) = webhooks else {
            serving.await;
            return Ok(());
        };
        let server = async {
            let retiring = async {
                tokio::select! {
                    biased;
                    () = retired.cancelled() => webhooks.retire(),
                    // A part has failed, or the process is stopping anyway.
                    () = webhooks.stopping() => stop.cancel(),
                }
                webhooks.stopping().await;
            };
            tokio::join!(serving, retiring);
            Ok(())
        };
        webhooks.run_with(server, stop.cancelled()).await
    }
}

/// The name in `/in/NAME`, whatever slashes were added in joining that to a base URL.
fn source_in(path: &str) -> Option<&str> {
    let mut segments = path.split('/').filter(|segment| !segment.is_empty());
    match (segments.next(), segments.next(), segments.next()) {
        (Some("in"), name, None) => name,
        _ => None,
    }
}

fn announce(Served { source, handling }: &Served) {
    let (name, provider) = (source.name(), source.provider().name());
    let fate = match handling {
        Handling::Durable(Some(_)) => "stored, then forwarded",
        Handling::Routed(_) => "stored, then forwarded by their routes",
        Handling::Durable(None) => "stored, and wait: there is no forward_to",
        Handling::Inline(_) => "forwarded inline",
    };
    tracing::info!(provider, "events at /in/{name} are {fate}");
    if source.get_retention() < source.provider().retention() {
        tracing::warn!(
            "sources.{name}.retention is below the provider's default, so a late resend may be \
             taken for a new event"
        );
    }
}
