use std::time::{Duration, Instant};

use webhook_core::RateLimit;
use webhook_core::store::{EventState, Inbox, LeaseRequest, MANY, Outcome};

use super::calls::{
    SOURCE, all_in, dead, event, everything, ids, request, request_for, retry, source, versioned,
};
use crate::TestEvent;
use crate::conformance::rig::{HOUR, most_calls};
use crate::conformance::{Fixture, Rig};

fn limited(per_second: u32) -> LeaseRequest {
    let mut request = request(usize::MAX);
    request.quotas[0].rate_limit = RateLimit::per_second(per_second).ok();
    request
}

/// Due sources come by name, counted up to a bound. The others tell when to look again.
pub async fn due_sources_are_found_and_counted(rig: Rig<impl Fixture<Store: Inbox>>) {
    let later = rig.start(event("later")).await;
    rig.settle(later.lease, retry(3 * HOUR)).await;
    rig.add((0..MANY + 5).map(|id| TestEvent::new("b", id.to_string()))).await;
    rig.add(["Z", "a-", "a_"].map(|name| TestEvent::new(name, "1"))).await;
    let due = [("Z", 1), ("a-", 1), ("a_", 1), ("b", MANY)].map(|(name, n)| (name.to_owned(), n));
    assert_eq!(rig.due_sources().await, due);

    let due = rig.store().due_sources().await.expect("due_sources");
    assert!(due.wait.is_some_and(|wait| (2 * HOUR..=3 * HOUR).contains(&wait)), "{due:?}");
    assert!(!due.is_incomplete);
    rig.advance(4 * HOUR).await;
    assert!(rig.due_sources().await.contains(&(SOURCE.to_owned(), 1)));
}

/// The limit in bytes goes to the sources in the order of their quotas.
pub async fn sources_are_served_in_order(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add([event("a").payload("12345"), TestEvent::new("beta", "b").payload("12345")]).await;
    let mut request = request_for(&["beta", SOURCE], 9);
    request.max_bytes = 5;
    assert_eq!(ids(&rig.lease(&request).await), ["b"]);
}

/// A paused source accepts events and gives none, at no cost of attempts. Others carry on.
pub async fn a_paused_source_gives_nothing(rig: Rig<impl Fixture<Store: Inbox>>) {
    let (store, running) = (rig.store(), rig.start(event("running")).await);
    for name in [SOURCE, SOURCE, "Unknown"] {
        store.set_paused(&source(name), true).await.expect("set_paused");
    }
    let paused = async || {
        let states = store.source_states(1).await.expect("source_states").into_iter();
        Vec::from_iter(states.filter(|state| state.is_paused).map(|state| state.name))
    };
    assert_eq!(paused().await, ["Unknown", SOURCE].map(source));
    rig.add([event("waiting"), TestEvent::new("beta", "other")]).await;
    rig.finish(&[running]).await;
    assert_eq!(rig.due_sources().await, [("beta".to_owned(), 1)]);
    assert_eq!(ids(&rig.lease(&request_for(&[SOURCE, "beta"], 9)).await), ["other"]);
    assert_eq!(rig.lease(&limited(9)).await, []);

    store.set_paused(&source(SOURCE), false).await.expect("set_paused");
    assert_eq!(paused().await, [source("Unknown")]);
    assert_eq!(rig.next("waiting").await.event.attempt(), 1);
}

/// Live events go before replayed ones, also those that were skipped with no attempt.
pub async fn live_events_go_before_replays(rig: Rig<impl Fixture<Store: Inbox>>) {
    for (id, outcome) in [("dead", dead()), ("stale", Outcome::Stale)] {
        rig.settle(rig.start(event(id)).await.lease, outcome).await;
    }
    for state in [EventState::Dead, EventState::Stale] {
        assert_eq!(rig.store().replay_events(&all_in(state)).await.expect("replay_events"), 1);
    }
    rig.advance(HOUR).await;
    rig.add([event("live")]).await;
    assert_eq!(rig.due_sources().await, [(SOURCE.to_owned(), 3)]);
    for id in ["live", "dead", "stale"] {
        assert_eq!(rig.next(id).await.step, 1);
    }
}

/// One object's events keep their order, whichever of them are replays.
pub async fn a_replay_keeps_its_place_in_its_object(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.settle(rig.start(versioned("replayed", "x", 1)).await.lease, dead()).await;
    rig.store().replay_events(&everything()).await.expect("replay_events");
    rig.advance(HOUR).await;
    rig.add([versioned("live", "x", 2)]).await;
    for id in ["replayed", "live"] {
        rig.finish(&[rig.next(id).await]).await;
    }
}

/// A limit allows half a second's events at once, however long it was unused, and the rest wait at
/// no cost.
pub async fn a_source_keeps_its_rate_limit(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add((0..200).map(event)).await;
    for (per_second, at_once) in [(1, 1), (3, 2), (10, 5), (101, 51)] {
        rig.advance(HOUR / 100).await;
        let began = Instant::now();
        let leased = rig.lease(&limited(per_second)).await;
        assert_eq!(leased.len(), at_once, "at {per_second} a second");
        assert!(leased.iter().all(|one| one.event.attempt() == 1), "waiting cost an attempt");

        let due = rig.store().due_sources().await.expect("due_sources");
        if began.elapsed() < Duration::from_secs(1) / per_second {
            assert!(due.lanes.is_empty() && due.is_incomplete, "{due:?}");
            assert!(due.wait.is_some_and(|wait| wait <= Duration::from_secs(1)), "{due:?}");
        }
    }
}

/// Workers that race share one limit.
pub async fn racers_share_a_sources_rate_limit(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add((0..300).map(event)).await;
    let (began, mut leased) = (Instant::now(), 0);
    for round in 0..3 {
        let racers = rig.race(|rig, _| async move { rig.lease(&limited(4)).await.len() });
        leased += racers.await.iter().sum::<usize>();
        let time = began.elapsed() + Duration::from_secs(round);
        assert!((2 * (round as usize + 1)..=most_calls(4, time)).contains(&leased), "{leased}");
        rig.advance(Duration::from_secs(1)).await;
    }
}
