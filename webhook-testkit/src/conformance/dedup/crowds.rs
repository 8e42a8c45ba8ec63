use webhook_core::Key;
use webhook_core::store::{Claim, DedupStore, Fenced};

use super::key;
use crate::conformance::crowd::MANY_KEYS;
use crate::conformance::rig::{HOUR, RACERS};
use crate::conformance::{Fixture, Rig};

/// Of claims that overlap on key after key, one wins each, so there is no gap between a check and
/// its insert.
pub async fn no_key_is_claimed_twice_in_a_chase(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let won_twice = rig.chase(500_000, |rig, number| async move {
        // A digest would take longer than the claim, and the racers would seldom be in the store.
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&(number as u64).to_le_bytes());
        rig.try_claim(Key::try_from(&bytes[..]).expect("32 bytes")).await == Claim::Claimed
    });
    assert_eq!(won_twice.await.first(), None, "one claim wins");
}

/// Held and done keys stay, however many others come after them or came before.
pub async fn no_key_is_forgotten_among_many(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let share = |racer: usize| (racer..MANY_KEYS).step_by(RACERS);
    let is_done = |number: usize| !number.is_multiple_of(10);
    rig.race(|rig, racer| async move {
        for number in share(racer) {
            let holder = rig.hold(key(number), HOUR).await;
            if is_done(number) {
                assert_eq!(rig.complete(key(number), holder, HOUR).await, Fenced::Applied);
            }
        }
    })
    .await;
    rig.race(|rig, racer| async move {
        for number in share(racer) {
            let expected = if is_done(number) { Claim::Done } else { Claim::InFlight };
            assert_eq!(rig.try_claim(key(number)).await, expected, "no key is forgotten");
        }
    })
    .await;
}
