//! Publishing, pruning and erasing when one event has a thousand deliveries.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use tokio::time::interval;
use webhook_kit::store::{Erasure, Expired};
use webhook_kit::{NewEndpoint, Tenant};

use super::neighbour::PACE;
use crate::bench::Bench;
use crate::crowd::Crowd;
use crate::database::{Database, Engine, Kind};
use crate::events::{EVENT_TYPE, NOISY};
use crate::generator::{Route, Sender};
use crate::report::{Line, Target, milliseconds};
use crate::server::{Server, Setup};
use crate::sink::{Manner, Sink};

const WIDE: usize = 1_000;
const NARROW: usize = 10;
const AT_ONCE: usize = 512;
const DELIVERIES: usize = 100_000;

#[derive(Debug)]
struct Flood {
    accepted: usize,
    provider_ms: f64,
    publisher_ms: f64,
    peak_mib: f64,
}

pub(super) async fn run(bench: &Bench, kind: Kind) -> Result<()> {
    let engine = Engine::start(kind);
    let samples =
        bench.alternate(&[()], async |()| flood(bench, &engine.database().await?).await).await?;
    let work = format!("{AT_ONCE} publishes at once to 1,000 endpoints, {kind}");
    let line = |what, unit, read: fn(&Flood) -> f64| {
        Line::new(format!("{work}, {what}"), samples.figure((), unit, read))
    };
    bench.report(line("accepted", "events", |it| it.accepted as f64));
    bench.report(
        line("a provider's longest wait", "ms", |it| it.provider_ms).target(Target::AtMost(1e3)),
    );
    bench.report(line("another tenant's longest wait", "ms", |it| it.publisher_ms));
    bench.report(line("peak memory", "MiB", |it| it.peak_mib).target(Target::Under(200.0)));

    for (verb, erases) in [("Prune", false), ("Erase", true)] {
        let measure =
            async |fan_out| remove(bench, &engine.database().await?, fan_out, erases).await;
        let samples = bench.alternate(&[WIDE, NARROW], measure).await?;
        let work = format!("{verb} a delivery at a fan-out of 1,000, {kind}");
        let line = Line::new(work, samples.of(WIDE, "µs")).target(Target::AtMost(2.0));
        bench.report(line.beside("at 10", samples.of(NARROW, "µs")));
    }
    Ok(())
}

async fn flood(bench: &Bench, database: &Database) -> Result<Flood> {
    let sink = Sink::start(Manner::Answers)?;
    Crowd::add(database, NOISY, (1, WIDE), NewEndpoint::new(&sink.url())).await?;
    let setup = Setup { delivers: true, has_no_key: true, ..Setup::default() };
    let server = Server::ours(bench, database, setup).await?;
    let route = server.publisher("invoice.stuck&tenant=noisy0")?;
    let mut senders = try_join_all((0..AT_ONCE).map(|_| Sender::connect(route))).await?;
    let (mut provider_ms, mut publisher_ms) = (0.0, 0.0);
    let answers = tokio::select! {
        answers = try_join_all(senders.iter_mut().map(Sender::send)) => answers?,
        refused = keep_longest_wait(server.receiver()?, &mut provider_ms) => return refused,
        refused = keep_longest_wait(server.publisher(EVENT_TYPE)?, &mut publisher_ms) => return refused,
    };
    let accepted = answers.iter().flatten().count();
    Ok(Flood { accepted, provider_ms, publisher_ms, peak_mib: server.peak_mib()? })
}

/// It ends only if an event is refused.
async fn keep_longest_wait<T>(route: Route, longest_ms: &mut f64) -> Result<T> {
    let (mut sender, mut pace) = (Sender::connect(route).await?, interval(PACE));
    loop {
        pace.tick().await;
        let began = Instant::now();
        ensure!(sender.send().await?.is_some(), "a neighbour of the flood got a 503");
        *longest_ms = longest_ms.max(milliseconds(began.elapsed()));
    }
}

/// The microseconds that each delivery costs.
async fn remove(bench: &Bench, database: &Database, fan_out: usize, erases: bool) -> Result<f64> {
    let model = NewEndpoint::new("http://127.0.0.1:1/");
    let crowd = Crowd::add(database, NOISY, (1, fan_out), model).await?;
    // Deliveries to a disabled endpoint are finished as soon as they are published.
    crowd.set_to_now("disabled_at").await?;
    let events = bench.options.scaled(DELIVERIES).div_ceil(fan_out);
    crowd.publish(events).await?;
    database.vacuum().await?;

    let (began, mut removed) = (Instant::now(), 0);
    if erases {
        removed = crowd.store.erase(&Erasure::Tenant(Tenant::new("noisy0")?)).await?;
    }
    let expired = Expired::Published { age: Duration::ZERO };
    while !erases && let count @ 1.. = crowd.store.prune(&expired, 500).await? {
        removed += count;
    }
    ensure!(removed == events as u64, "{removed} of {events} events were removed");
    Ok(began.elapsed().as_secs_f64() * 1e6 / (events * fan_out) as f64)
}
