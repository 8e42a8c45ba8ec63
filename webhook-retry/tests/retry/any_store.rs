//! A real dispatcher under the default policy. The SQL stores' tests include this file too.

use std::time::Duration;

use webhook_core::store::{DeliveryFilter, Inbox, InboxFilter, Outbox, Page, Tenants};
use webhook_core::{
    BoxError, Call, DeliveryState, NewEvent, Reply, Secret, Transport, async_trait,
};
use webhook_retry::{Dispatcher, Endpoints, NewEndpoint, Publisher, SealingKeys};
use webhook_testkit::conformance::Fixture;

/// A store's clock may run by itself, so "not yet due" is checked this long before the time.
const MARGIN: Duration = Duration::from_secs(50);

struct Refusing;

#[async_trait]
impl Transport for Refusing {
    async fn send(&self, _: &Call<'_>) -> Result<Reply, BoxError> {
        Ok(Reply::new(500, "no"))
    }
}

/// Nine deliveries use up the schedule and leave the endpoint enabled. A tenth disables it.
pub(crate) async fn walk_the_default_policy(fixture: impl Fixture<Store: Outbox + Clone>) {
    let store = fixture.store();
    let keys = SealingKeys::new([Secret::new("A".repeat(43) + "=")]).unwrap();
    let endpoints = Endpoints::new(store.clone()).sealing(keys.clone());
    let publisher = Publisher::new(store.clone());
    let dispatcher =
        Dispatcher::new(store.clone(), Refusing).sealing(keys).lease(Duration::from_hours(1));
    let id = endpoints.create(NewEndpoint::new("https://customer.example/")).await.unwrap().0.id;
    let dispatch_and_read = async |newest: usize| {
        dispatcher.run_until_idle().await.unwrap();
        let all = DeliveryFilter::new(Tenants::All);
        let found = endpoints.deliveries(&all, Page::first(newest)).await.unwrap();
        Vec::from_iter(found.iter().map(|delivery| (delivery.state, delivery.attempts.len())))
    };

    for (events, failures, is_enabled) in [(9, 9, true), (1, 10, false)] {
        publisher.publish_all(vec![NewEvent::new("order.paid", "{}"); events]).await.unwrap();
        for (attempts, minutes) in (1..).zip([1, 5, 30, 2 * 60, 6 * 60, 24 * 60]) {
            let waiting = vec![(DeliveryState::Pending, attempts); events];
            assert_eq!(dispatch_and_read(events).await, waiting, "an attempt is late");
            fixture.advance(Duration::from_mins(minutes) - MARGIN).await;
            assert_eq!(dispatch_and_read(events).await, waiting, "an attempt is early");
            fixture.advance(MARGIN).await;
        }
        assert_eq!(dispatch_and_read(events).await, vec![(DeliveryState::Failed, 7); events]);

        let health = endpoints.get(&Tenants::All, &id).await.unwrap().health;
        assert_eq!((health.consecutive_failures, health.is_enabled()), (failures, is_enabled));
        let notices = store.list_events(&InboxFilter::new(Tenants::All), Page::first(9)).await;
        assert_eq!(notices.unwrap().len(), usize::from(!is_enabled));
    }
}
