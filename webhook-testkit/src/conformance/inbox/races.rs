use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use webhook_core::store::{Accepted, EventState, Fenced, Inbox, LeasedEvent, Outcome, Settlement};
use webhook_core::{Bytes, Verdict};

use super::calls::{errors, event, everything, id, ids, request, retry, versioned};
use crate::conformance::rig::{HOUR, RACERS, abandon, count};
use crate::conformance::{Fixture, Rig};
use crate::lock;

/// Of many requests that bring one event, one stores it.
pub async fn one_racer_stores_an_event(rig: Rig<impl Fixture<Store: Inbox>>) {
    for round in 0..5 {
        let racer = |rig: Rig<_>, _| async move { rig.accept(&[event(round).arrival()]).await[0] };
        assert_eq!(count(&rig.race(racer).await, Accepted::Stored), 1, "one request wins");
    }
    assert_eq!(rig.list(&everything()).await.len(), 5);
}

/// A request and its repeats all store the event, even when they overlap.
pub async fn racing_repeats_all_succeed(rig: Rig<impl Fixture<Store: Inbox>>) {
    let arrival = || event("a").request_id("one").arrival();
    let accepts = rig.race(|rig, _| async move { rig.accept(&[arrival()]).await[0] }).await;
    assert_eq!(accepts, [Accepted::Stored; RACERS]);

    let leased = rig.next("a").await;
    let lease = leased.lease;
    rig.race(|rig, _| async move { rig.settle(lease, retry(HOUR)).await }).await;
    assert_eq!(errors(&rig.entry(&leased).await.failures), [(1, "try again")]);
}

/// Calls that hold the same events in different orders all succeed.
pub async fn crossed_batches_do_not_deadlock(rig: Rig<impl Fixture<Store: Inbox>>) {
    const EVENTS: usize = 24;
    let shuffle = |seed: usize| fastrand::Rng::with_seed(seed as u64);
    let accepts = rig.race(|rig, index| async move {
        let arrival = |number: usize| rig.ordered_if_possible(number, number).arrival();
        let mut batch: Vec<_> = (0..EVENTS).map(arrival).collect();
        shuffle(index).shuffle(&mut batch);
        count(&rig.accept(&batch).await, Accepted::Stored)
    });
    assert_eq!(accepts.await.iter().sum::<usize>(), EVENTS);

    let leased = rig.lease_all().await;
    rig.race(|rig, index| {
        let mut leased = leased.clone();
        shuffle(index).shuffle(&mut leased);
        async move {
            let leases: Vec<_> = leased.iter().map(|one| one.lease).collect();
            rig.renew(&leases, HOUR).await;
            rig.finish(&leased).await;
        }
    })
    .await;
    assert_eq!(rig.count_in(EventState::Done).await, EVENTS);
}

/// Each event goes to one of many workers, both when new and when its lease has expired.
pub async fn each_event_goes_to_one_racer(rig: Rig<impl Fixture<Store: Inbox>>) {
    const EVENTS: usize = 80;
    rig.add((0..EVENTS).map(event)).await;
    for attempt in [1, 2] {
        let racers = rig.race(|rig, _| async move { rig.lease(&request(3)).await });
        let leased = [racers.await.concat(), rig.lease_all().await].concat();
        let mut distinct = ids(&leased);
        distinct.dedup();
        assert_eq!((leased.len(), distinct.len()), (EVENTS, EVENTS), "one lease for each event");
        assert!(leased.iter().all(|one| one.event.attempt() == attempt));
        rig.advance(2 * HOUR).await;
    }
}

/// When a late worker settles just as others ask for work, either it wins or one of them does.
pub async fn a_late_worker_or_its_successor_wins(rig: Rig<impl Fixture<Store: Inbox>>) {
    for round in 0..RACERS / 4 {
        let late = rig.start(rig.ordered_if_possible(round, "x")).await.lease;
        rig.advance(2 * HOUR).await;
        let racers = rig.race(|rig, index| async move {
            if index != round * 4 {
                return (false, rig.lease(&request(1)).await);
            }
            let answer = rig.settle_each(&[Settlement::new(late, Outcome::Done)]).await;
            (answer == [Fenced::Applied], Vec::new())
        });
        let (settled, taken): (Vec<_>, Vec<_>) = racers.await.into_iter().unzip();
        let taken = taken.concat();
        assert_eq!(count(&settled, true) + taken.len(), 1, "one of them has the event");
        rig.finish(&taken).await;
    }
}

