use std::time::Duration;

use webhook_core::store::{
    DeliveryOutcome, Erasure, Expired, Outbox, Page, PublishedFilter, Retention, Tenants,
};
use webhook_core::{Attempt, Channel, DeliveryState, EventId};

use crate::conformance::outbox::calls::{MAIN, delivered, publication, retry_in, tenant};
use crate::conformance::rig::HOUR;
use crate::conformance::{Fixture, Rig};

/// A queued resend keeps its event from being pruned, and is erased with it. Either way the event
/// leaves the lists.
pub async fn a_resend_and_channels_go_with_their_event(
    rig: Rig<impl Fixture<Store: Outbox + Retention>>,
) {
    let (store, channel) = (rig.store(), Channel::from_stored("x"));
    rig.create(MAIN).await;
    for id in ["resent", "pruned"] {
        let mut publication = publication(id);
        publication.event.details.channels = vec![channel.clone()];
        rig.send(publication, delivered()).await;
    }
    assert!(rig.resend("resent").await);
    rig.advance(HOUR).await;
    let expired = Expired::Published { age: Duration::from_secs(1) };
    assert_eq!(store.prune(&expired, 9).await.expect("prune"), 1);

    let id = EventId::from_stored("resent");
    assert_eq!(store.erase(&Erasure::Published(tenant(""), id.clone())).await.expect("erase"), 1);
    assert_eq!(rig.take_all().await, []);
    rig.publish_new([publication("later")]).await;
    for (channel, count) in [(None, 1), (Some(channel), 0)] {
        let filter = PublishedFilter { channel, ..PublishedFilter::new(Tenants::All) };
        assert_eq!(store.list_published(&filter, Page::first(9)).await.expect("list").len(), count);
    }
    assert_eq!(store.published_payload(&tenant(""), &id).await.expect("payload"), None);
}

/// The event, its delivery and the other attempts stay, and a dispatcher sees that it has nothing
/// to send.
pub async fn a_payload_or_a_response_is_erased_alone(
    rig: Rig<impl Fixture<Store: Outbox + Retention>>,
) {
    let (store, id) = (rig.store(), EventId::from_stored("a"));
    rig.create(MAIN).await;
    rig.send(publication("a"), retry_in(Duration::ZERO)).await;
    rig.end(rig.take_next("a").await.lease, retry_in(Duration::ZERO)).await;
    let delivery = rig.delivery("a").await.sequence;
    for (erasure, count) in [
        (Erasure::Payload(tenant("other"), id.clone()), 0),
        (Erasure::Payload(tenant(""), id.clone()), 1),
        (Erasure::Response { delivery, earlier_attempts: 2 }, 0),
        (Erasure::Response { delivery, earlier_attempts: 1 }, 1),
    ] {
        assert_eq!(store.erase(&erasure).await.expect("erase"), count, "{erasure:?}");
    }
    assert_eq!(store.published_payload(&tenant(""), &id).await.expect("payload"), None);

    let leased = rig.take_next("a").await;
    assert!(!leased.event.has_payload() && leased.event.payload.is_empty());
    rig.end(leased.lease, DeliveryOutcome::Skipped).await;
    let after = rig.delivery("a").await;
    let erased = after.attempts.iter().map(|it| it.response_body == Attempt::ERASED_BODY);
    assert_eq!((after.state, Vec::from_iter(erased)), (DeliveryState::Skipped, vec![false, true]));
}
