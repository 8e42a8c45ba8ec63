use std::fmt::Debug;
use std::time::Duration;

use proptest::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{from_value, json, to_value};
use webhook_core::*;

use crate::support::{arrival, at, paid, provider, seeded, source, source_of};

fn read_back<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

#[track_caller]
fn assert_survives<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    assert_eq!(&read_back(value), value);
}

fn full_arrival() -> Arrival {
    let mut full = arrival(&source(), &[], r#"{"id":"evt_1"}"#);
    let key = full.envelope.key;
    full.envelope.tenant = Tenant::new("acme").unwrap();
    full.envelope.headers.insert("x-topic", b"a: \xff").unwrap();
    full.position = Some(Position::new(key, Some("-7.25".parse::<Version>().unwrap().within(key))));
    full.proof = Some(Proof { key, lifetime: Duration::from_secs(600) });
    full
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_arrival_keeps_any_bytes(bytes in prop_oneof![any::<Vec<u8>>(), any::<String>().prop_map(Vec::from)]) {
        let mut full = full_arrival();
        full.envelope.event_id = Some(bytes.clone().into());
        full.envelope.headers.insert("x-any", &bytes).unwrap();
        full.payload = bytes.into();
        prop_assert_eq!(read_back(&full), full);
    }
}

#[test]
fn an_arrival_of_the_default_tenant_is_readable_text() {
    let plain = arrival(&source(), &[], "{}");
    assert_survives(&plain);
    assert_eq!(to_value(&plain).unwrap()["payload"], "{}");
}

#[test]
fn a_defect_survives_and_a_former_key_does_not() {
    let mut broken = arrival(&source_of(provider().batch("").unwrap()), &[], "[{");
    assert!(broken.envelope.defect().is_some());
    assert_survives(&broken);
    broken.former_key = Some(broken.envelope.key.into());
    assert_eq!(read_back(&broken).former_key, None);
}

#[test]
fn an_arrival_is_refused_for_what_no_constructor_would_make() {
    let far = json!({ "secs_since_epoch": 1_u64 << 40, "nanos_since_epoch": 0 });
    for (pointer, value, cause) in [
        ("/envelope/key", json!("abc"), "64 hex digits"),
        ("/envelope/tenant", json!("a\nb"), "a tenant's name"),
        ("/envelope/source", json!(""), "a source's name"),
        ("/envelope/request_id", json!("a b"), "a request id"),
        ("/envelope/headers", json!("a b:c\n"), "a kept header"),
        ("/envelope/event_time", far, "1970 to 9999"),
        ("/position/version", json!("07"), "a version"),
    ] {
        let mut document = to_value(full_arrival()).unwrap();
        *document.pointer_mut(pointer).unwrap() = value;
        let error = from_value::<Arrival>(document).unwrap_err().to_string();
        assert!(error.contains(cause), "{pointer}: {error}");
    }
}

#[test]
fn health_survives_under_the_words_that_stores_use() {
    let mut health = Health::default();
    assert_survives(&health);
    assert!(health.record(&paid(), Next::Failed, DisableRule::after(1), at(5)));
    assert_survives(&health);
    let reason = DisabledReason::TooManyFailures.as_str();
    assert_eq!(to_value(health).unwrap()["disabled"]["reason"], reason);
}

#[test]
fn policies_survive() {
    let doubling = RetryPolicy::exponential(Duration::from_millis(1500), Duration::MAX, 9);
    assert_survives(&DeliveryPolicy::standard_webhooks());
    assert_survives(&DeliveryPolicy::default().retry(doubling).disable_after(3));
}

#[test]
fn a_policy_is_read_through_its_constructors() {
    let second = Duration::from_secs(1);
    let waits = json!({ "exponential": { "first": second, "cap": second, "attempts": 0 } });
    let document = json!({ "retry": { "waits": waits, "jitter": -3.0 }, "disable_after": 0 });
    let retry = RetryPolicy::exponential(second, second, 1);
    let expected = DeliveryPolicy::default().retry(retry).disable_after(1);
    assert_eq!(from_value::<DeliveryPolicy>(document).unwrap(), expected);
    assert!(from_value::<DeliveryPolicy>(json!({ "disable_afer": 3 })).is_err());
}

#[test]
fn a_step_is_never_zero() {
    assert_eq!(from_value::<Step>(json!(2)).unwrap(), Step::FIRST.next());
    assert!(from_value::<Step>(json!(0)).is_err());
    assert_eq!(Step::new(u32::MAX).unwrap().next().get(), u32::MAX);
}