/// What the workers of one race have seen of each object.
#[derive(Default)]
struct Watch(Mutex<BTreeMap<Bytes, Seen>>);

#[derive(Default)]
struct Seen {
    is_held: bool,
    highest: Option<usize>,
}

impl Watch {
    fn take(&self, leased: &LeasedEvent) {
        let mut objects = lock(&self.0);
        let object = objects.entry(leased.event.payload().clone()).or_default();
        assert!(!object.is_held, "two events of one object run at once");
        let version = id(leased).parse().ok();
        let verdict = if version >= object.highest { Verdict::Newer } else { Verdict::Stale };
        assert_eq!(leased.event.verdict(), verdict, "{version:?} after {:?}", object.highest);
        *object = Seen { is_held: true, highest: version.max(object.highest) };
    }

    /// Works until no event can run. Every third event fails its first attempt.
    async fn work(&self, rig: &Rig<impl Fixture<Store: Inbox>>) {
        while let leased = rig.lease(&request(3)).await
            && !leased.is_empty()
        {
            leased.iter().for_each(|one| self.take(one));
            for one in leased {
                assert_eq!(rig.renew(&[one.lease], HOUR).await, [Fenced::Applied]);
                tokio::task::yield_now().await;
                let fails = one.event.attempt() == 1 && one.event.key().as_bytes()[0] % 3 == 0;
                lock(&self.0).entry(one.event.payload().clone()).or_default().is_held = false;
                let outcome = if fails { retry(Duration::ZERO) } else { Outcome::Done };
                rig.settle(one.lease, outcome).await;
            }
        }
    }
}

/// While events arrive and many workers lease and settle, no object is held twice, every verdict
/// is right, and no event is left behind.
pub async fn racers_never_share_an_object(rig: Rig<impl Fixture<Store: Inbox>>) {
    const ROUNDS: usize = 5;
    let watch = Arc::new(Watch::default());
    rig.race(|rig, index| {
        let watch = watch.clone();
        async move {
            for round in 0..ROUNDS {
                let (version, object) = (round * RACERS + index, ((index + round) % 4).to_string());
                rig.add([versioned(version, &object, version as i64).payload(object)]).await;
                watch.work(&rig).await;
            }
        }
    })
    .await;
    watch.work(&rig).await;
    assert_eq!(rig.count_in(EventState::Done).await, ROUNDS * RACERS, "no event is stranded");
}

/// A call that is dropped half-way can be repeated, and leaves no event or object stuck.
pub async fn dropped_calls_leave_the_store_usable(rig: Rig<impl Fixture<Store: Inbox>>) {
    const EVENTS: usize = 16;
    for number in 0..EVENTS {
        let polls = number + 1;
        let arrival = [versioned(number, "x", 1).arrival()];
        abandon(polls, rig.store().accept(&arrival)).await;
        assert_eq!(rig.accept(&arrival).await, [Accepted::Stored]);
        let lease = rig.next(number).await.lease;
        abandon(polls, rig.store().extend_events(&[lease], HOUR)).await;
        abandon(polls, rig.store().settle_events(&[Settlement::new(lease, Outcome::Done)])).await;
        rig.settle(lease, Outcome::Done).await;
    }
    assert_eq!(rig.count_in(EventState::Done).await, EVENTS);

    rig.add((EVENTS..2 * EVENTS).map(|number| versioned(number, &number.to_string(), 1))).await;
    for polls in 1..=EVENTS {
        abandon(polls, rig.store().lease_events(&request(1))).await;
    }
    // A dropped lease may still land at any time, so this waits for the end instead of counting.
    while rig.count_in(EventState::Pending).await > 0 {
        rig.advance(2 * HOUR).await;
        rig.finish(&rig.lease_all().await).await;
        tokio::task::yield_now().await;
    }
}
