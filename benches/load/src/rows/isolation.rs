//! From publishing to arrival at a healthy endpoint, alone and beside hanging ones.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::time::{interval, sleep, timeout};

use crate::bench::{Bench, PATIENCE, wait_until};
use crate::database::{Engine, Kind};
use crate::events::{EVENT_TYPE, Id};
use crate::generator::Sender;
use crate::report::{Line, Target, percentile};
use crate::server::{Server, Setup};
use crate::sink::{Manner, Sink};

const HANGING: usize = 100;
const BACKLOG_EACH: usize = 500;
/// At any scale, more than an endpoint can be called during a sample.
const LEAST_BACKLOG_EACH: usize = 20;
const STUCK_TYPE: &str = "invoice.stuck";
const PACE: Duration = Duration::from_millis(10);
/// The hanging calls time out together every 10 s, and a sample must span that moment.
const WINDOW: Duration = Duration::from_secs(11);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Company {
    Alone,
    BesideHanging,
}

pub(super) async fn run(bench: &Bench) -> Result<()> {
    let engine = Engine::start(Kind::Postgres);
    let measure = async |company| {
        let database = engine.database().await?;
        let (healthy, hanging) = (Sink::start(Manner::Answers)?, Sink::start(Manner::Hangs)?);
        let setup = Setup { delivers: true, ..Setup::default() };
        let server = Server::ours(bench, &database, setup).await?;
        server.admin()?.subscribe(&healthy.url(), EVENT_TYPE).await?;
        if company == Company::BesideHanging {
            let backlog = bench.options.scaled(BACKLOG_EACH).max(LEAST_BACKLOG_EACH);
            add_hanging(&server, &hanging, backlog).await?;
        }
        let window = bench.options.scaled_length(WINDOW);
        delays(&server, &healthy, window / 20).await?;
        percentile(&mut delays(&server, &healthy, window).await?, 99)
    };
    let samples = bench.alternate(&[Company::BesideHanging, Company::Alone], measure).await?;
    let work = format!("Publish to arrival, p99, beside {HANGING} hanging endpoints");
    let line = Line::new(work, samples.of(Company::BesideHanging, "ms"));
    bench
        .report(line.beside("alone", samples.of(Company::Alone, "ms")).target(Target::AtMost(2.0)));
    Ok(())
}

/// Returns once each of them has had a call time out.
async fn add_hanging(server: &Server, sink: &Sink, backlog: usize) -> Result<()> {
    let mut admin = server.admin()?;
    for number in 0..HANGING {
        admin.subscribe(&format!("{}{number}", sink.url()), STUCK_TYPE).await?;
    }
    let mut sender = Sender::connect(server.publisher(STUCK_TYPE)?).await?;
    for _ in 0..backlog {
        publish(&mut sender).await?;
    }
    let all_are_failing = async || {
        sleep(Duration::from_millis(200)).await;
        let endpoints = admin.items("/webhooks?limit=500").await?;
        Ok(endpoints.iter().filter(|e| e["failing_since"].is_string()).count() == HANGING)
    };
    wait_until("the first calls had timed out", all_are_failing).await
}

async fn delays(server: &Server, sink: &Sink, length: Duration) -> Result<Vec<Duration>> {
    let mut sender = Sender::connect(server.publisher(EVENT_TYPE)?).await?;
    let (mut ids, mut departures) = (Vec::new(), Vec::new());
    let (start, mut pace) = (Instant::now(), interval(PACE));
    while start.elapsed() < length {
        pace.tick().await;
        departures.push(Instant::now());
        ids.push(publish(&mut sender).await?);
    }
    let arrivals = sink.collect(&ids).await?;
    Ok(arrivals.into_iter().zip(departures).map(|(came, left)| came - left).collect())
}

async fn publish(sender: &mut Sender) -> Result<Id> {
    timeout(PATIENCE, sender.send()).await??.context("publishing got a 503")
}
