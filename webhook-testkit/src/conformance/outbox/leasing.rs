use std::time::Duration;

use webhook_core::DeliveryState::{Delivered, Pending, Skipped};
use webhook_core::store::{DeliveryOutcome, Fenced, LeasedDelivery, Outbox};

use super::calls::{
    MAIN, delivered, event_ids, publication, quotas, retry_in, settings, test_event,
};
use crate::conformance::rig::{HOUR, YEAR};
use crate::conformance::{Fixture, Rig};

/// Only the named endpoints are served, each up to its quota.
pub async fn quotas_are_kept(rig: Rig<impl Fixture<Store: Outbox>>) {
    for id in ["a", "b", "c", "d"] {
        rig.create(id).await;
    }
    rig.publish_new((0..3).map(publication)).await;
    let leased = rig.take(&quotas(&[("c", usize::MAX), ("a", 2), ("b", 0)])).await;
    let mut served: Vec<_> = leased.iter().map(|one| one.endpoint.id.as_str()).collect();
    served.sort_unstable();
    assert_eq!(served, ["a", "a", "c", "c", "c"]);
    assert_eq!(rig.take_all().await.len(), 7);
}

/// Leasing stops once the payloads reach the limit, and serves endpoints in the request's order.
pub async fn the_byte_limit_is_kept(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create("a").await;
    rig.create("b").await;
    let sized = |id| {
        let mut publication = publication(id);
        publication.event.payload = vec![b'x'; 100].into();
        publication
    };
    rig.publish_new((0..5).map(sized)).await;
    for (max_bytes, expected) in [(1, [0, 1]), (200, [0, 2]), (201, [1, 2])] {
        let mut request = quotas(&[("b", 9), ("a", 9)]);
        request.max_bytes = max_bytes;
        let leased = rig.take(&request).await;
        let served = |id| leased.iter().filter(|one| one.endpoint.id.as_str() == id).count();
        assert_eq!(["a", "b"].map(served), expected, "within {max_bytes} bytes");
    }
    assert_eq!(rig.take_all().await.len(), 4, "the others were left as they were");
}

/// The delivery that has been due longest comes first, whenever it was published.
pub async fn the_longest_due_comes_first(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("fourth"), retry_in(5 * HOUR)).await;
    rig.begin(publication("second")).await;
    rig.publish_new([publication("first")]).await;
    rig.advance(3 * HOUR).await;
    rig.publish_new([publication("third")]).await;
    rig.advance(3 * HOUR).await;
    for id in ["first", "second", "third", "fourth"] {
        rig.take_next(id).await;
    }
}

/// A lease carries the endpoint as it is now, not as it was at publishing.
pub async fn a_lease_has_the_current_endpoint(rig: Rig<impl Fixture<Store: Outbox>>) {
    let (old, new) = (rig.create(MAIN).await, settings(&["other"]));
    rig.send(publication("a"), retry_in(Duration::ZERO)).await;
    let update = rig.store().update_endpoint(&old.id, old.settings.revision, &new).await;
    assert_eq!(update.expect("update_endpoint"), Fenced::Applied);
    assert_eq!(*rig.take_next("a").await.endpoint, rig.endpoint(MAIN).await);
}

/// An expired lease is due again, and neither the delivery nor the endpoint is charged for it.
pub async fn a_crash_costs_no_attempt(rig: Rig<impl Fixture<Store: Outbox>>) {
    let healthy = rig.create(MAIN).await.health;
    rig.begin(publication("a")).await;
    for _ in 0..3 {
        rig.advance(HOUR / 2).await;
        assert_eq!(rig.take(&quotas(&[(MAIN, 1)])).await, [], "the lease still lasts");
        assert_eq!(rig.delivery("a").await.next_attempt_at, None, "it is running");
        rig.advance(HOUR).await;
        assert_eq!(rig.take_next("a").await.step, 1, "a crash costs no attempt");
    }
    assert_eq!((rig.progress("a").await, rig.endpoint(MAIN).await.health), ((Pending, 0), healthy));
}

