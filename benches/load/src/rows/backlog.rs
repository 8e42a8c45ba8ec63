//! Accepting and draining on top of millions of finished events and future retries.

use anyhow::Result;

use super::accept::{self, CONNECTIONS, Receiver};
use super::drain::{self, Concurrency, empty_worker};
use crate::bench::Bench;
use crate::database::{Database, Engine, Kind};
use crate::history::{self, Received};
use crate::report::{Line, Target, number};

const FINISHED: usize = 5_000_000;
const FUTURE_RETRIES: usize = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Stored {
    All,
    Tenth,
}

#[derive(Debug)]
struct Sample {
    accepted_per_second: f64,
    drained_per_second: f64,
}

pub(super) async fn run(bench: &Bench, kind: Kind) -> Result<()> {
    let [finished, retries] = [FINISHED, FUTURE_RETRIES].map(|count| bench.options.scaled(count));
    let tenth = filled(bench, kind, finished / 10, retries / 10).await?;
    let all = filled(bench, kind, finished, retries).await?;

    let measure = async |stored| {
        let database = if stored == Stored::All { &all } else { &tenth };
        let earlier = database.last_sequence().await?;
        let accepted = accept::measure(bench, Receiver::Ours, database, CONNECTIONS).await?;
        let worker = empty_worker(&database.store().await?, Concurrency::FiveHundred);
        let drained_per_second =
            drain::per_second(worker, database, accepted.stored, earlier).await?;
        database.checkpoint().await?;
        Ok(Sample { accepted_per_second: accepted.per_second, drained_per_second })
    };
    let samples = bench.alternate(&[Stored::All, Stored::Tenth], measure).await?;

    let [finished, retries] = [finished, retries].map(|count| number(count as f64));
    let report = |verb: &str, read: fn(&Sample) -> f64| {
        let work = format!("{verb} with {finished} finished and {retries} future retries, {kind}");
        let line = Line::new(work, samples.figure(Stored::All, "/s", read));
        let line = line.beside("a tenth of each", samples.figure(Stored::Tenth, "/s", read));
        bench.report(line.target(Target::AtLeast(0.7)));
    };
    report("Accept", |sample| sample.accepted_per_second);
    report("Drain", |sample| sample.drained_per_second);
    Ok(())
}

/// Each size has a server of its own, so that neither evicts the other's pages.
async fn filled(bench: &Bench, kind: Kind, finished: usize, retries: usize) -> Result<Database> {
    bench.progress(format_args!("storing {} events", number((finished + retries) as f64)));
    let database = Engine::start(kind).database().await?;
    let events = [(Received::DoneAndSmall, finished), (Received::Retrying, retries)];
    history::receive(&database, &events).await?;
    database.vacuum().await?;
    Ok(database)
}
