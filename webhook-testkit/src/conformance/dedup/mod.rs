//! The cases for a [`DedupStore`].

mod claims;
mod crowds;
mod histories;
mod races;

use std::time::Duration;

use webhook_core::Key;
use webhook_core::store::{Claim, DedupStore, Fenced, Token};

use super::rig::{HOUR, YEAR, token};
use super::{Fixture, Rig};

#[doc(hidden)]
#[macro_export]
macro_rules! __dedup_cases {
    ($then:ident $(, $argument:tt)*) => {
        $crate::$then! {
            $($argument),*;
            claims:
                ping_succeeds,
                a_key_is_free_then_held_then_done,
                a_lease_ends,
                a_retention_ends,
                a_repeated_claim_keeps_its_lease,
                a_repeated_completion_keeps_its_retention,
                an_extension_counts_from_now,
                a_release_frees_the_key_once,
                a_done_key_stays_as_it_is,
                a_strange_token_changes_nothing,
                an_expired_token_changes_nothing,
                keys_are_any_bytes,
                huge_durations_last,
                tiny_durations_end;
            crowds:
                no_key_is_claimed_twice_in_a_chase,
                no_key_is_forgotten_among_many;
            histories:
                histories_match_the_model;
            races:
                one_racer_claims_a_new_key,
                one_racer_claims_an_expired_key,
                racing_repeats_all_succeed,
                racers_complete_a_key_once,
                dropped_calls_leave_the_store_usable;
        }
    };
}

#[doc(hidden)]
pub use __dedup_cases as cases;

cases!(__conformance_exports);

fn key(number: usize) -> Key {
    Key::custom([number.to_string()])
}

impl<F: Fixture<Store: DedupStore>> Rig<F> {
    async fn claim(&self, key: Key, token: Token, lease: Duration) -> Claim {
        self.store().claim(key, token, lease).await.expect("claim")
    }

    async fn extend(&self, key: Key, token: Token, lease: Duration) -> Fenced {
        self.store().extend(key, token, lease).await.expect("extend")
    }

    async fn complete(&self, key: Key, token: Token, retention: Duration) -> Fenced {
        self.store().complete(key, token, retention).await.expect("complete")
    }

    async fn release(&self, key: Key, token: Token) {
        self.store().release(key, token).await.expect("release");
    }

    /// Claims for an hour, with a new token.
    async fn try_claim(&self, key: Key) -> Claim {
        self.claim(key, token(), HOUR).await
    }

    /// Claims a key that must be free.
    async fn hold(&self, key: Key, lease: Duration) -> Token {
        let holder = token();
        assert_eq!(self.claim(key, holder, lease).await, Claim::Claimed, "the key is free");
        holder
    }

    async fn assert_powerless(&self, key: Key, token: Token) {
        assert_eq!(self.extend(key, token, YEAR).await, Fenced::Lost, "a stale token is refused");
        assert_eq!(self.complete(key, token, YEAR).await, Fenced::Lost, "a stale token is refused");
        self.release(key, token).await;
    }
}
