//! One server, when it or the network fails.

use std::time::Duration;

use webhook_core::store::{Claim, DedupStore, Fenced, Store, StoreErrorKind};
use webhook_store_redis::RedisStore;
use webhook_testkit::servers::{Proxy, Redis};

use crate::{HOUR, connect, eventually, finish, hold, key, patient, token, try_claim};

async fn behind_a_proxy(redis: &Redis) -> (Proxy, RedisStore) {
    let proxy = Proxy::to_url(redis.url());
    let store = patient().timeout(Duration::from_secs(3)).connect(proxy.url()).await;
    (proxy, store.unwrap())
}

#[tokio::test]
async fn a_flushed_script_cache_changes_nothing() {
    let redis = Redis::start();
    let store = connect(redis.url()).await;
    for round in 0..2 {
        let holder = hold(&store, key(round)).await;
        redis.command(&["SCRIPT", "FLUSH"]);
        finish(&store, key(round), holder).await;
        assert_eq!(try_claim(&store, key(round)).await, Claim::Done);
    }
}

#[tokio::test]
async fn claims_outlive_a_kill_with_aof() {
    let redis =
        Redis::builder().setting("appendonly", "yes").setting("appendfsync", "always").start();
    let store = connect(redis.url()).await;
    finish(&store, key(0), hold(&store, key(0)).await).await;
    let holder = hold(&store, key(1)).await;
    store.release(key(2), hold(&store, key(2)).await).await.unwrap();

    redis.restart();
    assert_eq!(try_claim(&store, key(0)).await, Claim::Done);
    assert_eq!(try_claim(&store, key(1)).await, Claim::InFlight);
    assert_eq!(try_claim(&store, key(2)).await, Claim::Claimed);
    finish(&store, key(1), holder).await;
}

#[tokio::test]
async fn it_is_unavailable_while_redis_is_down_and_then_recovers() {
    let redis = Redis::start();
    let store = connect(redis.url()).await;
    redis.kill();
    assert_eq!(store.ping().await.unwrap_err().kind(), StoreErrorKind::Unavailable);
    let error = store.claim(key(0), token(), HOUR).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_happened()), (StoreErrorKind::Unavailable, false));

    redis.restart();
    assert_eq!(try_claim(&store, key(0)).await, Claim::Claimed);
}

#[tokio::test]
async fn a_lost_reply_is_asked_for_again() {
    let redis = Redis::start();
    let (proxy, store) = behind_a_proxy(&redis).await;
    redis.command(&["CONFIG", "RESETSTAT"]);
    proxy.lose_replies();
    let holder = hold(&store, key(0)).await;
    proxy.lose_replies();
    finish(&store, key(0), holder).await;
    assert!(redis.command(&["INFO", "commandstats"]).contains("cmdstat_eval:calls=2,"));
    assert_eq!(try_claim(&store, key(0)).await, Claim::Done);
}

#[tokio::test]
async fn a_write_whose_reply_never_comes_is_in_doubt() {
    let redis = Redis::start();
    let (proxy, store) = behind_a_proxy(&redis).await;
    let (holder, nowhere) = (hold(&store, key(0)).await, Redis::start());
    nowhere.kill();
    proxy.lose_replies();
    proxy.redirect(nowhere.url());
    assert!(store.complete(key(0), holder, HOUR).await.unwrap_err().may_have_happened());

    proxy.redirect(redis.url());
    assert_eq!(try_claim(&store, key(0)).await, Claim::Done);
    assert_eq!(store.complete(key(0), holder, HOUR).await.unwrap(), Fenced::Applied);
}

#[tokio::test]
async fn a_silent_connection_is_replaced_even_if_no_caller_waits_for_the_timeout() {
    let redis = Redis::start();
    let (proxy, store) = behind_a_proxy(&redis).await;
    proxy.silence();
    let impatience = Duration::from_millis(300);
    eventually(async || tokio::time::timeout(impatience, store.ping()).await.ok()?.ok()).await;
    assert_eq!(try_claim(&store, key(0)).await, Claim::Claimed);
}

#[tokio::test]
async fn it_follows_a_failover_to_the_new_primary() {
    let old = Redis::builder().setting("repl-diskless-sync-delay", "0").start();
    let new = Redis::builder().setting("replicaof", &format!("127.0.0.1 {}", old.port())).start();
    let (name, store) = behind_a_proxy(&old).await;
    let holder = hold(&store, key(0)).await;
    eventually(async || (new.command(&["INFO", "keyspace"]).contains("keys=1")).then_some(()))
        .await;

    new.command(&["REPLICAOF", "NO", "ONE"]);
    old.command(&["REPLICAOF", "127.0.0.1", &new.port().to_string()]);
    let error = store.complete(key(0), holder, HOUR).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_happened()), (StoreErrorKind::Unavailable, false));

    // A connection to the demoted server is open when the name moves.
    assert!(store.ping().await.is_err());
    name.redirect(new.url());
    finish(&store, key(0), holder).await;
    assert_eq!(try_claim(&connect(new.url()).await, key(0)).await, Claim::Done);
}

#[tokio::test]
async fn concurrent_calls_share_one_new_connection() {
    let redis = Redis::start();
    let store = connect(redis.url()).await;
    redis.restart();
    let claims = futures_util::future::join_all((0..100).map(|n| try_claim(&store, key(n)))).await;
    assert_eq!(claims, [Claim::Claimed; 100]);
    // The other is redis-cli's.
    assert!(redis.command(&["INFO", "stats"]).contains("total_connections_received:2\r"));
}
