#![doc = include_str!("../README.md")]

mod config;
mod demo;
mod listener;
mod logging;
mod migrate;
mod output;
mod serve;
mod signatures;
mod store;
mod store_owner;

use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::config::Invalid;
use crate::logging::LogFormat;

const EXAMPLES: &str = "\
Examples:
  webhook demo                          See it work, with nothing to set up
  webhook serve --config webhook.toml   Receive and send webhooks
  webhook help serve                    Show a first configuration file
  webhook help verify                   Find out why a signature fails";

/// Receive and send webhooks safely: verify, store, deduplicate, order and retry.
#[derive(Debug, Parser)]
#[command(name = "webhook", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How logs are written to standard error; RUST_LOG sets their level
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    #[arg(display_order = 100)]
    log_format: LogFormat,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Receive webhooks for your application, and send its own to your customers
    Serve(serve::Args),
    /// Create or update the store's tables; the sources' secrets are not needed
    Migrate(migrate::Args),
    /// Show what webhook-kit does, with no configuration and no server
    Demo(demo::Args),
    #[command(flatten)]
    Signatures(Box<signatures::Command>),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(webhook completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| without_stray_value(error).exit());
    // The demo makes things fail on purpose, and tells of that itself.
    let is_demo = matches!(cli.command, Command::Demo(_));
    logging::start(cli.log_format, if is_demo { LevelFilter::OFF } else { LevelFilter::INFO });
    run(cli.command).await.unwrap_or_else(|error| {
        logging::report_failure(cli.log_format, &error);
        ExitCode::from(if error.is::<Invalid>() { 2 } else { 1 })
    })
}

/// A stray word is often a secret, or a part of one that was left unquoted.
fn without_stray_value(mut error: clap::Error) -> clap::Error {
    let argument = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    if error.kind() == ErrorKind::UnknownArgument && !argument.starts_with('-') {
        error.insert(ContextKind::InvalidArg, ContextValue::String("***".into()));
        let tip = "it is hidden, in case it is a secret. A value follows its --option, and needs \
                   quotes if it has spaces";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

async fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Serve(args) => serve::run(args).await?,
        Command::Migrate(args) => migrate::run(args).await?,
        Command::Demo(args) => demo::run(args).await?,
        Command::Signatures(command) => return command.run().await,
        Command::Completions { shell } => print_completions(shell)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> std::io::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "webhook", &mut script);
    output::print(String::from_utf8_lossy(&script))
}
