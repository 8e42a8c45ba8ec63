//! Speed, memory and the length of scripts with a million pending events and five million keys.

use std::time::Duration;

use anyhow::Result;
use webhook_kit::store::{
    Erasure, EventState, Expired, Inbox, InboxFilter, Page, Retention, Tenants,
};
use webhook_kit::{RedisStore, SourceName, Tenant};
use webhook_testkit::servers::Redis;

use super::{accept, drain, info, prune};
use crate::bench::Bench;
use crate::events::{NOISY, SOURCE, event};
use crate::report::{Figure, Line, Target, number};
use crate::rows::drain::{Concurrency, fill};

const PENDING: usize = 1_000_000;
const KEYS_FOR_EACH: usize = 5;
const SAMPLE: usize = 30_000;

struct Filled {
    server: Redis,
    store: RedisStore,
    /// Bytes of `used_memory` for each.
    event_size: f64,
    key_size: f64,
}

pub(crate) async fn run(bench: &Bench) -> Result<()> {
    let (pending, count) = (bench.options.scaled(PENDING), bench.options.scaled(SAMPLE));
    let (tenth, whole) = (filled(pending.div_ceil(10)).await?, filled(pending).await?);
    bench.progress("the stores are filled");
    whole.server.command(&[
        "CONFIG",
        "SET",
        "slowlog-log-slower-than",
        "500",
        "slowlog-max-len",
        "100000",
    ]);
    whole.server.command(&["SLOWLOG", "RESET"]);
    let measure = async |is_whole: bool| {
        let store = if is_whole { &whole.store } else { &tenth.store };
        let rates =
            [accept(store, count).await?, drain(store, count, Concurrency::FiveHundred).await?];
        prune(store).await.map(|()| rates)
    };
    let samples = bench.alternate(&[true, false], measure).await?;
    look_after(&whole.store).await?;

    let [events, keys] = [pending, pending * KEYS_FOR_EACH].map(|count| number(count as f64));
    let size = format!("{events} pending events and {keys} keys, Redis");
    for (step, work) in ["Accept", "Drain"].into_iter().enumerate() {
        let rate = |is_whole| samples.figure(is_whole, "/s", |rates| rates[step]);
        let line = Line::new(format!("{work}, {size}"), rate(true)).target(Target::AtLeast(0.7));
        bench.report(line.beside("a tenth of each", rate(false)));
    }
    let mut scripts = slow_scripts(&whole.server).await?;
    scripts.sort_by(|a, b| b.total_cmp(a));
    bench.progress(format_args!(
        "the slowest scripts, in ms: {:?}",
        &scripts[..scripts.len().min(20)]
    ));
    let slowest = Figure::new([scripts.first().copied().unwrap_or(0.0)], "ms");
    bench.report(
        Line::new(format!("The slowest script, {size}"), slowest).target(Target::AtMost(10.0)),
    );
    for (what, bytes) in [("a pending event of 1 KiB", whole.event_size), ("a key", whole.key_size)]
    {
        bench.report(Line::new(
            format!("Redis's memory for {what}"),
            Figure::new([bytes.round()], "bytes"),
        ));
    }
    Ok(())
}

/// The pending events are another source's, so that a sample drains only what it has accepted.
async fn filled(pending: usize) -> Result<Filled> {
    // A rewrite of the AOF would fall into some samples and not into others.
    let server = Redis::builder().durable().setting("auto-aof-rewrite-percentage", "0").start();
    let (store, mut connection) =
        (RedisStore::connect(server.url()).await?, connection(&server).await?);
    let empty = info(&server, "used_memory")?;
    fill(&store, pending, |_| event(NOISY)).await?;
    let with_events = info(&server, "used_memory")?;
    let calls = (pending * KEYS_FOR_EACH).div_ceil(1_024);
    for seed in 0..calls {
        let keys = ["known", "index"].map(|name| format!("webhook:dedup:inbox:{name}"));
        let mut eval = redis::cmd("EVAL");
        eval.arg(include_str!("remember.lua")).arg(2).arg(&keys).arg(NOISY).arg(seed);
        eval.exec_async(&mut connection).await?;
    }
    let key_size = (info(&server, "used_memory")? - with_events) / (calls * 1_024) as f64;
    Ok(Filled { event_size: (with_events - empty) / pending as f64, key_size, server, store })
}

/// What pages and the housekeeper do, so that their scripts are timed too.
async fn look_after(store: &RedisStore) -> Result<()> {
    fill(store, 1_000, |_| event(SOURCE).tenant("leaving")).await?;
    drain(store, 1_000, Concurrency::FiveHundred).await?;
    let all = InboxFilter::new(Tenants::All);
    store.list_events(&all, Page::first(Page::MAX_LIMIT)).await?;
    store
        .count_events(
            &InboxFilter { event_type: Some(crate::events::EVENT_TYPE.into()), ..all.clone() },
            10_000,
        )
        .await?;
    store.summary(u64::MAX).await?;
    store.source_states(u64::MAX).await?;
    store.replay_events(&InboxFilter { state: Some(EventState::Done), ..all }).await?;
    store.erase(&Erasure::Tenant(Tenant::new("leaving")?)).await?;
    let keys = Expired::Events {
        source: SourceName::new(SOURCE)?,
        age: Duration::ZERO,
        keeps_keys: false,
    };
    while store.prune(&keys, 500).await? > 0 {}
    Ok(())
}

/// In milliseconds, by the wall clock.
async fn slow_scripts(server: &Redis) -> Result<Vec<f64>> {
    let mut connection = connection(server).await?;
    let log: Vec<Vec<redis::Value>> =
        redis::cmd("SLOWLOG").arg("GET").arg(-1).query_async(&mut connection).await?;
    let micros = log.iter().map(|entry| redis::from_redis_value_ref::<f64>(&entry[2]));
    Ok(micros.map(|micros| micros.map(|it| it / 1e3)).collect::<Result<_, _>>()?)
}

async fn connection(server: &Redis) -> Result<redis::aio::MultiplexedConnection> {
    crate::baseline::connect_to_redis(server.url()).await
}
