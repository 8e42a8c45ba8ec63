use std::time::{Duration, UNIX_EPOCH};

use webhook_core::store::Accepted::{Duplicate, Stored};
use webhook_core::store::{Claim, DedupStore, EventState, Expired, Fenced, Outcome};
use webhook_core::{Verdict, time};

use super::{FullStore, ReceivingStore, events, payloads, published};
use crate::TestEvent;
use crate::conformance::inbox::calls::{
    SOURCE, all_in, dead, event, everything, ids, request, retry, source, versioned,
};
use crate::conformance::outbox::calls::{
    MAIN, delivered, event_ids, failed, publication, publication_for, retry_in,
};
use crate::conformance::rig::{HOUR, YEAR, token};
use crate::conformance::statistics::tally;
use crate::conformance::{Fixture, Rig};

/// Done and stale events lose their payloads and signed queries, or else all but their keys. Dead
/// ones keep theirs, and only they can still be replayed.
pub async fn payloads_go_before_their_events(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    for (id, outcome) in [("done", Outcome::Done), ("stale", Outcome::Stale), ("dead", dead())] {
        let mut arrival = event(id).header("x-region", "eu").arrival();
        arrival.envelope.query = Some("signed=yes".into());
        rig.accept(&[arrival]).await;
        rig.settle(rig.next(id).await.lease, retry(Duration::ZERO)).await;
        rig.settle(rig.next(id).await.lease, outcome).await;
    }
    rig.advance(2 * HOUR).await;
    let mut expected = rig.list(&everything()).await;
    assert_eq!(rig.prune_all(payloads(HOUR)).await, 2, "dead events keep their payloads");
    for entry in &mut expected[1..] {
        (entry.has_payload, entry.envelope.query) = (false, None);
        assert_eq!(rig.payload(entry.envelope.key).await, None);
    }
    let found = rig.list(&everything()).await;
    assert_eq!(found, if found.len() == 1 { &expected[..1] } else { &expected[..] });
    assert_eq!(
        [rig.replay(&all_in(EventState::Done)).await, rig.replay(&everything()).await],
        [0, 1]
    );
    assert_eq!(rig.next("dead").await.event.payload(), "{}");
}

/// A copy is a duplicate after its payload was pruned, and a new event once its key was.
pub async fn a_duplicate_outlasts_its_payload(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    let first = rig.start(event("a")).await;
    rig.settle(first.lease, retry(Duration::ZERO)).await;
    let last = rig.next("a").await.lease;
    rig.settle(last, Outcome::Done).await;
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.prune_all(payloads(HOUR)).await, 1);
    assert_eq!(rig.accept(&[event("a").arrival()]).await, [Duplicate], "still a duplicate");
    assert_eq!(rig.payload(first.event.key()).await, None);
    rig.assert_none_can_run().await;

    assert_eq!((rig.prune_all(events(HOUR)).await, rig.list(&everything()).await), (1, vec![]));
    let again = rig.start(event("a")).await;
    assert_eq!((again.event.attempt(), again.event.failures()), (1, &[][..]), "a new event");
    assert_eq!(rig.renew(&[last], HOUR).await, [Fenced::Lost]);
}

/// A dead event goes only by the kind that names it. One that is dismissed ages
/// from then on, as a done one does.
pub async fn a_dead_event_stays_until_someone_removes_it(
    rig: Rig<impl Fixture<Store: ReceivingStore>>,
) {
    let mut dismissed = everything();
    dismissed.key = Some(event("dismissed").event().key());
    for id in ["kept", "dismissed"] {
        rig.settle(rig.start(event(id)).await.lease, dead()).await;
    }
    rig.advance(10 * YEAR).await;
    rig.dismiss(&dismissed).await;
    assert_eq!([rig.prune_all(payloads(HOUR)).await, rig.prune_all(events(HOUR)).await], [0, 0]);
    rig.advance(2 * HOUR).await;
    assert_eq!([rig.prune_all(payloads(HOUR)).await, rig.prune_all(events(HOUR)).await], [1, 1]);
    assert_eq!(rig.summary(9).await.dead_events, 1);
    assert!(rig.payload(event("kept").event().key()).await.is_some());

    let of = |name, age, keeps_keys| Expired::Dead { source: source(name), age, keeps_keys };
    assert_eq!(rig.prune_all(of(SOURCE, 11 * YEAR, false)).await, 0);
    assert_eq!(rig.prune_all(of("beta", YEAR, false)).await, 0);
    assert_eq!(rig.prune_all(of(SOURCE, YEAR, false)).await, 1);
    rig.settle(rig.start(event("kept")).await.lease, dead()).await;
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.prune_all(of(SOURCE, HOUR, true)).await, 1);
    assert_eq!(rig.accept(&[event("kept").arrival()]).await, [Duplicate]);
}

