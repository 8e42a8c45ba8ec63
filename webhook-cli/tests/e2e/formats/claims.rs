use webhook_kit::store::{Claim, DedupStore, Fenced, Token};
use webhook_kit::testkit::servers::Redis;
use webhook_kit::{Key, RedisStore};

use super::fixture::{Fixture, HOUR, file, on_fixtures};

const HOLDER: Token = Token::new(*b"the-first-holder");
const NEWCOMER: Token = Token::new([7; 16]);

async fn claim(store: &dyn DedupStore, name: &str) -> Claim {
    store.claim(Key::custom([name]), NEWCOMER, HOUR).await.unwrap()
}

async fn carry_on(store: &dyn DedupStore) {
    assert_eq!(claim(store, "done").await, Claim::Done);
    assert_eq!(claim(store, "done long ago").await, Claim::Claimed);
    assert_eq!(claim(store, "abandoned").await, Claim::Claimed);

    assert_eq!(claim(store, "in flight").await, Claim::InFlight);
    let key = Key::custom(["in flight"]);
    assert_eq!(store.complete(key, NEWCOMER, HOUR).await.unwrap(), Fenced::Lost);
    assert_eq!(store.extend(key, HOLDER, HOUR).await.unwrap(), Fenced::Applied);
    assert_eq!(store.complete(key, HOLDER, HOUR).await.unwrap(), Fenced::Applied);
    assert_eq!(claim(store, "in flight").await, Claim::Done);
}

on_fixtures!(claims_carry_on);
async fn claims_carry_on(fixture: Fixture) {
    carry_on(&*fixture.store).await;
    assert_eq!(claim(&*fixture.store, "committed").await, Claim::Done);
}

#[tokio::test]
async fn claims_carry_on_redis() {
    for format in [1, 2] {
        let server = Redis::start();
        for command in std::fs::read_to_string(file(format, "redis.txt")).unwrap().lines() {
            assert_eq!(server.command(&Vec::from_iter(command.split(' '))), "OK");
        }
        carry_on(&RedisStore::connect(server.url()).await.unwrap()).await;
    }
}
