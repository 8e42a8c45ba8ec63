use std::time::{Duration, Instant};

use webhook_core::store::{DeliveryOutcome, DueRequest, Lease, Outbox};
use webhook_core::{DeliveryState, Next, RateLimit};

use super::calls::{
    MAIN, PLENTY, attempted, delivered, event_ids, failed, publication, quotas, retry_in,
    test_event,
};
use crate::conformance::rig::{HOUR, most_calls};
use crate::conformance::{Fixture, Rig};

const SECOND: Duration = Duration::from_secs(1);

impl<F: Fixture<Store: Outbox>> Rig<F> {
    /// Makes the main endpoint ordered, and publishes these events one after another.
    pub(crate) async fn line_up(&self, ids: &[&str]) {
        self.create(MAIN).await;
        self.edit(MAIN, |settings| settings.ordered = true).await;
        for id in ids {
            self.publish_new([publication(id)]).await;
        }
        self.advance(SECOND).await;
    }

    /// Leases all that the main endpoint may get, which must be this event alone.
    async fn take_only(&self, id: &str) -> Lease {
        let leased = self.take(&quotas(&[(MAIN, PLENTY)])).await;
        assert_eq!(event_ids(&leased), [id]);
        self.assert_line_is_held().await;
        leased[0].lease
    }

    async fn assert_line_is_held(&self) {
        self.assert_nothing_is_due().await;
        assert_eq!(self.take(&quotas(&[(MAIN, PLENTY)])).await, [], "the line is held");
    }

    async fn deliver_in_order(&self, ids: &[&str]) {
        for id in ids {
            self.end(self.take_only(id).await, delivered()).await;
        }
    }

    async fn limit_to(&self, per_second: u32) {
        self.edit(MAIN, |it| it.rate_limit = RateLimit::per_second(per_second).ok()).await;
    }
}

/// A limit allows half a second's calls at once, however long it was unused, and the rest wait at no
/// cost. Test events count too.
pub async fn an_endpoint_keeps_its_rate_limit(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.publish_new((0..2).map(|id| test_event(format!("test-{id}")))).await;
    rig.publish_new((0..200).map(publication)).await;
    for (per_second, at_once) in [(1, 1), (3, 2), (10, 5), (101, 51)] {
        rig.limit_to(per_second).await;
        rig.advance(HOUR / 100).await;
        let began = Instant::now();
        let leased = rig.take(&quotas(&[(MAIN, PLENTY)])).await;
        assert_eq!(leased.len(), at_once, "at {per_second} a second");
        assert!(leased.iter().all(|one| one.step == 1), "waiting cost an attempt");

        let due = rig.search(&DueRequest::new(9)).await;
        if began.elapsed() < SECOND / per_second {
            assert!(due.lanes.is_empty() && due.is_incomplete, "{due:?}");
            assert!(due.wait.is_some_and(|wait| wait <= SECOND), "{due:?}");
        }
    }
    rig.edit(MAIN, |settings| settings.rate_limit = None).await;
    assert_eq!(rig.take_all().await.len(), 202 - 59, "the limit is lifted at once");
}

/// Dispatchers that race share one limit, also while the endpoint's queue is empty in between.
pub async fn racers_share_an_endpoints_rate_limit(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.limit_to(4).await;
    let (began, mut leased) = (Instant::now(), 0);
    for round in 0..12 {
        rig.publish_new((0..2).map(|id| publication(format!("{round}-{id}")))).await;
        let racers = rig.race(|rig, _| async move { rig.take(&quotas(&[(MAIN, 9)])).await });
        let taken = racers.await.concat();
        rig.end_all(&taken, delivered()).await;
        leased += taken.len();
        assert!((2..=most_calls(4, began.elapsed())).contains(&leased), "{leased}");
    }
}

/// A head holds up the others until it is delivered or has failed, whatever it waits for.
pub async fn a_head_holds_up_its_line(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.line_up(&["a", "b", "c"]).await;
    for outcome in [retry_in(3 * HOUR), DeliveryOutcome::Postponed(3 * HOUR)] {
        rig.end(rig.take_only("a").await, outcome).await;
        rig.advance(2 * HOUR).await;
        rig.assert_line_is_held().await;
        rig.advance(2 * HOUR).await;
    }
    rig.end(rig.take_only("a").await, failed()).await;
    rig.deliver_in_order(&["b", "c"]).await;
}

/// A head whose lease has expired is repeated first, even before a test event.
pub async fn a_crashed_head_is_repeated_first(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.line_up(&["a", "b"]).await;
    rig.take_only("a").await;
    rig.publish_new([test_event("test")]).await;
    rig.assert_line_is_held().await;
    rig.advance(2 * HOUR).await;
    rig.deliver_in_order(&["a", "test", "b"]).await;
}

