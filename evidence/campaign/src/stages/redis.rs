use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tokio::runtime::Handle;
use webhook_kit::testkit::servers::{Proxy, Redis, RedisBuilder};

use super::journal;
use super::report::Report;
use crate::faults::{self, Fault, linger};
use crate::fleet::Fleet;
use crate::load::wait_until_none;
use crate::setup::{NODES, Plan};

/// Four of the inbox's partitions.
const SLOTS_MOVED: usize = 256;

fn replicated() -> RedisBuilder {
    let prompt = Redis::builder().durable().setting("repl-diskless-sync-delay", "0");
    // Otherwise a shard that gives away its last slot becomes a replica.
    prompt.setting("cluster-allow-replica-migration", "no")
}

pub(super) fn run_single(plan: &Plan, runtime: &Handle, is_durable: bool) -> Result<Report> {
    let redis = Redis::builder().durable().start();
    let proxies = [(); NODES].map(|()| Proxy::to_url(redis.url()));
    let mut faults = faults::on_processes();
    faults.extend(faults::on_connections(&proxies));
    faults.push(Fault::new("a restart of Redis", 8, |_, _| {
        redis.restart();
        Ok(())
    }));
    faults.extend(is_durable.then(|| {
        Fault::new("full memory", 4, |_, _| {
            redis.command(&["CONFIG", "SET", "maxmemory", "1"]);
            linger(1_000);
            redis.command(&["CONFIG", "SET", "maxmemory", "0"]);
            Ok(())
        })
    }));
    let mut fleet = Fleet::new(proxies.each_ref().map(Proxy::url), plan, runtime)?;
    fleet.durable_with_replicas = is_durable.then_some(0);
    journal::run(fleet, is_durable.then(|| redis.url()), faults, plan, runtime)
}

pub(super) fn run_cluster(plan: &Plan, runtime: &Handle) -> Result<Report> {
    let cluster = replicated().start_cluster();
    let replica = cluster.add_replica(&cluster.nodes()[0]);
    let mut pair = [&cluster.nodes()[0], &replica];
    let mut faults = faults::on_processes();
    faults.push(Fault::new("a cluster failover", 8, |_, _| {
        pair[0].kill();
        linger(500);
        promote(&mut pair)
    }));
    let fleet = Fleet::new([cluster.url(); NODES], plan, runtime)?;
    journal::run(fleet, None, faults, plan, runtime)
}

/// The first shard fails over, the second restarts, and the third trades slots with a new fourth.
pub(super) fn run_cluster_inbox(plan: &Plan, runtime: &Handle) -> Result<Report> {
    let cluster = replicated().start_cluster();
    let (shards, new_shard) = (cluster.nodes(), cluster.add_shard());
    let primaries = shards.iter().chain([&new_shard]);
    let replicas = Vec::from_iter(primaries.map(|primary| cluster.add_replica(primary)));
    let (mut pair, mut traders) = ([&shards[0], &replicas[0]], [&shards[2], &new_shard]);

    let mut faults = faults::on_processes();
    faults.push(Fault::new("a failover to a replica that lags", 8, |_, _| {
        // The primary goes on alone for a while. Only waiting keeps it from acknowledging meanwhile.
        let replica = process_of(pair[1])?;
        kill_process(replica, Signal::STOP)?;
        pair[0].command(&["CLIENT", "KILL", "TYPE", "replica"]);
        linger(2_000);
        pair[0].kill();
        kill_process(replica, Signal::CONT)?;
        promote(&mut pair)
    }));
    faults.push(Fault::new("a restart of a shard", 4, |_, _| {
        shards[1].restart();
        cluster.wait_until_healthy();
        Ok(())
    }));
    faults.push(Fault::new("resharding", 8, |_, _| {
        cluster.move_slots(traders[0], traders[1], SLOTS_MOVED);
        traders.reverse();
        Ok(())
    }));
    let mut fleet = Fleet::new([cluster.url(); NODES], plan, runtime)?;
    fleet.durable_with_replicas = Some(1);
    journal::run(fleet, Some(cluster.url()), faults, plan, runtime)
}

/// Makes the replica of a dead primary take over, and brings that back as its replica.
fn promote(pair: &mut [&Redis; 2]) -> Result<()> {
    let [primary, replica] = *pair;
    replica.command(&["CLUSTER", "FAILOVER", "TAKEOVER"]);
    primary.restart();
    pair.reverse();
    let is_following = || primary.command(&["INFO"]).contains("master_link_status:up");
    wait_until_none(|| is_following().then_some(0))
}

fn process_of(server: &Redis) -> Result<Pid> {
    let info = server.command(&["INFO", "server"]);
    let id = info.lines().find_map(|line| line.strip_prefix("process_id:")?.trim().parse().ok());
    id.and_then(Pid::from_raw).context("INFO shows no process id")
}
