//! `webhook serve`: runs a configuration until a signal.

mod admin;
mod health;
mod inline;
mod metrics;
mod server;
pub(crate) mod shutdown;
mod wiring;

use std::convert::Infallible;
use std::path::PathBuf;

use axum::Router;
use axum::extract::Request;
use axum::response::IntoResponse;
use tower::Service;
use webhook_kit::Source;

pub(crate) use self::server::Server;
use crate::config::Config;
use crate::output;

const EXAMPLES: &str = r#"A first webhook.toml, which receives at http://127.0.0.1:8080/in/stripe:

  [sources.stripe]
  provider = "stripe"
  secret_env = ["STRIPE_SECRET"]
  forward_to = "http://127.0.0.1:3000/events"

Add this to send webhooks too, with a dashboard at http://127.0.0.1:8081/ui:

  [admin]
  token_env = "WEBHOOK_ADMIN_TOKEN"

  [delivery]

Sending needs a key in WEBHOOK_SEALING_KEY. Make one with `openssl rand -base64 32`, and keep it.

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
    let stop = shutdown::on_signal();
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

/// Serves a source at `/in/NAME`, also with the slash that people add.
fn mount<S>(routes: Router, source: &Source, service: S) -> Router
where
    S: Service<Request, Response: IntoResponse, Error = Infallible, Future: Send + 'static>,
    S: Clone + Send + Sync + 'static,
{
    let path = format!("/in/{}", source.name());
    routes.route_service(&path, service.clone()).route_service(&format!("{path}/"), service)
}
