use std::time::{Duration, UNIX_EPOCH};

use webhook_core::Verdict::{Newer, Stale, Tied, Unordered};
use webhook_core::store::{Fenced, Inbox, Outcome, Settlement};
use webhook_core::{Key, Verdict, Version};

use super::calls::{dead, event, every_outcome, ids, request, retry, versioned};
use crate::TestEvent;
use crate::conformance::rig::{HOUR, YEAR};
use crate::conformance::{Fixture, Rig};

const ORDERS: [([i64; 3], [Verdict; 3]); 6] = [
    ([1, 2, 3], [Newer, Newer, Newer]),
    ([1, 3, 2], [Newer, Newer, Stale]),
    ([2, 1, 3], [Newer, Stale, Newer]),
    ([2, 3, 1], [Newer, Newer, Stale]),
    ([3, 1, 2], [Newer, Stale, Stale]),
    ([3, 2, 1], [Newer, Stale, Stale]),
];

impl<F: Fixture<Store: Inbox>> Rig<F> {
    /// Leases the next event, which must be this one, and settles it.
    async fn verdict_of(&self, id: impl ToString, outcome: Outcome) -> Verdict {
        let leased = self.next(id).await;
        self.settle(leased.lease, outcome).await;
        leased.event.verdict()
    }

    /// Takes a new event from its arrival to its settlement.
    async fn judged(&self, event: TestEvent, outcome: Outcome) -> Verdict {
        let leased = self.start(event).await;
        self.settle(leased.lease, outcome).await;
        leased.event.verdict()
    }
}

/// Three versions get the right verdicts in all six orders, when each runs before the next comes.
pub async fn versions_are_judged_in_any_order(rig: Rig<impl Fixture<Store: Inbox>>) {
    for (versions, verdicts) in ORDERS {
        let object = format!("{versions:?}");
        for (version, verdict) in versions.into_iter().zip(verdicts) {
            let event = versioned(format!("{object} {version}"), &object, version);
            assert_eq!(rig.judged(event, Outcome::Done).await, verdict, "{version} of {object}");
        }
    }
}

/// Three waiting versions run one at a time, in their order of arrival, in all six orders.
pub async fn waiting_versions_run_one_at_a_time(rig: Rig<impl Fixture<Store: Inbox>>) {
    for (versions, verdicts) in ORDERS {
        let object = format!("{versions:?}");
        let id = |version| format!("{object} {version}");
        rig.add_in_turn(versions.map(|version| versioned(id(version), &object, version))).await;
        for (version, verdict) in versions.into_iter().zip(verdicts) {
            let leased = rig.lease_all().await;
            assert_eq!(ids(&leased), [id(version)]);
            assert_eq!(leased[0].event.verdict(), verdict, "{version} of {object}");
            rig.finish(&leased).await;
        }
    }
}

/// An object's events keep their order within one call too.
pub async fn one_call_keeps_an_objects_order(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add((0..8).map(|number| versioned(number, "x", number))).await;
    for number in 0..8 {
        assert_eq!(rig.verdict_of(number, Outcome::Done).await, Newer);
    }
}

/// A second event with the highest version is tied, and so is every retry of either.
pub async fn equal_versions_are_tied(rig: Rig<impl Fixture<Store: Inbox>>) {
    assert_eq!(rig.judged(versioned("a", "x", 5), retry(3 * HOUR)).await, Newer);
    assert_eq!(rig.judged(versioned("b", "x", 5), retry(HOUR)).await, Tied);
    rig.advance(4 * HOUR).await;
    assert_eq!(rig.verdict_of("b", Outcome::Done).await, Tied);
    assert_eq!(rig.verdict_of("a", Outcome::Done).await, Tied);
    assert_eq!(rig.judged(versioned("c", "x", 6), Outcome::Released).await, Newer);
    assert_eq!(rig.verdict_of("c", Outcome::Done).await, Newer, "a higher version ends the tie");
}

