//! From a provider's request to its arrival at the application, beside a troublesome source.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::neighbour::{self, Sample, WINDOW};
use crate::bench::Bench;
use crate::database::{Database, Engine, Kind};
use crate::events::{self, NOISY};
use crate::report::Line;
use crate::server::{Server, Setup};
use crate::sink::{Manner, Sink};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Company {
    Nobody,
    Hanging,
    Backlog,
    Replay,
    Idle,
}

const IDLE_SOURCES: usize = 5_000;

const KILL_ALL: &str = "
    INSERT INTO {kit}inbox_outcomes (sequence, source, state, attempts, finished_at, has_spare_payload)
    SELECT sequence, source, 'dead', 1, due_at, false FROM {kit}inbox_queue;
    DELETE FROM {kit}inbox_queue";

pub(super) async fn run(bench: &Bench, kind: Kind) -> Result<()> {
    use Company::{Backlog, Hanging, Idle, Nobody, Replay};
    let engine = Engine::start(kind);
    let measure = async |company| measure(bench, &engine.database().await?, company).await;
    let samples = bench.alternate(&[Nobody, Hanging, Backlog, Replay, Idle], measure).await?;
    let scaled = |count| bench.options.scaled(count);
    for (company, name) in [
        (Hanging, "a hanging source".to_owned()),
        (Backlog, format!("a backlog of {} at 100 ms each", scaled(20_000))),
        (Replay, format!("a replay of {}", scaled(200_000))),
    ] {
        let work = format!("Forward, p99, {kind}, beside {name}");
        neighbour::report(bench, work, &samples, [company, Nobody]);
    }
    let cpu = |company| samples.figure(company, "ms", |sample| sample.cpu_ms_each);
    let work =
        format!("Forward, CPU for each, {kind}, beside {} idle sources", scaled(IDLE_SOURCES));
    bench.report(Line::new(work, cpu(Idle)).beside("alone", cpu(Nobody)));
    Ok(())
}

async fn measure(bench: &Bench, database: &Database, company: Company) -> Result<Sample> {
    let (manner, waiting) = match company {
        Company::Nobody | Company::Idle => (Manner::Answers, 0),
        Company::Hanging => (Manner::Hangs, 1_000),
        Company::Backlog => (Manner::Slow(Duration::from_millis(100)), 20_000),
        Company::Replay => (Manner::Answers, 200_000),
    };
    let store = database.store().await?;
    for _ in 0..bench.options.scaled(waiting).div_ceil(500) {
        store.accept(&Vec::from_iter((0..500).map(|_| events::event(NOISY).arrival()))).await?;
    }
    if company == Company::Replay {
        database.run(KILL_ALL).await?;
    }
    database.vacuum().await?;

    let (healthy, noisy) = (Sink::start(Manner::Answers)?, Sink::start(manner)?);
    let idle = if company == Company::Idle { bench.options.scaled(IDLE_SOURCES) } else { 0 };
    let (forward_to, noisy_to) = (Some(&healthy), Some(&noisy));
    let setup = Setup { forward_to, noisy_to, idle_sources: idle, ..Setup::default() };
    let server = Server::ours(bench, database, setup).await?;
    let window = bench.options.scaled_length(WINDOW);
    if matches!(company, Company::Nobody | Company::Idle) {
        // The server's first round of pruning visits every source.
        tokio::time::sleep(window / 2).await;
    }
    neighbour::watch(server.receiver()?, &healthy, window / 20).await?;
    let (mut admin, filter) = (server.admin()?, json!({ "source": NOISY }));
    let watching = neighbour::watch(server.receiver()?, &healthy, window);
    Ok(tokio::try_join!(watching, admin.post("/inbox/replay", &filter))?.0)
}
