use std::time::Duration;

use webhook_core::DeliveryState::{Delivered, Failed, Pending, Skipped};
use webhook_core::store::DeliveryOutcome::{self, Attempted, Postponed};
use webhook_core::store::Fenced::{Applied, Lost};
use webhook_core::store::{Lease, Outbox};
use webhook_core::{Attempt, DisableRule, Health, Next};

use super::calls::{
    MAIN, answered, attempted, delivered, event_ids, failed, publication, retry_in,
};
use crate::conformance::rig::{HOUR, YEAR, noise, token};
use crate::conformance::{Fixture, Rig};

/// Gone comes last, because it disables the endpoint.
fn every_outcome() -> [DeliveryOutcome; 5] {
    [delivered(), retry_in(HOUR), Postponed(HOUR), failed(), attempted(Next::Gone)]
}

/// Each outcome leaves its state, and only pending deliveries have a next attempt.
pub async fn each_outcome_is_recorded(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let ends = [(Delivered, 1), (Pending, 1), (Pending, 0), (Failed, 1), (Failed, 1)];
    for (number, (outcome, end)) in every_outcome().into_iter().zip(ends).enumerate() {
        rig.send(publication(number), outcome).await;
        let found = rig.delivery(&number.to_string()).await;
        assert_eq!((found.state, found.attempts.len()), end, "outcome {number}");
        assert_eq!(found.next_attempt_at.is_some(), found.state == Pending, "outcome {number}");
    }
    rig.advance(YEAR).await;
    rig.assert_nothing_is_due().await;
}

/// Every attempt is kept exactly, oldest first.
pub async fn every_attempt_is_kept(rig: Rig<impl Fixture<Store: Outbox>>) {
    let mut attempts: Vec<_> = (0..12).map(|number| answered(999 - number)).collect();
    attempts[0].response_body = noise(Attempt::MAX_RESPONSE_BODY).into();
    attempts[1].response_body = vec![0, 0xC3, 0x28].into();
    (attempts[2].status, attempts[2].error) = (None, Some("délai '\"\\ 🦀".into()));
    (attempts[3].duration, attempts[4].duration) = (Duration::ZERO, 24 * HOUR);
    attempts[5].started_at -= YEAR;

    rig.create(MAIN).await;
    rig.publish_new([publication("a")]).await;
    for (step, attempt) in (1..).zip(attempts.clone()) {
        let leased = rig.take_next("a").await;
        assert_eq!(leased.step, step);
        let next = Next::Retry(Duration::ZERO);
        rig.end(leased.lease, Attempted { attempt, next, rule: DisableRule::after(1) }).await;
    }
    assert_eq!(rig.delivery("a").await.attempts, attempts);
}

/// A postponed delivery is due after its wait, and nothing is charged.
pub async fn postponing_charges_nothing(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let lease = rig.begin(publication("a")).await;
    rig.advance(5 * HOUR).await;
    rig.end(lease, Postponed(3 * HOUR)).await;
    rig.advance(2 * HOUR).await;
    rig.assert_nothing_is_due().await;
    rig.advance(2 * HOUR).await;
    let leased = rig.take_next("a").await;
    assert_eq!((leased.step, leased.endpoint.health), (1, Health::default()));
    assert_eq!(rig.progress("a").await, (Pending, 0));
}

/// A settled lease cannot be extended, and settling it again changes nothing, even with another
/// outcome.
pub async fn a_repeated_settlement_changes_nothing(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let look = async || (rig.deliveries().await, rig.endpoints().await, rig.notices().await);
    for (number, outcome) in every_outcome().into_iter().enumerate() {
        let lease = rig.send(publication(number), outcome).await;
        let before = look().await;
        for again in every_outcome() {
            assert_eq!(rig.end_each([(lease, again)]).await, [Applied], "a repeat is applied");
        }
        assert_eq!(rig.prolong(&[lease], YEAR).await, [Lost], "a settled lease is lost");
        assert_eq!(look().await, before, "a repeat changes nothing");
    }
}

