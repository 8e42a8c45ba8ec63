//! Kills and cuts real processes and stores under load, and audits what is left. Unix only.

mod audit;
mod entry;
mod faults;
mod fleet;
mod ledger;
mod load;
mod node;
mod paced;
mod setup;
mod stages;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};

use self::setup::{Flaw, Plan};
use self::stages::Stage;

/// Runs three nodes on each store under load, injects faults, and audits the result.
#[derive(Parser)]
#[command(bin_name = "scripts/campaign", args_conflicts_with_subcommands = true)]
struct Options {
    /// The stages to run [default: all]
    stages: Vec<Stage>,
    /// The least number of events in each stage [default: 1,200,000 in all]
    #[arg(long)]
    events: Option<u32>,
    /// The least number of faults in each stage; every kind strikes at least once [default: 250
    /// in all]
    #[arg(long)]
    faults: Option<usize>,
    /// Plant a mistake in the nodes of the Postgres stage, to see the audit catch it
    #[arg(long)]
    plant: Option<Flaw>,
    /// Keep the nodes' logs in this folder
    #[arg(long)]
    logs: Option<PathBuf>,
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(Subcommand)]
enum Role {
    #[command(hide = true)]
    Node(node::Settings),
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let runtime = tokio::runtime::Runtime::new()?;
    if let Some(Role::Node(settings)) = options.role {
        runtime.block_on(node::run(settings))?;
        return Ok(ExitCode::SUCCESS);
    }
    let stages = match (&options.stages[..], options.plant) {
        (_, Some(_)) => &[Stage::Postgres],
        ([], None) => Stage::value_variants(),
        (chosen, None) => chosen,
    };
    let mut is_clean = true;
    for &stage in stages {
        let (events, faults) = stage.full_size();
        let plan = Plan {
            events: options.events.unwrap_or(events),
            faults: options.faults.unwrap_or(faults),
            flaw: options.plant,
            logs: options.logs.clone(),
        };
        let report = stage.run(&plan, &runtime)?;
        println!("{stage:?}: {report}");
        is_clean &= report.audit.is_clean();
    }
    Ok(if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