/// Sequences only rise, also after the newest event was pruned, again and again.
pub async fn a_sequence_is_never_used_again(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    let mut last = i64::MIN;
    for _ in 0..3 {
        let leased = rig.start(event("a")).await;
        assert!(leased.lease.sequence > last, "a sequence was used again");
        last = leased.lease.sequence;
        rig.finish(&[leased]).await;
        rig.advance(2 * HOUR).await;
        assert_eq!((rig.prune_all(events(HOUR)).await, rig.list(&everything()).await), (1, vec![]));
    }
}

/// An old version is still stale when every event of its object has been pruned.
pub async fn a_mark_outlasts_its_events(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    rig.finish(&[rig.start(versioned("new", "x", 5)).await]).await;
    rig.advance(10 * YEAR).await;
    assert_eq!([rig.prune_all(payloads(HOUR)).await, rig.prune_all(events(HOUR)).await], [1, 1]);
    let old = rig.start(versioned("old", "x", 4)).await;
    assert_eq!(old.event.verdict(), Verdict::Stale, "a mark outlasts pruning");
}

/// Ages count from when the work last finished, not from when it arrived.
pub async fn ages_count_from_the_finish(rig: Rig<impl Fixture<Store: FullStore>>) {
    rig.create(MAIN).await;
    rig.settle(rig.start(event("replayed")).await.lease, dead()).await;
    rig.send(publication("replayed"), failed()).await;
    rig.add([event("slow")]).await;
    rig.publish_new([publication("slow")]).await;
    rig.advance(YEAR).await;
    assert_eq!([rig.replay(&everything()).await, rig.replay_to(MAIN).await], [1, 1]);
    rig.finish(&rig.lease_all().await).await;
    rig.end_all(&rig.take_all().await, delivered()).await;
    rig.advance(2 * HOUR).await;
    for (age, pruned) in [(Duration::MAX, 0), (3 * HOUR, 0), (HOUR, 2)] {
        for expired in [payloads(age), events(age), published(age)] {
            assert_eq!(rig.prune_all(expired.clone()).await, pruned, "the age of {expired:?}");
        }
    }
}

/// Work that is due, waiting, running, passed over or replayed is never pruned, however old.
pub async fn unfinished_work_is_never_pruned(rig: Rig<impl Fixture<Store: FullStore>>) {
    rig.settle(rig.start(event("waiting")).await.lease, retry(YEAR)).await;
    let replayed = rig.start(event("replayed")).await;
    rig.start(versioned("running", "x", 1)).await;
    rig.add([versioned("passed-over", "x", 2)]).await;
    rig.assert_none_can_run().await;
    rig.finish(&[replayed]).await;
    rig.replay(&all_in(EventState::Done)).await;
    rig.add([event("due")]).await;

    rig.create(MAIN).await;
    let (replayed, waiting) =
        (rig.begin(publication("replayed")).await, rig.begin(publication("waiting")).await);
    rig.begin(publication("running")).await;
    rig.end(replayed, failed()).await;
    rig.replay_to(MAIN).await;
    rig.end(waiting, retry_in(YEAR)).await;
    rig.publish_new([publication("due")]).await;

    rig.advance(10 * YEAR).await;
    let before = (rig.list(&everything()).await, rig.deliveries().await);
    for expired in [payloads, events, published] {
        assert_eq!(rig.prune_all(expired(Duration::ZERO)).await, 0, "unfinished work stays");
    }
    assert_eq!((rig.list(&everything()).await, rig.deliveries().await), before);
    assert_eq!(rig.lease_all().await.len(), 4);
    assert_eq!(event_ids(&rig.take_all().await), ["due", "replayed", "running", "waiting"]);
}

/// Pruning takes the finished events of one source, dismissed ones too, and of every tenant.
pub async fn only_the_named_source_is_pruned(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    for (id, outcome) in [("done", Outcome::Done), ("stale", Outcome::Stale), ("dead", dead())] {
        rig.settle(rig.start(event(id).tenant(id)).await.lease, outcome).await;
    }
    rig.dismiss(&everything()).await;
    rig.add([TestEvent::new("beta", "kept")]).await;
    let mut other = request(1);
    other.quotas[0].source = source("beta");
    let kept = rig.lease(&other).await;
    assert_eq!(ids(&kept), ["kept"]);
    rig.finish(&kept).await;
    rig.advance(2 * HOUR).await;
    let entry = rig.entry(&kept[0]).await;
    assert_eq!([rig.prune_all(payloads(HOUR)).await, rig.prune_all(events(HOUR)).await], [3, 3]);
    assert_eq!(rig.list(&everything()).await, [entry]);
}

