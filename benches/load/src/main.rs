//! The load benchmarks. `scripts/bench` builds and runs them.

mod admin;
mod baseline;
mod bench;
mod crowd;
mod database;
mod distance;
mod events;
mod generator;
mod history;
mod options;
mod programs;
mod report;
mod row;
mod rows;
mod server;
mod sink;
mod wire;
mod workload;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use self::bench::Bench;
use self::options::Options;

/// The last resort. The waits inside a row have their own, shorter limits.
const LONGEST_ROW: Duration = Duration::from_hours(2);

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if options.serve_baseline {
        return baseline::serve().await.map(|()| ExitCode::SUCCESS);
    }
    if options.sample_verifying {
        return rows::verify::print_sample(&options).map(|()| ExitCode::SUCCESS);
    }
    options.payloads.as_deref().map(events::use_payloads_in).transpose()?;
    options.latency.map(|ms| database::LATENCY.set(Duration::from_secs_f64(ms / 1000.0)));
    let bench = Bench::prepare(options)?;
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Dropping a row stops its servers and removes their files.
    let all_ran = tokio::select! {
        all_ran = run_rows(&bench) => all_ran,
        _ = interrupt.recv() => false,
        _ = terminate.recv() => false,
    };
    bench.print_table();
    Ok(if all_ran { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn run_rows(bench: &Bench) -> bool {
    let (rows, mut all_ran) = (bench.options.rows(), true);
    for (index, row) in rows.iter().enumerate() {
        bench.progress(format_args!("== {row} ({} of {})", index + 1, rows.len()));
        let outcome = timeout(LONGEST_ROW, rows::run(*row, bench)).await;
        if let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("it took over two hours"))) {
            bench.report_failure(format!("`{row}` failed: {error:#}"));
            all_ran = false;
        }
    }
    all_ran
}
