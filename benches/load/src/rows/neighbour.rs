//! A healthy neighbour, and how long its events take beside others.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::time::{interval, timeout};

use crate::bench::{Bench, PATIENCE, Samples};
use crate::generator::{Route, Sender};
use crate::report::{Line, Target, percentile};
use crate::sink::Sink;

/// Twenty events a second.
pub(super) const PACE: Duration = Duration::from_millis(50);
/// Hanging calls time out together after 10 s, and a sample must span that moment.
pub(super) const WINDOW: Duration = Duration::from_secs(11);
const ALLOWANCE_MS: f64 = 50.0;

#[derive(Debug)]
pub(super) struct Sample {
    pub(super) p99_ms: f64,
    /// Of the whole machine, so that Postgres and the neighbours' own calls count too.
    pub(super) cpu_ms_each: f64,
}

/// Times events from their departure to their arrival at the sink.
pub(super) async fn watch(route: Route, sink: &Sink, length: Duration) -> Result<Sample> {
    let (mut sender, cpu_before) = (Sender::connect(route).await?, busy_ms()?);
    let (mut ids, mut departures) = (Vec::new(), Vec::new());
    let (start, mut pace) = (Instant::now(), interval(PACE));
    while start.elapsed() < length {
        // From when it should have left, so that a slow answer cannot hide the events behind it.
        departures.push(pace.tick().await.into_std());
        ids.push(timeout(PATIENCE, sender.send()).await??.context("the neighbour got a 503")?);
    }
    let arrivals = sink.collect(&ids).await?;
    let mut delays = Vec::from_iter(arrivals.into_iter().zip(departures).map(|(b, a)| b - a));
    let cpu_ms_each = (busy_ms()? - cpu_before) / ids.len() as f64;
    Ok(Sample { p99_ms: percentile(&mut delays, 99)?, cpu_ms_each })
}

pub(super) fn report<C: Copy + PartialEq>(
    bench: &Bench,
    work: String,
    samples: &Samples<C, Sample>,
    [beside, alone]: [C; 2],
) {
    let p99 = |company| samples.figure(company, "ms", |sample| sample.p99_ms);
    let bound = (2.0 * p99(alone).median() + ALLOWANCE_MS).round();
    let work = format!("{work} (alone: {})", p99(alone));
    bench.report(Line::new(work, p99(beside)).target(Target::AtMost(bound)));
}

/// The time that all cores have worked since the machine started. Linux counts it in 10 ms.
fn busy_ms() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/stat").context("read Linux's /proc/stat")?;
    let user_nice_and_system = stat.split_whitespace().skip(1).take(3);
    Ok(10.0 * user_nice_and_system.map(str::parse::<f64>).sum::<Result<f64, _>>()?)
}
