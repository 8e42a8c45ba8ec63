use std::time::Duration;

use webhook_core::Failure;
use webhook_core::store::{Fenced, Inbox, LeaseRequest, LeasedEvent, Outcome};

use super::calls::{errors, event, everything, ids, request, request_for, retry};
use crate::TestEvent;
use crate::conformance::rig::{HOUR, YEAR};
use crate::conformance::{Fixture, Rig};

fn repeat(request: &LeaseRequest) -> LeaseRequest {
    let mut repeat = request.clone();
    repeat.is_repeat = true;
    repeat
}

fn sorted(mut leased: Vec<LeasedEvent>) -> Vec<LeasedEvent> {
    leased.sort_by_key(|one| one.event.key());
    leased
}

/// A worker gets events of its own sources only, for every tenant.
pub async fn only_the_named_sources_are_leased(rig: Rig<impl Fixture<Store: Inbox>>) {
    let sources = ["a_c", "abc", "A_C", "a", "z"];
    rig.add(sources.map(|name| TestEvent::new(name, name).tenant(name))).await;
    let of = |names: &[&str]| rig.lease_all_like(request_for(names, 10));
    assert_eq!(of(&[]).await, []);
    assert_eq!(of(&["unknown"]).await, []);
    assert_eq!(ids(&of(&["a_c"]).await), ["a_c"]);
    assert_eq!(ids(&of(&["z", "unknown", "a"]).await), ["a", "z"]);
}

/// Each source gives no more than its quota, and the rest is not touched.
pub async fn the_limit_is_kept(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add_in_turn((0..4).map(event)).await;
    rig.add_in_turn((0..4).map(|number| TestEvent::new("beta", number.to_string()))).await;
    assert_eq!(rig.lease(&request(0)).await, []);
    let mut request = request_for(&["beta", "alpha"], 3);
    request.quotas[1].limit = 1;
    let leased = rig.lease(&request).await;
    assert_eq!(ids(&leased), ["0", "0", "1", "2"]);
    let attempts: u32 = rig.list(&everything()).await.iter().map(|entry| entry.attempts).sum();
    assert_eq!(attempts as usize, leased.len(), "only the events in the answer were leased");
}

/// Leasing stops once the payloads reach the byte limit, but a large one is never left behind.
pub async fn the_byte_limit_is_kept(rig: Rig<impl Fixture<Store: Inbox>>) {
    let sizes = [500, 500, 5000, 400, 400, 400, 400, 400];
    let sized = |(number, size)| event(number).payload(vec![b'x'; size]);
    rig.add_in_turn(sizes.into_iter().enumerate().map(sized)).await;
    let mut waiting = &sizes[..];
    while !waiting.is_empty() {
        let mut request = request(10);
        request.max_bytes = 1000;
        let leased = rig.lease(&request).await;
        let (taken, rest) = waiting.split_at(leased.len());
        let (_, before_last) = taken.split_last().expect("an event is due");
        assert!(before_last.iter().sum::<usize>() < 1000, "leasing went on past the byte limit");
        assert!(leased.iter().all(|one| one.event.attempt() == 1), "an event was leased unseen");
        waiting = rest;
    }
}

/// Events come in the order of their arrival.
pub async fn events_come_in_order_of_arrival(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add_in_turn((0..12).map(event)).await;
    for number in 0..12 {
        rig.next(number).await;
    }
}

/// The event that has been due the longest comes first, whenever it arrived.
pub async fn the_longest_due_comes_first(rig: Rig<impl Fixture<Store: Inbox>>) {
    for (id, hours) in [("last", 5), ("first", 1), ("second", 2)] {
        let leased = rig.start(event(id)).await;
        rig.settle(leased.lease, retry(hours * HOUR)).await;
    }
    rig.advance(3 * HOUR).await;
    rig.add([event("third")]).await;
    rig.advance(3 * HOUR).await;
    for id in ["first", "second", "third", "last"] {
        rig.next(id).await;
    }
}

/// An event whose lease has expired is due again, and the lost attempt is recorded.
pub async fn an_expired_lease_is_due_again(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.start(event("a")).await;
    for attempt in [2, 3] {
        rig.advance(HOUR / 2).await;
        rig.assert_none_can_run().await;
        rig.advance(HOUR).await;
        let leased = rig.next("a").await;
        let expected: Vec<_> = (1..attempt).map(|lost| (lost, Failure::LEASE_EXPIRED)).collect();
        assert_eq!((leased.event.attempt(), errors(leased.event.failures())), (attempt, expected));
        let entry = rig.entry(&leased).await;
        assert_eq!((entry.attempts, &entry.failures[..]), (attempt, leased.event.failures()));
    }
}

