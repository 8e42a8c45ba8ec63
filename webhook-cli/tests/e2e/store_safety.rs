//! What becomes of SQLite's files, and which Redis servers are refused.

use std::fs;

use webhook_kit::testkit::servers::Redis;

use crate::harness::*;

const SQLITE: &str = "store = \"sqlite://store.db\"\n";

async fn events_in_a_copy(setup: &Setup) -> usize {
    assert!(!setup.path("store.db-wal").exists());
    fs::copy(setup.path("store.db"), setup.path("copy.db")).unwrap();
    TestStore::at(&format!("sqlite://{}", setup.path("copy.db").display())).events().await.len()
}

#[tokio::test]
async fn migrate_leaves_sqlite_in_one_file() {
    let setup = Setup::new(SQLITE);
    assert_eq!(setup.run("migrate --config webhook.toml").await.code, Some(0));
    assert_eq!(events_in_a_copy(&setup).await, 0);
}

#[tokio::test]
async fn a_clean_stop_leaves_sqlite_in_one_file() {
    let target = Target::start().await;
    let setup = Setup::new(&format!("{SQLITE}{ADMIN}{}", crm_to(&target)));
    for (round, signal) in [Signal::TERM, Signal::INT].repeat(3).into_iter().enumerate() {
        let mut node = setup.serve().await;
        node.deliver(&event(&format!("evt_{round}"), "{}")).await;
        node.wait_for_health(200).await;
        assert_eq!(node.stop(signal).await.code, Some(0));
        assert_eq!(events_in_a_copy(&setup).await, round + 1);
    }
}

#[tokio::test]
async fn a_deleted_log_turns_events_away_and_loses_none() {
    let setup = Setup::new(&format!("{SQLITE}{CRM}"));
    let mut node = setup.serve().await;
    node.deliver(&event("evt_1", "{}")).await;
    fs::remove_file(setup.path("store.db-wal")).unwrap();

    assert_eq!(node.post(&event("evt_2", "{}")).await, 503);
    node.wait_for_health(503).await;
    // It is reported as deleted, or as replaced if a new reader has made another meanwhile.
    assert!(
        node.process.logged("store.db-wal\" was").await.contains("while the store had it open")
    );
    node.stop(Signal::TERM).await;
    assert_eq!(events_in_a_copy(&setup).await, 1);
}

#[tokio::test]
async fn a_redis_that_evicts_is_refused_until_the_file_allows_it() {
    let redis = Redis::builder().setting("maxmemory", "64mb");
    let redis = redis.setting("maxmemory-policy", "volatile-lru").start();
    let (store, target) = (TestStore::at(redis.url()), Target::start().await);
    let source = crm_to(&target) + "mode = \"inline\"\n";

    let refused = Setup::on(&store, &source).run("serve --config webhook.toml").await;
    assert_eq!(refused.code, Some(2));
    for remedy in ["maxmemory-policy noeviction", "dangerously_allow_losing_keys = true"] {
        assert!(refused.stderr.contains(remedy), "{}", refused.stderr);
    }

    let table = "[redis]\nkey_prefix = \"shop:\"\ndangerously_allow_losing_keys = true\n";
    let node = Setup::on(&store, &(source + table)).serve().await;
    node.deliver(&event("evt_1", "{}")).await;
    assert!(redis.command(&["RANDOMKEY"]).starts_with("shop:"));
}

#[tokio::test]
async fn durable_mode_is_refused_with_no_aof_and_order_on_a_cluster() {
    let durable = format!("{CRM}mode = 'durable'\n");
    let ordered = format!("{durable}order = {{ key = '/id', version = '/v', types = ['*'] }}\n");
    for (store, config, remedy) in [
        (TestStore::redis(), &durable, "`appendonly yes`"),
        (TestStore::cluster_inbox(), &ordered, "remove `order`"),
    ] {
        let refused = Setup::on(&store, config).run("serve --config webhook.toml").await;
        assert_eq!(refused.code, Some(2), "{}", refused.stderr);
        assert!(refused.stderr.contains("crm") && refused.stderr.contains(remedy), "{refused:?}");
    }
}

#[tokio::test]
async fn too_few_replicas_are_a_503_and_the_pages_need_no_outbox() {
    let (store, target) = (TestStore::redis_inbox(), Target::start().await);
    let config = crm_to(&target) + ADMIN;
    let waiting =
        Setup::on(&store, &format!("{config}[redis]\nwait_for_replicas = 1")).serve().await;
    assert_eq!(waiting.post(&event("evt_1", "{}")).await, 503);
    waiting.wait_for_health(503).await;

    let admin = waiting.admin();
    let key = store.settled_events().await[0].envelope.key;
    for (path, text) in [
        ("/ui/overview", "Sources"),
        ("/ui/sources", "crm"),
        ("/ui/inbox", "evt_1"),
        (&format!("/ui/inbox/{key}"), "evt_1"),
    ] {
        assert!(admin.page(path).await.contains(text), "{path}");
    }
    assert!(admin.metrics().await.contains("webhook_backlog{"));
}

#[tokio::test]
async fn a_redis_table_needs_a_redis_store() {
    let setup = Setup::new(&format!("{SQLITE}[redis]"));
    let refused = setup.run("serve --config webhook.toml --check").await;
    assert_eq!(refused.code, Some(2));
    assert!(refused.stderr.contains("redis: `store` is not a redis://"), "{}", refused.stderr);
}