/// An event that comes back, for whatever reason, keeps its verdict until it is overtaken.
pub async fn a_retry_keeps_its_verdict_until_overtaken(rig: Rig<impl Fixture<Store: Inbox>>) {
    assert_eq!(rig.judged(versioned("a", "x", 5), retry(HOUR)).await, Newer);
    assert_eq!(rig.judged(versioned("older", "x", 4), Outcome::Stale).await, Stale);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.verdict_of("a", Outcome::Released).await, Newer);
    assert_eq!(rig.next("a").await.event.verdict(), Newer);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.verdict_of("a", retry(HOUR)).await, Newer);
    assert_eq!(rig.judged(versioned("newer", "x", 6), Outcome::Done).await, Newer);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.verdict_of("a", Outcome::Stale).await, Stale);
}

/// The mark advances when an event is leased, however that ends, and it lasts.
pub async fn the_mark_advances_at_lease(rig: Rig<impl Fixture<Store: Inbox>>) {
    assert_eq!(rig.judged(versioned("a", "x", 5), dead()).await, Newer);
    rig.advance(YEAR).await;
    assert_eq!(rig.judged(versioned("b", "x", 4), Outcome::Stale).await, Stale);
}

/// Versions keep their whole range and precision. One that is absent or of another kind is
/// unordered, and leaves the mark alone.
pub async fn versions_are_kept_exactly(rig: Rig<impl Fixture<Store: Inbox>>) {
    let number = |number: i64| Some(Version::from(number));
    let time = |nanos| Some(Version::from(UNIX_EPOCH + Duration::new(1_700_000_000, nanos)));
    let steps = [
        ("number", None, Unordered),
        ("number", number(i64::MIN), Newer),
        ("number", number(-1), Newer),
        ("number", number(i64::MAX), Newer),
        ("number", number(i64::MAX - 1), Stale),
        ("number", Some(u64::MAX.into()), Newer),
        ("number", time(0), Unordered),
        ("number", None, Unordered),
        ("number", number(i64::MAX), Stale),
        ("time", time(200), Newer),
        ("time", time(100), Stale),
        ("time", time(200), Tied),
    ];
    for (step, (object, version, verdict)) in steps.into_iter().enumerate() {
        let event = event(step).object(object, version);
        assert_eq!(rig.judged(event, Outcome::Done).await, verdict, "{version:?}");
    }
}

/// Objects have their own holders and marks, and an event with no version takes its object too.
pub async fn objects_are_independent(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.start(versioned("x", "x", 9)).await;
    for other in [versioned("y", "y", 1), versioned("theirs", "x", 1).tenant("acme")] {
        assert_eq!(rig.start(other).await.event.verdict(), Newer);
    }
    rig.start(event("z").object("z", None)).await;
    rig.add([event("x again").object("x", None), versioned("z again", "z", 1)]).await;
    rig.assert_none_can_run().await;
}

/// Every outcome frees the object, so waiting and dead events block nothing.
pub async fn every_outcome_frees_the_object(rig: Rig<impl Fixture<Store: Inbox>>) {
    let mut holder = rig.start(versioned(0, "x", 0)).await;
    for (version, outcome) in (1..).zip(every_outcome()) {
        rig.add([versioned(version, "x", version)]).await;
        rig.assert_none_can_run().await;
        // A released event is due from now, which must be later than its rival's arrival.
        rig.advance(Duration::from_secs(1)).await;
        rig.settle(holder.lease, outcome).await;
        holder = rig.next(version).await;
    }
}

/// An event keeps its object across an expired lease, even from one that is longer due.
pub async fn an_expired_lease_keeps_its_object(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.start(versioned("holder", "x", 1)).await;
    rig.add([versioned("rival", "x", 2)]).await;
    rig.advance(2 * HOUR).await;
    let leased = rig.lease_all().await;
    assert_eq!(ids(&leased), ["holder"]);
    rig.finish(&leased).await;
    rig.next("rival").await;
}

