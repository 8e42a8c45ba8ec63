use anyhow::Result;

use crate::bench::{Bench, Samples};
use crate::database::{Database, Engine, Kind};
use crate::generator::flood;
use crate::report::{Line, Target};
use crate::server::{Server, Setup};

pub(super) const CONNECTIONS: usize = 64;
pub(super) const MEMORY_MIB: Target = Target::Under(100.0);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Receiver {
    Ours,
    Baseline,
}

#[derive(Debug)]
pub(super) struct Sample {
    pub(super) per_second: f64,
    p99_ms: f64,
    pub(super) peak_mib: f64,
    /// With the warm-up's.
    pub(super) stored: usize,
}

pub(super) async fn over_many(bench: &Bench, kind: Kind) -> Result<()> {
    let samples = compare(bench, kind, CONNECTIONS).await?;
    let work = format!("Accept, {CONNECTIONS} connections, {kind}");
    let (times, p99_target) = match kind {
        Kind::Postgres => (3.0, Some(Target::Under(1.0))),
        Kind::Sqlite => (5.0, None),
    };
    bench.report(rates(&work, &samples).target(Target::AtLeast(times)));
    let p99 = |receiver| samples.figure(receiver, "ms", |sample| sample.p99_ms);
    let line = Line::new(format_args!("{work}, p99"), p99(Receiver::Ours));
    bench.report(line.beside("baseline", p99(Receiver::Baseline)).target(p99_target));
    let peak = samples.figure(Receiver::Ours, "MiB", |sample| sample.peak_mib);
    bench.report(Line::new(format_args!("{work}, peak memory"), peak).target(MEMORY_MIB));
    Ok(())
}

pub(super) async fn over_one(bench: &Bench, kind: Kind) -> Result<()> {
    let line = rates(&format!("Accept, one connection, {kind}"), &compare(bench, kind, 1).await?);
    bench.report(line.target(Target::AtLeast(0.9)));
    Ok(())
}

async fn compare(
    bench: &Bench,
    kind: Kind,
    connections: usize,
) -> Result<Samples<Receiver, Sample>> {
    let engine = Engine::start(kind);
    let on_new_database =
        async |receiver| measure(bench, receiver, &engine.database().await?, connections).await;
    bench.alternate(&[Receiver::Ours, Receiver::Baseline], on_new_database).await
}

fn rates(work: &str, samples: &Samples<Receiver, Sample>) -> Line {
    let rate = |receiver| samples.figure(receiver, "/s", |sample| sample.per_second);
    Line::new(work, rate(Receiver::Ours)).beside("baseline", rate(Receiver::Baseline))
}

/// Floods a new server, kills it, and looks for every event that it acknowledged.
pub(super) async fn measure(
    bench: &Bench,
    receiver: Receiver,
    database: &Database,
    connections: usize,
) -> Result<Sample> {
    let (server, earlier) = match receiver {
        Receiver::Ours => (
            Server::ours(bench, database, Setup::default()).await?,
            database.last_sequence().await?,
        ),
        Receiver::Baseline => (Server::baseline(database).await?, 0),
    };
    let mut flood = flood(server.receiver()?, connections, bench.options.sample_length()).await?;
    let peak_mib = server.peak_mib()?;
    drop(server);
    match receiver {
        Receiver::Ours => database.require_in_inbox(&flood.acknowledged, earlier).await?,
        Receiver::Baseline => database.require_in_baseline(&flood.acknowledged).await?,
    }
    if flood.refused > 0 {
        bench.progress(format_args!("{receiver:?} answered 503 to {} events", flood.refused));
    }
    let (per_second, stored) = (flood.per_second(), flood.acknowledged.len());
    Ok(Sample { per_second, p99_ms: flood.p99_ms()?, peak_mib, stored })
}
