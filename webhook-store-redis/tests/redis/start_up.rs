//! What connecting warns of and refuses.

use std::cell::RefCell;
use std::sync::Once;
use std::time::Duration;

use webhook_core::store::{Claim, StoreErrorKind};
use webhook_store_redis::{RedisStore, RedisStoreBuilder};
use webhook_testkit::servers::{Redis, RedisBuilder};

use crate::{connect, finish, hold, key, patient, root_certificate, try_claim};

thread_local! {
    static LOG: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

struct ThreadLog;

impl std::io::Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        LOG.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// What connecting warns of. The store must work all the same.
async fn warnings(url: &str) -> Vec<String> {
    warnings_of(patient(), url).await
}

async fn warnings_of(builder: RedisStoreBuilder, url: &str) -> Vec<String> {
    static SUBSCRIBE: Once = Once::new();
    SUBSCRIBE.call_once(|| {
        let format = tracing_subscriber::fmt().with_ansi(false).with_writer(|| ThreadLog);
        format.with_env_filter("webhook_store_redis=warn").init();
    });
    LOG.take();
    let store = builder.connect(url).await.unwrap();
    let key = webhook_core::Key::custom([uuid::Uuid::new_v4().as_bytes()]);
    assert_eq!(try_claim(&store, key).await, Claim::Claimed);
    let log = String::from_utf8(LOG.take()).unwrap();
    assert!(!log.contains("sesame"), "{log}");
    log.lines().map(String::from).collect()
}

async fn assert_warns_only(url: &str, text: &str) {
    let warnings = warnings(url).await;
    assert!(matches!(&warnings[..], [only] if only.contains(text)), "{text}: {warnings:?}");
}

pub(crate) async fn assert_refused(builder: RedisStoreBuilder, url: &str, cause: &str) {
    let error = builder.connect(url).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Misconfigured, "{error}");
    assert!(error.to_string().contains(cause), "{cause}: {error}");
    assert!(!format!("{error} {error:?}").contains("sesame"), "{error}");
}

fn safe() -> RedisBuilder {
    Redis::builder()
        .setting("requirepass", "sesame")
        .setting("appendonly", "yes")
        .setting("appendfsync", "always")
}

#[tokio::test]
async fn a_safe_server_gets_no_warning() {
    let redis = safe().start();
    assert_eq!(warnings(redis.url()).await, [""; 0]);
    assert!(!format!("{:?}", connect(redis.url()).await).contains("sesame"));
}

#[tokio::test]
async fn each_risky_setting_is_named() {
    for (name, value) in
        [("appendonly", "no"), ("appendfsync", "everysec"), ("no-appendfsync-on-rewrite", "yes")]
    {
        let redis = safe().setting(name, value).start();
        assert_warns_only(redis.url(), &format!("has `{name} {value}`")).await;
    }
}

#[tokio::test]
async fn a_server_that_evicts_is_refused_unless_that_is_allowed() {
    let redis = safe().setting("maxmemory", "64mb").start();
    let volatile = ["volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"];
    for policy in volatile.into_iter().chain(["allkeys-lru", "allkeys-lfu", "allkeys-random"]) {
        redis.command(&["CONFIG", "SET", "maxmemory-policy", policy]);
        let cause = format!("has `maxmemory-policy {policy}`");
        for text in [&cause, "`maxmemory-policy noeviction`", "dangerously_allow_losing_keys"] {
            assert_refused(patient(), redis.url(), text).await;
        }
        let allowed = warnings_of(patient().dangerously_allow_losing_keys(true), redis.url()).await;
        assert!(matches!(&allowed[..], [only] if only.contains(&cause)), "{allowed:?}");
    }
}

#[tokio::test]
async fn every_primary_is_checked() {
    let cluster = safe().start_cluster();
    let one_seed = cluster.url().split(',').next().unwrap();
    for node in cluster.nodes() {
        node.command(&["CONFIG", "SET", "maxmemory-policy", "volatile-ttl"]);
        assert_refused(patient(), one_seed, &format!("127.0.0.1:{}", node.port())).await;
        node.command(&["CONFIG", "SET", "maxmemory-policy", "noeviction"]);
    }
}

