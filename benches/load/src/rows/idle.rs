//! A server that forwards and delivers, with nothing to do.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio::time::sleep;
use webhook_testkit::servers::Postgres;

use crate::bench::Bench;
use crate::database::{Database, Engine, Kind};
use crate::events::EVENT_TYPE;
use crate::report::{Figure, Line, Target};
use crate::server::{Server, Setup};
use crate::sink::{Manner, Sink};

/// The slowest of the server's timers, which prunes, fires once in this time.
const WINDOW: Duration = Duration::from_secs(60);
const START_UP: Duration = Duration::from_secs(2);

const QUERIES: &str = "
    SELECT coalesce(sum(calls), 0)::bigint FROM pg_stat_statements
    WHERE query NOT LIKE '%pg_stat_statements%'";

pub(super) async fn run(bench: &Bench) -> Result<()> {
    // Idle servers do not disturb each other, so both stores share the wait.
    let stores = bench.options.stores().into_iter();
    let lines = try_join_all(stores.map(|kind| watch(bench, kind))).await?;
    lines.into_iter().flatten().for_each(|line| bench.report(line));
    Ok(())
}

async fn watch(bench: &Bench, kind: Kind) -> Result<Vec<Line>> {
    let (database, sink) = (counting_database(kind).await?, Sink::start(Manner::Answers)?);
    let setup = Setup { forward_to: Some(&sink), delivers: true, ..Setup::default() };
    let server = Server::ours(bench, &database, setup).await?;
    server.admin()?.subscribe(&sink.url(), EVENT_TYPE).await?;
    sleep(START_UP).await;

    let queries = async || match kind {
        Kind::Postgres => database.number(QUERIES).await.map(Some),
        Kind::Sqlite => Ok(None),
    };
    let window = bench.options.scaled_length(WINDOW);
    bench.progress(format_args!("watching a server on {kind} for {window:?}"));
    let (earlier_queries, earlier_cpu, start) =
        (queries().await?, server.cpu_time()?, Instant::now());
    sleep(window).await;
    let (cpu, elapsed) = (server.cpu_time()? - earlier_cpu, start.elapsed());

    let share = Figure::new([100.0 * cpu.div_duration_f64(elapsed)], "% of a core");
    let mut lines = vec![Line::new(format_args!("Idle, {kind}"), share).target(Target::Under(1.0))];
    if let Some((now, earlier)) = queries().await?.zip(earlier_queries) {
        let rate = Figure::new([(now - earlier) as f64 / elapsed.as_secs_f64()], "queries/s");
        lines.push(Line::new(format_args!("Idle, {kind}"), rate).target(Target::AtMost(5.0)));
    }
    Ok(lines)
}

async fn counting_database(kind: Kind) -> Result<Database> {
    if kind == Kind::Sqlite {
        return Engine::Sqlite.database().await;
    }
    let server = Postgres::start_with(&[("shared_preload_libraries", "pg_stat_statements")]);
    let database = Engine::Postgres(Rc::new(server)).database().await?;
    database.run("CREATE EXTENSION pg_stat_statements").await?;
    Ok(database)
}