/// An extended lease ends that long from now, be it later or sooner than before.
pub async fn an_extension_counts_from_now(rig: Rig<impl Fixture<Store: Inbox>>) {
    let lease = rig.start(event("a")).await.lease;
    assert_eq!(rig.renew(&[lease], 9 * HOUR).await, [Fenced::Applied]);
    rig.advance(3 * HOUR).await;
    rig.assert_none_can_run().await;
    assert_eq!(rig.renew(&[lease], 2 * HOUR).await, [Fenced::Applied]);
    rig.advance(HOUR).await;
    rig.assert_none_can_run().await;
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.next("a").await.event.attempt(), 2);
}

/// Until another takes the event, an expired lease can still be extended or settled.
pub async fn an_expired_lease_is_good_until_taken(rig: Rig<impl Fixture<Store: Inbox>>) {
    let (extended, settled) = (rig.start(event("a")).await, rig.start(event("b")).await);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.renew(&[extended.lease], HOUR).await, [Fenced::Applied]);
    rig.settle(settled.lease, Outcome::Done).await;
    rig.assert_none_can_run().await;
    for entry in rig.list(&everything()).await {
        assert_eq!((entry.attempts, entry.failures), (1, vec![]));
    }
}

/// A repeat gets the leases of the lost reply alone, as they were, and does not prolong them.
pub async fn a_repeat_gets_the_same_leases(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.start(event("another's")).await;
    rig.add([rig.ordered_if_possible("a", "x"), event("b")]).await;
    let request = request(10);
    let first = sorted(rig.lease(&request).await);
    rig.add([event("late")]).await;
    let before = rig.list(&everything()).await;
    assert_eq!(sorted(rig.lease(&repeat(&request)).await), first);
    assert_eq!(rig.list(&everything()).await, before);

    rig.advance(HOUR * 2 / 3).await;
    assert_eq!(ids(&rig.lease(&repeat(&request)).await), ids(&first));
    rig.advance(HOUR * 2 / 3).await;
    assert_eq!(ids(&rig.lease_all().await), ["a", "another's", "b", "late"]);
}

/// A repeat whose token holds no unexpired lease is an ordinary request.
pub async fn a_repeat_that_holds_nothing_leases_anew(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add([event("a")]).await;
    let request = repeat(&request(1));
    assert_eq!(ids(&rig.lease(&request).await), ["a"], "the first request never arrived");

    rig.advance(2 * HOUR).await;
    let again = rig.lease(&request).await.pop().expect("the lease has expired");
    assert_eq!(errors(again.event.failures()), [(1, Failure::LEASE_EXPIRED)]);
    rig.assert_none_can_run().await;

    rig.settle(again.lease, retry(HOUR)).await;
    rig.add([event("b")]).await;
    assert_eq!(ids(&rig.lease(&request).await), ["b"], "a settled lease is not held");
}

/// The longest duration neither fails nor wraps around.
pub async fn huge_durations_last(rig: Rig<impl Fixture<Store: Inbox>>) {
    let (extended, retried) = (rig.start(event("a")).await, rig.start(event("b")).await);
    assert_eq!(rig.renew(&[extended.lease], Duration::MAX).await, [Fenced::Applied]);
    rig.settle(retried.lease, retry(Duration::MAX)).await;
    rig.add([event("c")]).await;
    let mut request = request(usize::MAX);
    request.duration = Duration::MAX;
    assert_eq!(ids(&rig.lease(&request).await), ["c"]);
    rig.advance(10 * YEAR).await;
    rig.assert_none_can_run().await;
}

/// A lease or a wait of no length is over at once, yet one answer holds an event only once.
pub async fn zero_durations_end(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add([event("a")]).await;
    let mut request = request(10);
    request.duration = Duration::ZERO;
    assert_eq!(ids(&rig.lease(&request).await), ["a"]);
    rig.advance(Duration::from_secs(1)).await;
    let leased = rig.next("a").await;
    rig.settle(leased.lease, retry(Duration::ZERO)).await;
    assert_eq!(rig.next("a").await.event.attempt(), 3);
}
