//! Draining while another connection holds an old snapshot, so that no dead row can be removed.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sqlx::{Connection, PgConnection};

use super::drain::{self, Concurrency, empty_worker};
use crate::bench::Bench;
use crate::database::{Engine, Kind};
use crate::events::{SOURCE, event};
use crate::report::{Figure, Line, Target, number};

const HELD_FOR: Duration = Duration::from_secs(60);
const EVENTS_PER_CYCLE: usize = 10_000;

const HOLD: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1";
const HOLDERS: &str = "
    SELECT count(*) FROM pg_stat_activity
    WHERE state = 'idle in transaction' AND backend_xmin IS NOT NULL";

pub(super) async fn run(bench: &Bench) -> Result<()> {
    let database = Engine::start(Kind::Postgres).database().await?;
    let (store, count) = (database.store().await?, bench.options.scaled(EVENTS_PER_CYCLE));
    let rounds = usize::from(bench.options.rounds);
    let cycles = async |phase: &str, at_least: Duration| -> Result<Vec<f64>> {
        let (start, mut rates) = (Instant::now(), Vec::new());
        while rates.len() < rounds || start.elapsed() < at_least {
            let earlier = database.last_sequence().await?;
            drain::fill(&store, count, |_| event(SOURCE)).await?;
            let worker = empty_worker(&store, Concurrency::FiveHundred);
            let rate = drain::per_second(worker, &database, count, earlier).await?;
            bench.progress(format_args!("{phase}: {} /s", number(rate)));
            rates.push(rate);
        }
        Ok(rates)
    };

    cycles("warming up", Duration::ZERO).await?;
    let before = Figure::new(cycles("before", Duration::ZERO).await?, "/s");
    let mut holder = PgConnection::connect(database.url()).await?;
    sqlx::raw_sql(HOLD).execute(&mut holder).await?;
    let length = bench.options.scaled_length(HELD_FOR);
    let during = cycles("with the snapshot", length).await?;
    ensure!(database.number(HOLDERS).await? > 0, "the snapshot was not held to the end");
    holder.close().await?;
    let after = cycles("after", Duration::ZERO).await?;

    let (seconds, events) = (length.as_secs_f64(), number((during.len() * count) as f64));
    for (when, rates) in [
        (format!("while a snapshot is held for {seconds} s"), &during[..]),
        (format!("at the end of that, {events} events on"), &during[during.len() - rounds..]),
        ("just after its release".to_owned(), &after[..]),
    ] {
        let line = Line::new(format_args!("Drain {when}"), Figure::new(rates.to_vec(), "/s"));
        bench.report(
            line.beside("before the snapshot", before.clone()).target(Target::AtLeast(0.6)),
        );
    }
    Ok(())
}
