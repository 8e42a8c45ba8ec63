use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use redis::aio::MultiplexedConnection;
use tokio::task::JoinSet;
use tokio::time::timeout;
use webhook_kit::store::{Claim, DedupStore, Fenced, Token};
use webhook_kit::{Key, RedisStore};
use webhook_testkit::servers::Redis;

use crate::baseline::connect_to_redis;
use crate::bench::{Bench, PATIENCE};
use crate::report::{Line, Target};

const TASKS: usize = 64;
const LEASE_MS: u64 = 30_000;
const RETENTION_MS: u64 = 3_600_000;
/// A link to the store's own script.
const COMPLETE: &str = include_str!("complete.lua");

#[derive(Debug, Clone, Copy, PartialEq)]
enum Contender {
    Ours,
    Bare,
}

#[derive(Clone)]
enum Client {
    Ours(RedisStore),
    Bare(MultiplexedConnection),
}

pub(super) async fn run(bench: &Bench) -> Result<()> {
    // With no log to wait for, the client's own cost shows most.
    for (keeps_log, durability) in [("yes", "`appendfsync always`"), ("no", "no persistence")] {
        let settings = Redis::builder().setting("appendonly", keeps_log);
        let settings = settings.setting("appendfsync", "always");
        let on_new_server = async |who| measure(&settings.start(), who, bench).await;
        let samples = bench.alternate(&[Contender::Ours, Contender::Bare], on_new_server).await?;
        let work = format!("Claim and complete, {TASKS} tasks, Redis, {durability}");
        let line = Line::new(work, samples.of(Contender::Ours, "/s")).target(Target::AtLeast(0.8));
        bench.report(line.beside("bare `redis` crate", samples.of(Contender::Bare, "/s")));
    }
    Ok(())
}

async fn measure(server: &Redis, contender: Contender, bench: &Bench) -> Result<f64> {
    let client = match contender {
        Contender::Ours => Client::Ours(RedisStore::connect(server.url()).await?),
        Contender::Bare => Client::Bare(connect_to_redis(server.url()).await?),
    };
    let (start, length) = (Instant::now(), bench.options.sample_length());
    let tasks = JoinSet::from_iter((0..TASKS).map(|_| client.clone().repeat(start + length)));
    let counts = timeout(length + PATIENCE, tasks.join_all()).await.context("Redis stalled")?;
    let seconds = start.elapsed().as_secs_f64();

    let completed = counts.into_iter().sum::<Result<u64>>()?;
    let stored: u64 = server.command(&["DBSIZE"]).trim().parse()?;
    ensure!(stored == completed, "{completed} keys were completed, but Redis holds {stored}");
    Ok(completed as f64 / seconds)
}

impl Client {
    async fn repeat(mut self, until: Instant) -> Result<u64> {
        let mut completed = 0;
        while Instant::now() < until {
            let token = fastrand::u128(..).to_le_bytes();
            let succeeded = self.claim_and_complete(Key::custom([token]), token).await?;
            ensure!(succeeded, "a new key was not claimed and completed");
            completed += 1;
        }
        Ok(completed)
    }

    async fn claim_and_complete(&mut self, key: Key, token: [u8; 16]) -> Result<bool> {
        match self {
            Self::Ours(store) => {
                let token = Token::new(token);
                let claim = store.claim(key, token, Duration::from_millis(LEASE_MS)).await?;
                let end = store.complete(key, token, Duration::from_millis(RETENTION_MS)).await?;
                Ok(claim == Claim::Claimed && end == Fenced::Applied)
            }
            Self::Bare(connection) => {
                let name = format!("webhook:{key}");
                let [held, done] = [b"h", b"d"].map(|state| [&state[..], &token].concat());
                let mut set = redis::cmd("SET");
                set.arg(&name).arg(&held).arg(&["NX", "GET", "PX"]).arg(LEASE_MS);
                let earlier: Option<Vec<u8>> = set.query_async(connection).await?;
                let mut eval = redis::cmd("EVAL");
                eval.arg(COMPLETE).arg(1).arg(&name).arg(&held).arg(&done).arg(RETENTION_MS);
                Ok(eval.query_async::<bool>(connection).await? && earlier.is_none())
            }
        }
    }
}
