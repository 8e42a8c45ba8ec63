use std::time::Duration;

use futures_util::future::join_all;
use sqlx::Executor;
use webhook_core::store::{
    Erasure, Expired, Inbox, InboxFilter, Outbox, Outcome, Retention, Settlement, Tenants,
};
use webhook_core::{Next, SourceName, Tenant};

use crate::sending::{attempt, create_endpoint, lease_deliveries, publish_many};
use crate::support::{Db, HOUR, arrival, cost_of, lease};

const PUBLISHED: Expired = Expired::Published { age: Duration::ZERO };

async fn receive_and_finish(db: &Db, count: usize) {
    let arrivals = Vec::from_iter((0..count).map(|id| arrival(&id.to_string())));
    db.store.accept(&arrivals).await.unwrap();
    let dead = Outcome::Dead { error: "no".into() };
    let leased = lease(&db.store, count).await;
    let ends = leased.iter().map(|one| Settlement::new(one.lease, dead.clone()));
    db.store.settle_events(&Vec::from_iter(ends)).await.unwrap();
}

#[tokio::test]
async fn concurrent_pruners_remove_each_record_once_and_leave_no_row() {
    let db = Db::migrated().await;
    receive_and_finish(&db, 300).await;
    for id in ["one", "two", "three"] {
        create_endpoint(&db.store, id).await;
    }
    publish_many(&db.store, 300).await;
    attempt(&db.store, &lease_deliveries(&db.store).await, Next::Delivered).await;

    db.store.dismiss_events(&InboxFilter::new(Tenants::All)).await.unwrap();
    let received = Expired::Events {
        source: SourceName::new("shop").unwrap(),
        age: Duration::ZERO,
        keeps_keys: false,
    };
    for expired in [received, PUBLISHED] {
        let pruner = async |limit| {
            let mut total = 0;
            while let pruned @ 1.. = db.store.prune(&expired, limit).await.unwrap() {
                assert!(pruned <= limit as u64);
                total += pruned;
            }
            total
        };
        assert_eq!(join_all([3, 7, 20, 50].map(pruner)).await.iter().sum::<u64>(), 300);
    }
    let inbox = ["inbox_events", "inbox_outcomes", "inbox_failures"];
    for table in inbox.into_iter().chain(["outbox_events", "outbox_outcomes", "outbox_attempts"]) {
        assert_eq!(db.count(&format!("webhook_kit.{table}")).await, 0, "{table}");
    }
}

#[tokio::test]
async fn pruning_looks_once_at_events_that_a_pending_delivery_keeps() {
    let db = Db::migrated().await;
    create_endpoint(&db.store, "fast").await;
    create_endpoint(&db.store, "slow").await;
    publish_many(&db.store, 20).await;
    let leased = lease_deliveries(&db.store).await;
    let (fast, slow) = leased.split_at(20);
    attempt(&db.store, fast, Next::Delivered).await;

    assert_eq!(db.store.prune(&PUBLISHED, 100).await.unwrap(), 0);
    assert_eq!(db.count("webhook_kit.outbox_outcomes WHERE NOT is_outlived").await, 0);
    attempt(&db.store, slow, Next::Failed).await;
    assert_eq!(db.store.prune(&PUBLISHED, 100).await.unwrap(), 20);
    assert_eq!(db.count("webhook_kit.outbox_outcomes").await, 0);
}

#[tokio::test]
async fn replay_and_erasure_go_on_past_one_part() {
    let db = Db::migrated().await;
    receive_and_finish(&db, 1100).await;
    assert_eq!(db.store.replay_events(&InboxFilter::new(Tenants::All)).await.unwrap(), 1100);

    let endpoint = create_endpoint(&db.store, "main").await;
    publish_many(&db.store, 1100).await;
    let leased = lease_deliveries(&db.store).await;
    attempt(&db.store, &leased[..400], Next::Retry(HOUR)).await;
    attempt(&db.store, &leased[400..], Next::Failed).await;
    assert_eq!(db.store.replay_deliveries(&endpoint, None, None).await.unwrap(), 1100);

    assert_eq!(db.store.erase(&Erasure::Tenant(Tenant::default())).await.unwrap(), 2200);
    for rows in [
        "inbox_events WHERE num_nonnulls(payload, event_id) > 0 OR request_id <> ''",
        "outbox_events WHERE num_nonnulls(payload, event_id, tenant) > 0",
        "inbox_queue",
        "inbox_failures",
        "outbox_queue",
        "outbox_attempts",
        "endpoints",
    ] {
        assert_eq!(db.count(&format!("webhook_kit.{rows}")).await, 0, "{rows}");
    }
}

