use std::time::Duration;

use webhook_core::Failure;
use webhook_core::store::EventState::{Dead, Done, Pending, Stale};
use webhook_core::store::Fenced::{Applied, Lost};
use webhook_core::store::{Inbox, Lease, LeasedEvent, Outcome, Settlement};

use super::calls::{dead, errors, event, every_outcome, everything, ids, retry};
use crate::conformance::rig::{HOUR, YEAR, token};
use crate::conformance::{Fixture, Rig};

/// Leases six events, and settles them in one call, each with another outcome.
async fn settle_every_way(rig: &Rig<impl Fixture<Store: Inbox>>) -> Vec<LeasedEvent> {
    let (mut leased, mut settlements) = (Vec::new(), Vec::new());
    let names = ["done", "retry", "dead", "exhausted", "stale", "released"];
    for (name, outcome) in names.into_iter().zip(every_outcome()) {
        let started = rig.start(event(name)).await;
        settlements.push(Settlement::new(started.lease, outcome));
        leased.push(started);
    }
    assert_eq!(rig.settle_each(&settlements).await, [Applied; 6]);
    leased
}

async fn assert_powerless(rig: &Rig<impl Fixture<Store: Inbox>>, lease: Lease) {
    let before = rig.list(&everything()).await;
    assert_eq!(rig.renew(&[lease], YEAR).await, [Lost], "a stale token is refused");
    for outcome in every_outcome() {
        let answer = rig.settle_each(&[Settlement::new(lease, outcome)]).await;
        assert_eq!(answer, [Lost], "a stale token is refused");
    }
    assert_eq!(rig.list(&everything()).await, before);
}

/// Each outcome leaves its own state, attempts and errors.
pub async fn each_outcome_is_recorded(rig: Rig<impl Fixture<Store: Inbox>>) {
    let expected = [
        (Done, 1, vec![]),
        (Pending, 1, vec![(1, "try again")]),
        (Dead, 1, vec![(1, "gave up")]),
        (Dead, 0, vec![]),
        (Stale, 0, vec![]),
        (Pending, 0, vec![]),
    ];
    for (leased, expected) in settle_every_way(&rig).await.iter().zip(expected) {
        let entry = rig.entry(leased).await;
        assert_eq!((entry.state, entry.attempts, errors(&entry.failures)), expected);
    }
}

/// A released event is due at once, a retry after its wait, and a finished event never.
pub async fn only_unfinished_events_come_back(rig: Rig<impl Fixture<Store: Inbox>>) {
    settle_every_way(&rig).await;
    let released = rig.next("released").await;
    assert_eq!((released.event.attempt(), released.event.failures()), (1, &[][..]));
    rig.settle(released.lease, Outcome::Done).await;
    rig.advance(HOUR / 2).await;
    rig.assert_none_can_run().await;
    rig.advance(HOUR).await;
    let retried = rig.next("retry").await;
    assert_eq!(errors(retried.event.failures()), [(1, "try again")]);
    rig.settle(retried.lease, Outcome::Done).await;
    rig.advance(YEAR).await;
    rig.assert_none_can_run().await;
}

/// A retry's wait counts from its settlement, not from its lease.
pub async fn a_wait_counts_from_now(rig: Rig<impl Fixture<Store: Inbox>>) {
    let leased = rig.start(event("a")).await;
    rig.advance(5 * HOUR).await;
    rig.settle(leased.lease, retry(2 * HOUR)).await;
    rig.advance(HOUR).await;
    rig.assert_none_can_run().await;
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.next("a").await.event.attempt(), 2);
}

