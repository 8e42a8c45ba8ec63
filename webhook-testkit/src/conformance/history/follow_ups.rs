use webhook_core::store::{EventState, Fenced, Inbox, Lease, Outcome, Settlement, follow_ups_of};
use webhook_core::{Position, Verdict};

use crate::conformance::inbox::calls::{
    SOURCE, all_in, dead, event, everything, ids, leaving, request_for, source, versioned,
};
use crate::conformance::rig::{HOUR, YEAR, token};
use crate::conformance::{Fixture, Rig};

/// A settlement stores its follow-ups if it ends the lease, and in no other case.
pub async fn follow_ups_exist_only_if_the_settlement_counts(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add(["won", "lost", "ended", "plain"].map(event)).await;
    let mut leased = rig.lease_all().await;
    leased.sort_by_key(|one| {
        ["won", "lost", "ended", "plain"].map(|id| one.event.event_id() != Some(id))
    });
    rig.settle(leased[2].lease, dead()).await;
    let settlements = [
        leaving(&leased[0], "receipt"),
        Settlement {
            lease: Lease::new(leased[1].lease.sequence, token()),
            ..leaving(&leased[1], "receipt")
        },
        leaving(&leased[2], "receipt"),
        Settlement::new(leased[3].lease, Outcome::Done),
    ];
    for _ in 0..2 {
        let answers = rig.settle_each(&settlements).await;
        assert_eq!(answers, [Fenced::Applied, Fenced::Lost, Fenced::Applied, Fenced::Applied]);
    }

    let left = rig.lease_all_like(request_for(&["receipt"], 9)).await;
    assert_eq!(ids(&left), ["won"]);
    assert_eq!(left[0].event.envelope(), &settlements[0].follow_ups[0].envelope);
    let family = follow_ups_of(rig.store(), &rig.entry(&leased[0]).await, 9).await;
    assert_eq!(family.expect("follow_ups_of"), [rig.entry(&left[0]).await]);
}

/// A route's copies are ordered apart from their source's, and wait while either is paused.
pub async fn a_route_has_its_own_order_and_waits_for_its_source(
    rig: Rig<impl Fixture<Store: Inbox>>,
) {
    let (route, name) = (source("alpha.billing"), ["alpha.billing"]);
    let mut copies = Vec::new();
    for (id, version) in [("old", 1), ("new", 2)] {
        let leased = rig.start(versioned(id, "x", version)).await;
        let accepted: Option<Position> = versioned(id, "x", version).arrival().position;
        assert_eq!(leased.position, accepted);
        copies.insert(0, leased.event.for_route(route.clone(), leased.position));
        rig.finish(&[leased]).await;
    }
    rig.accept(&copies[..1]).await;

    for paused in [source(SOURCE), route] {
        rig.store().set_paused(&paused, true).await.expect("set_paused");
        assert_eq!(
            (rig.due_sources().await, rig.lease(&request_for(&name, 9)).await),
            (vec![], vec![])
        );
        rig.store().set_paused(&paused, false).await.expect("set_paused");
    }
    for (copy, verdict) in copies.chunks(1).zip([Verdict::Newer, Verdict::Stale]) {
        rig.accept(copy).await;
        let leased = rig.lease(&request_for(&name, 9)).await;
        assert_eq!(leased[0].event.verdict(), verdict);
        rig.finish(&leased).await;
    }
}

/// An ignored event has had no attempt, and can be replayed. Its age starts again then.
pub async fn an_ignored_event_can_be_replayed(rig: Rig<impl Fixture<Store: Inbox>>) {
    let leased = rig.start(event("a")).await;
    assert_eq!(leased.waiting_since, leased.event.received_at());
    rig.settle(leased.lease, Outcome::Ignored).await;
    let entry = rig.entry(&leased).await;
    assert_eq!((entry.state, entry.attempts), (EventState::Ignored, 0));

    rig.advance(2 * HOUR).await;
    assert_eq!(
        [rig.replay(&everything()).await, rig.replay(&all_in(EventState::Ignored)).await],
        [0, 1]
    );
    let again = rig.next("a").await;
    assert_eq!((again.step, again.event.replayed_from()), (1, Some(EventState::Ignored)));
    assert!(again.waiting_since > again.event.received_at() + HOUR);
}

/// Postponing costs no attempt, and hurrying a postponed event gains it none.
pub async fn a_postponement_leaves_the_schedule_as_it_is(rig: Rig<impl Fixture<Store: Inbox>>) {
    let mut leased = rig.start(event("a")).await;
    for _ in 0..3 {
        rig.settle(leased.lease, Outcome::Postponed(YEAR)).await;
        rig.assert_none_can_run().await;
        assert_eq!(rig.store().retry_events(&everything()).await.expect("retry_events"), 1);
        leased = rig.next("a").await;
        assert_eq!((leased.event.attempt(), leased.step, leased.event.failures()), (1, 1, &[][..]));
    }
}
