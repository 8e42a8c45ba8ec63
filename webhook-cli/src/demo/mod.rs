//! `webhook demo`: the code of `webhook serve`, on a temporary SQLite file and loopback.

mod answers;
mod operator;
mod provider;
mod receiving;
mod report;
mod sending;
mod setup;
mod stand_in;
mod support;
mod traffic;

use anyhow::Context;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;
use webhook_kit::Secret;

use self::operator::{Endpoint, Operator};
use self::provider::Providers;
use self::report::{BOLD, Report};
use self::stand_in::StandIn;
use self::traffic::Traffic;
use crate::output::print;
use crate::serve::shutdown;

const EXAMPLES: &str = "\
Examples:
  webhook demo                         Play the scenes, then stay up for the dashboard
  RUST_LOG=debug webhook demo --exit   Play them with the server's log, and exit";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Exit after the last scene, instead of staying up for the dashboard
    #[arg(long)]
    exit: bool,
}

/// Everyone that the server talks to.
struct Stage {
    providers: Providers,
    application: StandIn,
    operator: Operator,
    customers: StandIn,
}

impl Stage {
    fn customer_url(&self, tenant: &str, behaviour: &str) -> String {
        format!("{}/{tenant}/{behaviour}", self.customers.url)
    }

    async fn endpoint(
        &self,
        tenant: &str,
        behaviour: &str,
        event_types: &[&str],
    ) -> anyhow::Result<Endpoint> {
        let url = self.customer_url(tenant, behaviour);
        self.operator.create_endpoint(tenant, &url, event_types).await
    }
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let stop = shutdown::on_signal();
    let folder = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
    let (server, stage) = setup::open(folder.path()).await?;
    let (shown, served) = tokio::join!(show(&stage, &args, &stop), server.run(stop.clone(), None));
    served.and(shown)
}

async fn show(stage: &Stage, args: &Args, stop: &CancellationToken) -> anyhow::Result<()> {
    let _stop_afterwards = stop.drop_guard_ref();
    stop.run_until_cancelled(play(stage)).await.context("the demo was stopped")??;
    if args.exit {
        return Ok(print("Without --exit, the demo stays up and shows them in its dashboard.\n")?);
    }
    tokio::select! {
        // A call that the shutdown cuts off is no failure.
        biased;
        () = stop.cancelled() => Ok(()),
        Err(error) = stay_up(stage) => Err(error),
    }
}

async fn play(stage: &Stage) -> anyhow::Result<()> {
    let mut report = Report::default();
    print(format_args!(
        "{BOLD}Receiving{BOLD:#}, on a temporary SQLite file\n\n  \
         provider -> {}/in/shop -> inbox -> your application\n",
        stage.providers.server_url
    ))?;
    receiving::play(stage, &mut report).await?;
    print(format_args!(
        "\n{BOLD}Sending{BOLD:#}, with the 32 hours of retries cut to a moment\n\n  \
         your application -> {}/events -> outbox -> your customers\n",
        stage.operator.url
    ))?;
    sending::play(stage, &mut report).await?;
    support::play(stage, &mut report).await?;
    Ok(print(report.conclude()?)?)
}

async fn stay_up(stage: &Stage) -> anyhow::Result<()> {
    let traffic = Traffic::start(stage).await?;
    let (url, token) = (&stage.operator.url, stage.operator.token.expose());
    print(format_args!(
        "\n{BOLD}The dashboard{BOLD:#} shows all of this, and more traffic for the next hour.\n\n  \
         Open          {BOLD}{url}/ui{BOLD:#}\n  \
         Sign in with  {BOLD}{token}{BOLD:#}\n  \
         Or call       curl -H 'Authorization: Bearer {token}' {url}/webhooks\n\n\
         Press Ctrl-C to stop. Nothing is left behind.\n"
    ))?;
    traffic.go_on().await
}

/// Hex digits are also base64, as Standard Webhooks needs.
fn new_secret() -> Secret {
    Secret::new(format!("whsec_{}", Uuid::new_v4().simple()))
}