/// Neither a lost lease nor a repeated settlement frees the object from its next holder.
pub async fn only_its_holder_frees_an_object(rig: Rig<impl Fixture<Store: Inbox>>) {
    let late = rig.start(versioned(1, "x", 1)).await.lease;
    rig.advance(2 * HOUR).await;
    let first = rig.next(1).await.lease;
    rig.add_in_turn([versioned(2, "x", 2), versioned(3, "x", 3)]).await;
    assert_eq!(rig.settle_each(&[Settlement::new(late, Outcome::Done)]).await, [Fenced::Lost]);
    rig.assert_none_can_run().await;
    rig.settle(first, Outcome::Done).await;
    rig.next(2).await;
    rig.settle(first, Outcome::Done).await;
    rig.assert_none_can_run().await;
}

/// An event that a limit left out has neither taken its object nor moved the mark.
pub async fn an_event_past_a_limit_takes_nothing(rig: Rig<impl Fixture<Store: Inbox>>) {
    for (object, limit, max_bytes) in [("x", 1, usize::MAX), ("y", 10, 1)] {
        let (low, high) = (format!("{object} low"), format!("{object} high"));
        rig.judged(versioned(&low, object, 1), retry(HOUR)).await;
        rig.add([event(object)]).await;
        rig.advance(2 * HOUR).await;
        rig.add([versioned(&high, object, 2)]).await;
        let mut request = request(limit);
        request.max_bytes = max_bytes;
        let leased = rig.lease(&request).await;
        assert_eq!(ids(&leased), [object]);
        rig.finish(&leased).await;
        assert_eq!(rig.verdict_of(low, Outcome::Done).await, Newer);
        assert_eq!(rig.verdict_of(high, Outcome::Done).await, Newer);
    }
}

/// However many events wait for one object, the very next lease finds those behind them.
pub async fn a_backlog_on_one_object_delays_no_other(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.start(versioned("holder", "busy", 0)).await;
    rig.add((1..=1200).map(|version| versioned(version, "busy", version))).await;
    rig.add_in_turn([versioned("other", "quiet", 1), event("plain")]).await;
    assert_eq!(ids(&rig.lease_all().await), ["other", "plain"]);
    assert_eq!(rig.due_sources().await, []);
}

/// An object has a mark in each scope, for each kind of version. Versions with no scope, which were
/// stored before their source had scopes, count in all of them and are judged by all of them.
pub async fn marks_are_kept_by_scope_and_kind(rig: Rig<impl Fixture<Store: Inbox>>) {
    let steps = [
        ("", "10", Verdict::Newer),
        ("a", "9", Verdict::Stale),
        ("a", "30.5", Verdict::Newer),
        ("b", "20", Verdict::Newer),
        ("a", "30.25", Verdict::Stale),
        ("b", "20.0", Verdict::Tied),
        ("", "25", Verdict::Stale),
        ("a", "2026-03-02 09:30:00 UTC", Verdict::Unordered),
        ("a", "2026-03-01 09:30:00 UTC", Verdict::Stale),
        ("a", "30", Verdict::Stale),
        ("a", "unreadable", Verdict::Unordered),
        ("", "30.5", Verdict::Tied),
        ("b", "30.5", Verdict::Tied),
        ("c", "50", Verdict::Newer),
        ("d", "40", Verdict::Newer),
        ("", "45", Verdict::Stale),
        ("", "2026-03-01 09:30:00 UTC", Verdict::Stale),
        ("", "60", Verdict::Newer),
        ("d", "55", Verdict::Stale),
    ];
    for (number, (scope, text, verdict)) in steps.into_iter().enumerate() {
        let scoped = |version: Version| match scope {
            "" => version,
            _ => version.within(Key::custom([scope])),
        };
        let version = text.parse().ok().map(scoped);
        let leased = rig.start(event(number).object("x", version)).await;
        assert_eq!(leased.event.verdict(), verdict, "{text} in {scope:?}");
        assert_eq!(rig.entry(&leased).await.lacks_version, version.is_none());
        rig.finish(&[leased]).await;
    }
}