/// Failures are kept oldest first, each with its attempt, its time and its exact text.
pub async fn failures_add_up(rig: Rig<impl Fixture<Store: Inbox>>) {
    let error = "'\"\\u0000{€}, ".repeat(140);
    let first = rig.start(event("a")).await;
    rig.settle(first.lease, Outcome::Retry { wait: Duration::ZERO, error: error.clone() }).await;
    rig.settle(rig.next("a").await.lease, Outcome::Released).await;
    rig.next("a").await;
    rig.advance(2 * HOUR).await;
    rig.settle(rig.next("a").await.lease, Outcome::Dead { error: String::new() }).await;

    let entry = rig.entry(&first).await;
    assert_eq!((entry.state, entry.attempts), (Dead, 3));
    assert_eq!(errors(&entry.failures), [(1, &*error), (2, Failure::LEASE_EXPIRED), (3, "")]);
    let times = entry.failures.iter().map(|failure| failure.at);
    assert!([entry.received_at].into_iter().chain(times).is_sorted(), "times go forward");
}

/// A settlement after the first succeeds and changes nothing, even with another outcome.
pub async fn a_repeated_settlement_changes_nothing(rig: Rig<impl Fixture<Store: Inbox>>) {
    let leased = settle_every_way(&rig).await;
    let before = rig.list(&everything()).await;
    for outcome in every_outcome().into_iter().chain([retry(YEAR)]) {
        let again = leased.iter().map(|one| Settlement::new(one.lease, outcome.clone()));
        assert_eq!(rig.settle_each(&again.collect::<Vec<_>>()).await, [Applied; 6]);
        assert_eq!(rig.list(&everything()).await, before);
    }
    rig.advance(2 * HOUR).await;
    assert_eq!(ids(&rig.lease_all().await), ["released", "retry"]);
    assert_powerless(&rig, leased[1].lease).await;
}

/// A settled lease cannot be extended, so a late renewal does not put off a retry.
pub async fn a_settled_lease_cannot_be_extended(rig: Rig<impl Fixture<Store: Inbox>>) {
    let leases: Vec<_> = settle_every_way(&rig).await.iter().map(|one| one.lease).collect();
    assert_eq!(rig.renew(&leases, YEAR).await, [Lost; 6]);
    rig.advance(2 * HOUR).await;
    assert_eq!(ids(&rig.lease_all().await), ["released", "retry"]);
}

/// Once another lease has taken the event, the old one changes nothing.
pub async fn a_lost_lease_changes_nothing(rig: Rig<impl Fixture<Store: Inbox>>) {
    let late = rig.start(event("a")).await.lease;
    rig.advance(2 * HOUR).await;
    rig.next("a").await;
    assert_powerless(&rig, late).await;
    rig.advance(2 * HOUR).await;
    rig.settle(rig.next("a").await.lease, dead()).await;
    assert_powerless(&rig, late).await;
}

/// A lease that was never granted changes nothing.
pub async fn a_strange_lease_changes_nothing(rig: Rig<impl Fixture<Store: Inbox>>) {
    let (a, b) = (rig.start(event("a")).await.lease, rig.start(event("b")).await.lease);
    rig.add([event("waiting")]).await;
    let waiting = rig.list(&everything()).await[0].sequence;
    for sequence in [b.sequence, waiting, i64::MAX, i64::MIN] {
        assert_powerless(&rig, Lease::new(sequence, a.token)).await;
    }
}

/// Each lease of a call gets its own answer, even the old and the new lease of one event.
pub async fn leases_are_answered_in_order(rig: Rig<impl Fixture<Store: Inbox>>) {
    let old = rig.start(event("a")).await.lease;
    rig.advance(2 * HOUR).await;
    let (a, b) = (rig.next("a").await.lease, rig.start(event("b")).await.lease);
    let leases = [b, old, a, Lease::new(b.sequence, token())];
    assert_eq!(rig.renew(&leases, HOUR).await, [Applied, Lost, Applied, Lost]);

    let outcomes = [Outcome::Done, dead(), Outcome::Done, dead()];
    let both = leases.into_iter().zip(outcomes);
    let settlements: Vec<_> =
        both.map(|(lease, outcome)| Settlement::new(lease, outcome)).collect();
    assert_eq!(rig.settle_each(&settlements).await, [Applied, Lost, Applied, Lost]);
    assert_eq!(rig.count_in(Done).await, 2);
}
