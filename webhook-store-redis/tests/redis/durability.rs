//! What it takes for an accept to succeed, and what then survives.

use std::time::Duration;

use webhook_core::store::{Inbox, Store, StoreErrorKind};
use webhook_store_redis::RedisStore;
use webhook_testkit::servers::{Proxy, Redis};

use crate::inbox::{add, arrivals, assert_known, drain, lease};
use crate::start_up::assert_refused;
use crate::{HOUR, connect, eventually, hold, key, patient};

async fn hazards(store: &RedisStore) -> Vec<&'static str> {
    store.hazards().await.unwrap().iter().map(|hazard| hazard.kind).collect()
}

#[tokio::test]
async fn a_server_with_no_aof_takes_claims_but_no_events_unless_that_is_allowed() {
    let redis = Redis::builder().setting("user", "app on >sesame ~* +@all -info").start();
    for url in [redis.url(), &redis.url().replace("://", "://app:sesame@")] {
        let store = connect(url).await;
        for error in
            [store.check_durable().unwrap_err(), store.accept(&arrivals(0..1)).await.unwrap_err()]
        {
            assert_eq!(error.kind(), StoreErrorKind::Misconfigured);
            for text in ["`appendonly yes`", "dangerously_allow_losing_keys"] {
                assert!(error.to_string().contains(text), "{error}");
            }
        }
    }
    hold(&connect(redis.url()).await, key(0)).await;
    let allowed = patient().dangerously_allow_losing_keys(true).connect(redis.url()).await.unwrap();
    add(&allowed, 0..1).await;
    assert_eq!(hazards(&allowed).await, ["aof"]);
}

#[tokio::test]
async fn settings_that_change_later_show_as_hazards() {
    let redis = Redis::builder().durable().start();
    let store = connect(redis.url()).await;
    assert_eq!(hazards(&store).await, [""; 0]);
    redis.command(&["CONFIG", "SET", "appendfsync", "everysec", "maxmemory-policy", "allkeys-lru"]);
    store.shift_clock(HOUR);
    assert_eq!(hazards(&store).await, ["eviction", "fsync", "clock"]);
}

#[tokio::test]
async fn events_and_leases_outlive_a_kill() {
    let redis = Redis::builder().durable().start();
    let store = connect(redis.url()).await;
    add(&store, 0..10).await;
    lease(&store, 3).await;
    redis.restart();
    assert_known(&store, 0..10).await;
    assert_eq!(drain(&store).await, 7);
}

#[tokio::test]
async fn an_event_and_its_copy_wait_for_the_replica() {
    let primary = Redis::builder().durable().setting("repl-diskless-sync-delay", "0").start();
    let cable = Proxy::to_url(primary.url());
    let port = cable.url().trim_end_matches('/').rsplit(':').next().unwrap();
    let replica =
        Redis::builder().durable().setting("replicaof", &format!("127.0.0.1 {port}")).start();
    let waiting = patient().timeout(Duration::from_secs(2)).wait_for_replicas(1);
    let store = waiting.clone().connect(primary.url()).await.unwrap();
    eventually(async || store.accept(&arrivals(0..1)).await.ok()).await;

    // The replica still counts as connected, and only lags.
    cable.silence();
    let another = waiting.connect(primary.url()).await.unwrap();
    for store in [&store, &another] {
        let error = store.accept(&arrivals(1..2)).await.unwrap_err();
        assert_eq!((error.kind(), error.may_have_happened()), (StoreErrorKind::Unavailable, true));
    }
    let error = store.ping().await.unwrap_err();
    assert!(error.to_string().contains("only 0 of 1 replicas"), "{error}");
    assert_eq!(drain(&store).await, 2, "handling waits for no replica");

    cable.cut();
    cable.restore();
    eventually(async || store.accept(&arrivals(1..3)).await.ok()).await;
    primary.kill();
    replica.command(&["REPLICAOF", "NO", "ONE"]);
    assert_known(&connect(replica.url()).await, 0..3).await;
}

#[tokio::test]
async fn waiting_for_the_aof_works_where_the_server_has_it() {
    let redis = Redis::builder().setting("appendonly", "yes").start();
    let waiting = patient().wait_for_aof(true);
    if !redis.command(&["COMMAND", "INFO", "waitaof"]).contains("waitaof") {
        return assert_refused(waiting, redis.url(), "needs Redis 7.2").await;
    }
    let store = waiting.clone().connect(redis.url()).await.unwrap();
    add(&store, 0..3).await;
    store.ping().await.unwrap();
    redis.restart();
    assert_known(&store, 0..3).await;

    let alone = waiting.wait_for_replicas(1).timeout(Duration::from_secs(3));
    assert!(alone.connect(redis.url()).await.unwrap().accept(&arrivals(3..4)).await.is_err());
}

#[tokio::test]
async fn an_inbox_of_another_layout_is_refused() {
    let redis = Redis::builder().durable().start();
    let early = connect(redis.url()).await;
    redis.command(&["SET", "webhook:dedup:inbox", "format=2 partitions=256"]);
    let late = connect(redis.url()).await;
    for error in
        [early.accept(&arrivals(0..1)).await.unwrap_err(), late.check_durable().unwrap_err()]
    {
        assert!(
            error.to_string().contains("cannot move between one server and a cluster"),
            "{error}"
        );
    }
}
