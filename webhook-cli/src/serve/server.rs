//! Joins the parts that a configuration asks for, and stops them in the right order.

use std::sync::Arc;

use axum::Router;
use axum::http::Response;
use axum::http::request::Parts;
use tokio_util::sync::CancellationToken;
use webhook_kit::admin::Backend;
use webhook_kit::receive::refuse_unknown_source;
use webhook_kit::{Housekeeper, RunError, Source};

use super::admin::Admin;
use super::durable::Durable;
use super::health;
use super::inline::Inlines;
use super::sending::Sending;
use crate::config::{Config, Handling, Plan, Route};
use crate::listener::Listener;
use crate::store;

/// A server that has its ports and its store, and has yet to run.
pub(crate) struct Server {
    listener: Listener,
    routes: Router,
    inlines: Inlines,
    admin: Option<Admin>,
    // Redis has none of these three.
    durable: Option<Durable>,
    sending: Option<Sending>,
    housekeeper: Option<Housekeeper>,
}

impl Server {
    /// Checks all that can be checked, and only then migrates the store. So a start that is refused
    /// leaves the processes of an earlier release serving.
    pub(crate) async fn open(config: &Config) -> anyhow::Result<Self> {
        let Plan { store: settings, address, connections, routes, admin, delivery, sealing } =
            config.plan()?;
        let listener = address.bind(connections)?;
        // This installs the metrics recorder, so it comes before every part that counts.
        let mut admin = admin.map(|admin| Admin::bind(admin, connections)).transpose()?;
        let store = store::connect(&settings).await?;

        let (mut sending, mut housekeeper) = (None, None);
        if let Some(sql) = &store.sql {
            let sources = routes.iter().map(|route| &route.source);
            let keeper = housekeeper.insert(config.retention.housekeeper(Arc::clone(sql), sources));
            let sending = sending.insert(Sending::new(sql.clone(), delivery.as_ref(), sealing));
            sending.check_keys().await?;
            if let Some(admin) = &mut admin {
                admin.manage(Backend::from(Arc::clone(sql)), sending, keeper.clone())?;
                if delivery.is_none() {
                    tracing::info!("this process sends nothing; to send, add [delivery]");
                }
            }
        }

        let (mut durable, mut inline) = (Vec::new(), Vec::new());
        for Route { source, handling, pace } in routes {
            announce(&source, &handling);
            match handling {
                Handling::Durable(forwarder) => durable.push((source, forwarder, pace)),
                Handling::Inline(forwarder) => inline.push((source, forwarder)),
            }
        }
        let (limits, notices) = (config.limits.requests(), delivery.and_then(|d| d.notices));
        let inlines = Inlines::new(&inline, &store.claims, &limits, config)?;
        let sql = store.sql.clone();
        let durable = sql.map(|sql| Durable::new(durable, &inline, notices, sql, limits, config));
        let durable = durable.transpose()?;
        store.migrate(&settings).await?;

        let claims = Arc::clone(&store.claims);
        let unknown =
            async move |request: Parts| Response::from(refuse_unknown_source(&claims, &request));
        let routes = health::routes(store.claims)
            .merge(inlines.routes.clone())
            .merge(durable.as_ref().map(|durable| durable.routes.clone()).unwrap_or_default())
            .fallback(unknown);
        Ok(Self { listener, routes, inlines, admin, durable, sending, housekeeper })
    }

    pub(crate) fn url(&self) -> String {
        self.listener.url()
    }

    pub(crate) fn admin_url(&self) -> Option<String> {
        self.admin.as_ref().map(Admin::url)
    }

    /// Serves until `stop`. Then each part finishes or releases what it holds.
    pub(crate) async fn run(mut self, stop: CancellationToken) -> anyhow::Result<()> {
        if let Some(url) = self.admin_url() {
            let offer = if self.sending.is_some() { "API, /ui and /metrics" } else { "/metrics" };
            tracing::info!("admin at {url} ({offer})");
        }
        tracing::info!("listening on {}", self.url());
        // The housekeeper goes last, to save what the others counted while they finished.
        let (housekeeper, finished) = (self.housekeeper.take(), CancellationToken::new());
        let keeping = async {
            let Some(housekeeper) = housekeeper else { return Ok(()) };
            housekeeper.run(finished.cancelled()).await.inspect_err(|_| stop.cancel())
        };
        let working = async {
            let _afterwards = finished.drop_guard_ref();
            self.work(&stop).await
        };
        let (worked, kept) = tokio::join!(working, keeping);
        Ok(worked.and(kept)?)
    }

    async fn work(self, stop: &CancellationToken) -> Result<(), RunError> {
        let (closed, admin_closed) = (CancellationToken::new(), CancellationToken::new());
        let listening = async {
            self.listener.serve(self.routes, stop.clone()).await;
            closed.cancel();
        };
        let managing = async {
            if let Some(admin) = self.admin {
                admin.run(stop).await;
            }
            admin_closed.cancel();
        };
        let forwarding = async {
            let Some(durable) = self.durable else { return Ok(()) };
            durable.run(stop, &closed).await
        };
        let sending = async {
            let Some(sending) = self.sending else { return Ok(()) };
            sending.run(stop, &admin_closed).await
        };
        let ((), (), (), forwarded, sent) =
            tokio::join!(listening, managing, self.inlines.run(stop, &closed), forwarding, sending);
        forwarded.and(sent)
    }
}

fn announce(source: &Source, handling: &Handling) {
    let (name, provider) = (source.name(), source.provider().name());
    let fate = match handling {
        Handling::Durable(Some(_)) => "stored, then forwarded",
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
