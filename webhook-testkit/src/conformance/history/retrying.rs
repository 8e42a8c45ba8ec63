use std::time::{Duration, SystemTime};

use webhook_core::store::EventState::{Dead, Pending};
use webhook_core::store::{Inbox, InboxFilter, Outcome};

use crate::conformance::inbox::calls::{all_in, dead, event, everything, ids, retry, versioned};
use crate::conformance::rig::{HOUR, YEAR};
use crate::conformance::{Fixture, Rig};

impl<F: Fixture<Store: Inbox>> Rig<F> {
    async fn retry_now(&self, filter: &InboxFilter) -> u64 {
        self.store().retry_events(filter).await.expect("retry_events")
    }

    async fn now(&self) -> SystemTime {
        self.store().now().await.expect("now")
    }
}

/// Only events that wait for a retry become due. Each repeats its step, and is no replay.
pub async fn a_retry_now_costs_no_step(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.settle(rig.start(event("dead")).await.lease, dead()).await;
    rig.start(event("running")).await;
    rig.settle(rig.start(event("a")).await.lease, retry(YEAR)).await;
    assert_eq!(rig.retry_now(&all_in(Dead)).await, 0);
    for attempt in [2, 3] {
        assert_eq!(
            [rig.retry_now(&everything()).await, rig.retry_now(&everything()).await],
            [1, 0]
        );
        let leased = rig.next("a").await;
        assert_eq!(
            (leased.event.attempt(), leased.step, leased.event.is_replay()),
            (attempt, 1, false)
        );
        rig.settle(leased.lease, retry(HOUR / 8)).await;
    }
    rig.advance(HOUR / 4).await;
    let scheduled = rig.next("a").await;
    assert_eq!((scheduled.event.attempt(), scheduled.step), (4, 2));

    rig.settle(scheduled.lease, dead()).await;
    let only_a = InboxFilter { key: Some(scheduled.event.key()), ..everything() };
    rig.replay(&only_a).await;
    rig.settle(rig.next("a").await.lease, retry(YEAR)).await;
    rig.retry_now(&only_a).await;
    let again = rig.next("a").await;
    assert_eq!((again.step, again.event.replayed_from()), (1, Some(Dead)));
}

/// Of those who ask at once, one makes the event due.
pub async fn racing_retries_give_one_extra_attempt(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.settle(rig.start(event("a")).await.lease, retry(YEAR)).await;
    let counts = rig.race(|rig, _| async move { rig.retry_now(&everything()).await }).await;
    assert_eq!((counts.iter().sum::<u64>(), rig.next("a").await.step), (1, 1));
}

/// What finishes or fails after the time of a count is neither counted nor acted on.
pub async fn an_action_takes_only_what_was_settled_by_its_time(
    rig: Rig<impl Fixture<Store: Inbox>>,
) {
    let settle = async |prefix: &str| {
        for (id, outcome) in [("dead", dead()), ("waiting", retry(YEAR))] {
            rig.settle(rig.start(event(format!("{prefix}-{id}"))).await.lease, outcome).await;
        }
    };
    settle("old").await;
    rig.advance(HOUR).await;
    settle("new").await;
    let settled_by = Some(rig.now().await - HOUR / 2);
    let shown = |state| InboxFilter { settled_by, ..all_in(state) };

    assert_eq!([rig.count(&shown(Dead), 9).await, rig.count(&shown(Pending), 9).await], [1, 1]);
    assert_eq!([rig.replay(&shown(Dead)).await, rig.retry_now(&shown(Pending)).await], [1, 1]);
    assert_eq!(rig.count(&shown(Pending), 9).await, 0, "due events wait for no retry");
    let leased = rig.lease_all().await;
    assert_eq!(ids(&leased), ["old-dead", "old-waiting"]);
    rig.settle(leased[0].lease, dead()).await;
    rig.settle(leased[1].lease, retry(YEAR)).await;
    let (dead, pending) = (shown(Dead), shown(Pending));
    assert_eq!(
        [rig.replay(&dead).await, rig.dismiss(&dead).await, rig.retry_now(&pending).await],
        [0; 3]
    );
}

/// `since` includes its own time, and `until` does not.
pub async fn a_filter_ends_before_until(rig: Rig<impl Fixture<Store: Inbox>>) {
    for id in ["a", "b", "c"] {
        rig.settle(rig.start(event(id)).await.lease, dead()).await;
        rig.advance(HOUR).await;
    }
    let all = rig.list(&everything()).await;
    let window = InboxFilter {
        since: Some(all[1].received_at),
        until: Some(all[0].received_at),
        ..everything()
    };
    assert_eq!(rig.list(&window).await, all[1..2]);
    assert_eq!(rig.replay(&InboxFilter { since: None, ..window }).await, 2);
    assert_eq!(ids(&rig.lease_all().await), ["a", "b"]);
}

/// A waiting event has its due time, a finished one its end, and a running one neither.
pub async fn an_entry_tells_when_it_runs_or_finished(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.settle(rig.start(event("done")).await.lease, Outcome::Done).await;
    rig.settle(rig.start(event("waiting")).await.lease, retry(5 * HOUR)).await;
    rig.start(versioned("running", "x", 1)).await;
    rig.add([versioned("set-aside", "x", 2)]).await;
    rig.assert_none_can_run().await;

    let origin = rig.now().await - HOUR / 2;
    let hours = |time: SystemTime| {
        time.duration_since(origin).map_or(u64::MAX, |it: Duration| it.as_secs() / 3600)
    };
    let entries = rig.list(&everything()).await.into_iter().rev();
    assert_eq!(
        Vec::from_iter(entries.map(|it| (
            it.next_attempt_at.map(hours),
            it.finished_at.map(hours),
            it.waits_for_object
        ))),
        [
            (None, Some(0), false),
            (Some(5), None, false),
            (None, None, false),
            (Some(0), None, true)
        ]
    );
}
