use std::collections::BTreeSet;

use futures_util::FutureExt;
use futures_util::future::join_all;
use sqlx::{Executor, SqliteConnection};
use webhook_core::Next;
use webhook_core::store::{
    Accepted, Committed, DueRequest, LeasedDelivery, Outbox, StoreErrorKind, TransactionWork,
    Transactional, TransactionalOutbox,
};
use webhook_store_sqlite::SqliteStore;
use webhook_testkit::conformance::TransactionalFixture;

use crate::support::{File, attempted, lease_deliveries, patient, publication};

#[tokio::test]
async fn publishing_follows_the_applications_transaction() {
    let file = File::migrated().await;
    let endpoint = file.endpoint("a").await;
    for commits in [false, true] {
        let mut tx = file.application.begin().await.unwrap();
        let answers = file.store.publish_in(&mut tx, &[publication("paid")]).await.unwrap();
        assert_eq!(answers, [Accepted::Stored]);
        File::write_effect(&mut tx, "paid").await.unwrap();
        assert_eq!(file.store.due_endpoints(&DueRequest::new(9)).await.unwrap().lanes, []);
        if commits { tx.commit().await } else { tx.rollback().await }.unwrap();
        assert_eq!(lease_deliveries(&file.store, &endpoint, 9).await.len(), usize::from(commits));
        assert_eq!(file.count_effects("paid").await, usize::from(commits));
    }
}

#[tokio::test]
async fn a_publish_that_fails_half_way_leaves_nothing_in_or_out_of_a_transaction() {
    let file = File::migrated().await;
    file.endpoint("a").await;
    file.run(
        "CREATE TRIGGER fault BEFORE INSERT ON webhook_outbox_deliveries
         BEGIN SELECT RAISE(ABORT, 'fault'); END",
    )
    .await;
    let mut tx = file.application.begin().await.unwrap();
    file.store.publish_in(&mut tx, &[publication(1)]).await.unwrap_err();
    tx.commit().await.unwrap();
    let mut connection = file.application.acquire().await.unwrap();
    file.store.publish_in(&mut connection, &[publication(1)]).await.unwrap_err();
    connection.execute("DROP TRIGGER fault").await.unwrap();
    assert_eq!(file.count("webhook_outbox_events").await, 0);

    file.store.publish_in(&mut connection, &[publication(1)]).await.unwrap();
    assert_eq!(file.count("webhook_outbox_queue").await, 1);
}

#[tokio::test]
async fn one_commit_handles_an_event_writes_a_row_publishes_and_wakes_the_dispatcher() {
    let file = File::migrated().await;
    let endpoint = file.endpoint("a").await;
    let store = file.store.clone();
    let work: TransactionWork<SqliteConnection> = Box::new(move |tx| {
        Box::pin(async move {
            let refused = store.publish(&[publication("beside")]).await.unwrap_err();
            assert_eq!(refused.kind(), StoreErrorKind::Misconfigured);
            File::write_effect(tx, "paid").await?;
            Ok(store.publish_in(tx, &[publication("within")]).await.map(drop)?)
        })
    });
    let woken = file.store.outbox_signal().listen();
    let committed = file.store.handle_in_transaction(file.leased("a").await, work).await;
    assert!(matches!(committed, Ok(Committed::Yes)), "{committed:?}");
    assert_eq!(woken.now_or_never(), Some(()));
    assert_eq!(file.count_effects("paid").await, 1);
    assert_eq!(file.count("webhook_inbox_outcomes WHERE state = 'done'").await, 1);
    assert_eq!(lease_deliveries(&file.store, &endpoint, 9).await[0].event.id.as_str(), "within");
}

#[tokio::test]
async fn two_stores_on_one_file_publish_and_deliver_each_event_once() {
    let file = File::migrated().await;
    let endpoint = file.endpoint("a").await;
    let other = patient().open(&file.path).await.unwrap();
    let work = async |store: &SqliteStore| {
        let mut sent = Vec::new();
        for id in 0..30 {
            store.publish(&[publication(id)]).await.unwrap();
            for LeasedDelivery { lease, event, .. } in lease_deliveries(store, &endpoint, 2).await {
                store.settle_deliveries(&[attempted(lease, Next::Delivered, "")]).await.unwrap();
                sent.push(event.id);
            }
        }
        sent
    };
    let sent = join_all([work(&file.store), work(&other)]).await.concat();
    assert_eq!((sent.len(), BTreeSet::from_iter(&sent).len()), (30, 30));
    assert_eq!(file.count("webhook_outbox_lanes WHERE opens_at IS NOT NULL").await, 0);
}

#[tokio::test]
async fn a_full_database_publishes_nothing_and_recovers() {
    let file = File::migrated().await;
    file.endpoint("a").await;
    file.cap_pages(100).await;
    let mut batch = [publication("small"), publication("large")];
    batch[1].event.payload = "card-4242".repeat(100_000).into();

    let error = file.store.publish(&batch).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_happened()), (StoreErrorKind::Full, false));
    assert!(!format!("{error} {error:?}").contains("card-4242"));
    assert_eq!(file.count("webhook_outbox_deliveries").await, 0);
    assert_eq!(file.store.publish(&batch[..1]).await.unwrap(), [Accepted::Stored]);
}