/// A published event goes when the last of its deliveries is old enough, and takes them along.
/// Its id is then free, and its endpoints are as they were.
pub async fn an_event_waits_for_all_its_deliveries(rig: Rig<impl Fixture<Store: FullStore>>) {
    rig.create(MAIN).await;
    rig.create("slow").await;
    rig.send(publication("a"), failed()).await;
    rig.advance(YEAR).await;
    assert_eq!(rig.prune_all(published(HOUR)).await, 0, "one delivery is pending");
    rig.disable("slow").await;
    assert_eq!(rig.prune_all(published(HOUR)).await, 0, "one delivery has just finished");
    assert_eq!(
        (rig.publish(&[publication("a")]).await[0], rig.routes().await.len()),
        (Duplicate, 2)
    );

    rig.advance(2 * HOUR).await;
    let endpoints = rig.endpoints().await;
    assert_eq!((rig.prune_all(published(HOUR)).await, rig.deliveries().await), (1, vec![]));
    assert_eq!((rig.endpoints().await, rig.replay_to(MAIN).await), (endpoints, 0));
    assert_eq!(rig.publish(&[publication("a")]).await, [Stored]);
    assert!(rig.deliveries().await.iter().all(|one| one.attempts.is_empty()), "old attempts");
}

/// An event finishes however its deliveries do, and at once if it has none.
pub async fn every_way_of_finishing_is_pruned(rig: Rig<impl Fixture<Store: FullStore>>) {
    rig.create(MAIN).await;
    rig.send(publication("delivered"), delivered()).await;
    let settled = rig.begin(publication("skipped-when-settled")).await;
    rig.begin(publication("skipped-when-leased")).await;
    rig.publish_new([publication("skipped-when-disabled")]).await;
    rig.disable(MAIN).await;
    rig.end(settled, retry_in(HOUR)).await;
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.take_all().await, []);
    rig.create_for("acme", "deleted", &[]).await;
    rig.publish_new([publication("skipped-at-once"), publication_for("acme", "deleted")]).await;
    rig.delete("deleted").await;
    rig.publish_new([publication_for("acme", "unheard")]).await;
    assert_eq!(rig.prune_all(published(HOUR)).await, 3);
    rig.advance(2 * HOUR).await;
    assert_eq!((rig.prune_all(published(HOUR)).await, rig.deliveries().await), (4, vec![]));
}

/// Old records that must stay do not hide those behind them, and a limit of zero removes none.
pub async fn kept_records_hide_no_others(rig: Rig<impl Fixture<Store: FullStore>>) {
    rig.create(MAIN).await;
    rig.add((0..20).map(event)).await;
    for (number, leased) in rig.lease_all().await.into_iter().enumerate() {
        rig.settle(leased.lease, if number < 10 { dead() } else { retry(YEAR) }).await;
    }
    rig.publish_new((0..20).map(publication)).await;
    rig.end_all(&rig.take_all().await, retry_in(YEAR)).await;
    rig.finish(&[rig.start(event("done")).await]).await;
    rig.send(publication("done"), delivered()).await;
    rig.advance(2 * HOUR).await;
    for (expired, pruned) in [(payloads(HOUR), 1), (events(HOUR), 1), (published(HOUR), 1)] {
        assert_eq!(rig.prune(&expired, 0).await, 0);
        assert_eq!(rig.prune_all(expired.clone()).await, pruned, "{expired:?}");
        assert_eq!(rig.prune(&expired, usize::MAX).await, 0);
    }
}

/// Claims go once their lease or retention has ended, and not before.
pub async fn only_ended_claims_are_pruned(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    let (key, holder) = (|number: usize| event(number).event().key(), token());
    let lives = [(HOUR, None), (HOUR, None), (YEAR, Some(HOUR)), (YEAR, None), (HOUR, Some(YEAR))];
    for (number, (lease, retention)) in lives.into_iter().enumerate() {
        let _ = rig.store().claim(key(number), holder, lease).await.expect("claim");
        if let Some(retention) = retention {
            let _ = rig.store().complete(key(number), holder, retention).await.expect("complete");
        }
    }
    assert_eq!(rig.prune_all(Expired::Claims).await, 0);
    rig.advance(2 * HOUR).await;
    let pruned = rig.prune_all(Expired::Claims).await;
    assert!(
        matches!(pruned, 0 | 3),
        "{pruned} were pruned, and not all or, if they end by themselves, none"
    );
    for (number, expected) in [(3, Claim::InFlight), (4, Claim::Done)] {
        assert_eq!(rig.store().claim(key(number), token(), HOUR).await.expect("claim"), expected);
    }
}

/// Every writer's old tallies go, and newer ones stay.
pub async fn only_old_tallies_are_pruned(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    let now = rig.start(event("clock")).await.event.received_at();
    let now = time::from_unix_micros(time::to_unix_micros(now) / 1_000_000 * 1_000_000);
    for _ in 0..2 {
        rig.save(token(), &[9, 5, 1].map(|hours| tally(now - hours * HOUR, 1))).await;
    }
    assert_eq!(rig.prune_all(Expired::Tallies { age: Duration::MAX }).await, 0);
    assert_eq!(rig.prune_all(Expired::Tallies { age: 3 * HOUR }).await, 4);
    assert_eq!(rig.tallies(UNIX_EPOCH, Duration::from_secs(1)).await, [tally(now - HOUR, 2)]);
}
