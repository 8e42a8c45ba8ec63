//! What is in Redis, and what happens when no more fits.

use webhook_core::store::{Claim, DedupStore, Fenced, StoreErrorKind, Token};
use webhook_testkit::servers::Redis;

use crate::{HOUR, connect, finish, hold, key, patient, token, try_claim};

#[tokio::test]
async fn a_full_redis_refuses_claims_and_lets_holders_finish() {
    let redis = Redis::start();
    let store = connect(redis.url()).await;
    let (completing, releasing) = (hold(&store, key(0)).await, hold(&store, key(1)).await);

    redis.command(&["CONFIG", "SET", "maxmemory", "1"]);
    let error = store.claim(key(2), token(), HOUR).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_happened()), (StoreErrorKind::Full, false));
    assert_eq!(store.extend(key(0), completing, HOUR).await.unwrap(), Fenced::Applied);
    finish(&store, key(0), completing).await;
    store.release(key(1), releasing).await.unwrap();

    redis.command(&["CONFIG", "SET", "maxmemory", "0"]);
    assert_eq!(try_claim(&store, key(0)).await, Claim::Done);
    assert_eq!(try_claim(&store, key(1)).await, Claim::Claimed);
    assert_eq!(try_claim(&store, key(2)).await, Claim::Claimed);
}

#[tokio::test]
async fn a_claim_is_one_command() {
    let redis = Redis::start();
    let store = connect(redis.url()).await;
    redis.command(&["CONFIG", "RESETSTAT"]);
    hold(&store, key(0)).await;
    assert_eq!(try_claim(&store, key(0)).await, Claim::InFlight);
    let stats = redis.command(&["INFO", "commandstats"]);
    let ours = stats.lines().skip(1).filter(|line| !line.contains("config"));
    let calls: Vec<_> = ours.filter_map(|line| line.split(',').next()).collect();
    assert_eq!(calls, ["cmdstat_set:calls=2"]);
}

#[tokio::test]
async fn the_layout_of_keys_stays_as_released() {
    let redis = Redis::start();
    let store = connect(redis.url()).await;
    let (holder, name) = (Token::new(*b"0123456789abcdef"), format!("webhook:dedup:{}", key(0)));
    assert_eq!(store.claim(key(0), holder, HOUR).await.unwrap(), Claim::Claimed);
    assert_eq!(redis.command(&["GET", &name]), "h0123456789abcdef");
    finish(&store, key(0), holder).await;
    assert_eq!(redis.command(&["GET", &name]), "d0123456789abcdef");
}

#[tokio::test]
async fn prefixes_and_databases_keep_stores_apart() {
    let redis = Redis::start();
    hold(&connect(redis.url()).await, key(0)).await;
    hold(&connect(&format!("{}/1", redis.url())).await, key(0)).await;
    hold(&patient().key_prefix("other:").connect(redis.url()).await.unwrap(), key(0)).await;
}

#[tokio::test]
async fn another_programs_key_is_never_taken_for_a_claim() {
    let redis = Redis::start();
    let store = patient().key_prefix("").connect(redis.url()).await.unwrap();
    redis.command(&["SET", &key(0).to_string(), "data"]);
    redis.command(&["LPUSH", &key(1).to_string(), "data"]);
    for key in [key(0), key(1)] {
        let error = store.claim(key, token(), HOUR).await.unwrap_err();
        assert_eq!(error.kind(), StoreErrorKind::Misconfigured);
    }
}
