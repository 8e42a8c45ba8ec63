//! Work that spans several transactions, or several blocks of an index.

use std::time::{Duration, UNIX_EPOCH};

use webhook_core::store::{
    Erasure, EventState, Inbox, InboxFilter, Outbox, Page, Retention, Tenants,
};
use webhook_core::{EventType, Next, SourceName, Tenant};
use webhook_testkit::TestEvent;

use crate::support::{File, attempted, lease_deliveries, publication};

#[tokio::test]
async fn searches_cover_every_block_and_a_common_state() {
    let file = File::migrated().await;
    file.fill_inbox(31_000).await;
    file.run("DELETE FROM webhook_inbox_events WHERE sequence BETWEEN 2001 AND 9000").await;
    let pending = TestEvent::new("crm", "7").event_type("rare");
    file.store.accept(&[pending.arrival()]).await.unwrap();
    let found = async |filter: &InboxFilter, page| {
        let entries = file.store.list_events(filter, page).await.unwrap();
        Vec::from_iter(entries.iter().map(|entry| entry.sequence))
    };

    let mut filter = InboxFilter::new(Tenants::All);
    filter.event_id = Some("7".into());
    assert_eq!(found(&filter, Page::first(9)).await, [31_001, 7]);
    filter.state = Some(EventState::Done);
    assert_eq!(found(&filter, Page::first(9)).await, [7]);
    (filter.event_id, filter.since) = (None, Some(UNIX_EPOCH));
    assert_eq!(found(&filter, Page::first(2).after(9002)).await, [9001, 2000]);
    filter.source = Some(SourceName::new("crm").unwrap());
    assert_eq!(found(&filter, Page::first(2)).await, [0; 0]);
    (filter.source, filter.event_type) = (None, Some("rare".into()));
    assert_eq!(found(&filter, Page::first(2)).await, [31_000, 30_990]);
    assert_eq!(found(&filter, Page::first(2).after(9020)).await, [9010, 2000]);
    assert_eq!(file.store.count_events(&filter, u64::MAX).await.unwrap(), 2400);
    assert_eq!(file.store.replay_events(&filter).await.unwrap(), 2400);
}

#[tokio::test]
async fn a_search_by_time_copes_with_pruned_samples_and_a_clock_that_stepped_back() {
    let file = File::migrated().await;
    file.fill_inbox(8000).await;
    file.run(
        "UPDATE webhook_inbox_events SET received_at = sequence % 5000;
         DELETE FROM webhook_inbox_events WHERE sequence IN (2048, 3072)",
    )
    .await;
    for since in [0, 1024, 1025, 2047, 2500, 4096] {
        let mut filter = InboxFilter::new(Tenants::All);
        filter.since = Some(UNIX_EPOCH + Duration::from_micros(since));
        let expected =
            file.count(&format!("webhook_inbox_events WHERE received_at >= {since}")).await;
        assert_eq!(file.store.count_events(&filter, u64::MAX).await.unwrap(), expected as u64);
    }
}

#[tokio::test]
async fn accepts_get_in_between_the_parts_of_an_erasure() {
    let file = File::migrated().await;
    file.fill_inbox(3000).await;
    file.run(
        "CREATE TRIGGER witness AFTER INSERT ON webhook_inbox_events BEGIN
             INSERT INTO effects SELECT 'half-way' FROM (
                 SELECT count(*) AS erased FROM webhook_inbox_outcomes WHERE state = 'erased')
             WHERE erased BETWEEN 1 AND 2999;
         END",
    )
    .await;
    let erasure = Erasure::Tenant(Tenant::default());
    let accepting = async {
        for n in 0..u32::MAX {
            let event = TestEvent::new("shop", n.to_string()).tenant("bob");
            file.store.accept(&[event.arrival()]).await.unwrap();
        }
    };
    tokio::select! {
        count = file.store.erase(&erasure) => assert_eq!(count.unwrap(), 3000),
        () = accepting => panic!("the erasure never ended"),
    }
    assert!(file.count("effects").await > 0);
}

#[tokio::test]
async fn a_long_backlog_is_skipped_replayed_and_erased_whole() {
    let file = File::migrated().await;
    let endpoint = file.endpoint("a").await;
    let mut batch = Vec::from_iter((0..1800).map(publication));
    batch[1..600].iter_mut().for_each(|test| test.event.event_type = EventType::test());
    file.store.publish(&batch).await.unwrap();
    let skipped = async || file.count("webhook_outbox_deliveries WHERE state = 'skipped'").await;

    let lease = lease_deliveries(&file.store, &endpoint, 1).await[0].lease;
    file.store.settle_deliveries(&[attempted(lease, Next::Gone, "")]).await.unwrap();
    assert_eq!(skipped().await, 500, "the other outcomes of a batch wait for one part only");
    file.store.disable_endpoint(&endpoint).await.unwrap();
    assert_eq!(skipped().await, 1200);
    file.store.enable_endpoint(&endpoint).await.unwrap();
    assert_eq!(file.store.replay_deliveries(&endpoint, None, None).await.unwrap(), 1201);
    file.store.delete_endpoint(&endpoint).await.unwrap();
    assert_eq!(skipped().await, 1800);

    let notice = 1;
    assert_eq!(file.store.erase(&Erasure::Tenant(Tenant::default())).await.unwrap(), 1800 + notice);
    assert_eq!(file.count("webhook_outbox_deliveries").await, 0);
}

#[tokio::test]
async fn lists_join_the_catalog_and_the_newest_events_even_when_sequences_are_used_again() {
    let file = File::migrated().await;
    let event = |id: u32| TestEvent::new("shop", id.to_string()).event_type("paid").arrival();
    let mut filter = InboxFilter::new(Tenants::All);
    filter.event_type = Some("paid".into());
    let found = async |page| {
        let entries = file.store.list_events(&filter, page).await.unwrap();
        Vec::from_iter(entries.iter().map(|entry| entry.sequence))
    };

    file.store.accept(&Vec::from_iter((0..258).map(event))).await.unwrap();
    assert_eq!(file.count("webhook_inbox_catalog").await, 256);
    assert_eq!(found(Page::first(4)).await, [258, 257, 256, 255]);
    assert_eq!(found(Page::first(2).after(258)).await, [257, 256]);

    file.run(
        "DELETE FROM webhook_inbox_events WHERE sequence > 250;
         DELETE FROM webhook_inbox_queue WHERE sequence > 250",
    )
    .await;
    for id in 1000..1008 {
        file.store.accept(&[event(id)]).await.unwrap();
        assert_eq!(file.store.count_events(&filter, u64::MAX).await.unwrap(), u64::from(id) - 749);
    }
}
