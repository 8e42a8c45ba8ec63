use std::time::Duration;

use webhook_core::Key;
use webhook_core::store::{Claim, DedupStore, Store, StoreErrorKind};
use webhook_store_redis::RedisStore;
use webhook_testkit::servers::{Redis, RedisCluster};

use crate::{HOUR, connect, eventually, finish, hold, key, token, try_claim};

fn slot(node: &Redis, key: Key) -> String {
    node.command(&["CLUSTER", "KEYSLOT", &format!("webhook:dedup:{key}")])
}

/// Keys that belong to the node with this index.
fn keys_on(cluster: &RedisCluster, index: usize) -> impl Iterator<Item = Key> {
    let shard = |key| slot(&cluster.nodes()[2], key).parse::<usize>().unwrap() * 3 / 16_384;
    (0..).map(key).filter(move |key| shard(*key) == index)
}

#[tokio::test]
async fn ids_with_braces_spread_over_the_shards() {
    let cluster = RedisCluster::start();
    let store = connect(cluster.url()).await;
    for n in 0..200 {
        let ids = [format!("{{same}}{n}"), format!("{{{n}"), format!("}}{n}{{}}"), n.to_string()];
        let key = Key::custom([&ids[n % 4]]);
        let holder = hold(&store, key).await;
        if n % 50 == 0 {
            cluster.nodes().iter().for_each(|node| drop(node.command(&["SCRIPT", "FLUSH"])));
        }
        finish(&store, key, holder).await;
        assert_eq!(try_claim(&store, key).await, Claim::Done);
    }
    let sizes: Vec<u32> =
        cluster.nodes().iter().map(|node| node.command(&["DBSIZE"]).parse().unwrap()).collect();
    assert_eq!(sizes.iter().sum::<u32>(), 200);
    assert!(sizes.iter().all(|size| (40..100).contains(size)), "{sizes:?}");
}

#[tokio::test]
async fn other_shards_serve_while_one_is_down_and_it_comes_back_with_its_keys() {
    let cluster = Redis::builder()
        .setting("appendonly", "yes")
        .setting("appendfsync", "always")
        .setting("cluster-require-full-coverage", "no")
        .start_cluster();
    let [lost, spared] = [0, 1].map(|index| keys_on(&cluster, index).next().unwrap());
    let store = connect(cluster.url()).await;
    let holder = hold(&store, lost).await;

    cluster.nodes()[0].kill();
    let error = store.complete(lost, holder, HOUR).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Unavailable);
    assert_eq!(store.ping().await.unwrap_err().kind(), StoreErrorKind::Unavailable);
    hold(&store, spared).await;
    let newcomer = connect(cluster.url()).await;
    assert_eq!(try_claim(&newcomer, spared).await, Claim::InFlight);

    cluster.nodes()[0].restart();
    cluster.wait_until_healthy();
    eventually(async || store.ping().await.ok()).await;
    finish(&store, lost, holder).await;
}

#[tokio::test]
async fn other_shards_serve_while_one_is_silent() {
    let cluster = RedisCluster::start();
    let [lost, spared] = [0, 1].map(|index| keys_on(&cluster, index).next().unwrap());
    let builder = RedisStore::builder().timeout(Duration::from_secs(1));
    let store = eventually(async || builder.clone().connect(cluster.url()).await.ok()).await;

    cluster.nodes()[0].command(&["CLIENT", "PAUSE", "600000", "ALL"]);
    let holder = token();
    assert!(store.claim(lost, holder, HOUR).await.unwrap_err().may_have_happened());
    let claim = eventually(async || store.claim(spared, holder, HOUR).await.ok()).await;
    assert_eq!(claim, Claim::Claimed);
}

#[tokio::test]
async fn it_follows_a_failover() {
    let cluster = RedisCluster::start();
    let (primary, key) = (&cluster.nodes()[0], keys_on(&cluster, 0).next().unwrap());
    let replica = cluster.add_replica(primary);
    let store = connect(cluster.url()).await;
    let holder = hold(&store, key).await;
    eventually(async || (replica.command(&["DBSIZE"]) == "1").then_some(())).await;

    primary.kill();
    replica.command(&["CLUSTER", "FAILOVER", "TAKEOVER"]);
    let claim = eventually(async || store.claim(key, token(), HOUR).await.ok()).await;
    assert_eq!(claim, Claim::InFlight);
    eventually(async || store.ping().await.ok()).await;
    finish(&store, key, holder).await;
}

#[tokio::test]
async fn a_claim_moves_with_its_slot() {
    let cluster = RedisCluster::start();
    let [from, to, _] = cluster.nodes() else { unreachable!() };
    let key = keys_on(&cluster, 0).next().unwrap();
    let store = connect(cluster.url()).await;
    let holder = hold(&store, key).await;

    let [from_id, to_id] = [from, to].map(|node| node.command(&["CLUSTER", "MYID"]));
    let (slot, name) = (slot(from, key), format!("webhook:dedup:{key}"));
    to.command(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &from_id]);
    from.command(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &to_id]);
    from.command(&["MIGRATE", "127.0.0.1", &to.port().to_string(), &name, "0", "60000"]);
    assert_eq!(try_claim(&store, key).await, Claim::InFlight);
    finish(&store, key, holder).await;

    for node in [to, from] {
        node.command(&["CLUSTER", "SETSLOT", &slot, "NODE", &to_id]);
    }
    assert_eq!(try_claim(&store, key).await, Claim::Done);
}

#[tokio::test]
async fn a_lone_node_that_does_not_know_its_address_is_pinged() {
    let port_holder = Redis::start();
    port_holder.kill();
    let node = Redis::builder()
        .setting("cluster-enabled", "yes")
        .setting("cluster-port", &port_holder.port().to_string())
        .start();
    node.command(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]);
    let is_up = || node.command(&["CLUSTER", "INFO"]).contains("cluster_state:ok");
    eventually(async || is_up().then_some(())).await;

    let store = connect(&node.url().replacen("://", "+cluster://", 1)).await;
    hold(&store, key(0)).await;
    store.ping().await.unwrap();
}

#[tokio::test]
async fn nodes_that_withhold_their_addresses_are_each_pinged() {
    let cluster = Redis::builder()
        .setting("cluster-preferred-endpoint-type", "unknown-endpoint")
        .start_cluster();
    let store = connect(cluster.url()).await;
    store.ping().await.unwrap();
    cluster.nodes()[1].kill();
    assert_eq!(store.ping().await.unwrap_err().kind(), StoreErrorKind::Unavailable);
}
