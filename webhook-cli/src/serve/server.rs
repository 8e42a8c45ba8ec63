//! Opens the ports and the store that a configuration names, and runs them.

use std::sync::Arc;

use axum::Router;
use axum::http::Response;
use axum::http::request::Parts;
use tokio_util::sync::CancellationToken;
use webhook_kit::receive::refuse_unknown_source;
use webhook_kit::{RunError, Webhooks};

use super::admin::Admin;
use super::inline::Inlines;
use super::wiring::{self, SqlStore};
use super::{health, mount};
use crate::config::{Config, Handling, Invalid, Plan, Served};
use crate::listener::Listener;
use crate::store;

/// A server that has its ports and its store, and has yet to run.
pub(crate) struct Server {
    listener: Listener,
    routes: Router,
    inlines: Inlines,
    admin: Option<Admin>,
    /// Redis has none, since it serves only inline sources.
    webhooks: Option<Webhooks<SqlStore>>,
}

impl Server {
    /// Checks all that can be checked, and only then migrates the store. So a start that is refused
    /// leaves the processes of an earlier release serving.
    pub(crate) async fn open(config: &Config) -> anyhow::Result<Self> {
        let Plan { store: settings, address, connections, sources, admin, sending, notices } =
            config.plan()?;
        let listener = address.bind(connections)?;
        // This installs the metrics recorder, so it comes before every part that counts.
        let mut admin = admin.map(|admin| Admin::bind(admin, connections)).transpose()?;
        let (store, limits) = (store::connect(&settings).await?, config.limits.requests());

        sources.iter().for_each(announce);
        let inlines = Inlines::new(&sources, &store.claims, &limits, config)?;
        let mut routes = health::routes(store.claims.clone()).merge(inlines.routes.clone());
        let build = |sql| wiring::webhooks(sql, config, &sources, limits, sending, notices);
        let webhooks = store.sql.clone().map(build).transpose()?;
        if let Some(webhooks) = &webhooks {
            webhooks.check_keys().await.map_err(|error| match error {
                RunError::Config(refusal) => {
                    Invalid::new("delivery.sealing_key_env", refusal).into()
                }
                error => anyhow::anyhow!("store: {error}"),
            })?;
            for durable in sources.iter().filter(|it| !matches!(it.handling, Handling::Inline(_))) {
                routes = mount(routes, &durable.source, webhooks.receiver());
            }
            if let Some(admin) = &mut admin {
                admin.manage(webhooks)?;
            }
            match config.dispatches() {
                Some(true) => tracing::info!("sending what is published"),
                None if admin.is_some() => {
                    tracing::info!("this process sends nothing; to send, add [delivery]");
                }
                _ => {}
            }
        }
        store.migrate(&settings).await?;

        let claims = Arc::clone(&store.claims);
        let unknown =
            async move |request: Parts| Response::from(refuse_unknown_source(&claims, &request));
        Ok(Self { listener, routes: routes.fallback(unknown), inlines, admin, webhooks })
    }

    pub(crate) fn url(&self) -> String {
        self.listener.url()
    }

    pub(crate) fn admin_url(&self) -> Option<String> {
        self.admin.as_ref().map(Admin::url)
    }

    /// Serves until `stop`. Then each part finishes or releases what it holds.
    pub(crate) async fn run(self, stop: CancellationToken) -> anyhow::Result<()> {
        if let Some(url) = self.admin_url() {
            let offer = if self.webhooks.is_some() { "API, /ui and /metrics" } else { "/metrics" };
            tracing::info!("admin at {url} ({offer})");
        }
        tracing::info!("listening on {}", self.url());

        let (Self { listener, routes, inlines, admin, webhooks }, closed) =
            (self, CancellationToken::new());
        let listening = async {
            listener.serve(routes, stop.clone()).await;
            closed.cancel();
        };
        let managing = async {
            if let Some(admin) = admin {
                admin.run(&stop).await;
            }
        };
        let serving = async { tokio::join!(listening, managing, inlines.run(&stop, &closed)) };
        let Some(webhooks) = webhooks else {
            serving.await;
            return Ok(());
        };
        let server = async {
            let passing_on = async {
                webhooks.stopping().await;
                stop.cancel();
            };
            tokio::join!(serving, passing_on);
            Ok(())
        };
        Ok(webhooks.run_with(server, stop.cancelled()).await?)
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
