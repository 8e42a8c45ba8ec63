use anyhow::Result;
use tokio::runtime::Handle;
use webhook_kit::testkit::servers::{Proxy, Redis, RedisBuilder};

use super::inline;
use super::report::Report;
use crate::faults::{self, Fault, linger};
use crate::fleet::Fleet;
use crate::load::wait_until_none;
use crate::setup::{NODES, Plan};

fn durable_redis() -> RedisBuilder {
    Redis::builder().setting("appendonly", "yes").setting("appendfsync", "always")
}

pub(super) fn run_single(plan: &Plan, runtime: &Handle) -> Result<Report> {
    let redis = durable_redis().start();
    let proxies = [(); NODES].map(|()| Proxy::to_url(redis.url()));
    let mut faults = faults::on_processes();
    faults.extend(faults::on_connections(&proxies));
    faults.push(Fault::new("a restart of Redis", 8, |_, _| {
        redis.restart();
        Ok(())
    }));
    let fleet = Fleet::new(proxies.each_ref().map(Proxy::url), plan, runtime)?;
    inline::run(fleet, faults, plan, runtime)
}

pub(super) fn run_cluster(plan: &Plan, runtime: &Handle) -> Result<Report> {
    let cluster = durable_redis().setting("repl-diskless-sync-delay", "0").start_cluster();
    let replica = cluster.add_replica(&cluster.nodes()[0]);
    let mut pair = [&cluster.nodes()[0], &replica];
    let mut faults = faults::on_processes();
    faults.push(Fault::new("a cluster failover", 8, |_, _| {
        let [primary, replica] = pair;
        primary.kill();
        linger(500);
        replica.command(&["CLUSTER", "FAILOVER", "TAKEOVER"]);
        primary.restart();
        pair.reverse();
        let is_following = || primary.command(&["INFO"]).contains("master_link_status:up");
        wait_until_none(|| is_following().then_some(0))
    }));
    let fleet = Fleet::new([cluster.url(); NODES], plan, runtime)?;
    inline::run(fleet, faults, plan, runtime)
}
