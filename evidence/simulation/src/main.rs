//! The simulation's command line.

use std::num::NonZero;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use clap::Parser;
use webhook_simulation::{Flaw, Totals, simulate};

/// Plays seeded faults against the receiver, worker and dispatcher, and checks every promise.
#[derive(Parser)]
#[command(bin_name = "scripts/simulate")]
struct Options {
    /// Play the seeds from 0 up to this
    #[arg(long, default_value_t = 100_000)]
    seeds: u64,
    /// Play this seed alone, and print its history
    #[arg(long, conflicts_with = "seeds")]
    seed: Option<u64>,
    /// Plant a fault, to see it caught
    #[arg(long)]
    plant: Option<Flaw>,
}

fn main() -> ExitCode {
    let Options { seeds, seed, plant } = Options::parse();
    let Some(seed) = seed.or_else(|| first_failure(seeds, plant)) else {
        return ExitCode::SUCCESS;
    };
    let run = simulate(seed, plant);
    run.history().for_each(|line| println!("{line}"));
    run.violations.iter().for_each(|violation| println!("BROKEN {violation}"));
    println!("Seed {seed} broke {} promises. Repeat it with --seed {seed}.", run.violations.len());
    if run.violations.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn first_failure(seeds: u64, plant: Option<Flaw>) -> Option<u64> {
    let (next, end) = (AtomicU64::new(0), AtomicU64::new(seeds));
    let play = || {
        let mut totals = Totals::default();
        loop {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= end.load(Ordering::Relaxed) {
                return totals;
            } else if seed > 0 && seed % 5_000 == 0 {
                eprintln!("{seed} of {seeds} seeds");
            }
            match std::panic::catch_unwind(|| simulate(seed, plant)) {
                Ok(run) if run.violations.is_empty() => totals += run.totals,
                _ => {
                    eprintln!("Seed {seed} failed.");
                    end.fetch_min(seed, Ordering::Relaxed);
                }
            }
        }
    };
    let mut totals = Totals::default();
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let players: Vec<_> = (0..cores).map(|_| scope.spawn(play)).collect();
        players.into_iter().for_each(|player| totals += player.join().expect("panics are caught"));
    });
    let failure = Some(end.into_inner()).filter(|&end| end < seeds);
    if failure.is_none() {
        println!("{seeds} seeds kept every promise.\n{totals}");
    }
    failure
}
