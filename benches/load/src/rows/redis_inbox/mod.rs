//! Durable mode on Redis, with `appendfsync always`.

pub(super) mod accept;
pub(super) mod backlog;
pub(super) mod drain;
pub(super) mod shards;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::task::JoinSet;
use tokio::time::timeout;
use webhook_kit::store::{EventState, Expired, Inbox, InboxFilter, Retention, Tenants};
use webhook_kit::{Intake, RedisStore, SourceName};
use webhook_testkit::servers::Redis;

use super::accept::CONNECTIONS;
use super::drain::{Concurrency, empty_worker};
use crate::bench::PATIENCE;
use crate::events::{SOURCE, event};

/// One of the numbers that `INFO` shows.
fn info(server: &Redis, name: &str) -> Result<f64> {
    let all = server.command(&["INFO"]);
    let value = all.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    Ok(value.with_context(|| format!("INFO shows no {name}"))?.trim().parse()?)
}

/// Accepts events as a receiver with 64 busy connections does, less the HTTP. Answers with the rate.
async fn accept(store: &RedisStore, count: usize) -> Result<f64> {
    let (intake, next, start) =
        (Intake::new(store.clone()), Arc::new(AtomicUsize::new(0)), Instant::now());
    let send = |_| {
        let (intake, next) = (intake.clone(), Arc::clone(&next));
        async move {
            while next.fetch_add(1, Relaxed) < count {
                intake.accept(vec![event(SOURCE).arrival()]).await?;
            }
            anyhow::Ok(())
        }
    };
    let ends = timeout(PATIENCE, JoinSet::from_iter((0..CONNECTIONS).map(send)).join_all()).await;
    ends.context("Redis stalled")?.into_iter().collect::<Result<()>>()?;
    Ok(count as f64 / start.elapsed().as_secs_f64())
}

/// Times a worker from its start until the store holds `count` events as done. Answers with the rate.
async fn drain(store: &RedisStore, count: usize, concurrency: Concurrency) -> Result<f64> {
    let (worker, start) = (empty_worker(&Arc::new(store.clone()), concurrency), Instant::now());
    let working = tokio::spawn(async move { timeout(PATIENCE, worker.run_until_idle()).await });
    working.await?.context("the worker did not finish")??;
    let seconds = start.elapsed().as_secs_f64();
    let filter = InboxFilter { state: Some(EventState::Done), ..InboxFilter::new(Tenants::All) };
    let done = store.count_events(&filter, u64::MAX).await?;
    ensure!(done == count as u64, "{done} of {count} events are done");
    Ok(count as f64 / seconds)
}

/// Leaves only the keys of the done events, as the housekeeper does after an hour.
async fn prune(store: &RedisStore) -> Result<()> {
    let payloads = Expired::Payloads { source: SourceName::new(SOURCE)?, age: Duration::ZERO };
    while store.prune(&payloads, 500).await? > 0 {}
    Ok(())
}