/// A test event passes a head that waits, and leaves it the head.
pub async fn a_test_event_passes_the_line(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.line_up(&["a", "b"]).await;
    rig.end(rig.take_only("a").await, retry_in(HOUR)).await;
    rig.publish_new([test_event("test")]).await;
    rig.deliver_in_order(&["test"]).await;
    rig.assert_line_is_held().await;
    rig.advance(2 * HOUR).await;
    rig.deliver_in_order(&["a", "b"]).await;
}

/// A replay makes the head due now, and puts what had failed at the end of the line.
pub async fn replays_join_the_end_of_the_line(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.line_up(&["a", "b", "c", "d"]).await;
    for (id, outcome) in [("a", failed()), ("b", failed()), ("c", retry_in(HOUR))] {
        rig.end(rig.take_only(id).await, outcome).await;
    }
    assert_eq!(rig.replay_to(MAIN).await, 3);
    rig.advance(SECOND).await;
    rig.publish_new([publication("e")]).await;
    rig.deliver_in_order(&["c", "d"]).await;
    rig.end(rig.take_only("a").await, failed()).await;
    rig.advance(SECOND).await;
    assert_eq!(rig.replay_to(MAIN).await, 1);
    rig.deliver_in_order(&["b", "e", "a"]).await;
}

/// A head that has had no attempt yet is still the head once a replay has hastened it.
pub async fn a_replay_keeps_a_postponed_head_first(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.line_up(&["a", "b"]).await;
    rig.end(rig.take_only("a").await, DeliveryOutcome::Postponed(HOUR)).await;
    assert_eq!(rig.replay_to(MAIN).await, 1);
    rig.deliver_in_order(&["a", "b"]).await;
}

/// A dispatcher that leases during a replay gets the oldest delivery, whether it failed or was skipped.
pub async fn a_replay_is_in_order_while_it_runs(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.line_up(&["skipped"]).await;
    rig.disable(MAIN).await;
    rig.enable(MAIN).await;
    rig.send(publication("failed"), failed()).await;
    let leasing = async {
        loop {
            match rig.take(&quotas(&[(MAIN, PLENTY)])).await {
                leased if leased.is_empty() => drop(rig.due().await),
                leased => return leased,
            }
            tokio::task::yield_now().await;
        }
    };
    assert_eq!(event_ids(&tokio::join!(rig.replay_to(MAIN), leasing).1), ["skipped"]);
}

/// An endpoint that becomes ordered waits for its running calls, and then starts with the delivery
/// that was published first. One that stops being ordered is served at once.
pub async fn the_order_can_be_switched_on_and_off(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("a"), retry_in(HOUR / 4)).await;
    let running = [rig.begin(publication("b")).await, rig.begin(publication("c")).await];
    rig.publish_new(["d", "e"].map(publication)).await;
    rig.edit(MAIN, |settings| settings.ordered = true).await;
    rig.advance(HOUR / 2).await;
    for lease in running {
        rig.assert_line_is_held().await;
        rig.end(lease, delivered()).await;
    }
    rig.take_only("a").await;
    rig.edit(MAIN, |settings| settings.ordered = false).await;
    assert_eq!(event_ids(&rig.take_all().await), ["d", "e"]);
}

/// Dispatchers that race give an ordered endpoint one call at a time.
pub async fn racers_keep_an_endpoints_order(rig: Rig<impl Fixture<Store: Outbox>>) {
    let ids = ["a", "b", "c", "d"];
    rig.line_up(&ids).await;
    for id in ids {
        let racers = rig.race(|rig, _| async move { rig.take(&quotas(&[(MAIN, 9)])).await });
        let leased = [racers.await.concat(), rig.take_all().await].concat();
        assert_eq!(event_ids(&leased), [id]);
        rig.end_all(&leased, delivered()).await;
    }
}

/// What automatic disabling has left of a long backlog is skipped before the endpoint is enabled.
pub async fn enabling_sends_nothing_of_a_long_line(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.line_up(&["head"]).await;
    rig.publish_new((0..1_100).map(publication)).await;
    rig.end(rig.take_only("head").await, attempted(Next::Gone)).await;
    rig.enable(MAIN).await;
    assert_eq!(rig.take_all().await.len(), 0);
}

/// Automatic disabling may leave part of a long backlog, which leases then skip.
pub async fn a_long_line_is_skipped_in_parts(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.line_up(&["head"]).await;
    rig.publish_new((0..2_600).map(publication)).await;
    rig.end(rig.take_only("head").await, attempted(Next::Gone)).await;
    assert_eq!(rig.take_all().await, []);
    assert_eq!(rig.count_deliveries(DeliveryState::Pending).await, 0);
}
