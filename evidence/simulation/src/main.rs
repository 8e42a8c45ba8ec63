//! The simulation's command line.

use std::num::NonZero;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use clap::Parser;
use webhook_simulation::{Flaw, Totals, simulate};

/// Plays seeded faults against the receiver, worker and dispatcher, and checks every promise.
#[derive(Parser)]
#[command(bin_name = "scripts/simulate")]
struct Options {
    /// Play this many seeds
    #[arg(long, default_value_t = 100_000)]
    seeds: u64,
    /// Start at this seed, to do a long run in parts
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Play this seed alone, and print its history
    #[arg(long, conflicts_with_all = ["seeds", "from"])]
    seed: Option<u64>,
    /// Plant a fault, to see it caught
    #[arg(long)]
    plant: Option<Flaw>,
}

fn main() -> ExitCode {
    let Options { seeds, from, seed, plant } = Options::parse();
    let Some(seed) = seed.or_else(|| first_failure(from..from.saturating_add(seeds), plant)) else {
        return ExitCode::SUCCESS;
    };
    let run = simulate(seed, plant);
    run.history().for_each(|line| println!("{line}"));
    run.violations.iter().for_each(|violation| println!("BROKEN {violation}"));
    println!("Seed {seed} broke {} promises. Repeat it with --seed {seed}.", run.violations.len());
    if run.violations.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn first_failure(seeds: Range<u64>, plant: Option<Flaw>) -> Option<u64> {
    let (next, end) = (AtomicU64::new(seeds.start), AtomicU64::new(seeds.end));
    let count = seeds.end - seeds.start;
    let play = || {
        let mut totals = Totals::default();
        loop {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= end.load(Ordering::Relaxed) {
                return totals;
            } else if seed > seeds.start && seed % 20_000 == 0 {
                eprintln!("{} of {count} seeds", seed - seeds.start);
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
    let failure = Some(end.into_inner()).filter(|&end| end < seeds.end);
    if failure.is_none() {
        println!("{count} seeds from {} kept every promise.\n{totals}", seeds.start);
    }
    failure
}