#[tokio::test]
async fn a_backlog_past_one_part_is_skipped_in_the_end() {
    let db = Db::migrated().await;
    let endpoint = create_endpoint(&db.store, "main").await;
    publish_many(&db.store, 1).await;
    let running = lease_deliveries(&db.store).await;
    db.run(
        "INSERT INTO webhook_kit.outbox_queue
            (event, published_at, due_at, payload_size, is_test, endpoint_id, tenant)
         SELECT 1, now(), now(), 2, false, 'main', '' FROM generate_series(1, 21000)",
    )
    .await;
    attempt(&db.store, &running, Next::Gone).await;
    assert_eq!(db.count("webhook_kit.outbox_queue").await, 20000);
    db.store.disable_endpoint(&endpoint).await.unwrap();
    assert_eq!(db.count("webhook_kit.outbox_outcomes WHERE state = 'skipped'").await, 21000);
}

#[tokio::test]
async fn erasure_comes_back_for_an_event_that_was_locked() {
    let db = Db::migrated().await;
    db.store.accept(&[arrival("locked"), arrival("free")]).await.unwrap();
    let mut tx = db.application.begin().await.unwrap();
    tx.execute("SELECT FROM webhook_kit.inbox_queue WHERE sequence = 1 FOR UPDATE").await.unwrap();
    let unlock = async {
        db.until("webhook_kit.inbox_events WHERE erased", 1).await;
        tx.rollback().await.unwrap();
    };
    let everything = Erasure::Tenant(Tenant::default());
    assert_eq!(tokio::join!(db.store.erase(&everything), unlock).0.unwrap(), 2);
}

#[tokio::test]
async fn pruning_stops_at_a_bound_on_deliveries_too() {
    let db = Db::migrated().await;
    db.run(
        "INSERT INTO webhook_kit.endpoints
            (created_at, disabled_at, id, tenant, shown_url, event_types, revision, credentials)
         SELECT now(), now(), id, '', '', '{}', '', '' FROM generate_series(1, 1000) id",
    )
    .await;
    publish_many(&db.store, 7).await;
    for events in [2, 2, 2, 1, 0] {
        assert_eq!(db.store.prune(&PUBLISHED, 500).await.unwrap(), events);
    }
}

#[tokio::test]
async fn the_planners_statistics_keep_no_payload_response_or_secret() {
    let db = Db::migrated().await;
    receive_and_finish(&db, 3).await;
    create_endpoint(&db.store, "main").await;
    publish_many(&db.store, 3).await;
    attempt(&db.store, &lease_deliveries(&db.store).await, Next::Delivered).await;
    let tables =
        ["inbox_events", "inbox_failures", "endpoints", "outbox_events", "outbox_attempts"];
    for table in tables {
        db.run(&format!("ANALYZE webhook_kit.{table}")).await;
    }

    let sampled = "pg_stats WHERE schemaname = 'webhook_kit' AND attname IN";
    assert_eq!(db.count(&format!("{sampled} ('event_id')")).await, 2);
    let private =
        "('payload', 'query', 'headers', 'error', 'response_body', 'shown_url', 'credentials')";
    assert_eq!(db.count(&format!("{sampled} {private}")).await, 0);
}

#[tokio::test]
async fn pruning_a_wide_event_reads_each_delivery_a_few_times() {
    let db = Db::migrated().await;
    db.run(
        "INSERT INTO webhook_kit.endpoints
            (id, tenant, created_at, disabled_at, shown_url, event_types, revision, credentials)
         SELECT 'e' || i, '', now(), CASE WHEN i > 1 THEN now() END, '', '{}', '', ''
         FROM generate_series(1, 1000) i",
    )
    .await;
    publish_many(&db.store, 5).await;
    let mut connection = db.application.acquire().await.unwrap();
    let prune = "SELECT coalesce(webhook_kit.prune_published(0, 500), -1)";
    let (pruned, rows_read) = cost_of(&mut connection, prune).await;
    assert_eq!(pruned, -1, "one delivery of each is pending");
    assert!(rows_read < 20_000, "{rows_read}");
    assert_eq!(db.count("webhook_kit.outbox_outcomes WHERE is_outlived").await, 2 * 999);
    assert_eq!(db.store.prune(&PUBLISHED, 500).await.unwrap(), 0);

    assert_eq!(db.store.erase(&Erasure::Tenant(Tenant::default())).await.unwrap(), 5);
    let transactions = "(SELECT DISTINCT xmin::text FROM webhook_kit.outbox_events) parts";
    assert_eq!(db.count(transactions).await, 3);
}
