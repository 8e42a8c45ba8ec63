//! Work under a claim: the key is completed only by success.

use std::future::pending;

use tokio::time::sleep;
use webhook_core::store::{Claim, DedupStore, Token};
use webhook_core::{HandlerError, Key};
use webhook_retry::{ClaimOutcome, ClaimPolicy, once};
use webhook_testkit::{Fault, Gate, Operation};

use crate::support::*;

fn key() -> Key {
    Key::custom(["receipt"])
}

async fn echo(key: Key) -> Result<Key, HandlerError> {
    Ok(key)
}

async fn probe(store: &Store) -> Claim {
    store.inner().claim(key(), Token::new([7; 16]), secs(30)).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_effect_runs_until_it_has_succeeded_once() {
    let store = store();
    for failure in [HandlerError::from("down"), HandlerError::reject("bad address")] {
        assert!(once(&store, key(), async |_| Err::<(), _>(failure)).await.is_err());
    }
    assert_eq!(once(&store, key(), echo).await.unwrap(), Some(key()));
    assert_eq!(once(&store, key(), echo).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn a_slow_effect_stays_in_flight_and_a_crashed_one_expires() {
    let (store, gate) = (store(), Gate::new());
    let (holder, held) = (store.clone(), gate.clone());
    let crashing = tokio::spawn(async move {
        let effect = async |key| {
            held.pass().await;
            echo(key).await
        };
        once(&holder, key(), effect).await
    });
    gate.reached(1).await;
    store.wait_for_calls(Operation::Extend, 6).await;
    let in_flight = once(&store, key(), echo).await.unwrap_err();
    assert_eq!(in_flight.0.requested_wait(), Some(secs(30)));

    crashing.abort();
    until(async || once(&store, key(), echo).await.is_ok_and(|ran| ran.is_some())).await;
}

#[tokio::test(start_paused = true)]
async fn only_success_or_rejection_completes_an_event() {
    type Handled = Result<(), HandlerError>;
    let (store, claims) = (store(), ClaimPolicy::default());
    let timed_out = claims.handle(&store, key(), pending::<Handled>()).await.unwrap();
    assert!(matches!(timed_out, ClaimOutcome::Failed(_)), "{timed_out:?}");
    let panicked = claims.handle::<()>(&store, key(), async { panic!("oops") }).await.unwrap();
    assert!(matches!(panicked, ClaimOutcome::Failed(_)), "{panicked:?}");

    let rejection = async { Handled::Err(HandlerError::reject("never")) };
    let rejected = claims.handle(&store, key(), rejection).await.unwrap();
    assert!(matches!(rejected, ClaimOutcome::Rejected(_)), "{rejected:?}");
    assert_eq!(probe(&store).await, Claim::Done);
}

#[tokio::test(start_paused = true)]
async fn lost_replies_do_not_block_or_repeat_the_effect() {
    let store = store();
    store.inject_next(Operation::Claim, 1, Fault::LoseReply);
    store.inject_next(Operation::Complete, 2, Fault::DOWN);
    store.inject_next(Operation::Complete, 1, Fault::LoseReply);
    assert_eq!(once(&store, key(), echo).await.unwrap(), Some(key()));
    assert_eq!(probe(&store).await, Claim::Done);
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_lapsed_in_an_outage_is_completed_all_the_same() {
    let store = store();
    store.inject(Operation::Extend, Fault::DOWN);
    let slow = async |key| {
        sleep(secs(100)).await;
        echo(key).await
    };
    once(&store, key(), slow).await.unwrap();
    assert_eq!(probe(&store).await, Claim::Done);
}

#[tokio::test(start_paused = true)]
async fn nothing_runs_without_a_claim() {
    let (store, runs) = (store(), Seen::new());
    store.inject(Operation::Claim, Fault::DOWN);
    let effect = async |key| {
        runs.push(key);
        echo(key).await
    };
    assert!(once(&store, key(), effect).await.is_err());
    assert_eq!(runs.all(), []);
}

#[tokio::test(start_paused = true)]
async fn the_mark_is_tried_for_as_long_as_the_lease_and_the_caller_hears_if_it_failed() {
    for (outage, is_marked) in [(secs(4), true), (secs(25), true), (secs(40), false)] {
        let store = store();
        store.inject(Operation::Complete, Fault::DOWN);
        let recovery = async {
            sleep(outage).await;
            store.heal_all();
        };
        let claims = ClaimPolicy::default();
        let (outcome, ()) = tokio::join!(claims.handle(&store, key(), echo(key())), recovery);
        match outcome.unwrap() {
            ClaimOutcome::Handled(_) if is_marked => assert_eq!(probe(&store).await, Claim::Done),
            ClaimOutcome::Unmarked(Ok(_)) if !is_marked => {}
            other => panic!("{other:?} after {outage:?}"),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn inline_mode_does_not_run_what_durable_mode_accepted() {
    let (store, claims) = (store(), ClaimPolicy::default());
    seed(&store, ["a"]).await;
    let outcome = claims.handle_arrival(&store, &arrival("a"), echo(key())).await.unwrap();
    assert!(matches!(outcome, ClaimOutcome::Duplicate), "{outcome:?}");
}
