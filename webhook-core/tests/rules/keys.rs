use std::collections::HashSet;

use proptest::prelude::*;
use webhook_core::{EventId, Field, Key, Order, Request, SourceName, Tenant, Version};

use crate::support::{PROOF, arrival, provider, receive, seeded, source, source_of};

fn scope(tenant: &str, source: &str) -> (Tenant, SourceName) {
    (Tenant::new(tenant).unwrap(), SourceName::new(source).unwrap())
}

/// Stored keys must never change. The digests were computed apart from this code.
#[test]
fn keys_are_pinned() {
    let (tenant, crm) = scope("acme", "crm");
    let event = Key::event(&tenant, &crm, "e1");
    let by_parts = source().key_from([Field::json("/a"), Field::json("/b")]).unwrap();
    let by_some_parts = source_of(provider().key_parts([Field::json("/a"), Field::json("/b")]));
    let with_query = Request::new(&PROOF, b"{}").with_target("/in?a=1");
    let cases = [
        (event, "ec743d5d8b69df14c0a7a3d76a7809bef858bc6d04084d8a9438dd6fd02a60b3"),
        (
            Key::object(&tenant, &crm, "e1"),
            "da30ace861585dfbf2ecf56eb52577871b7fd80893111b115b18a196579308c1",
        ),
        (
            Key::custom(["receipt", "7"]),
            "4b340f97bc4aceab51c226d688246ba82527e445d620de54d4c07e6f6b376c46",
        ),
        (
            event.effect("receipt"),
            "ccb0302545fd254f09bd667de268581686ce50931a13ed25155e3361ab77f8c9",
        ),
        (
            arrival(&source(), &[], "{}").envelope.key,
            "01b4636232789c2a8fa4f2e12ce0c3885e41274b73083ce7d618696d49871f47",
        ),
        (
            arrival(&by_parts, &[], r#"{"a":1,"b":"x"}"#).envelope.key,
            "7d3f36d308b73ceea0527a7acd82f7c3b040183287f00db7512f4d8922585005",
        ),
        (
            arrival(&by_some_parts, &[], r#"{"a":1}"#).envelope.key,
            "a487d1643c04534d8cea98a2131c3165acaef8ce863a5e4485507910720f5854",
        ),
        (
            receive(&source_of(provider().signs_url()), &with_query, 1000).unwrap().envelope.key,
            "45ffbf594b1aed4978c38ab6a9f5516bd73f51caf9297aaa0b26f15d29c58478",
        ),
        (
            Key::published(&tenant, &EventId::new("e1").unwrap()),
            "a16a647dde85365a4b64ed6578a311f2b67212749011215b943d4fd2f1b2a25b",
        ),
    ];
    for (key, digest) in cases {
        assert_eq!(key.to_string(), digest);
        assert_eq!(digest.parse(), Ok(key));
        assert_eq!(Key::try_from(&key.as_bytes()[..]), Ok(key));
    }
    assert!("ec74".parse::<Key>().is_err());
}

/// Nor must stored versions: a kind, a value and a rank. These too were computed apart.
#[test]
fn versions_are_pinned() {
    for (text, rank, stored) in [
        ("5", 0, "01 80000000000000000000000000000005 8000000000000000"),
        ("5", -2, "01 80000000000000000000000000000005 7ffffffffffffffe"),
        ("-1", 0, "01 7fffffffffffffffffffffffffffffff 8000000000000000"),
        ("18446744073709551615", 0, "01 8000000000000000ffffffffffffffff 8000000000000000"),
        (
            "2026-01-01T00:00:00.000000001Z",
            0,
            "02 800000000000000018867251edfa0001 8000000000000000",
        ),
    ] {
        let order = Order::by_pointers("/o", "/v").tie_breaker(move |_| rank);
        let body = format!(r#"{{"o":"a","v":"{text}"}}"#);
        let version = arrival(&source().order(order).unwrap(), &[], body).position.unwrap().version;
        let stored = hex::decode(stored.replace(' ', "")).unwrap();
        let saved = version.unwrap().to_bytes();
        assert_eq!(saved, [&stored[..], &[0; 8]].concat(), "{text}");
        assert!(Version::is_of_format_1(&stored) && !Version::is_of_format_1(&saved));
        assert_eq!(Version::from_stored(&stored), version);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn parts_never_run_into_each_other(parts in prop::collection::hash_set(prop::collection::vec("[a\0]{0,2}", 0..4), 0..40)) {
        prop_assert_eq!(HashSet::<Key>::from_iter(parts.iter().map(Key::custom)).len(), parts.len());
    }

    #[test]
    fn each_tenant_source_and_id_has_its_own_key(all in prop::collection::hash_set(("a{1,3}", "a{1,3}", "a{0,3}"), 0..20)) {
        let keys = all.iter().flat_map(|(tenant, source, id)| {
            let (tenant, source) = scope(tenant, source);
            [Key::event(&tenant, &source, id), Key::object(&tenant, &source, id)]
        });
        prop_assert_eq!(HashSet::<Key>::from_iter(keys).len(), 2 * all.len());
    }
}

#[test]
fn odd_ids_and_bodies_each_get_a_key_of_their_own() {
    let long = |end| format!(r#"{{"id":"{}{end}"}}"#, "x".repeat(10_000)).into_bytes();
    let odd: [&[u8]; 14] = [
        br#"{"id":"a"}"#,
        b"a",
        br#"{"id":"a\u0000"}"#,
        br#"{"id":"\ud800"}"#,
        br#"{"id":"\ud801"}"#,
        b"{\"id\":\"\xff\"}",
        b"{\"id\":\"\xfe\"}",
        br#"{"id":18446744073709551616}"#,
        br#"{"id":18446744073709551617}"#,
        br#"{"id":"","n":1}"#,
        br#"{"id":"","n":2}"#,
        br#"{"id":null,"n":1}"#,
        br#"{"id":{},"n":1}"#,
        b"",
    ];
    let bodies = Vec::from_iter(odd.map(Vec::from).into_iter().chain([long(1), long(2)]));
    let keys = bodies.iter().map(|body| arrival(&source(), &[], body).envelope.key);
    assert_eq!(HashSet::<Key>::from_iter(keys).len(), bodies.len());
}

#[test]
fn a_source_chooses_what_makes_two_requests_one_event() {
    let is_same =
        |source, a, b| arrival(source, &[], a).envelope.key == arrival(source, &[], b).envelope.key;
    let (usual, by_bytes) = (source(), source().key_from_payload().unwrap());
    assert!(is_same(&usual, r#"{"id":"a","n":1}"#, r#"{"n":2,"id":"\u0061"}"#));
    assert!(!is_same(&by_bytes, r#"{"id":"a","n":1}"#, r#"{"id":"a","n":2}"#));

    let parts = || [Field::json("/a"), Field::json("/b")];
    let strict = source().key_from(parts()).unwrap();
    assert!(is_same(&strict, r#"{"a":1,"b":2,"id":1}"#, r#"{"a":1,"b":2,"id":2}"#));
    assert!(!is_same(&strict, r#"{"a":1,"n":1}"#, r#"{"a":1,"n":2}"#));

    let lenient = source_of(provider().key_parts(parts()));
    assert!(is_same(&lenient, r#"{"a":1,"n":1}"#, r#"{"a":1,"n":2}"#));
    assert!(!is_same(&lenient, r#"{"b":1,"n":1}"#, r#"{"b":1,"n":2}"#));
}
