//! What a write costs. It is counted in SQLite's own instructions, which no busy machine changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use sqlx::SqliteConnection;
use webhook_core::store::{
    Erasure, Expired, Inbox, Outbox, Outcome, Retention, Settlement, TransactionWork, Transactional,
};
use webhook_core::{EventId, Next, SourceName, Tenant, Verdict, Version};
use webhook_testkit::TestEvent;

use crate::support::{File, HOUR, arrival, attempted, lease, lease_deliveries, publication};

/// Fewer than one pass over 5,000 rows takes.
const FEW_INSTRUCTIONS: u64 = 5_000;

async fn count_instructions(file: &File) -> Arc<AtomicU64> {
    let count = Arc::new(AtomicU64::new(0));
    let counter = Arc::clone(&count);
    let install: TransactionWork<SqliteConnection> = Box::new(|writer| {
        Box::pin(async move {
            let tick = move || counter.fetch_add(1, Ordering::Relaxed) < u64::MAX;
            writer.lock_handle().await?.set_progress_handler(1, tick);
            Ok(())
        })
    });
    drop(file.store.handle_in_transaction(file.leased("counter").await, install).await.unwrap());
    count
}

#[tokio::test]
async fn five_due_events_are_found_without_reading_future_retries_or_other_sources() {
    let file = File::migrated().await;
    let instructions = count_instructions(&file).await;
    file.run(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 210000)
         INSERT INTO webhook_inbox_queue (sequence, source, due_at, payload_size)
         SELECT -i, iif(i <= 200000, 'shop', 'other'), iif(i <= 200000, 1 << 60, 0), 2 FROM n",
    )
    .await;
    file.store.accept(&["a", "b", "c", "d", "e"].map(arrival)).await.unwrap();

    instructions.store(0, Ordering::Relaxed);
    let leased = lease(&file.store, 64).await;
    assert_eq!(leased.len(), 5);
    let settlements: Vec<_> =
        leased.iter().map(|event| Settlement::new(event.lease, Outcome::Released)).collect();
    file.store.settle_events(&settlements).await.unwrap();
    let spent = instructions.load(Ordering::Relaxed);
    assert!((1..FEW_INSTRUCTIONS).contains(&spent), "{spent}");
}

#[tokio::test]
async fn a_backlog_on_one_object_is_read_once_and_delays_nobody() {
    let file = File::migrated().await;
    let instructions = count_instructions(&file).await;
    let version = |n: u64| {
        TestEvent::new("shop", n.to_string()).object("hot", Some(Version::from(n))).arrival()
    };
    let backlog: Vec<_> = (0..5000).map(version).chain([arrival("other")]).collect();
    file.store.accept(&backlog).await.unwrap();

    let mut running = lease(&file.store, 2).await;
    assert_eq!(file.count("webhook_inbox_queue WHERE parked").await, 500);
    while running.len() < 2 {
        running.extend(lease(&file.store, 2).await);
    }
    assert_eq!(running.pop().unwrap().event.event_id(), Some("other"));
    for next in 1..50 {
        instructions.store(0, Ordering::Relaxed);
        let done = Settlement::new(running[0].lease, Outcome::Done);
        file.store.settle_events(&[done]).await.unwrap();
        running = lease(&file.store, 64).await;
        assert_eq!(running.len(), 1);
        assert_eq!(running[0].event.event_id(), Some(&*next.to_string()));
        assert_eq!(running[0].event.verdict(), Verdict::Newer);
        let spent = instructions.load(Ordering::Relaxed);
        assert!((1..FEW_INSTRUCTIONS).contains(&spent), "{spent}");
    }
}

#[tokio::test]
async fn sending_pruning_and_erasing_read_no_backlog() {
    let file = File::migrated().await;
    let instructions = count_instructions(&file).await;
    let (busy, quiet) = (file.endpoint("busy").await, file.endpoint("quiet").await);
    file.store.publish(&Vec::from_iter((0..2500).map(publication))).await.unwrap();
    file.fill_inbox(5000).await;
    let assert_cheap = |what: &str| {
        let spent = instructions.swap(0, Ordering::Relaxed);
        assert!((1..FEW_INSTRUCTIONS).contains(&spent), "{what}: {spent}");
    };

    instructions.store(0, Ordering::Relaxed);
    file.store.publish(&[publication("new"), publication(7)]).await.unwrap();
    assert_cheap("publishing");
    for (endpoint, next) in [(&busy, Next::Retry(HOUR)), (&quiet, Next::Delivered)] {
        let lease = lease_deliveries(&file.store, endpoint, 1).await[0].lease;
        file.store.extend_deliveries(&[lease], HOUR).await.unwrap();
        file.store.settle_deliveries(&[attempted(lease, next, "")]).await.unwrap();
        assert_cheap("delivering");
    }
    let (source, age) = (SourceName::new("shop").unwrap(), HOUR);
    for expired in [
        Expired::Payloads { source: source.clone(), age },
        Expired::Events { source, age, keeps_keys: true },
        Expired::Published { age },
    ] {
        assert_eq!(file.store.prune(&expired, 100).await.unwrap(), 0);
        assert_cheap("pruning");
    }
    for erasure in [
        Erasure::Published(Tenant::default(), EventId::new("new").unwrap()),
        Erasure::Received(Tenant::default(), arrival("counter").envelope.key),
    ] {
        assert_eq!(file.store.erase(&erasure).await.unwrap(), 1);
        assert_cheap("erasing");
    }
}
