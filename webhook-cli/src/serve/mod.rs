//! `webhook serve`: joins the parts that a configuration asks for, and runs them until a signal.

mod durable;
mod health;
mod inline;
pub(crate) mod shutdown;

use std::convert::Infallible;
use std::path::PathBuf;

use axum::Router;
use axum::extract::Request;
use axum::response::IntoResponse;
use tokio_util::sync::CancellationToken;
use tower::Service;
use webhook_kit::Source;

use self::durable::Durable;
use self::inline::Inlines;
use crate::config::{Config, Handling, Invalid, Route};
use crate::listener::Listener;
use crate::{output, store};

const EXAMPLES: &str = r#"A first webhook.toml, which receives at http://127.0.0.1:8080/in/stripe:

  [sources.stripe]
  provider = "stripe"
  secret_env = ["STRIPE_SECRET"]
  forward_to = "http://127.0.0.1:3000/events"

Examples:
  webhook serve --config webhook.toml
  webhook serve --config webhook.toml --check
  RUST_LOG=debug webhook serve --config webhook.toml --log-format json

Exit status: 0 after SIGINT or SIGTERM, 2 for a bad configuration, 1 for any other failure."#;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The configuration file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Check the file, its secrets and its certificate, and exit without opening the store
    #[arg(long)]
    check: bool,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let config = Config::load(&args.config)?;
    if args.check {
        config.plan()?;
        return Ok(output::print(format_args!("{} is valid\n", args.config.display()))?);
    }
    let stop = shutdown::on_signal()?;
    // The usual soft limit of 1,024 files is below `max_connections`.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    if let Some(server) = stop.run_until_cancelled(Server::open(&config)).await {
        server?.run(stop).await?;
    }
    tracing::info!("stopped");
    Ok(())
}

/// A server that has its port and its store, and has yet to run.
pub(crate) struct Server {
    listener: Listener,
    routes: Router,
    durable: Option<Durable>,
    inlines: Inlines,
    pub(crate) store: store::Roles,
}

impl Server {
    /// Checks all that can be checked, and only then opens and migrates the store.
    pub(crate) async fn open(config: &Config) -> anyhow::Result<Self> {
        let plan = config.plan()?;
        let listener =
            Listener::bind(plan.listen, plan.tls, plan.connections).map_err(|error| {
                Invalid::new(
                    "listen",
                    format!("cannot use {}: {error}; choose another", plan.listen),
                )
            })?;
        let store = store::open(&plan.store).await?;

        let (mut durable, mut inline) = (Vec::new(), Vec::new());
        for Route { source, handling } in plan.routes {
            announce(&source, &handling);
            match handling {
                Handling::Durable(forwarder) => durable.push((source, forwarder)),
                Handling::Inline(forwarder) => inline.push((source, forwarder)),
            }
        }
        let limits = config.limits.requests();
        let inlines = Inlines::new(inline, &store.claims, &limits, config)?;
        let durable =
            store.inbox.as_ref().map(|inbox| Durable::new(durable, inbox, limits, config));
        let durable = durable.transpose()?;

        let routes = health::routes(store.claims.clone())
            .merge(inlines.routes.clone())
            .merge(durable.as_ref().map(|durable| durable.routes.clone()).unwrap_or_default());
        Ok(Self { listener, routes, durable, inlines, store })
    }

    pub(crate) fn url(&self) -> String {
        self.listener.url()
    }

    /// Serves until `stop`. Then each part finishes or releases what it holds.
    pub(crate) async fn run(self, stop: CancellationToken) -> anyhow::Result<()> {
        tracing::info!("listening on {}", self.url());
        let closed = CancellationToken::new();
        let listening = async {
            self.listener.serve(self.routes, stop.clone()).await;
            closed.cancel();
        };
        let forwarding = async {
            let Some(durable) = self.durable else { return Ok(()) };
            durable.run(&stop, &closed).await
        };
        let ((), (), outcome) =
            tokio::join!(listening, self.inlines.run(&stop, &closed), forwarding);
        Ok(outcome?)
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
}

/// Serves a source at `/in/NAME`, also with the slash that people add.
fn mount<S>(routes: Router, source: &Source, service: S) -> Router
where
    S: Service<Request, Response: IntoResponse, Error = Infallible, Future: Send + 'static>,
    S: Clone + Send + Sync + 'static,
{
    let path = format!("/in/{}", source.name());
    routes.route_service(&path, service.clone()).route_service(&format!("{path}/"), service)
}
