use std::time::Duration;

use webhook_core::{DeliveryPolicy, DisableRule, EventType, Next, Reply, RetryPolicy, Step};

use crate::support::{at, paid};

fn retry(seconds: u64) -> Next {
    Next::Retry(Duration::from_secs(seconds))
}

fn after_first(policy: &DeliveryPolicy, status: u16, retry_after: &str) -> Next {
    let mut reply = Reply::new(status, "");
    reply.retry_after = Some(retry_after.into());
    policy.next(&paid(), Step::FIRST, Some(&reply), at(1000), 0.0)
}

fn waits(policy: &DeliveryPolicy, random: f64) -> Vec<u64> {
    let wait = |step| match policy.next(&paid(), Step::new(step).unwrap(), None, at(0), random) {
        Next::Retry(wait) => Some(wait.as_secs()),
        _ => None,
    };
    (1..20).map_while(wait).collect()
}

#[test]
fn the_default_has_no_jitter_and_takes_no_orders_from_an_endpoint() {
    let policy = DeliveryPolicy::default();
    assert_eq!(waits(&policy, 1.0), [60, 300, 1_800, 7_200, 21_600, 86_400]);
    assert_eq!(
        (policy.get_timeout().as_secs(), policy.disable_rule()),
        (10, DisableRule::after(10))
    );
    assert_eq!([200, 299].map(|status| after_first(&policy, status, "")), [Next::Delivered; 2]);
    for status in [199, 300, 410, 429] {
        assert_eq!(after_first(&policy, status, "900"), retry(60));
    }
}

#[test]
fn the_preset_follows_standard_webhooks() {
    let policy = DeliveryPolicy::standard_webhooks();
    let expected = [5, 300, 1_800, 7_200, 18_000, 36_000, 50_400, 72_000, 86_400];
    assert_eq!(waits(&policy, 0.0), expected);
    assert_eq!((waits(&policy, 1.0)[1], policy.get_timeout().as_secs()), (240, 15));
    assert_eq!(after_first(&policy, 410, ""), Next::Gone);
    assert_eq!(after_first(&policy, 429, "900"), retry(900));
}

#[test]
fn retry_after_only_lengthens_a_wait_and_at_most_to_a_day() {
    let policy = DeliveryPolicy::default().honour_retry_after(true);
    for (header, seconds) in [
        (" 61 ", 61),
        ("Thu, 01 Jan 1970 00:20:00 GMT", 200),
        ("99999999999999999999999", 86_400),
        ("Thu, 01 Jan 1970 00:00:01 GMT", 60),
        ("59", 60),
        ("-900", 60),
        ("", 60),
    ] {
        assert_eq!(after_first(&policy, 503, header), retry(seconds), "{header}");
    }
}

#[test]
fn a_test_event_is_not_retried_and_cannot_disable() {
    let policy = DeliveryPolicy::standard_webhooks();
    let next = |status| {
        policy.next(&EventType::test(), Step::FIRST, Some(&Reply::new(status, "")), at(0), 0.0)
    };
    assert_eq!([200, 410, 500].map(next), [Next::Delivered, Next::Failed, Next::Failed]);
}

#[test]
fn a_policy_of_ones_own_allows_at_least_one_attempt_and_one_failure() {
    let policy = DeliveryPolicy::default().retry(RetryPolicy::schedule([])).disable_after(0);
    assert_eq!(
        (after_first(&policy, 500, ""), policy.disable_rule()),
        (Next::Failed, DisableRule::after(1))
    );
}
