//! `webhook migrate`.

use crate::config::Input;
use crate::{output, store};

const EXAMPLES: &str = "\
Examples:
  webhook migrate --config webhook.toml
  webhook migrate --config webhook.toml --print > webhook.sql";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    input: Input,
    /// Print the SQL for an empty store instead, without connecting
    #[arg(long)]
    print: bool,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let config = args.input.load()?;
    if args.print {
        output::print(store::migration_sql(&config.store_as_written()?)?)?;
    } else {
        let settings = config.store()?;
        store::connect(&settings).await?.migrate(&settings).await?;
        tracing::info!(store = ?settings.kind, "the store is up to date");
    }
    Ok(())
}
