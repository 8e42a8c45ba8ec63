use std::time::Duration;

use webhook_core::Verdict;
use webhook_core::store::EventState::{Dead, Dismissed, Done, Pending, Stale};
use webhook_core::store::{Accepted, Inbox, InboxFilter, Outcome, Settlement, Tenants};

use crate::TestEvent;
use crate::conformance::inbox::calls::{
    all_in, dead, errors, event, everything, ids, request, request_for, retry, source, versioned,
};
use crate::conformance::outbox::calls::tenant;
use crate::conformance::rig::{HOUR, YEAR};
use crate::conformance::{Fixture, Rig};

/// A replay takes dead events, or those in the state that it names, and the handler is told which.
/// Waiting and running ones are left as they are.
pub async fn only_dead_events_are_replayed_unless_a_state_is_named(
    rig: Rig<impl Fixture<Store: Inbox>>,
) {
    for (id, outcome) in [
        ("dead", dead()),
        ("done", Outcome::Done),
        ("exhausted", Outcome::Exhausted),
        ("stale", Outcome::Stale),
        ("waiting", retry(YEAR)),
    ] {
        rig.settle(rig.start(event(id)).await.lease, outcome).await;
    }
    let running = rig.start(event("running")).await;
    assert_eq!([rig.replay(&everything()).await, rig.replay(&everything()).await], [2, 0]);
    assert_eq!(running.event.replayed_from(), None);
    for (state, count, expected) in [
        (Dead, 0, &["dead", "exhausted"][..]),
        (Pending, 0, &[]),
        (Done, 1, &["done"]),
        (Stale, 1, &["stale"]),
    ] {
        assert_eq!(rig.replay(&all_in(state)).await, count, "{state:?}");
        let leased = rig.lease_all().await;
        assert_eq!(ids(&leased), expected);
        assert!(leased.iter().all(|one| one.event.replayed_from() == Some(state)));
    }
    rig.finish(&[running]).await;
}

/// A replayed event keeps its key, bytes, failures and count of attempts. Its steps start again.
pub async fn a_replay_restarts_the_steps_alone(rig: Rig<impl Fixture<Store: Inbox>>) {
    let given = event("a").payload("bytes").header("x-region", "eu").arrival();
    rig.accept(std::slice::from_ref(&given)).await;
    let again = || retry(Duration::ZERO);
    for (attempt, step, outcome) in [
        (1, 1, again()),
        (2, 2, dead()),
        (3, 1, Outcome::Released),
        (3, 1, again()),
        (4, 2, Outcome::Done),
        (5, 1, Outcome::Stale),
        (5, 1, Outcome::Done),
    ] {
        let leased = rig.next("a").await;
        assert_eq!((leased.event.attempt(), leased.step), (attempt, step), "attempt and step");
        assert_eq!(leased.event.envelope(), &given.envelope);
        assert_eq!(leased.event.payload(), &given.payload);
        rig.settle(leased.lease, outcome).await;
        let mut expected = rig.entry(&leased).await;
        rig.replay(&all_in(expected.state)).await;
        let replayed = rig.entry(&leased).await;
        (expected.state, expected.finished_at) = (Pending, None);
        expected.next_attempt_at = replayed.next_attempt_at;
        assert_eq!(replayed, expected);
    }
    let failures = [(1, "try again"), (2, "gave up"), (3, "try again")];
    assert_eq!(errors(rig.next("a").await.event.failures()), failures);
    assert_eq!(rig.accept(&[event("a").arrival()]).await, [Accepted::Duplicate]);
}

/// Replayed events run oldest first, however they finished, and after those that were due.
pub async fn replayed_events_run_oldest_first(rig: Rig<impl Fixture<Store: Inbox>>) {
    let mut leased = Vec::new();
    for id in ["c", "a", "d", "b"] {
        leased.push(rig.start(event(id)).await);
    }
    for one in leased.iter().rev() {
        rig.settle(one.lease, dead()).await;
    }
    rig.add([event("due")]).await;
    rig.advance(HOUR).await;
    rig.replay(&everything()).await;
    for id in ["due", "c", "a", "d", "b"] {
        rig.next(id).await;
    }
}

/// A replayed event waits for its object, and is judged afresh.
pub async fn a_replay_is_judged_afresh(rig: Rig<impl Fixture<Store: Inbox>>) {
    let old = rig.start(versioned("old", "x", 1)).await;
    assert_eq!(old.event.verdict(), Verdict::Newer);
    rig.settle(old.lease, dead()).await;
    let new = rig.start(versioned("new", "x", 2)).await;
    assert_eq!(rig.replay(&everything()).await, 1);
    rig.assert_none_can_run().await;
    rig.finish(&[new]).await;
    assert_eq!(rig.replay(&all_in(Done)).await, 1);
    for (id, verdict) in [("old", Verdict::Stale), ("new", Verdict::Newer)] {
        let leased = rig.next(id).await;
        assert_eq!(leased.event.verdict(), verdict, "{id}");
        rig.assert_none_can_run().await;
        rig.finish(&[leased]).await;
    }
}