/// A lease that was taken over, or never granted, changes nothing.
pub async fn a_lost_lease_changes_nothing(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let settled = rig.send(publication("a"), retry_in(Duration::ZERO)).await;
    let late = rig.take_next("a").await.lease;
    rig.advance(2 * HOUR).await;
    let holder = rig.take_next("a").await.lease;
    let before = (rig.deliveries().await, rig.endpoints().await);
    let strange = [Lease::new(late.sequence, token()), Lease::new(i64::MAX, holder.token)];
    for lost in [late, settled].into_iter().chain(strange) {
        assert_eq!(rig.prolong(&[lost], Duration::ZERO).await, [Lost], "a stale token");
        for outcome in every_outcome() {
            assert_eq!(rig.end_each([(lost, outcome)]).await, [Lost], "a stale token");
        }
    }
    assert_eq!((rig.deliveries().await, rig.endpoints().await), before);
    rig.assert_nothing_is_due().await;
    rig.end(holder, delivered()).await;
    assert_eq!(rig.end_each([(late, failed())]).await, [Lost], "a stale token");
}

/// A late repeat undoes neither a skip nor a replay.
pub async fn a_late_repeat_undoes_nothing(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let a = rig.send(publication("a"), retry_in(HOUR)).await;
    let b = rig.send(publication("b"), failed()).await;
    rig.disable(MAIN).await;
    rig.enable(MAIN).await;
    for ends in [[(Skipped, 1), (Failed, 1)], [(Pending, 1), (Pending, 1)]] {
        rig.end_each([(a, retry_in(HOUR)), (b, failed())]).await;
        assert_eq!([rig.progress("a").await, rig.progress("b").await], ends);
        assert_eq!(rig.endpoint(MAIN).await.health, Health::default());
        rig.replay_to(MAIN).await;
    }
}

/// Good and lost leases in one call are each answered in their place.
pub async fn leases_are_answered_in_order(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let (a, b) = (rig.begin(publication("a")).await, rig.begin(publication("b")).await);
    let leases = [b, Lease::new(a.sequence, token()), a, Lease::new(b.sequence, token())];
    assert_eq!(rig.prolong(&leases, HOUR).await, [Applied, Lost, Applied, Lost]);
    let outcomes = [delivered(), failed(), retry_in(HOUR), failed()];
    assert_eq!(
        rig.end_each(leases.into_iter().zip(outcomes)).await,
        [Applied, Lost, Applied, Lost]
    );
    assert_eq!([rig.progress("a").await, rig.progress("b").await], [(Pending, 1), (Delivered, 1)]);
    rig.advance(2 * HOUR).await;
    assert_eq!(event_ids(&rig.take_all().await), ["a"]);
}

/// Deliveries that run while their endpoint is disabled or deleted end when they are settled.
/// Their attempts are kept, and those that would wait are skipped.
pub async fn running_deliveries_end_when_settled(rig: Rig<impl Fixture<Store: Outbox>>) {
    let ends = [(Delivered, 1), (Skipped, 1), (Skipped, 0), (Failed, 1), (Failed, 1)];
    rig.create(MAIN).await;
    for deletes in [false, true] {
        rig.enable(MAIN).await;
        let id = |number: usize| format!("{deletes}-{number}");
        let mut leases = Vec::new();
        for number in 0..ends.len() {
            leases.push(rig.begin(publication(id(number))).await);
        }
        if deletes {
            rig.delete(MAIN).await
        } else {
            rig.disable(MAIN).await
        }
        let before = rig.endpoints().await;
        assert_eq!(rig.prolong(&leases, HOUR).await, [Applied; 5], "they are still running");
        for _ in 0..2 {
            let endings = leases.iter().copied().zip(every_outcome());
            assert_eq!(rig.end_each(endings).await, [Applied; 5]);
        }
        for (number, end) in ends.into_iter().enumerate() {
            assert_eq!(rig.progress(&id(number)).await, end, "{}", id(number));
        }
        assert_eq!((rig.endpoints().await, rig.notices().await), (before, vec![]));
    }
}
