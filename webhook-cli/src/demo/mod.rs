//! `webhook demo`: the code of `webhook serve`, on a temporary SQLite file and loopback.

mod application;
mod receiving;
mod report;

use std::path::Path;

use anyhow::Context;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use uuid::Uuid;
use webhook_kit::Secret;

use self::application::Application;
use self::receiving::Stage;
use self::report::{BOLD, Report};
use crate::config::Config;
use crate::output::print;
use crate::serve::{Server, shutdown};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  RUST_LOG=debug webhook demo --exit")]
pub(crate) struct Args {
    /// Always exit after the last scene, as a script needs
    #[arg(long)]
    exit: bool,
}

pub(crate) async fn run(_: Args) -> anyhow::Result<()> {
    let stop = shutdown::on_signal()?;
    let folder = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
    let (application, secret) = (Application::start().await?, new_secret());
    let server = Server::open(&configure(folder.path(), &application, &secret)?).await?;
    let inbox = server.store.inbox.clone().context("the store has no inbox")?;
    let stage = Stage { url: format!("{}/in/shop", server.url()), secret, inbox, application };

    let scenes = async {
        let _stop_afterwards = stop.drop_guard_ref();
        stop.run_until_cancelled(play(&stage)).await.context("the demo was stopped")?
    };
    let (played, served) = tokio::join!(scenes, server.run(stop.clone()));
    served.and(played)
}

async fn play(stage: &Stage) -> anyhow::Result<()> {
    print(format_args!(
        "{BOLD}Receiving webhooks{BOLD:#}, on a temporary SQLite file\n\n  \
         provider -> {} -> inbox -> handler at {}\n",
        stage.url, stage.application.url
    ))?;
    let mut report = Report::default();
    stage.play(&mut report).await?;
    Ok(print(report.conclude()?)?)
}

/// Hex digits are also base64, as Standard Webhooks needs.
fn new_secret() -> Secret {
    Secret::new(format!("whsec_{}", Uuid::new_v4().simple()))
}

fn configure(folder: &Path, application: &Application, secret: &Secret) -> anyhow::Result<Config> {
    let folder = folder.to_str().context("the temporary folder's name is not UTF-8; set TMPDIR")?;
    let store = format!("sqlite://{}/demo.db", utf8_percent_encode(folder, NON_ALPHANUMERIC));
    let (secret_file, target) = (format!("{folder}/secret"), application.url.as_str());
    std::fs::write(&secret_file, secret.expose())?;
    let config = toml::toml! {
        store = store
        listen = "127.0.0.1:0"

        [sources.shop]
        provider = "standard"
        secret_file = [secret_file]
        forward_to = target

        [worker]
        retry = ["100ms", "200ms"]
    };
    Ok(Config::parse(&config.to_string())?)
}
