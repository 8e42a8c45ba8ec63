//! What makes an event a copy where no event has its key. These span the inbox and the claims.

use webhook_core::store::Accepted::{Duplicate, KnownFormerly, Stored};
use webhook_core::store::{Claim, DedupStore, Expired};
use webhook_core::{Arrival, Key, Proof};

use super::{ReceivingStore, events};
use crate::conformance::inbox::calls::{SOURCE, event, everything, ids, source};
use crate::conformance::rig::{HOUR, YEAR, count, token};
use crate::conformance::{Fixture, Rig};

fn key(id: &str) -> Key {
    event(id).event().key()
}

fn formerly(id: &str, former: &str) -> Arrival {
    let mut arrival = event(id).arrival();
    arrival.former_key = Some(key(former).into());
    arrival
}

fn proven(id: impl ToString, proof: &str) -> Arrival {
    let mut arrival = event(id).arrival();
    arrival.proof = Some(Proof { key: Key::custom([proof]), lifetime: HOUR });
    arrival
}

impl<F: Fixture<Store: ReceivingStore>> Rig<F> {
    async fn claim_as_done(&self, key: Key) {
        let holder = token();
        assert_eq!(self.store().claim(key, holder, HOUR).await.expect("claim"), Claim::Claimed);
        let _ = self.store().complete(key, holder, HOUR).await.expect("complete");
    }

    /// Stores can take one event and a batch by different ways.
    async fn assert_copy(&self, arrival: Arrival) {
        let answer = if arrival.former_key.is_some() { KnownFormerly } else { Duplicate };
        assert_eq!(self.accept(std::slice::from_ref(&arrival)).await, [answer], "alone");
        assert_eq!(self.accept(&[arrival.clone(), arrival]).await, [answer; 2], "in a batch");
    }
}

/// What inline mode has done is not stored, while a claim that may yet fail stops nothing. Inline
/// mode in turn can ask what the inbox has.
pub async fn the_two_modes_know_each_others_events(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    rig.claim_as_done(key("done")).await;
    let _ = rig.store().claim(key("held"), token(), HOUR).await.expect("claim");
    rig.assert_copy(event("done").arrival()).await;
    let has_pending = async || rig.store().inbox_has_pending(&source(SOURCE)).await.expect("ask");
    assert!(!has_pending().await);
    let both = [event("done").arrival(), event("held").arrival()];
    assert_eq!(rig.accept(&both).await, [Duplicate, Stored]);
    assert!(has_pending().await);
    assert_eq!(ids(&rig.lease_all().await), ["held"]);

    for (keys, expected) in [(&[key("done")][..], false), (&[key("done"), key("held")], true)] {
        assert_eq!(rig.store().inbox_has(keys).await.expect("inbox_has"), expected);
    }
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.accept(&[event("done").arrival()]).await, [Stored], "its retention has ended");
}

/// A key that is kept outlasts its event, and the pruning of claims.
pub async fn a_kept_key_outlasts_its_event(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    rig.finish(&[rig.start(event("a")).await]).await;
    rig.advance(2 * HOUR).await;
    let expired = Expired::Events { source: source(SOURCE), age: HOUR, keeps_keys: true };
    assert_eq!(rig.prune_all(expired).await, 1);
    rig.advance(10 * YEAR).await;
    assert_eq!([rig.prune_all(Expired::Claims).await, rig.prune_all(events(HOUR)).await], [0, 0]);
    rig.assert_copy(event("a").arrival()).await;
    assert_eq!(rig.list(&everything()).await, []);
}

/// A former key is looked up among events and done claims, and never stored.
pub async fn a_former_key_finds_only_old_copies(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    rig.add([event("stored")]).await;
    rig.claim_as_done(key("claimed")).await;
    rig.assert_copy(formerly("a", "stored")).await;
    rig.assert_copy(formerly("b", "claimed")).await;
    let batch = [formerly("c", "free"), formerly("a", "stored"), formerly("d", "free")];
    assert_eq!(rig.accept(&batch).await, [Stored, KnownFormerly, Stored]);
    assert_eq!(rig.accept(&[formerly("c", "free")]).await, [Duplicate], "it has its own key");
    assert_eq!(ids(&rig.lease_all().await), ["c", "d", "stored"]);
}

/// A proof carries its first event alone, also if that was a duplicate, and its replay under the
/// id of an event that is still to come does not shut that event out.
pub async fn a_proof_carries_one_event(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    let first = [proven("a", "first")];
    assert_eq!([rig.accept(&first).await, rig.accept(&first).await], [[Stored]; 2]);
    rig.assert_copy(proven("a", "retry")).await;
    rig.assert_copy(proven("b", "first")).await;
    rig.assert_copy(proven("b", "retry")).await;
    let batch = [proven("b", "first"), proven("b", "own"), proven("c", "own")];
    assert_eq!(rig.accept(&batch).await, [Duplicate, Stored, Duplicate]);

    let racers =
        rig.race(|rig, index| async move { rig.accept(&[proven(index, "raced")]).await[0] });
    assert_eq!(count(&racers.await, Stored), 1);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.accept(&[proven("c", "first")]).await, [Stored], "its lifetime has ended");
}
