//! The Redis store on real servers.
#![cfg(unix)]

mod cluster;
mod conformance;
mod durability;
mod format;
mod health;
mod inbox;
mod memory;
mod recovery;
mod shards;
mod start_up;

use std::time::Duration;

use webhook_core::Key;
use webhook_core::store::{Claim, DedupStore, Fenced, Token};
use webhook_store_redis::{RedisStore, RedisStoreBuilder};
use webhook_testkit::servers::Redis;

const HOUR: Duration = Duration::from_secs(60 * 60);
const PATIENCE: Duration = Duration::from_secs(120);

fn key(number: usize) -> Key {
    Key::custom([number.to_string()])
}

fn token() -> Token {
    Token::random()
}

/// With timeouts that a busy machine does not reach.
fn patient() -> RedisStoreBuilder {
    RedisStore::builder().connect_timeout(PATIENCE).timeout(PATIENCE)
}

async fn connect(url: &str) -> RedisStore {
    patient().connect(url).await.unwrap()
}

fn root_certificate(redis: &Redis) -> Vec<u8> {
    std::fs::read(redis.root_certificate().unwrap()).unwrap()
}

async fn try_claim(store: &RedisStore, key: Key) -> Claim {
    store.claim(key, token(), HOUR).await.unwrap()
}

async fn hold(store: &RedisStore, key: Key) -> Token {
    let holder = token();
    assert_eq!(store.claim(key, holder, HOUR).await.unwrap(), Claim::Claimed);
    holder
}

async fn finish(store: &RedisStore, key: Key, holder: Token) {
    assert_eq!(store.complete(key, holder, HOUR).await.unwrap(), Fenced::Applied);
}

async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let attempts = async {
        loop {
            match attempt().await {
                Some(answer) => return answer,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, attempts).await.expect("it never happened")
}