/// An extension counts from now, so it can shorten a lease too.
pub async fn an_extension_counts_from_now(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let lease = rig.begin(publication("a")).await;
    for duration in [YEAR, 3 * HOUR] {
        assert_eq!(rig.prolong(&[lease], duration).await, [Fenced::Applied]);
        rig.advance(2 * HOUR).await;
        rig.assert_nothing_is_due().await;
    }
    rig.advance(2 * HOUR).await;
    rig.take_next("a").await;
}

/// An expired lease can be extended or settled until another takes the delivery, even once it
/// has been counted as due.
pub async fn an_expired_lease_is_good_until_taken(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let (a, b) = (rig.begin(publication("a")).await, rig.begin(publication("b")).await);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.due().await, [(MAIN.to_owned(), 2)]);
    assert_eq!(rig.prolong(&[a], HOUR).await, [Fenced::Applied]);
    rig.end(b, delivered()).await;
    assert_eq!(rig.take(&quotas(&[(MAIN, 9)])).await, []);
    assert_eq!(rig.progress("b").await, (Delivered, 1));
}

/// An expired lease of a disabled or deleted endpoint is skipped instead of leased.
pub async fn leasing_skips_what_is_not_admitted(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.begin(publication("a")).await;
    rig.begin(test_event("test")).await;
    rig.disable(MAIN).await;
    rig.advance(2 * HOUR).await;
    assert_eq!(event_ids(&rig.take_all().await), ["test"]);
    assert_eq!(rig.progress("a").await, (Skipped, 0));

    rig.delete(MAIN).await;
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.take_all().await, []);
    assert_eq!(rig.progress("test").await, (Skipped, 0));
}

/// A repeat after a lost reply gets the same leases and no others, and does not renew them.
pub async fn a_repeat_gets_the_same_leases(rig: Rig<impl Fixture<Store: Outbox>>) {
    let sorted = |mut leased: Vec<LeasedDelivery>| {
        leased.sort_by_key(|one| one.lease);
        leased
    };
    rig.create(MAIN).await;
    rig.send(publication("a"), retry_in(Duration::ZERO)).await;
    rig.publish_new([publication("b")]).await;
    let mut request = quotas(&[(MAIN, 9)]);
    let first = sorted(rig.take(&request).await);
    rig.publish_new([publication("late")]).await;
    request.is_repeat = true;
    assert_eq!(sorted(rig.take(&request).await), first, "a repeat gets the same leases");

    rig.advance(HOUR * 2 / 3).await;
    assert_eq!(event_ids(&rig.take(&request).await), ["a", "b"]);
    rig.advance(HOUR * 2 / 3).await;
    assert_eq!(event_ids(&rig.take_all().await), ["a", "b", "late"]);
}

/// A repeat whose token holds no unexpired lease is a request like any other.
pub async fn a_repeat_that_holds_nothing_leases_anew(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    let mut request = quotas(&[(MAIN, 9)]);
    request.is_repeat = true;
    rig.publish_new([publication("a")]).await;
    assert_eq!(event_ids(&rig.take(&request).await), ["a"]);
    rig.advance(2 * HOUR).await;
    rig.publish_new([publication("b")]).await;
    let leased = rig.take(&request).await;
    assert_eq!(event_ids(&leased), ["a", "b"]);
    rig.end_all(&leased, retry_in(HOUR)).await;
    rig.publish_new([publication("c")]).await;
    assert_eq!(event_ids(&rig.take(&request).await), ["c"]);
}

/// The longest durations neither overflow nor end, and those of zero end at once.
pub async fn huge_and_zero_durations_work(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    for (duration, due) in [(Duration::MAX, 0), (Duration::ZERO, 4)] {
        rig.publish_new((0..4).map(|number| publication(format!("{due}-{number}")))).await;
        let mut request = quotas(&[(MAIN, 9)]);
        request.duration = duration;
        let leased = rig.take(&request).await;
        assert_eq!(leased.len(), 4);
        assert_eq!(rig.prolong(&[leased[0].lease], duration).await, [Fenced::Applied]);
        rig.end(leased[1].lease, retry_in(duration)).await;
        rig.end(leased[2].lease, DeliveryOutcome::Postponed(duration)).await;
        rig.advance(if due == 0 { 10 * YEAR } else { Duration::from_secs(1) }).await;
        assert_eq!(rig.take_all().await.len(), due, "after {duration:?}");
    }
}
