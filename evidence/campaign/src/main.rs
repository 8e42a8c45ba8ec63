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

use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};
use tokio::runtime::Runtime;

use self::setup::{Flaw, Plan};
use self::stages::{Report, Stage};

/// Runs three nodes on each store under load, injects faults, and audits the result.
#[derive(Parser)]
#[command(bin_name = "scripts/campaign", args_conflicts_with_subcommands = true)]
struct Options {
    /// The stages to run [default: all]
    stages: Vec<Stage>,
    /// The least number of events in each stage [default: 3,000,000 in all]
    #[arg(long)]
    events: Option<u32>,
    /// The least number of faults in each stage; every kind strikes at least once [default: 400
    /// in all]
    #[arg(long)]
    faults: Option<usize>,
    /// Plant a mistake in the nodes of the Postgres stage, to see the audit catch it
    #[arg(long)]
    plant: Option<Flaw>,
    /// Keep the nodes' logs in this folder
    #[arg(long)]
    logs: Option<PathBuf>,
    /// How many stages run at once; one leaves the cores idle during many of its faults
    #[arg(long, default_value = "2")]
    jobs: NonZero<usize>,
    /// Release 1's `webhook`, for the upgrades [default: the script builds it]
    #[arg(long)]
    old_binary: Option<PathBuf>,
    /// This release's `webhook`, for the upgrades [default: the one beside this program]
    #[arg(long)]
    new_binary: Option<PathBuf>,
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
    let runtime = Runtime::new()?;
    if let Some(Role::Node(settings)) = options.role {
        runtime.block_on(node::run(settings))?;
        return Ok(ExitCode::SUCCESS);
    }
    let stages = match (&options.stages[..], options.plant) {
        (_, Some(_)) => &[Stage::Postgres],
        ([], None) => Stage::value_variants(),
        (chosen, None) => chosen,
    };
    let (next, began) = (AtomicUsize::new(0), Instant::now());
    let take_stages = || {
        let untaken = std::iter::from_fn(|| stages.get(next.fetch_add(1, Ordering::Relaxed)));
        Vec::from_iter(untaken.filter_map(|&stage| run(stage, &options, &runtime)))
    };
    let reports = thread::scope(|scope| {
        let jobs = Vec::from_iter((0..options.jobs.get()).map(|_| scope.spawn(take_stages)));
        Vec::from_iter(jobs.into_iter().flat_map(|job| job.join().unwrap_or_default()))
    });

    let clean = reports.iter().filter(|report| report.audit.is_clean()).count();
    if stages.len() > 1 {
        let events: u32 = reports.iter().map(|report| report.audit.acknowledged()).sum();
        let faults: usize = reports.iter().map(Report::fault_count).sum();
        let (all, seconds) = (stages.len(), began.elapsed().as_secs());
        println!(
            "{clean} of {all} stages are clean: {events} events, {faults} faults, {seconds} s"
        );
    }
    Ok(if clean == stages.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints the stage's report, or why it has none. Either way the other stages go on.
fn run(stage: Stage, options: &Options, runtime: &Runtime) -> Option<Report> {
    let ((events, faults), began) = (stage.full_size(), Instant::now());
    let beside_this = || Some(std::env::current_exe().ok()?.with_file_name("webhook"));
    let plan = Plan {
        stage: format!("{stage:?}"),
        events: options.events.unwrap_or(events),
        faults: options.faults.unwrap_or(faults),
        flaw: options.plant,
        logs: options.logs.clone(),
        old_binary: options.old_binary.clone(),
        new_binary: options.new_binary.clone().or_else(beside_this),
    };
    let report = stage.run(&plan, runtime);
    match &report {
        Ok(report) => println!("{stage:?}: {} s, {report}", began.elapsed().as_secs()),
        Err(error) => plan.say(format_args!("failed: {error:#}")),
    }
    report.ok()
}
