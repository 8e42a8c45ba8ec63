//! One module for each row of the table, or for a few that share their set-up.

mod accept;
mod backlog;
mod browse;
mod deliver;
mod drain;
mod drain_handlers;
mod idle;
mod isolation;
mod memory;
mod redis;
mod snapshot;
mod verify;
mod wake;

use std::fmt;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::bench::Bench;
use crate::database::Kind;
use crate::report::Target;

const CONNECTIONS: usize = 64;
const MEMORY_MIB: Target = Target::Under(100.0);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Row {
    Verify,
    Accept,
    AcceptOne,
    Drain,
    DrainHandlers,
    Redis,
    Deliver,
    Wake,
    Isolation,
    Snapshot,
    Backlog,
    Browse,
    Idle,
    Memory,
}

impl Row {
    pub(crate) async fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Verify => verify::run(bench).await,
            Self::Accept => on_each_store(bench, accept::over_many).await,
            Self::AcceptOne => on_each_store(bench, accept::over_one).await,
            Self::Drain => drain::run(bench).await,
            Self::DrainHandlers => drain_handlers::run(bench).await,
            Self::Redis => redis::run(bench).await,
            Self::Deliver => deliver::run(bench).await,
            Self::Wake => on_each_store(bench, wake::run).await,
            Self::Isolation => isolation::run(bench).await,
            Self::Snapshot => snapshot::run(bench).await,
            Self::Backlog => on_each_store(bench, backlog::run).await,
            Self::Browse => on_each_store(bench, browse::run).await,
            Self::Idle => idle::run(bench).await,
            Self::Memory => memory::run(bench).await,
        }
    }

    pub(crate) fn has_peers(self) -> bool {
        matches!(self, Self::Verify | Self::Drain)
    }

    pub(crate) fn needs_webhook(self) -> bool {
        use Row::{Drain, DrainHandlers, Redis, Snapshot, Verify, Wake};
        !matches!(self, Verify | Drain | DrainHandlers | Redis | Wake | Snapshot)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

async fn on_each_store(bench: &Bench, run: impl AsyncFn(&Bench, Kind) -> Result<()>) -> Result<()> {
    for kind in bench.options.stores() {
        bench.progress(format_args!("on {kind}"));
        run(bench, kind).await.context(kind)?;
    }
    Ok(())
}
