use futures_util::future::join_all;
use webhook_core::Key;
use webhook_core::store::{
    Accepted, Claim, DedupStore, Fenced, Inbox, InboxFilter, Outcome, Page, Settlement, Tenants,
};
use webhook_store_postgres::PostgresStore;
use webhook_testkit::servers::PgBouncer;

use crate::support::{Db, HOUR, arrival, lease, patient, token};

/// Takes an event through every kind of statement, and checks that each answer is its own.
async fn use_every_statement(store: &PostgresStore, id: &str) {
    let event = [arrival(id)];
    assert_eq!(store.accept(&event).await.unwrap(), [Accepted::Stored]);
    assert_eq!(store.accept(&[arrival(id)]).await.unwrap(), [Accepted::Duplicate]);

    let mut filter = InboxFilter::new(Tenants::All);
    filter.key = Some(event[0].envelope.key);
    let listed = store.list_events(&filter, Page::first(9)).await.unwrap();
    assert_eq!(listed[0].envelope, event[0].envelope);

    let (key, holder) = (Key::custom([id]), token());
    assert_eq!(store.claim(key, holder, HOUR).await.unwrap(), Claim::Claimed);
    assert_eq!(store.complete(key, token(), HOUR).await.unwrap(), Fenced::Lost);
    assert_eq!(store.complete(key, holder, HOUR).await.unwrap(), Fenced::Applied);

    for leased in lease(store, 3).await {
        assert_eq!(store.extend_events(&[leased.lease], HOUR).await.unwrap(), [Fenced::Applied]);
        let done = [Settlement::new(leased.lease, Outcome::Done)];
        assert_eq!(store.settle_events(&done).await.unwrap(), [Fenced::Applied]);
    }
}

#[tokio::test]
async fn five_hundred_events_pass_through_pgbouncer_with_different_statements_at_once() {
    let db = Db::empty().await;
    let pooler = PgBouncer::start(db.database.url());
    let by_option = patient().legacy_pooler(true).connect(pooler.url());
    let by_url = patient().connect(format!("{}?statement-cache-capacity=0", pooler.url()));
    let stores = [by_option.await.unwrap(), by_url.await.unwrap()];
    tokio::try_join!(stores[0].migrate(), stores[1].migrate()).unwrap();

    let task = async |task: usize| {
        for event in 0..25 {
            use_every_statement(&stores[task % 2], &format!("{task}-{event}")).await;
        }
    };
    join_all((0..20).map(task)).await;
    let done_once = "webhook_kit.inbox_outcomes WHERE state = 'done' AND attempts = 1";
    assert_eq!(db.count(done_once).await, 500);
}
