use std::time::Duration;

use serde_json::{Value, json};
use webhook_core::store::{Lease, Token};
use webhook_core::*;

use crate::support::{SECRET, at, endpoint, paid};

const RETRY: Next = Next::Retry(Duration::ZERO);

/// The health after attempts a second apart, with a limit of two, and which of them disabled it.
fn after(event_type: &EventType, attempts: &[Next]) -> (Health, Vec<u64>) {
    let mut health = Health::default();
    let disables = |(&next, second)| {
        health.record(event_type, next, DisableRule::after(2), at(second)).then_some(second)
    };
    let disabling = attempts.iter().zip(1..).filter_map(disables).collect();
    (health, disabling)
}

#[test]
fn failed_deliveries_in_a_row_disable_an_endpoint_once() {
    let attempts = [RETRY, Next::Failed, RETRY, Next::Failed, Next::Failed, Next::Delivered];
    let (health, disabling) = after(&paid(), &attempts);
    assert_eq!(disabling, [4]);
    assert_eq!((health.consecutive_failures, health.failing_since), (2, Some(at(1))));
    assert_eq!(health.disabled, Some(Disabled::new(DisabledReason::TooManyFailures, at(4))));
}

#[test]
fn a_delivered_event_resets_the_health_and_a_test_event_leaves_it() {
    assert_eq!(after(&paid(), &[Next::Failed, Next::Delivered]), (Health::default(), vec![]));
    assert_eq!(after(&EventType::test(), &[Next::Failed; 3]), (Health::default(), vec![]));
}

#[test]
fn an_endpoint_that_is_gone_gets_only_test_events() {
    let (health, _) = after(&paid(), &[Next::Gone]);
    assert_eq!(health.disabled, Some(Disabled::new(DisabledReason::Gone, at(1))));
    assert!(health.admits(&EventType::test()) && !health.admits(&paid()));
    assert!(Health::default().admits(&paid()));
}

#[test]
fn a_disabled_endpoint_gives_a_notice_for_its_tenant() {
    let lease = Lease::new(7, Token::new([0xab; 16]));
    let mut endpoint = endpoint();
    assert_eq!(EndpointDisabled::notice(&endpoint, lease), None);

    (endpoint.health, _) = after(&paid(), &[Next::Failed; 2]);
    endpoint.settings.url = "https://***@hooks.example/tulip?key=tulip".into();
    let notice = EndpointDisabled::notice(&endpoint, lease).unwrap();
    let expected = json!({
        "endpoint_id": "ep_1",
        "tenant": "acme",
        "url": "https://hooks.example",
        "reason": "too_many_failures",
        "consecutive_failures": 2,
    });
    assert_eq!(notice.json::<Value>(), Ok(expected));
    let id = format!("disabled_7_{}", "ab".repeat(16));
    let source = SourceName::new(SourceName::NOTICES).unwrap();
    assert_eq!(notice.envelope.key, Key::event(&endpoint.tenant, &source, id));
}

#[test]
fn an_origin_has_no_credentials_path_or_query() {
    let mut settings = endpoint().settings;
    for (url, origin) in [
        ("https://hooks.example", "https://hooks.example"),
        ("https://ann:tulip@hooks.example:8443/a@b", "https://hooks.example:8443"),
        ("http://[::1]:80?to=https://a@b/", "http://[::1]:80"),
        ("https://hooks.example#tulip", "https://hooks.example"),
        ("tulip", ""),
    ] {
        settings.url = url.into();
        assert_eq!(settings.origin(), origin);
    }
}

#[test]
fn an_endpoint_gets_the_types_and_the_channels_that_it_has_chosen() {
    let mut endpoint = endpoint();
    for (types, channels, event_type, in_channels, gets) in [
        (&[][..], &[][..], "order.paid", &[][..], true),
        (&["order.paid"], &[], "order.paid", &["a"], true),
        (&["order.paid"], &[], "order", &[], false),
        (&["x", "order.*"], &[], "order.item.added", &[], true),
        (&["order.*"], &[], "orders.paid", &[], false),
        (&[], &["a", "b"], "order.paid", &["b", "c"], true),
        (&[], &["a"], "order.paid", &["A"], false),
        (&[], &["a"], "order.paid", &[], false),
        (&["x"], &["a"], "order.paid", &["a"], false),
    ] {
        endpoint.settings.event_types = types.iter().map(|it| it.parse().unwrap()).collect();
        endpoint.settings.channels = webhook_core::Channel::list(channels, 9).unwrap();
        let event = in_channels
            .iter()
            .fold(webhook_core::NewEvent::new(event_type, ""), |it, name| it.channel(name));
        let event = event.check(|| webhook_core::EventId::from_stored("a")).unwrap();
        assert_eq!(endpoint.subscribes_to(&event), gets, "{types:?} {channels:?} {event_type}");
    }
}

#[test]
fn a_store_gets_credentials_as_they_are() {
    assert_eq!(endpoint().settings.credentials.as_bytes(), SECRET.as_bytes());
}

#[test]
fn a_custom_header_cannot_break_or_replace_a_part_of_the_request() {
    let header = CustomHeader::new("X-Key", "a\tb ~").unwrap();
    assert_eq!((header.name(), header.value().expose()), ("x-key", "a\tb ~"));
    assert!(CustomHeader::new(&"a".repeat(128), &"a".repeat(4096)).is_ok());
    for (name, value, cause) in [
        ("Webhook-Signature", "a", "set by the sender"),
        ("a b", "a", "not a header name"),
        (&"a".repeat(129), "a", "128 bytes"),
        ("a", "a\r\nHost: b", "line break"),
        ("a", "é", "printable ASCII"),
        ("a", &"a".repeat(4097), "4 KiB"),
    ] {
        let error = CustomHeader::new(name, value).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
