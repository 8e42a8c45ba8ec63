use std::time::Duration;

use webhook_core::Key;
use webhook_core::store::{Claim, DedupStore, Fenced, Store};

use super::key;
use crate::conformance::rig::{HOUR, YEAR, noise, token};
use crate::conformance::{Fixture, Rig};

/// A store that is up answers a ping.
pub async fn ping_succeeds(rig: Rig<impl Fixture<Store: DedupStore>>) {
    rig.store().ping().await.expect("ping");
}

/// A key goes from free to held to done, and no other key with it.
pub async fn a_key_is_free_then_held_then_done(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let holder = rig.hold(key(0), HOUR).await;
    assert_eq!(rig.try_claim(key(0)).await, Claim::InFlight);
    assert_eq!(rig.try_claim(key(1)).await, Claim::Claimed);
    assert_eq!(rig.complete(key(0), holder, HOUR).await, Fenced::Applied);
    assert_eq!(rig.try_claim(key(0)).await, Claim::Done);
    assert_eq!(rig.claim(key(0), holder, HOUR).await, Claim::Done, "done for its holder too");
    assert_eq!(rig.try_claim(key(1)).await, Claim::InFlight);
}

/// A held key is free once its lease has ended, however often others asked meanwhile.
pub async fn a_lease_ends(rig: Rig<impl Fixture<Store: DedupStore>>) {
    rig.hold(key(0), 2 * HOUR).await;
    rig.advance(HOUR).await;
    assert_eq!(rig.claim(key(0), token(), 9 * HOUR).await, Claim::InFlight);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.try_claim(key(0)).await, Claim::Claimed, "the lease has ended");
    assert_eq!(rig.try_claim(key(0)).await, Claim::InFlight);
}

/// A done key outlasts its lease, and is free once its retention has ended.
pub async fn a_retention_ends(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let holder = rig.hold(key(0), HOUR).await;
    assert_eq!(rig.complete(key(0), holder, 4 * HOUR).await, Fenced::Applied);
    rig.advance(3 * HOUR).await;
    assert_eq!(rig.claim(key(0), token(), 9 * HOUR).await, Claim::Done);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.complete(key(0), holder, HOUR).await, Fenced::Lost);
    assert_eq!(rig.try_claim(key(0)).await, Claim::Claimed, "the retention has ended");
    assert_eq!(rig.try_claim(key(0)).await, Claim::InFlight);
}

/// A repeated claim succeeds and leaves the lease as it is.
pub async fn a_repeated_claim_keeps_its_lease(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let holder = rig.hold(key(0), 2 * HOUR).await;
    rig.advance(HOUR).await;
    assert_eq!(rig.claim(key(0), holder, 9 * HOUR).await, Claim::Claimed);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.try_claim(key(0)).await, Claim::Claimed, "the first lease has ended");
}

/// A repeated completion succeeds and leaves the retention as it is.
pub async fn a_repeated_completion_keeps_its_retention(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let holder = rig.hold(key(0), HOUR).await;
    assert_eq!(rig.complete(key(0), holder, 3 * HOUR).await, Fenced::Applied);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.complete(key(0), holder, 9 * HOUR).await, Fenced::Applied);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.try_claim(key(0)).await, Claim::Claimed, "the first retention has ended");
}

/// An extended lease ends that long from now, be it later or sooner than before.
pub async fn an_extension_counts_from_now(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let longer = rig.hold(key(0), 3 * HOUR).await;
    let shorter = rig.hold(key(1), 9 * HOUR).await;
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.extend(key(0), longer, 4 * HOUR).await, Fenced::Applied);
    assert_eq!(rig.extend(key(1), shorter, HOUR).await, Fenced::Applied);
    rig.advance(3 * HOUR).await;
    assert_eq!(rig.try_claim(key(0)).await, Claim::InFlight);
    assert_eq!(rig.try_claim(key(1)).await, Claim::Claimed);
    rig.advance(3 * HOUR / 2).await;
    assert_eq!(rig.try_claim(key(0)).await, Claim::Claimed);
}

/// A release frees the key, and its repeat does not free it from the next holder.
pub async fn a_release_frees_the_key_once(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let holder = rig.hold(key(0), HOUR).await;
    rig.release(key(0), holder).await;
    assert_eq!(rig.extend(key(0), holder, HOUR).await, Fenced::Lost);
    assert_eq!(rig.complete(key(0), holder, HOUR).await, Fenced::Lost);
    assert_eq!(rig.try_claim(key(0)).await, Claim::Claimed);
    rig.release(key(0), holder).await;
    assert_eq!(rig.try_claim(key(0)).await, Claim::InFlight);
}

