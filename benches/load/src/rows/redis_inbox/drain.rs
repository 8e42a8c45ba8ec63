use anyhow::Result;
use webhook_kit::RedisStore;
use webhook_testkit::servers::Redis;

use crate::bench::Bench;
use crate::database::{Engine, Kind};
use crate::events::{SOURCE, event};
use crate::programs::figure_from;
use crate::report::{Line, Target, number};
use crate::rows::drain::{Concurrency, EVENTS, empty_worker, fill, per_second};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Queue {
    Redis(Concurrency),
    Postgres(Concurrency),
    Apalis,
}

pub(crate) async fn run(bench: &Bench) -> Result<()> {
    let (postgres, count) = (Engine::start(Kind::Postgres), bench.options.scaled(EVENTS));
    let measure = async |queue| match queue {
        Queue::Redis(concurrency) => {
            let redis = Redis::builder().durable().start();
            let store = RedisStore::connect(redis.url()).await?;
            fill(&store, count, |_| event(SOURCE)).await?;
            super::drain(&store, count, concurrency).await
        }
        Queue::Postgres(concurrency) => {
            let database = postgres.database().await?;
            let store = database.store().await?;
            fill(&store, count, |_| event(SOURCE)).await?;
            database.run("ANALYZE").await?;
            per_second(empty_worker(&store, concurrency), &database, count, 0).await
        }
        Queue::Apalis => {
            let redis = Redis::builder().durable().start();
            // Its cost for each job grows with its backlog, so it gets a tenth of ours.
            let count = count.div_ceil(10).to_string();
            figure_from(&bench.programs.peers, &["apalis", redis.url(), &count]).await
        }
    };
    let settings =
        [(Concurrency::FiveHundred, "500 at once"), (Concurrency::Default, "default settings")];
    let ours = settings.iter().flat_map(|(it, _)| [Queue::Redis(*it), Queue::Postgres(*it)]);
    let peer = (!bench.options.no_peers).then_some(Queue::Apalis);
    let samples = bench.alternate(&Vec::from_iter(ours.chain(peer)), measure).await?;

    let line = |(concurrency, how)| {
        let work = format!("Drain {}, empty handler, {how}, Redis", number(count as f64));
        Line::new(work, samples.of(Queue::Redis(concurrency), "/s"))
    };
    for setting in settings {
        let theirs = samples.of(Queue::Postgres(setting.0), "/s");
        bench.report(line(setting).beside("ours on Postgres", theirs).target(Target::AtLeast(1.0)));
    }
    if let Some(peer) = peer {
        bench.report(line(settings[0]).beside("`apalis-redis`", samples.of(peer, "/s")));
    }
    Ok(())
}
