//! The inbox's part of the cases that also need an outbox, for the stores that have none.

use std::time::Duration;

use webhook_core::store::Accepted::{Duplicate, Stored};
use webhook_core::store::{Erasure, EventState, Fenced, Inbox, SourceState, Summary};

use super::{ReceivingStore, events, one_received, payloads};
use crate::conformance::inbox::calls::{
    SOURCE, all_in, dead, event, everything, ids, retry, source,
};
use crate::conformance::outbox::calls::tenant;
use crate::conformance::rig::{HOUR, YEAR};
use crate::conformance::{Fixture, Rig};

/// Pending events are never pruned. Ages count from the finish, or from the erasure of pending work.
pub async fn only_finished_events_age(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    rig.settle(rig.start(event("waiting")).await.lease, retry(YEAR)).await;
    let replayed = rig.start(event("replayed")).await;
    rig.start(event("running")).await;
    rig.finish(&[replayed]).await;
    rig.replay(&all_in(EventState::Done)).await;
    rig.add([event("due"), event("erased")]).await;
    rig.advance(10 * YEAR).await;
    for expired in [payloads, events] {
        assert_eq!(rig.prune_all(expired(Duration::ZERO)).await, 0, "unfinished work stays");
    }

    rig.erase(one_received("erased")).await;
    rig.finish(&rig.lease_all().await).await;
    rig.advance(2 * HOUR).await;
    for (age, pruned) in [(Duration::MAX, [0, 0]), (3 * HOUR, [0, 0]), (HOUR, [4, 5])] {
        assert_eq!(rig.prune(&events(age), 0).await, 0);
        assert_eq!(rig.accept(&[event("erased").arrival()]).await, [Duplicate]);
        assert_eq!([rig.prune_all(payloads(age)).await, rig.prune_all(events(age)).await], pruned);
    }
    assert_eq!(rig.accept(&["erased", "due"].map(|id| event(id).arrival())).await, [Stored; 2]);
}

/// A tenant's received events go, however many they are, and stay duplicates. Others are untouched.
pub async fn a_tenants_many_events_are_erased(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    for owner in ["acme", ""] {
        let theirs = |id: usize| match owner {
            "" => event(id),
            _ => event(id).tenant(owner),
        };
        rig.settle(rig.start(theirs(0)).await.lease, dead()).await;
        let running = rig.start(theirs(1)).await.lease;
        rig.add((2..600).map(theirs).chain([event(owner).tenant("other")])).await;
        let erasure = || Erasure::Tenant(tenant(owner));
        assert_eq!([rig.erase(erasure()).await, rig.erase(erasure()).await], [600, 0]);
        assert_eq!(rig.renew(&[running], HOUR).await, [Fenced::Lost]);
        assert_eq!(rig.accept(&[theirs(0).arrival()]).await, [Duplicate]);
        let left = rig.lease_all().await;
        assert_eq!(ids(&left), [owner]);
        rig.finish(&left).await;
    }
    assert_eq!((rig.count(&everything(), 9).await, rig.summary(9).await), (2, Summary::default()));
}

/// An event that is pruned and replayed at once is either gone, or pending and whole.
pub async fn racers_prune_or_replay_each_event_once(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    rig.add((0..60).map(|number| event(number).payload("kept"))).await;
    rig.finish(&rig.lease_all().await).await;
    rig.advance(2 * HOUR).await;
    let racers = rig.race(|rig, index| async move {
        match index % 16 {
            3 => (rig.replay(&all_in(EventState::Done)).await, 0),
            _ => (0, rig.prune(&events(HOUR), 2).await),
        }
    });
    let (replayed, pruned) =
        racers.await.iter().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    let leased = rig.lease_all().await;
    assert_eq!(
        (leased.len() as u64, replayed + pruned + rig.prune_all(events(HOUR)).await),
        (replayed, 60)
    );
    assert!(leased.iter().all(|one| one.event.payload() == "kept"), "a payload was pruned");
}

/// Pending and dead events are counted up to a bound, and a replay starts its wait again.
pub async fn the_inbox_is_counted(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    let hours = async || rig.summary(9).await.inbox.oldest.map(|it| it.as_secs() / HOUR.as_secs());
    for id in ["replayed", "dead", "dead too"] {
        rig.settle(rig.start(event(id)).await.lease, dead()).await;
    }
    rig.advance(48 * HOUR).await;
    assert_eq!(hours().await, None);
    let running = rig.start(event("running")).await;
    rig.advance(2 * HOUR).await;
    let _ = rig.renew(&[running.lease], YEAR).await;
    rig.settle(rig.start(event("waiting")).await.lease, retry(YEAR)).await;
    let mut one = everything();
    one.key = Some(event("replayed").event().key());
    rig.replay(&one).await;
    rig.advance(HOUR).await;

    for (up_to, [pending, retrying, dead]) in [(u64::MAX, [3, 1, 2]), (1, [1; 3])] {
        let state = SourceState { pending, retrying, dead, ..SourceState::idle(source(SOURCE)) };
        assert_eq!(rig.store().source_states(up_to).await.expect("source_states"), [state]);
        let summary = rig.summary(up_to).await;
        assert_eq!((summary.inbox.pending, summary.dead_events), (pending, dead));
    }
    assert_eq!(hours().await, Some(3));
    rig.finish(&[running]).await;
    assert_eq!(hours().await, Some(1));
}
