//! From the acknowledgement to the start of the handler, in one process that is otherwise idle.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use webhook_kit::{Intake, Worker};

use crate::baseline;
use crate::bench::{Bench, PATIENCE};
use crate::database::{Database, Engine, Kind, Pool, on_either};
use crate::events::{self, SOURCE, event};
use crate::report::{Line, Target, percentile};
use crate::workload;

/// Long enough for the last event to be settled, and the worker to be waiting again.
const PAUSE: Duration = Duration::from_millis(4);
const WARM_UP: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Delay {
    HandlerP99,
    CommitMedian,
}

pub(super) async fn run(bench: &Bench, kind: Kind) -> Result<()> {
    let (engine, length) = (Engine::start(kind), bench.options.sample_length());
    let measure = async |delay| {
        let database = engine.database().await?;
        match delay {
            Delay::HandlerP99 => percentile(&mut until_handled(&database, length).await?, 99),
            Delay::CommitMedian => percentile(&mut commits(&database, length / 3).await?, 50),
        }
    };
    let samples = bench.alternate(&[Delay::HandlerP99, Delay::CommitMedian], measure).await?;
    let work = format!("Acknowledgement to handler, p99, {kind}");
    let line = Line::new(work, samples.of(Delay::HandlerP99, "ms")).target(Target::Under(5.0));
    bench.report(line.beside("one commit, median", samples.of(Delay::CommitMedian, "ms")));
    Ok(())
}

async fn until_handled(database: &Database, length: Duration) -> Result<Vec<Duration>> {
    let store = database.store().await?;
    let (started, mut starts) = mpsc::unbounded_channel();
    let worker = Worker::new(Arc::clone(&store))
        .on(SOURCE, async move |_| Ok(started.send(Instant::now())?));
    let (stop, stopped) = oneshot::channel::<()>();
    let working = tokio::spawn(worker.run(stopped));

    // A receiver acknowledges from a task, so this does too.
    let intake = Intake::new(store);
    let one_event = async || {
        let intake = intake.clone();
        let accepting = tokio::spawn(async move {
            intake.accept(vec![event(SOURCE).arrival()]).await.map(|_| Instant::now())
        });
        let acknowledged = accepting.await??;
        let start = timeout(PATIENCE, starts.recv()).await?.context("the worker has ended")?;
        Ok(start.saturating_duration_since(acknowledged))
    };
    let delays = with_pauses(length, one_event).await;
    drop(stop);
    working.await??;
    delays
}

/// The baseline's `INSERT`, on a connection that is kept.
async fn commits(database: &Database, length: Duration) -> Result<Vec<Duration>> {
    database.run(baseline::table(database.kind())).await?;
    on_either!(Pool, &database.pool, pool => {
        let mut connection = pool.acquire().await?;
        with_pauses(length, async || {
            let (id, start) = (workload::random_id(), Instant::now());
            let insert = sqlx::query(baseline::INSERT).bind(id).bind(events::payload());
            insert.execute(&mut *connection).await?;
            Ok(start.elapsed())
        })
        .await
    })
}

async fn with_pauses(
    length: Duration,
    mut time: impl AsyncFnMut() -> Result<Duration>,
) -> Result<Vec<Duration>> {
    for _ in 0..WARM_UP {
        time().await?;
    }
    let (start, mut delays) = (Instant::now(), Vec::new());
    while start.elapsed() < length {
        sleep(PAUSE).await;
        delays.push(time().await?);
    }
    Ok(delays)
}
