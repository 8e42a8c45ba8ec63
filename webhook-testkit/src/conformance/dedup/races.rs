use webhook_core::Key;
use webhook_core::store::{Claim, DedupStore, Fenced};

use super::key;
use crate::conformance::rig::{HOUR, RACERS, abandon, count, token};
use crate::conformance::{Fixture, Rig};

const ROUNDS: usize = 5;

async fn assert_one_winner(rig: &Rig<impl Fixture<Store: DedupStore>>, key: Key) {
    let answers = rig.race(|rig, _| async move { rig.try_claim(key).await }).await;
    assert_eq!(count(&answers, Claim::Claimed), 1, "one claim wins");
    assert_eq!(count(&answers, Claim::InFlight), RACERS - 1);
}

/// Of many claims on a new key, one wins.
pub async fn one_racer_claims_a_new_key(rig: Rig<impl Fixture<Store: DedupStore>>) {
    for round in 0..ROUNDS {
        assert_one_winner(&rig, key(round)).await;
    }
}

/// Of many claims on a key whose lease has ended, one wins.
pub async fn one_racer_claims_an_expired_key(rig: Rig<impl Fixture<Store: DedupStore>>) {
    rig.hold(key(0), HOUR).await;
    for _ in 0..ROUNDS {
        rig.advance(2 * HOUR).await;
        assert_one_winner(&rig, key(0)).await;
    }
}

/// A claim and its repeats all succeed, even when they overlap.
pub async fn racing_repeats_all_succeed(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let holder = token();
    let claims = rig.race(|rig, _| async move { rig.claim(key(0), holder, HOUR).await }).await;
    assert_eq!(claims, [Claim::Claimed; RACERS]);
    let ends = rig.race(|rig, _| async move { rig.complete(key(0), holder, HOUR).await }).await;
    assert_eq!(ends, [Fenced::Applied; RACERS]);
}

/// While racers claim, release and complete a key, none loses it to another, and one completes it.
pub async fn racers_complete_a_key_once(rig: Rig<impl Fixture<Store: DedupStore>>) {
    for round in 0..ROUNDS {
        let racer = |rig: Rig<_>, index| async move {
            let (key, token) = (key(round), token());
            if rig.claim(key, token, HOUR).await != Claim::Claimed {
                return false;
            }
            assert_eq!(rig.extend(key, token, HOUR).await, Fenced::Applied, "one holder at a time");
            if index % 4 != 0 {
                rig.release(key, token).await;
                return false;
            }
            rig.complete(key, token, HOUR).await == Fenced::Applied
        };
        let completions = count(&rig.race(racer).await, true);
        let left = rig.try_claim(key(round)).await;
        let is_right = matches!((completions, left), (1, Claim::Done) | (0, Claim::Claimed));
        assert!(is_right, "after {completions} completions, a claim answers {left:?}");
    }
}

/// A call that is dropped half-way can be repeated, and its answer reaches no other call.
pub async fn dropped_calls_leave_the_store_usable(rig: Rig<impl Fixture<Store: DedupStore>>) {
    let done = rig.hold(key(0), HOUR).await;
    assert_eq!(rig.complete(key(0), done, HOUR).await, Fenced::Applied);
    for round in 1..=RACERS {
        let (key_now, holder, polls) = (key(round), token(), 1 + round % 8);
        abandon(polls, rig.store().claim(key_now, holder, HOUR)).await;
        assert_eq!(rig.try_claim(key(0)).await, Claim::Done);
        assert_eq!(rig.claim(key_now, holder, HOUR).await, Claim::Claimed);
        abandon(polls, rig.store().complete(key_now, holder, HOUR)).await;
        assert_eq!(rig.complete(key_now, holder, HOUR).await, Fenced::Applied);
        assert_eq!(rig.try_claim(key_now).await, Claim::Done);
    }
}