/// Not even its holder can extend or release a done key, and nobody else can complete it.
pub async fn a_done_key_stays_as_it_is(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let holder = rig.hold(key(0), HOUR).await;
    assert_eq!(rig.complete(key(0), holder, 4 * HOUR).await, Fenced::Applied);
    assert_eq!(rig.extend(key(0), holder, HOUR).await, Fenced::Lost);
    rig.release(key(0), holder).await;
    rig.assert_powerless(key(0), token()).await;
    rig.advance(3 * HOUR).await;
    assert_eq!(rig.try_claim(key(0)).await, Claim::Done);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.try_claim(key(0)).await, Claim::Claimed);
}

/// A token that never held a key changes nothing, whether the key is free or held.
pub async fn a_strange_token_changes_nothing(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let stranger = rig.hold(key(1), HOUR).await;
    rig.assert_powerless(key(0), stranger).await;
    rig.hold(key(0), HOUR).await;
    rig.assert_powerless(key(0), stranger).await;
    assert_eq!(rig.try_claim(key(0)).await, Claim::InFlight);
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.try_claim(key(0)).await, Claim::Claimed);
}

/// A token is lost when its lease ends, whether or not anyone else has claimed the key.
pub async fn an_expired_token_changes_nothing(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let late = rig.hold(key(0), HOUR).await;
    rig.advance(2 * HOUR).await;
    rig.assert_powerless(key(0), late).await;
    let holder = rig.hold(key(0), HOUR).await;
    rig.assert_powerless(key(0), late).await;
    assert_eq!(rig.claim(key(0), late, HOUR).await, Claim::InFlight);
    assert_eq!(rig.complete(key(0), holder, HOUR).await, Fenced::Applied);
}

/// Every byte of a key counts, whatever its value.
pub async fn keys_are_any_bytes(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let mut keys = vec![Key::custom([noise(10_000)])];
    for filler in [0, 0xFF, b'{'] {
        for (index, byte) in [(0, filler), (0, 0xFE), (2, b'}'), (31, 0xFE)] {
            let mut bytes = [filler; 32];
            bytes[index] = byte;
            keys.push(Key::try_from(&bytes[..]).expect("32 bytes"));
        }
    }
    for key in keys {
        let holder = rig.hold(key, HOUR).await;
        assert_eq!(rig.complete(key, holder, HOUR).await, Fenced::Applied);
        assert_eq!(rig.try_claim(key).await, Claim::Done);
    }
}

/// The longest duration neither fails nor wraps around.
pub async fn huge_durations_last(rig: Rig<impl Fixture<Store: DedupStore>>) {
    rig.hold(key(0), Duration::MAX).await;
    let (extended, completed) = (rig.hold(key(1), HOUR).await, rig.hold(key(2), HOUR).await);
    assert_eq!(rig.extend(key(1), extended, Duration::MAX).await, Fenced::Applied);
    assert_eq!(rig.complete(key(2), completed, Duration::MAX).await, Fenced::Applied);
    rig.advance(10 * YEAR).await;
    assert_eq!(rig.try_claim(key(0)).await, Claim::InFlight);
    assert_eq!(rig.try_claim(key(1)).await, Claim::InFlight);
    assert_eq!(rig.try_claim(key(2)).await, Claim::Done);
}

/// A duration too short for the store's clock neither fails nor lasts for ever.
pub async fn tiny_durations_end(rig: Rig<impl Fixture<Store: DedupStore>>) {
    for (first, tiny) in [(0, Duration::ZERO), (3, Duration::from_nanos(1))] {
        let keys = [key(first), key(first + 1), key(first + 2)];
        rig.hold(keys[0], tiny).await;
        let (extended, completed) = (rig.hold(keys[1], YEAR).await, rig.hold(keys[2], YEAR).await);
        assert_eq!(rig.extend(keys[1], extended, tiny).await, Fenced::Applied);
        assert_eq!(rig.complete(keys[2], completed, tiny).await, Fenced::Applied);
        rig.advance(HOUR).await;
        for key in keys {
            assert_eq!(rig.try_claim(key).await, Claim::Claimed);
        }
    }
}
