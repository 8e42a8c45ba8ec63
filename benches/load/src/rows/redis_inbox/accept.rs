use anyhow::{Result, ensure};
use webhook_kit::RedisStore;
use webhook_kit::store::{Inbox, InboxFilter, Tenants};
use webhook_testkit::servers::Redis;

use crate::baseline::STREAM;
use crate::bench::Bench;
use crate::database::{Engine, Kind};
use crate::generator::flood;
use crate::report::{Line, Target};
use crate::rows::accept::{self, CONNECTIONS};
use crate::server::{Server, Setup};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Receiver {
    Ours,
    HandWritten,
    PostgresBaseline,
}

pub(crate) async fn run(bench: &Bench) -> Result<()> {
    let postgres = Engine::start(Kind::Postgres);
    let measure = async |receiver| {
        if receiver != Receiver::PostgresBaseline {
            return on_redis(bench, receiver).await;
        }
        let database = postgres.database().await?;
        let sample = accept::measure(bench, accept::Receiver::Baseline, &database, CONNECTIONS);
        Ok(sample.await?.per_second)
    };
    let all = [Receiver::Ours, Receiver::HandWritten, Receiver::PostgresBaseline];
    let samples = bench.alternate(&all, measure).await?;
    for (other, name, times) in
        [(all[2], "baseline on Postgres", 4.0), (all[1], "baseline on Redis", 1.0)]
    {
        let line = Line::new(
            format!("Accept, {CONNECTIONS} connections, Redis"),
            samples.of(all[0], "/s"),
        );
        bench.report(line.beside(name, samples.of(other, "/s")).target(Target::AtLeast(times)));
    }
    Ok(())
}

/// Floods a new server, kills it and Redis, and counts what is left.
async fn on_redis(bench: &Bench, receiver: Receiver) -> Result<f64> {
    let redis = Redis::builder().durable().start();
    let server = match receiver {
        Receiver::Ours => Server::ours_at(bench, redis.url(), Setup::default()).await?,
        _ => Server::baseline_at(redis.url()).await?,
    };
    let flood = flood(server.receiver()?, CONNECTIONS, bench.options.sample_length()).await?;
    drop(server);
    redis.restart();
    let stored: u64 = match receiver {
        Receiver::Ours => {
            let store = RedisStore::connect(redis.url()).await?;
            store.count_events(&InboxFilter::new(Tenants::All), u64::MAX).await?
        }
        _ => redis.command(&["XLEN", STREAM]).parse()?,
    };
    let (acknowledged, sent) = (flood.acknowledged.len(), flood.acknowledged.len() + flood.refused);
    ensure!(
        (acknowledged..=sent).contains(&(stored as usize)),
        "{stored} of {acknowledged} are stored"
    );
    Ok(flood.per_second())
}
