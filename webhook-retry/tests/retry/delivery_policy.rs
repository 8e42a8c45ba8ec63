//! The delivery policy and endpoint health, as pure functions.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use webhook_core::{DeliveryPolicy, DisabledReason, EventType, Health, Next, Reply, Step};

use crate::support::secs;

const WAITS: [u64; 6] = [60, 300, 1_800, 7_200, 21_600, 86_400];

/// Wed, 21 Oct 2026 07:28:00 GMT.
fn now() -> SystemTime {
    UNIX_EPOCH + secs(1_792_567_680)
}

fn paid() -> EventType {
    EventType::new("order.paid").unwrap()
}

fn reply(status: u16, retry_after: &str) -> Reply {
    let mut reply = Reply::new(status, "");
    reply.retry_after = Some(retry_after.to_owned());
    reply
}

#[test]
fn retry_after_lengthens_a_wait_within_bounds() {
    let policy = DeliveryPolicy::default().honour_retry_after(true);
    let cases = [
        ("240", 240),
        (" 240 ", 240),
        ("Wed, 21 Oct 2026 07:32:00 GMT", 240),
        ("Wed, 21 Oct 2020 07:32:00 GMT", 60),
        ("0", 60),
        ("-3", 60),
        ("soon", 60),
        ("", 60),
        ("99999999999999999999999999", 86_400),
        ("Fri, 01 Jan 9999 00:00:00 GMT", 86_400),
    ];
    for (header, wait) in cases {
        let next = policy.next(&paid(), Step::FIRST, Some(&reply(429, header)), now(), 0.5);
        assert_eq!(next, Next::Retry(secs(wait)), "{header:?}");
    }
    assert_eq!(
        policy.next(&paid(), Step::new(7).unwrap(), Some(&reply(429, "240")), now(), 0.5),
        Next::Failed
    );
}

#[test]
fn the_second_preset_follows_standard_webhooks() {
    let policy = DeliveryPolicy::standard_webhooks();
    let wait =
        |step, random| match policy.next(&paid(), Step::new(step).unwrap(), None, now(), random) {
            Next::Retry(wait) => Some(wait),
            _ => None,
        };
    let total: Duration = (1..).map_while(|step| wait(step, 0.0)).sum();
    assert_eq!(total, secs(75 * 3_600 + 35 * 60 + 5));
    assert_eq!(wait(2, 1.0), Some(secs(240)));
    let answered = |event_type, status| {
        policy.next(&event_type, Step::FIRST, Some(&reply(status, "900")), now(), 0.0)
    };
    assert_eq!(answered(paid(), 503), Next::Retry(secs(900)));
    assert_eq!(answered(paid(), 410), Next::Gone);
    assert_eq!(answered(EventType::test(), 410), Next::Failed);
}

#[test]
fn gone_disables_at_once() {
    let mut health = Health::default();
    assert!(health.record(&paid(), Next::Gone, DeliveryPolicy::default().disable_rule(), now()));
    assert_eq!(health.disabled.unwrap().reason, DisabledReason::Gone);
}

fn any_next() -> impl Strategy<Value = Next> {
    prop_oneof![1 => Just(Next::Delivered), 3 => Just(Next::Retry(secs(1))), 8 => Just(Next::Failed)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2_000)
    })]

    #[test]
    fn the_default_is_exact_whatever_the_endpoint_says(
        status in proptest::option::of(prop_oneof![100..600_u16, Just(410), Just(429)]),
        retry_after in "[0-9]{0,8}|.{0,30}",
        step in 1..10_u32,
        random in 0.0..=1.0,
        is_test: bool,
    ) {
        let event_type = if is_test { EventType::test() } else { paid() };
        let reply = status.map(|status| reply(status, &retry_after));
        let expected = match WAITS.get(step as usize - 1) {
            _ if status.is_some_and(|status| status / 100 == 2) => Next::Delivered,
            Some(&wait) if !is_test => Next::Retry(secs(wait)),
            _ => Next::Failed,
        };
        let next = DeliveryPolicy::default().next(&event_type, Step::new(step).unwrap(), reply.as_ref(), now(), random);
        prop_assert_eq!(next, expected);
    }

    #[test]
    fn an_endpoint_is_disabled_once_by_ten_exhausted_deliveries_in_a_row(
        history in proptest::collection::vec((any_next(), proptest::bool::weighted(0.2)), 0..60),
    ) {
        let (mut health, mut disablings) = (Health::default(), 0);
        let mut endings = String::new();
        for (next, is_test) in history {
            let event_type = if is_test { EventType::test() } else { paid() };
            disablings += usize::from(health.record(&event_type, next, DeliveryPolicy::default().disable_rule(), now()));
            match next {
                Next::Delivered if !is_test => endings.push('d'),
                Next::Failed if !is_test => endings.push('f'),
                _ => {}
            }
            let has_ten_in_a_row = endings.contains("ffffffffff");
            let streak = endings.chars().rev().take_while(|&ending| ending == 'f').count();
            prop_assert_eq!(disablings, usize::from(has_ten_in_a_row));
            prop_assert_eq!(health.is_enabled(), !has_ten_in_a_row);
            let expected = if has_ten_in_a_row { 10 } else { streak };
            prop_assert_eq!(health.consecutive_failures as usize, expected);
        }
    }
}
