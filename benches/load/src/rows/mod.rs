//! One module for each row of the table, or for a few that share their set-up.

mod accept;
mod arrival;
mod backlog;
mod browse;
mod deliver;
mod drain;
mod drain_handlers;
mod fan_out;
mod idle;
mod memory;
mod neighbour;
mod paced;
mod publish;
mod redis;
mod redis_inbox;
mod snapshot;
mod sources;
mod tenants;
pub(crate) mod verify;
mod wake;

use anyhow::{Context, Result};

use crate::bench::Bench;
use crate::database::Kind;
use crate::row::Row;

pub(crate) async fn run(row: Row, bench: &Bench) -> Result<()> {
    match row {
        Row::Verify => verify::run(bench).await,
        Row::Accept => on_each_store(bench, accept::over_many).await,
        Row::AcceptOne => on_each_store(bench, accept::over_one).await,
        Row::Drain => drain::run(bench).await,
        Row::DrainHandlers => drain_handlers::run(bench).await,
        Row::OneObject => drain_handlers::one_object(bench).await,
        Row::Redis => redis::run(bench).await,
        Row::RedisAccept => redis_inbox::accept::run(bench).await,
        Row::RedisDrain => redis_inbox::drain::run(bench).await,
        Row::RedisShards => redis_inbox::shards::run(bench).await,
        Row::RedisBacklog => redis_inbox::backlog::run(bench).await,
        Row::Deliver => deliver::run(bench).await,
        Row::Arrival => arrival::run(bench).await,
        Row::Svix => on_each_store(bench, publish::run).await,
        Row::Wake => on_each_store(bench, wake::run).await,
        Row::Sources => on_each_store(bench, sources::run).await,
        Row::Tenants => on_each_store(bench, tenants::run).await,
        Row::FanOut => on_each_store(bench, fan_out::run).await,
        Row::Paced => on_each_store(bench, paced::run).await,
        Row::Snapshot => snapshot::run(bench).await,
        Row::Backlog => on_each_store(bench, backlog::run).await,
        Row::Browse => on_each_store(bench, browse::run).await,
        Row::Idle => idle::run(bench).await,
        Row::Memory => memory::run(bench).await,
    }
}

async fn on_each_store(bench: &Bench, run: impl AsyncFn(&Bench, Kind) -> Result<()>) -> Result<()> {
    for kind in bench.options.stores() {
        bench.progress(format_args!("on {kind}"));
        run(bench, kind).await.context(kind)?;
    }
    Ok(())
}