#[tokio::test]
async fn eviction_is_found_without_config() {
    let hosted = || safe().setting("rename-command", "CONFIG \"\"");
    assert_warns_only(hosted().start().url(), "Could not read appendfsync").await;
    let redis = hosted().setting("maxmemory-policy", "volatile-lru").start();
    assert_refused(patient(), redis.url(), "`maxmemory-policy volatile-lru`").await;
}

#[tokio::test]
async fn eviction_is_found_without_info() {
    let redis = safe().setting("user", "app on >sesame ~* +@all -info").start();
    let url = redis.url().replace("://", "://app");
    assert_eq!(warnings(&url).await, [""; 0]);
    redis.command(&["CONFIG", "SET", "maxmemory-policy", "volatile-lru"]);
    assert_refused(patient(), &url, "`maxmemory-policy volatile-lru`").await;
}

#[tokio::test]
async fn the_fewest_permissions_are_enough() {
    let user = "app on >sesame ~webhook:dedup:* +ping +set +eval +get +del +pexpire";
    let redis = Redis::builder().setting("user", user).start();
    let url = redis.url().replace("://", "://app:sesame@");
    assert_warns_only(&url, "Could not read maxmemory-policy and appendonly").await;
    let store = connect(&url).await;
    finish(&store, key(0), hold(&store, key(0)).await).await;

    let user = format!("{user} +cluster|slots +asking +info +config|get");
    let cluster = safe().setting("user", &user).start_cluster();
    let url = cluster.url().replace("://", "://app");
    assert_eq!(warnings(&url).await, [""; 0]);
}

#[tokio::test]
async fn a_bad_login_is_misconfigured() {
    let (redis, cluster) = (safe().start(), safe().start_cluster());
    for url in [redis.url(), cluster.url()] {
        assert_refused(patient(), &url.replace("sesame", "sesame2"), "WRONGPASS").await;
        assert_refused(patient(), &url.replace(":sesame@", ""), "NOAUTH").await;
    }
}

#[tokio::test]
async fn a_server_that_quotes_the_login_leaks_no_password() {
    let redis = Redis::builder().setting("rename-command", "AUTH \"\"").start();
    assert_refused(patient(), &redis.url().replace("://", "://:sesame@"), "unknown command").await;
}

#[tokio::test]
async fn the_wrong_kind_of_url_is_named() {
    let (redis, cluster) = (safe().start(), safe().start_cluster());
    assert_refused(patient(), cluster.nodes()[0].url(), "use redis+cluster://").await;
    assert_refused(patient(), &redis.url().replace("://", "+cluster://"), "cluster support").await;
    assert_refused(patient(), &format!("{}/99", redis.url()), "out of range").await;
}

#[tokio::test]
async fn a_server_is_verified_over_tls() {
    let (redis, other) = (safe().tls().start(), safe().tls().start());
    assert_refused(patient(), redis.url(), "certificate").await;
    let wrong = patient().only_root_certificates(root_certificate(&other));
    assert_refused(wrong, redis.url(), "invalid peer certificate").await;
}

#[tokio::test]
async fn bad_settings_are_refused_before_connecting() {
    let redis = safe().start();
    let tls_url = redis.url().replace("redis:", "rediss:");
    assert_refused(patient().only_root_certificates("ca.pem"), &tls_url, "PEM text").await;
    assert_refused(patient().only_root_certificates("text"), redis.url(), "needs a rediss://")
        .await;
    assert_refused(patient().timeout(Duration::ZERO), redis.url(), "above zero").await;
}

#[tokio::test]
async fn a_server_that_is_down_or_silent_is_unavailable() {
    let redis = safe().start();
    redis.kill();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_url = format!("redis://:sesame@{}", silent.local_addr().unwrap());
    for url in [redis.url(), &silent_url] {
        for url in [url, &url.replace("://", "+cluster://")] {
            let builder = RedisStore::builder().connect_timeout(Duration::from_millis(100));
            let error = builder.connect(url).await.unwrap_err();
            assert_eq!(error.kind(), StoreErrorKind::Unavailable, "{error}");
            assert!(error.to_string().contains("cannot connect to Redis at 127.0.0.1:"), "{error}");
        }
    }
}
