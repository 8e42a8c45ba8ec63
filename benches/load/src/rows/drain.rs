//! Draining a backlog with an empty handler, and the parts that all draining rows share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::timeout;
use webhook_kit::Worker;
use webhook_kit::store::Inbox;
use webhook_testkit::TestEvent;

use crate::bench::{Bench, PATIENCE};
use crate::database::{Database, Engine, Kind};
use crate::events::{SOURCE, event};
use crate::programs::figure_from;
use crate::report::{Line, Target, number};

pub(super) const EVENTS: usize = 50_000;
const FILL_BATCH: usize = 1000;
/// Each with the targets for 500 at once and for our defaults.
const PEERS: [(&str, Option<[f64; 2]>); 2] =
    [("graphile_worker", Some([1.25, 0.8])), ("riverqueue", None)];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Concurrency {
    Default,
    FiveHundred,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Queue {
    Ours(Concurrency),
    Peer(&'static str),
}

pub(super) async fn run(bench: &Bench) -> Result<()> {
    let (engine, count) = (Engine::start(Kind::Postgres), bench.options.scaled(EVENTS));
    let (tuned, default) =
        (Queue::Ours(Concurrency::FiveHundred), Queue::Ours(Concurrency::Default));
    let peers: &[_] = if bench.options.no_peers { &[] } else { &PEERS };
    let mut contenders = vec![tuned, default];
    contenders.extend(peers.iter().map(|(name, _)| Queue::Peer(name)));

    let measure = async |queue| {
        let database = engine.database().await?;
        match queue {
            Queue::Ours(concurrency) => {
                let store = database.store().await?;
                fill(&store, count, |_| event(SOURCE)).await?;
                database.run("ANALYZE").await?;
                per_second(empty_worker(&store, concurrency), &database, count, 0).await
            }
            Queue::Peer(name) => {
                figure_from(&bench.programs.peers, &[name, database.url(), &count.to_string()])
                    .await
            }
        }
    };
    let samples = bench.alternate(&contenders, measure).await?;

    let work = format!("Drain {}, empty handler", number(count as f64));
    for (index, (ours, how)) in
        [(tuned, "500 at once"), (default, "default settings")].into_iter().enumerate()
    {
        let line = || Line::new(format_args!("{work}, {how}"), samples.of(ours, "/s"));
        for &(name, targets) in peers {
            let line = line().beside(format_args!("`{name}`"), samples.of(Queue::Peer(name), "/s"));
            bench.report(line.target(targets.map(|targets| Target::AtLeast(targets[index]))));
        }
        if peers.is_empty() {
            bench.report(line());
        }
    }
    Ok(())
}

/// A worker whose handler does nothing.
pub(super) fn empty_worker<S: Inbox + ?Sized>(
    store: &Arc<S>,
    concurrency: Concurrency,
) -> Worker<Arc<S>> {
    let worker = Worker::new(Arc::clone(store)).on(SOURCE, async |_| Ok(()));
    match concurrency {
        Concurrency::Default => worker,
        Concurrency::FiveHundred => worker.concurrency(500),
    }
}

pub(super) async fn fill(
    store: &impl Inbox,
    count: usize,
    make: impl Fn(usize) -> TestEvent,
) -> Result<()> {
    for first in (0..count).step_by(FILL_BATCH) {
        let numbers = first..count.min(first + FILL_BATCH);
        store.accept(&Vec::from_iter(numbers.map(|number| make(number).arrival()))).await?;
    }
    Ok(())
}

/// Times a worker from its start until the store holds the `count` events after that sequence as
/// done.
pub(super) async fn per_second(
    worker: Worker<impl Inbox>,
    database: &Database,
    count: usize,
    after: i64,
) -> Result<f64> {
    let start = Instant::now();
    // One object's events run one at a time, at a few milliseconds each.
    let patience = PATIENCE + Duration::from_millis(10) * u32::try_from(count)?;
    let working = tokio::spawn(async move { timeout(patience, worker.run_until_idle()).await });
    working.await?.context("the worker did not finish")??;
    let seconds = start.elapsed().as_secs_f64();

    let outcomes = format!("SELECT count(*) FROM {{kit}}inbox_outcomes WHERE sequence > {after}");
    let done = database.number(&format!("{outcomes} AND state = 'done'")).await?;
    ensure!(done == count as i64, "{done} of {count} events are done");
    Ok(count as f64 / seconds)
}
