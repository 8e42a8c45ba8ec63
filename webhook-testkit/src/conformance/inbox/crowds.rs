use webhook_core::store::{Accepted, Inbox};

use super::calls::event;
use crate::conformance::crowd::MANY_KEYS;
use crate::conformance::rig::count;
use crate::conformance::{Fixture, Rig};

/// Of requests that overlap on event after event, one stores each, so there is no gap between a
/// check and its insert.
pub async fn no_event_is_stored_twice_in_a_chase(rig: Rig<impl Fixture<Store: Inbox>>) {
    let stored_twice = rig.chase(20_000, |rig, number| async move {
        rig.accept(&[event(number).arrival()]).await == [Accepted::Stored]
    });
    assert_eq!(stored_twice.await.first(), None, "one request wins");
}

/// A copy is a duplicate, however many other events came after the first or before it.
pub async fn no_event_is_forgotten_among_many(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add((0..MANY_KEYS).map(event)).await;
    let copies: Vec<_> = (0..MANY_KEYS).map(|number| event(number).arrival()).collect();
    assert_eq!(count(&rig.accept(&copies).await, Accepted::Stored), 0, "no event is forgotten");
}
