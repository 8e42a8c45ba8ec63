use std::time::{Duration, UNIX_EPOCH};

use webhook_core::store::{Inbox, LeaseRequest, Outcome, Settlement, Token};
use webhook_core::{Clock, SourceName};
use webhook_testkit::{MemoryStore, TestEvent, TokioClock};

const MINUTE: Duration = Duration::from_secs(60);

fn request(number: u128) -> LeaseRequest {
    let sources = vec![SourceName::new("crm").unwrap()];
    LeaseRequest::new(Token::new(number.to_be_bytes()), sources, 64, MINUTE)
}

#[tokio::test(start_paused = true)]
async fn leases_follow_paused_time() {
    let clock = TokioClock::starting_at(UNIX_EPOCH);
    let store = MemoryStore::with_clock(clock);
    store.accept(&[TestEvent::new("crm", "a").arrival()]).await.unwrap();
    for (number, leased) in [(0, 1), (1, 0), (2, 1)] {
        assert_eq!(store.lease_events(&request(number)).await.unwrap().len(), leased);
        tokio::time::sleep(MINUTE / 2).await;
    }
    assert_eq!(clock.now(), UNIX_EPOCH + 3 * MINUTE / 2);
}

#[tokio::test]
async fn a_long_backlog_on_one_object_drains_in_order() {
    let store = MemoryStore::new();
    let arrival = |n: u128| TestEvent::new("crm", n.to_string()).object("x", None).arrival();
    store.accept(&(0..10_000).map(arrival).collect::<Vec<_>>()).await.unwrap();
    for number in 0..10_000 {
        let leased = store.lease_events(&request(number)).await.unwrap();
        assert_eq!((leased.len(), leased[0].event.event_id()), (1, Some(&*number.to_string())));
        store.settle_events(&[Settlement::new(leased[0].lease, Outcome::Done)]).await.unwrap();
    }
}