/// A settlement that is repeated after a replay does not finish the event again.
pub async fn a_late_repeat_undoes_no_replay(rig: Rig<impl Fixture<Store: Inbox>>) {
    let lease = rig.start(event("a")).await.lease;
    rig.settle(lease, dead()).await;
    rig.replay(&everything()).await;
    rig.settle_each(&[Settlement::new(lease, dead())]).await;
    assert_eq!(errors(rig.next("a").await.event.failures()), [(1, "gave up")]);
}

/// A count and a replay cover the events that match every field of their filter, and no other
/// tenant's.
pub async fn counts_and_replays_follow_the_filter(rig: Rig<impl Fixture<Store: Inbox>>) {
    let mut both = request_for(&["alpha", "beta"], 500);
    rig.add([event("a").tenant("acme"), event("b").event_type("paid")]).await;
    rig.advance(HOUR).await;
    rig.add([event("c").tenant("Acme"), TestEvent::new("beta", "a").event_type("paid")]).await;
    let since = rig.list(&everything()).await[1].received_at - HOUR / 2;
    let key = event("b").event().key();
    let filter = |set: &dyn Fn(&mut InboxFilter)| {
        let mut filter = all_in(Done);
        set(&mut filter);
        filter
    };
    let of = |owner| Tenants::One(tenant(owner));
    rig.finish(&rig.lease_all_like(both.clone()).await).await;
    for (filter, expected) in [
        (filter(&|f| f.tenants = of("acme")), &["a"][..]),
        (filter(&|f| f.tenants = of("")), &["a", "b"]),
        (filter(&|f| f.key = Some(key)), &["b"]),
        (filter(&|f| (f.tenants, f.key) = (of("acme"), Some(key))), &[]),
        (filter(&|f| f.source = Some(source("beta"))), &["a"]),
        (filter(&|f| f.event_id = Some("a".into())), &["a", "a"]),
        (filter(&|f| f.event_type = Some("paid".into())), &["a", "b"]),
        (filter(&|f| (f.event_id, f.since) = (Some("b".into()), Some(since))), &[]),
        (filter(&|f| f.since = Some(since)), &["a", "c"]),
        (filter(&|f| f.state = Some(Done)), &["a", "a", "b", "c"]),
        (filter(&|f| f.state = Some(Dead)), &[]),
        (filter(&|f| f.state = Some(Pending)), &[]),
    ] {
        let numbers = [rig.count(&filter, 9).await, rig.replay(&filter).await];
        assert_eq!(numbers, [expected.len() as u64; 2], "{filter:?}");
        both.token = request(1).token;
        let leased = rig.lease_all_like(both.clone()).await;
        assert_eq!(ids(&leased), expected, "{filter:?}");
        rig.finish(&leased).await;
    }
}

/// A long replay takes each event once, even if a worker finishes them again meanwhile.
pub async fn a_long_replay_takes_each_event_once(rig: Rig<impl Fixture<Store: Inbox>>) {
    const EVENTS: u64 = 2500;
    rig.add((0..EVENTS).map(event)).await;
    rig.finish(&rig.lease_all().await).await;
    let operator = rig.clone();
    let replaying = tokio::spawn(async move { operator.replay(&all_in(Done)).await });
    let (mut handled, mut is_over) = (0, false);
    while !is_over {
        is_over = replaying.is_finished();
        let leased = rig.lease_all().await;
        assert!(leased.iter().all(|one| one.event.attempt() == 2), "an event was replayed twice");
        rig.finish(&leased).await;
        handled += leased.len() as u64;
        tokio::task::yield_now().await;
    }
    assert_eq!([replaying.await.expect("the replay"), handled], [EVENTS; 2]);
}

/// Racing replays take each event once.
pub async fn racing_replays_take_each_event_once(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add((0..40).map(|number| rig.ordered_if_possible(number, number))).await;
    rig.finish(&rig.lease_all().await).await;
    let replayed = rig.race(|rig, _| async move { rig.replay(&all_in(Done)).await }).await;
    assert_eq!((replayed.iter().sum::<u64>(), rig.lease_all().await.len()), (40, 40));
}

/// Only dead events that pass the filter are dismissed. They can still be replayed by that name.
pub async fn only_dead_events_are_dismissed(rig: Rig<impl Fixture<Store: Inbox>>) {
    for (id, outcome) in [("dead", dead()), ("done", Outcome::Done), ("waiting", retry(YEAR))] {
        rig.settle(rig.start(event(id)).await.lease, outcome).await;
    }
    rig.settle(rig.start(event("anothers").tenant("acme")).await.lease, dead()).await;
    let ours = InboxFilter::new(Tenants::One(tenant("")));
    assert_eq!([rig.dismiss(&all_in(Done)).await, rig.dismiss(&all_in(Pending)).await], [0, 0]);
    assert_eq!([rig.dismiss(&ours).await, rig.dismiss(&ours).await], [1, 0]);
    assert_eq!([rig.count_in(Dismissed).await, rig.count_in(Dead).await], [1, 1]);

    assert_eq!([rig.replay(&ours).await, rig.replay(&all_in(Dismissed)).await], [0, 1]);
    let event = rig.next("dead").await.event;
    assert_eq!(
        (event.replayed_from(), errors(event.failures())),
        (Some(Dismissed), vec![(1, "gave up")])
    );
}
