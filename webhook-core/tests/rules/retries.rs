use std::time::Duration;

use proptest::prelude::*;
use webhook_core::store::Outcome;
use webhook_core::time::LONGEST_WAIT;
use webhook_core::{BoxError, HandlerError, RetryPolicy};

use crate::support::seeded;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn waits(policy: &RetryPolicy) -> Vec<u64> {
    (1..).map_while(|attempt| policy.wait_after(attempt, 0.5)).map(|wait| wait.as_secs()).collect()
}

#[test]
fn policies_give_their_waits_and_then_end() {
    assert_eq!(waits(&RetryPolicy::default()), [5, 60, 600, 3_600, 21_600, 86_400]);
    assert_eq!(waits(&RetryPolicy::exponential(seconds(2), seconds(10), 6)), [2, 4, 8, 10, 10]);
    assert_eq!(waits(&RetryPolicy::schedule([seconds(100)]).jitter(0.2)), [90]);
    assert_eq!(RetryPolicy::schedule([]).max_attempts(), 1);
    assert_eq!(RetryPolicy::exponential(seconds(1), seconds(1), 0).max_attempts(), 1);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn waits_grow_to_the_cap_and_jitter_only_shortens_them(
        first: u64, cap: u64, attempt in prop_oneof![1..100_u32, 1..u32::MAX - 1], jitter in prop::num::f64::ANY, random in prop::num::f64::ANY,
    ) {
        let policy = RetryPolicy::exponential(Duration::from_nanos(first), seconds(cap), u32::MAX);
        let wait = policy.wait_after(attempt, 0.0).unwrap();
        prop_assert!(wait <= seconds(cap).min(LONGEST_WAIT));
        prop_assert!(wait <= policy.wait_after(attempt + 1, 0.0).unwrap());
        prop_assert!(policy.jitter(jitter).wait_after(attempt, random).unwrap() <= wait);
    }
}

#[test]
fn a_failure_is_retried_until_the_last_attempt_and_a_rejection_never() {
    let policy = RetryPolicy::schedule([seconds(5)]);
    let retry = |wait| Outcome::Retry { wait: seconds(wait), error: "no".into() };
    let dead = || Outcome::Dead { error: "no".into() };
    let outcomes = |error: HandlerError| [1, 2].map(|attempt| error.outcome(&policy, attempt, 0.0));
    assert_eq!(outcomes("no".into()), [retry(5), dead()]);
    assert_eq!(outcomes(HandlerError::retry_after(seconds(9), "no")), [retry(9), dead()]);
    assert_eq!(outcomes(HandlerError::reject("no")), [dead(), dead()]);
}

#[test]
fn a_stored_error_is_one_bounded_line() {
    let outcome = HandlerError::reject(format!("a\n\0{}", "€".repeat(5_000))).outcome(
        &RetryPolicy::default(),
        1,
        0.0,
    );
    let Outcome::Dead { error } = outcome else { panic!("{outcome:?}") };
    assert!(error.starts_with("a\\n\\u{0}€") && error.len() <= 2048, "{error}");
}

#[test]
fn an_error_shows_each_of_its_causes_once() {
    #[derive(Debug, thiserror::Error)]
    #[error("{0}")]
    struct Wrapped(&'static str, #[source] BoxError);

    let shown = |text| HandlerError::from(Wrapped(text, "no route".into())).to_string();
    assert_eq!(["no receipt", "no receipt: no route"].map(shown), ["no receipt: no route"; 2]);
    assert_eq!(HandlerError::reject("no").into_cause().to_string(), "no");
}
