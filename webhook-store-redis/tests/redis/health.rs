//! A ping succeeds only if a write would, and a server that can never work is refused.

use webhook_core::store::{DedupStore, Store, StoreErrorKind};
use webhook_store_redis::RedisStore;
use webhook_testkit::servers::{Redis, RedisCluster};

use crate::start_up::assert_refused;
use crate::{HOUR, connect, eventually, hold, key, patient, token};

/// A running store and a new one both say so, and a write does fail.
async fn assert_unhealthy(store: &RedisStore, url: &str, cause: &str) {
    let error = eventually(async || store.ping().await.err()).await;
    assert!(error.to_string().contains(cause), "{cause}: {error}");
    assert!(store.claim(key(9), token(), HOUR).await.is_err());
    assert!(connect(url).await.ping().await.is_err());
}

fn folder_of(redis: &Redis) -> std::path::PathBuf {
    redis.command(&["CONFIG", "GET", "dir"]).lines().last().unwrap().into()
}

fn with_user(rules: &str) -> (Redis, String) {
    let redis = Redis::builder().setting("user", &format!("app on >sesame {rules}")).start();
    let url = redis.url().replace("://", "://app:sesame@");
    (redis, url)
}

#[tokio::test]
async fn a_ping_is_one_script_that_writes_nothing() {
    let redis = Redis::start();
    let store = connect(redis.url()).await;
    redis.command(&["CONFIG", "RESETSTAT"]);
    store.ping().await.unwrap();
    let stats = redis.command(&["INFO", "commandstats"]);
    let ours = stats.lines().skip(1).filter(|line| !line.contains("config"));
    assert_eq!(
        Vec::from_iter(ours.filter_map(|it| it.split(',').next())),
        ["cmdstat_eval:calls=1"]
    );
    assert!(redis.command(&["INFO", "persistence"]).contains("rdb_changes_since_last_save:0\r"));
}

#[tokio::test]
async fn a_replica_is_refused() {
    let primary = Redis::start();
    let replica = Redis::builder()
        .setting("replicaof", &format!("127.0.0.1 {}", primary.port()))
        .setting("user", "app on >sesame ~* +@all -info")
        .start();
    let remedy = "is a replica; give the address of its primary";
    assert_refused(patient(), replica.url(), remedy).await;
    assert_refused(patient(), &replica.url().replace("://", "://app:sesame@"), remedy).await;
    replica.command(&["CONFIG", "SET", "replica-read-only", "no"]);
    assert_refused(patient(), replica.url(), remedy).await;
}

#[tokio::test]
async fn a_sentinel_is_refused() {
    let sentinel = Redis::builder().start_sentinel();
    assert_refused(patient(), sentinel.url(), "is a Sentinel").await;
}

#[tokio::test]
async fn a_user_without_our_prefix_or_a_command_is_refused() {
    for (rules, remedy) in [
        ("~other:* +@all", "`~webhook:dedup:* +del +get +pexpire +set`"),
        ("%R~* +@all", "+set`"),
        ("~* +@all -pexpire", "`~webhook:dedup:* +pexpire`"),
        ("~* +@all -eval", "allow its user `+eval`"),
    ] {
        let (_redis, url) = with_user(rules);
        assert_refused(patient(), &url, remedy).await;
    }
}

#[tokio::test]
async fn a_permission_that_is_taken_away_fails_the_ping() {
    for rule in ["-eval", "-set", "resetkeys"] {
        let (redis, url) = with_user("~* +@all");
        let store = connect(&url).await;
        redis.command(&["ACL", "SETUSER", "app", rule]);
        assert_eq!(store.ping().await.unwrap_err().kind(), StoreErrorKind::Misconfigured, "{rule}");
    }
}

#[tokio::test]
async fn full_memory_and_too_few_replicas_fail_the_ping_while_they_last() {
    let redis = Redis::start();
    let store = connect(redis.url()).await;
    for (setting, cause) in [("maxmemory", "the store is full"), ("min-replicas-to-write", "good")]
    {
        redis.command(&["CONFIG", "SET", setting, "1"]);
        assert_unhealthy(&store, redis.url(), cause).await;
        redis.command(&["CONFIG", "SET", setting, "0"]);
        store.ping().await.unwrap();
    }
}

#[tokio::test]
async fn a_failed_snapshot_fails_the_ping() {
    let redis = Redis::builder().setting("save", "3600 1").start();
    let store = connect(redis.url()).await;
    std::fs::create_dir(folder_of(&redis).join("dump.rdb")).unwrap();
    redis.command(&["BGSAVE"]);
    assert_unhealthy(&store, redis.url(), "MISCONF").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_under_the_aof_fails_the_ping() {
    let redis = Redis::builder().setting("appendonly", "yes").start();
    let log = folder_of(&redis).join("appendonlydir/appendonly.aof.1.incr.aof");
    redis.kill();
    std::fs::remove_file(&log).unwrap();
    std::os::unix::fs::symlink("/dev/full", log).unwrap();
    redis.restart();
    let store = connect(redis.url()).await;
    hold(&store, key(0)).await;
    assert_unhealthy(&store, redis.url(), "No space left").await;
}

#[tokio::test]
async fn any_full_shard_fails_the_ping() {
    let cluster = RedisCluster::start();
    let store = connect(cluster.url()).await;
    for node in cluster.nodes() {
        node.command(&["CONFIG", "SET", "maxmemory", "1"]);
        assert_eq!(store.ping().await.unwrap_err().kind(), StoreErrorKind::Full);
        node.command(&["CONFIG", "SET", "maxmemory", "0"]);
    }
    store.ping().await.unwrap();
    hold(&store, key(0)).await;
}
