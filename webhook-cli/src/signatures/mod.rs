//! The terminal tools for signatures. They need no configuration and no store.

mod catalogue;
mod headers;
mod inspect;
mod options;
mod pasted;
mod report;
mod send;
mod sign;
mod verify;

use std::process::ExitCode;

use clap::Subcommand;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// List the providers and their rules
    Providers(catalogue::Args),
    /// Check a request's signature, and say why it fails
    Verify(verify::Args),
    /// Show what a request's headers say, with no secret
    Inspect(inspect::Args),
    /// Print the headers that a provider would send with a body
    Sign(sign::Args),
    /// Sign a body as a provider would, and post it
    Send(send::Args),
}

impl Command {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Providers(args) => catalogue::run(&args),
            Self::Verify(args) => verify::run(&args).await,
            Self::Inspect(args) => inspect::run(&args),
            Self::Sign(args) => sign::run(&args),
            Self::Send(args) => send::run(&args).await,
        }
    }
}
