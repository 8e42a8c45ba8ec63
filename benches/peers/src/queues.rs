//! Other Postgres queues draining a backlog with an empty handler. As for ours, the clock runs
//! from the worker's start until the database holds every job as finished.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, RawJobSpec, TaskHandler, WorkerContext,
    WorkerOptions,
};
use riverqueue::migrate::PostgresMigrator;
use riverqueue::{Client, Job, JobArgs, QueueConfig, WorkContext, WorkOutcome, Workers};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;

use crate::workload::{self, KIB};

// These are from `benches/perf_test.rs` and `benches/common/mod.rs` in graphile_worker.
const CONNECTIONS: u32 = 100;
const CONCURRENCY: usize = 500;
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const COMPLETION_DELAY: Duration = Duration::from_millis(5);
const LOCAL_QUEUE: usize = 5000;

const INSERT_BATCH: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(120);

static HANDLED: AtomicUsize = AtomicUsize::new(0);

/// Two strings are the cheapest 1 KiB for a queue that must parse its jobs.
#[derive(Clone, Debug, Deserialize, JobArgs, Serialize)]
#[river(kind = "event")]
struct Event {
    id: String,
    body: String,
}

impl TaskHandler for Event {
    const IDENTIFIER: &'static str = "event";

    async fn run(self, _: WorkerContext) -> impl IntoTaskHandlerResult {
        HANDLED.fetch_add(1, Ordering::Relaxed);
    }
}

fn events(count: usize) -> Vec<Event> {
    let body = String::from_iter((0..KIB - 55).map(|_| fastrand::alphanumeric()));
    Vec::from_iter((0..count).map(|_| Event { id: workload::random_id(), body: body.clone() }))
}

pub async fn graphile(url: &str, count: usize) -> Result<f64> {
    let pool = PgPoolOptions::new().max_connections(CONNECTIONS).connect(url).await?;
    let worker = WorkerOptions::default()
        .database(pool.clone())
        .concurrency(CONCURRENCY)
        .poll_interval(POLL_INTERVAL)
        .complete_job_batch_delay(COMPLETION_DELAY)
        .local_queue(LocalQueueConfig::default().with_size(LOCAL_QUEUE))
        .define_job::<Event>()
        .init()
        .await?;
    for batch in events(count).chunks(INSERT_BATCH) {
        let job = |event| RawJobSpec {
            identifier: Event::IDENTIFIER.to_owned(),
            payload: serde_json::json!(event),
            spec: JobSpec::default(),
        };
        worker.create_utils().add_raw_jobs(&Vec::from_iter(batch.iter().map(job))).await?;
    }
    sqlx::raw_sql("ANALYZE").execute(&pool).await?;

    let start = Instant::now();
    tokio::spawn(async move { worker.run().await });
    rate(&pool, start, count, "SELECT FROM graphile_worker._private_jobs LIMIT 1").await
}

pub async fn river(url: &str, count: usize) -> Result<f64> {
    async fn handle(_: WorkContext, _: Job<Event>) -> Result<WorkOutcome, Infallible> {
        HANDLED.fetch_add(1, Ordering::Relaxed);
        Ok(WorkOutcome::Complete)
    }

    let pool = PgPoolOptions::new().max_connections(CONNECTIONS).connect(url).await?;
    PostgresMigrator::new(pool.clone()).migrate_up().await?;
    let mut workers = Workers::new();
    workers.add_fn(handle)?;
    // Its default cooldown of 100 ms would cap it at 5,000 jobs a second.
    let queue = QueueConfig::new(CONCURRENCY)
        .with_fetch_cooldown(riverqueue::FETCH_COOLDOWN_MIN)
        .with_fetch_poll_interval(POLL_INTERVAL);
    let client = Client::builder(pool.clone()).workers(workers).queue("default", queue).build()?;
    for batch in events(count).chunks(INSERT_BATCH) {
        client.insert_many(batch.to_vec()).await?;
    }
    sqlx::raw_sql("ANALYZE").execute(&pool).await?;

    let start = Instant::now();
    let _running = client.start()?;
    rate(&pool, start, count, "SELECT FROM river_job WHERE state = 'running' LIMIT 1").await
}

/// The database is asked only after the last handler, so that asking slows nothing down.
async fn rate(
    pool: &PgPool,
    start: Instant,
    count: usize,
    unfinished: &'static str,
) -> Result<f64> {
    while HANDLED.load(Ordering::Relaxed) < count
        || sqlx::query(unfinished).fetch_optional(pool).await?.is_some()
    {
        ensure!(start.elapsed() < PATIENCE, "the jobs were not finished in {PATIENCE:?}");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    Ok(count as f64 / start.elapsed().as_secs_f64())
}
