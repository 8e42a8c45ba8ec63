use std::time::Duration;

use webhook_core::DeliveryState::{Delivered, Failed, Pending, Skipped};
use webhook_core::store::{DeliveryOutcome, Occasion, Outbox};
use webhook_core::{EventId, Health, Next};

use super::calls::{
    MAIN, attempted, delivered, endpoint_id, event_ids, failed, publication, publication_for,
    retry_in,
};
use crate::conformance::rig::HOUR;
use crate::conformance::{Fixture, Rig};

fn by_hand(next: Next) -> DeliveryOutcome {
    let mut outcome = attempted(next);
    if let DeliveryOutcome::Attempted { attempt, .. } = &mut outcome {
        attempt.details.is_manual = true;
    }
    outcome
}

impl<F: Fixture<Store: Outbox>> Rig<F> {
    pub(crate) async fn resend(&self, id: &str) -> bool {
        let (to, event) = (endpoint_id(MAIN), EventId::from_stored(id));
        self.store().resend_delivery(&to, &event).await.expect("resend_delivery")
    }

    async fn resend_and_end(&self, id: &str, next: Next) {
        assert!(self.resend(id).await);
        let leased = [self.take_next(id).await];
        assert_eq!(
            (leased[0].occasion, &leased[0].event),
            (Occasion::Resend, &publication(id).event)
        );
        self.end_all(&leased, by_hand(next)).await;
    }

    async fn one_in_each_state(&self) -> [&'static str; 4] {
        self.create(MAIN).await;
        self.disable(MAIN).await;
        self.publish_new([publication("skipped")]).await;
        self.enable(MAIN).await;
        self.send(publication("delivered"), delivered()).await;
        self.send(publication("failed"), failed()).await;
        self.send(publication("waiting"), retry_in(HOUR)).await;
        ["skipped", "delivered", "failed", "waiting"]
    }
}

/// A resend that fails adds an attempt, and leaves the state, the schedule and the health alone.
pub async fn a_failed_resend_changes_nothing(rig: Rig<impl Fixture<Store: Outbox>>) {
    let ids = rig.one_in_each_state().await;
    let (health, before) = (rig.endpoint(MAIN).await.health, rig.deliveries().await);
    for id in ids {
        rig.resend_and_end(id, Next::Failed).await;
    }
    let mut after = rig.deliveries().await;
    for delivery in &mut after {
        assert!(delivery.attempts.pop().is_some_and(|last| last.details.is_manual));
    }

    assert_eq!((rig.endpoint(MAIN).await.health, after), (health, before));
    rig.assert_nothing_is_due().await;
    rig.advance(HOUR).await;
    assert_eq!(rig.take_next("waiting").await.step, 2);
}

/// A resend that succeeds delivers its event, unless that is running, and ends the outage.
pub async fn a_resend_that_succeeds_delivers(rig: Rig<impl Fixture<Store: Outbox>>) {
    let ids = rig.one_in_each_state().await;
    let running = rig.begin(publication("running")).await;
    for id in ids.into_iter().chain(["running"]) {
        rig.resend_and_end(id, Next::Delivered).await;
    }
    assert_eq!(
        (rig.count_deliveries(Delivered).await, rig.progress("running").await),
        (4, (Pending, 1))
    );
    assert_eq!(rig.endpoint(MAIN).await.health, Health::default());
    rig.end(running, delivered()).await;
    rig.advance(HOUR).await;
    rig.assert_nothing_is_due().await;
}

/// A resend waits for an ordered endpoint's running call and then passes the line, also while the
/// endpoint is disabled. Deleting the endpoint ends it without a trace.
pub async fn a_resend_passes_the_line_and_a_disabling(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.edit(MAIN, |settings| settings.ordered = true).await;
    rig.send(publication("old"), failed()).await;
    let head = rig.begin(publication("head")).await;
    rig.publish_new([publication("next")]).await;
    assert!(rig.resend("old").await);
    rig.assert_nothing_is_due().await;
    assert_eq!(rig.deliveries().await.len(), 3, "no list shows a resend");
    rig.end(head, retry_in(HOUR)).await;
    rig.end(rig.take_next("old").await.lease, by_hand(Next::Failed)).await;
    rig.assert_nothing_is_due().await;
    rig.resend_and_end("head", Next::Delivered).await;
    rig.end(rig.take_next("next").await.lease, delivered()).await;

    rig.disable(MAIN).await;
    assert!(rig.resend("old").await);
    rig.end(rig.take_next("old").await.lease, DeliveryOutcome::Postponed(Duration::ZERO)).await;
    assert_eq!(rig.due().await.len(), 1);
    rig.delete(MAIN).await;
    assert_eq!(rig.take_all().await, []);
    assert_eq!((rig.progress("old").await, rig.count_deliveries(Skipped).await), ((Failed, 2), 0));
}

/// Only an event that the endpoint has a delivery of can be resent, and only so often at once.
pub async fn resends_are_bounded_and_stay_within_their_tenant(
    rig: Rig<impl Fixture<Store: Outbox>>,
) {
    rig.publish_new([publication("earlier")]).await;
    rig.create(MAIN).await;
    rig.create_for("acme", "theirs", &[]).await;
    rig.disable("theirs").await;
    rig.publish_new([publication_for("acme", "foreign")]).await;
    for id in ["earlier", "foreign", "unknown"] {
        assert!(!rig.resend(id).await, "{id}");
    }
    rig.send(publication("own"), delivered()).await;
    for _ in 0..12 {
        assert!(rig.resend("own").await);
    }
    assert_eq!(event_ids(&rig.take_all().await), ["own"; 10]);
}

/// However often a replay hurries a retry, the step stays, and the lease tells the wait that is left.
pub async fn a_hurried_attempt_costs_no_step(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("a"), retry_in(HOUR)).await;
    for _ in 0..3 {
        assert_eq!(rig.replay_to(MAIN).await, 1);
        rig.end(rig.take_next("a").await.lease, DeliveryOutcome::Postponed(Duration::ZERO)).await;
        let leased = rig.take_next("a").await;
        let is_rest =
            matches!(leased.occasion, Occasion::Hurried(it) if (HOUR / 2..=HOUR).contains(&it));
        assert!(is_rest && leased.step == 2, "{leased:?}");
        rig.end(leased.lease, by_hand(leased.occasion.next(Next::Failed))).await;
    }
    rig.advance(HOUR).await;
    let leased = rig.take_next("a").await;
    assert_eq!((leased.step, leased.occasion), (2, Occasion::Scheduled));
    assert_eq!(rig.standing().await, (0, true));
}
