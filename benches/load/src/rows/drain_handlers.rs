//! Draining with a transaction for each event, and in order.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use sqlx::{Connection, PgConnection};
use tokio::task::JoinSet;
use tokio::time::timeout;
use webhook_kit::receive::Version;
use webhook_kit::{PostgresStore, Worker};

use super::accept::{self, Receiver};
use super::drain::{self, Concurrency, EVENTS, empty_worker};
use crate::bench::{Bench, PATIENCE};
use crate::database::{Database, Engine, Kind};
use crate::events::{self, SOURCE, event};
use crate::report::{Line, Target, number};

const OBJECTS: usize = 1000;
const EVENTS_OF_ONE_OBJECT: usize = 100_000;
/// The size of sqlx's default pool, and as many transactions as the store opens by default.
const DEFAULT_CONNECTIONS: usize = 10;
const MANY_CONNECTIONS: usize = 64;

const LEDGER: &str = "CREATE TABLE ledger (event_id text PRIMARY KEY, size integer NOT NULL)";
const WRITE_ONE_ROW: &str = "INSERT INTO ledger VALUES ($1, $2)";

const JOBS: &str = "
    CREATE TABLE jobs (
        sequence bigserial PRIMARY KEY,
        event_id text NOT NULL UNIQUE,
        payload bytea NOT NULL,
        done boolean NOT NULL DEFAULT false);
    CREATE INDEX ON jobs (sequence) WHERE NOT done";
const ADD_JOBS: &str = "
    INSERT INTO jobs (event_id, payload)
    SELECT 'evt_' || md5(random()::text), $1 FROM generate_series(1, $2)";
const TAKE_JOB: &str = "
    UPDATE jobs SET done = true
    WHERE sequence = (
        SELECT sequence FROM jobs WHERE NOT done ORDER BY sequence LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING event_id, payload";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Work {
    /// With so many connections, as has the next.
    Transactional(usize),
    HandWritten(usize),
    Ordered(Concurrency),
}

pub(super) async fn run(bench: &Bench) -> Result<()> {
    let (engine, count) = (Engine::start(Kind::Postgres), bench.options.scaled(EVENTS));
    let [tuned, default] = [Concurrency::FiveHundred, Concurrency::Default].map(Work::Ordered);
    let measure = async |work| {
        let database = engine.database().await?;
        match work {
            Work::Transactional(connections) => {
                with_ledger(&database, count, transactional(&database, count, connections)).await
            }
            Work::HandWritten(connections) => {
                with_ledger(&database, count, hand_written(&database, count, connections)).await
            }
            Work::Ordered(concurrency) => ordered(&database, count, OBJECTS, concurrency).await,
        }
    };
    let [many, few] = [MANY_CONNECTIONS, DEFAULT_CONNECTIONS].map(Work::Transactional);
    let loops = [MANY_CONNECTIONS, DEFAULT_CONNECTIONS].map(Work::HandWritten);
    let contenders = [many, loops[0], few, loops[1], tuned, default];
    let samples = bench.alternate(&contenders, measure).await?;
    let [wide, narrow] = loops.map(|work| samples.of(work, "/s"));
    let (connections, best_loop) = match wide.median() > narrow.median() {
        true => (MANY_CONNECTIONS, wide),
        false => (DEFAULT_CONNECTIONS, narrow),
    };

    let one_row = "one row in a transaction";
    let ordered = format!("empty handler, ordered over {} objects", number(OBJECTS as f64));
    for (work, how, target) in [
        (many, format!("{one_row}, {MANY_CONNECTIONS} at once"), None),
        (few, format!("{one_row}, default settings"), Some(Target::AtLeast(1.0))),
        (tuned, format!("{ordered}, 500 at once"), None),
        (default, format!("{ordered}, default settings"), None),
    ] {
        let name = format!("Drain {}, {how}", number(count as f64));
        let line = Line::new(name, samples.of(work, "/s")).target(target);
        bench.report(
            line.beside(format_args!("{connections} hand-written loops"), best_loop.clone()),
        );
    }
    Ok(())
}

