use std::time::{Duration, UNIX_EPOCH};

use webhook_core::DeliveryState::{Delivered, Failed, Pending, Skipped};
use webhook_core::store::{DeliveryOutcome, Outbox};
use webhook_core::{DisableRule, Next};

use super::calls::{
    MAIN, answered, delivered, endpoint_id, event_ids, failed, publication, retry_in, test_event,
};
use crate::conformance::rig::{HOUR, YEAR};
use crate::conformance::{Fixture, Rig};

/// A replay starts the schedule again, and the attempts count on.
pub async fn a_replay_continues_the_attempt_numbers(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.publish_new([publication("a")]).await;
    let again = Next::Retry(Duration::ZERO);
    let walk = [(1, again), (2, Next::Failed), (1, again), (2, Next::Failed), (1, Next::Delivered)];
    for (status, (step, next)) in (501..).zip(walk) {
        let leased = rig.take_next("a").await;
        assert_eq!(leased.step, step, "a replay starts the schedule again");
        let outcome = DeliveryOutcome::Attempted {
            attempt: answered(status),
            next,
            rule: DisableRule::after(9),
        };
        rig.end(leased.lease, outcome).await;
        assert_eq!(rig.replay_to(MAIN).await, u64::from(next == Next::Failed));
    }
    let found = rig.delivery("a").await;
    assert_eq!((found.state, found.attempts), (Delivered, (501..=505).map(answered).collect()));
}

/// A replay takes failed, skipped and waiting deliveries, of which the last keep their step. It
/// leaves the others and the endpoint's health, and a second one finds nothing.
pub async fn a_replay_takes_only_what_it_should(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("skipped"), retry_in(YEAR)).await;
    rig.disable(MAIN).await;
    rig.publish_new([publication("missed")]).await;
    rig.enable(MAIN).await;
    rig.send(publication("delivered"), delivered()).await;
    rig.send(publication("failed"), failed()).await;
    rig.send(publication("waiting"), retry_in(YEAR)).await;
    rig.send(test_event("failed-test"), failed()).await;
    rig.send(test_event("waiting-test"), DeliveryOutcome::Postponed(YEAR)).await;
    rig.send(publication("overdue"), retry_in(HOUR)).await;
    rig.advance(HOUR / 2).await;
    let running = rig.begin(publication("running")).await;
    rig.prolong(&[running], YEAR).await;
    rig.advance(HOUR).await;
    rig.publish_new([publication("due")]).await;

    let before = rig.endpoint(MAIN).await;
    assert_eq!([rig.replay_to(MAIN).await, rig.replay_to(MAIN).await], [4, 0]);
    assert_eq!(rig.endpoint(MAIN).await, before);
    let leased = rig.take_all().await;
    let mut steps: Vec<_> = leased.iter().map(|one| (one.event.id.as_str(), one.step)).collect();
    steps.sort_unstable();
    let restarted = [("due", 1), ("failed", 1), ("missed", 1)];
    assert_eq!(steps, [restarted, [("overdue", 2), ("skipped", 1), ("waiting", 2)]].concat());
    rig.end(running, delivered()).await;
}

/// A replay does nothing on a disabled endpoint, and never touches another endpoint.
pub async fn a_replay_needs_an_enabled_endpoint(rig: Rig<impl Fixture<Store: Outbox>>) {
    for id in [MAIN, "other"] {
        rig.create(id).await;
        rig.disable(id).await;
    }
    rig.publish_new(["a", "b", "c"].map(publication)).await;
    assert_eq!((rig.replay_to(MAIN).await, rig.count_deliveries(Skipped).await), (0, 6));
    rig.enable(MAIN).await;
    rig.enable("other").await;
    assert_eq!((rig.replay_to(MAIN).await, rig.count_deliveries(Skipped).await), (3, 3));
    let leased = rig.take_all().await;
    assert_eq!(event_ids(&leased), ["a", "b", "c"]);
    assert!(leased.iter().all(|one| one.endpoint.id.as_str() == MAIN));
}

/// Both bounds are judged against the time of publishing, and only `since` includes its own time.
pub async fn a_replay_leaves_what_is_older(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let old = rig.begin(publication("old")).await;
    rig.advance(HOUR / 2).await;
    rig.send(publication("new"), failed()).await;
    rig.end(old, failed()).await;
    let (id, published) = (endpoint_id(MAIN), rig.delivery("new").await.published_at);
    let first = rig.delivery("old").await.published_at;
    for (since, until) in [(None, first), (Some(first + Duration::from_secs(1)), published)] {
        let answer = rig.store().replay_deliveries(&id, since, Some(until)).await;
        assert_eq!(answer.expect("replay_deliveries"), 0, "until {until:?}");
    }
    for (since, replayed, states) in [
        (UNIX_EPOCH + 8000 * YEAR, 0, [Failed, Failed]),
        (published + Duration::from_secs(1), 0, [Failed, Failed]),
        (published, 1, [Failed, Pending]),
        (UNIX_EPOCH - YEAR, 1, [Pending, Pending]),
    ] {
        let answer = rig.store().replay_deliveries(&id, Some(since), None).await;
        assert_eq!(answer.expect("replay_deliveries"), replayed, "since {since:?}");
        assert_eq!([rig.progress("old").await.0, rig.progress("new").await.0], states);
    }
}

/// Disabling and replaying reach the whole of a long backlog.
pub async fn a_long_backlog_is_replayed_whole(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.publish_new((0..2500).map(publication)).await;
    rig.disable(MAIN).await;
    assert_eq!(rig.count_deliveries(Pending).await, 0);
    rig.enable(MAIN).await;
    assert_eq!((rig.replay_to(MAIN).await, rig.count_deliveries(Skipped).await), (2500, 0));
}
