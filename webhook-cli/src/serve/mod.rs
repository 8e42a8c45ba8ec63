//! `webhook serve`: runs a configuration until a signal.

mod admin;
mod generation;
mod health;
mod inline;
mod metrics;
mod reload;
mod server;
pub(crate) mod shutdown;
mod wiring;

use self::reload::Reloads;
pub(crate) use self::server::Server;
use crate::config::{Addresses, Input};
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
  WEBHOOK_CONFIG_TOML="$(cat webhook.toml)" webhook serve --listen 0.0.0.0:8080

SIGHUP reloads the file. A change to a secret's or a certificate's file is picked up by itself.

Exit status: 0 after SIGINT or SIGTERM, 2 for a bad configuration, 1 for any other failure."#;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    addresses: Addresses,
    /// Check the file, its secrets and its certificate, and exit without opening the store
    #[arg(long)]
    check: bool,
}

pub(crate) async fn run(Args { input, addresses, check }: Args) -> anyhow::Result<()> {
    if check {
        let config = addresses.apply_to(input.load()?)?;
        config.store()?;
        config.plan()?;
        return Ok(output::print(format_args!("{} is valid\n", input.name()))?);
    }
    let mut reloads = Reloads::listen(input, addresses)?;
    // Reading can wait for a terminal or a pipe, so until it is done a signal ends the process.
    let config = reloads.first()?;
    let stop = shutdown::on_signal();
    // The usual soft limit of 1,024 files is below `max_connections`.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    if let Some(server) = stop.run_until_cancelled(Server::open(config)).await {
        server?.run(stop, Some(reloads)).await?;
    }
    tracing::info!("stopped");
    Ok(())
}