pub(super) async fn one_object(bench: &Bench) -> Result<()> {
    let (engine, count) =
        (Engine::start(Kind::Postgres), bench.options.scaled(EVENTS_OF_ONE_OBJECT));
    let measure = async |is_drain| {
        let database = engine.database().await?;
        match is_drain {
            true => ordered(&database, count, 1, Concurrency::Default).await,
            false => Ok(accept::measure(bench, Receiver::Ours, &database, 1).await?.per_second),
        }
    };
    let samples = bench.alternate(&[true, false], measure).await?;
    let name = format!("Drain {} events of one ordered object", number(count as f64));
    let line = Line::new(name, samples.of(true, "/s")).target(Target::AtLeast(0.25));
    bench.report(line.beside("accepts on one connection", samples.of(false, "/s")));
    Ok(())
}

async fn with_ledger(
    database: &Database,
    count: usize,
    drain: impl Future<Output = Result<f64>>,
) -> Result<f64> {
    database.run(LEDGER).await?;
    let per_second = drain.await?;
    let written = database.number("SELECT count(*) FROM ledger").await?;
    ensure!(written == count as i64, "{count} events wrote {written} rows");
    Ok(per_second)
}

async fn write_one_row(tx: &mut PgConnection, id: &str, payload: &[u8]) -> sqlx::Result<()> {
    sqlx::query(WRITE_ONE_ROW).bind(id).bind(payload.len() as i32).execute(tx).await.map(drop)
}

async fn transactional(database: &Database, count: usize, connections: usize) -> Result<f64> {
    let store = PostgresStore::builder().max_transactions(connections);
    let store = store.connect(database.url()).await?;
    store.migrate().await?;
    drain::fill(&store, count, |_| event(SOURCE)).await?;
    database.run("ANALYZE").await?;
    let worker = Worker::new(store).on_in_transaction(SOURCE, async move |event, tx| {
        Ok(write_one_row(tx, event.event_id().unwrap_or_default(), event.payload()).await?)
    });
    drain::per_second(worker, database, count, 0).await
}

/// Versions rise, so an event that ran out of turn would leave another stale, and fail the check.
async fn ordered(
    database: &Database,
    count: usize,
    objects: usize,
    concurrency: Concurrency,
) -> Result<f64> {
    let store = Arc::new(database.postgres_store().await?);
    let make = |number: usize| {
        event(SOURCE).object((number % objects).to_string(), Some(Version::from(number as u64)))
    };
    drain::fill(&store, count, make).await?;
    database.run("ANALYZE").await?;
    drain::per_second(empty_worker(&store, concurrency), database, count, 0).await
}

async fn hand_written(database: &Database, count: usize, connections: usize) -> Result<f64> {
    database.run(JOBS).await?;
    let mut filler = PgConnection::connect(database.url()).await?;
    sqlx::query(ADD_JOBS).bind(events::payload()).bind(count as i64).execute(&mut filler).await?;
    database.run("ANALYZE").await?;

    let start = Instant::now();
    let loops = JoinSet::from_iter((0..connections).map(|_| take_jobs(database.url().to_owned())));
    let ends = timeout(PATIENCE, loops.join_all()).await.context("the loops did not finish")?;
    ends.into_iter().collect::<Result<(), _>>()?;
    Ok(count as f64 / start.elapsed().as_secs_f64())
}

/// It keeps its connection, which is faster than going back to a pool for each job.
async fn take_jobs(url: String) -> sqlx::Result<()> {
    let mut connection = PgConnection::connect(&url).await?;
    loop {
        let mut tx = connection.begin().await?;
        let job: Option<(String, Vec<u8>)> =
            sqlx::query_as(TAKE_JOB).fetch_optional(&mut *tx).await?;
        let Some((id, payload)) = job else { return Ok(()) };
        write_one_row(&mut tx, &id, &payload).await?;
        tx.commit().await?;
    }
}
