//! apalis on Redis, draining a backlog with an empty handler. It is timed as the Postgres queues are.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use apalis::prelude::*;
use apalis_redis::{Config, RedisStorage};
use serde::{Deserialize, Serialize};

use crate::workload::{self, KIB};

const CONCURRENCY: usize = 500;
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const INSERT_BATCH: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(120);

static HANDLED: AtomicUsize = AtomicUsize::new(0);

#[derive(Deserialize, Serialize)]
struct Event {
    id: String,
    body: String,
}

async fn handle(_: Event) -> Result<(), BoxDynError> {
    HANDLED.fetch_add(1, Ordering::Relaxed);
    Ok(())
}

pub async fn apalis(url: &str, count: usize) -> Result<f64> {
    // The driver's default of half a second is too short for its large scripts on a busy machine.
    let patient = redis::aio::ConnectionManagerConfig::new().set_response_timeout(Some(PATIENCE));
    let mut connection =
        redis::Client::open(url)?.get_connection_manager_with_config(patient).await?;
    let config = Config::default().batch_size(CONCURRENCY);
    let done = redis::cmd("SCARD").arg(config.done_jobs_set()).take();
    let mut storage = RedisStorage::new(connection.clone()).with_config(config);

    let body = String::from_iter((0..KIB - 55).map(|_| fastrand::alphanumeric()));
    for first in (0..count).step_by(INSERT_BATCH) {
        let event = |_| Event { id: workload::random_id(), body: body.clone() };
        storage.push_bulk((first..count.min(first + INSERT_BATCH)).map(event).collect()).await?;
    }

    let start = Instant::now();
    let backend = storage.poll_with_interval(POLL_INTERVAL);
    let worker = WorkerBuilder::new("bench").backend(backend).concurrency(CONCURRENCY);
    tokio::spawn(worker.build(handle).run());
    while HANDLED.load(Ordering::Relaxed) < count
        || done.query_async::<usize>(&mut connection).await? < count
    {
        ensure!(start.elapsed() < PATIENCE, "the jobs were not finished in {PATIENCE:?}");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    Ok(count as f64 / start.elapsed().as_secs_f64())
}
