use std::cmp::Ordering;
use std::time::Duration;

use proptest::prelude::*;
use webhook_core::{Field, Key, Mark, Order, Verdict, Version};

use crate::support::{arrival, at, provider, seeded, source, source_of};

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

/// Judges an event and saves its mark, as a store does.
fn lease(marks: &mut Vec<Mark>, event: &str, version: Option<Version>) -> Verdict {
    let (verdict, moved) = Verdict::judge(Key::custom([event]), version, marks);
    if let Some(mark) = moved {
        marks.retain(|old| old.version.partial_cmp(&mark.version).is_none());
        marks.push(mark);
    }
    verdict
}

fn judge(events: &[(&str, &str)]) -> Vec<&'static str> {
    let mut marks = Vec::new();
    events.iter().map(|(name, text)| lease(&mut marks, name, text.parse().ok()).as_str()).collect()
}

#[test]
fn versions_compare_as_what_they_mean() {
    assert!(version("9") < version("10") && version("-1") < version("18446744073709551615"));
    assert_eq!(version("1970-01-01T01:00:05+01:00"), Version::from(at(5)));
    assert!(version("2026-01-01T00:00:00Z") < version("2026-01-01T00:00:00.000000001Z"));
    assert_eq!(version("1969-12-31T23:59:55Z"), Version::from(at(0) - Duration::from_secs(5)));
    assert_eq!(version("5").partial_cmp(&at(5).into()), None);
    for text in [
        "",
        "v2",
        ".",
        "1e",
        "1.2.3",
        "--1",
        "0.0000000000000000001",
        "1e99",
        "2026-03-01 09:30:00 CET",
        "é",
    ] {
        assert!(text.parse::<Version>().is_err(), "{text}");
    }
}

#[test]
fn versions_are_read_as_providers_write_them() {
    let half_past_nine = Version::from(at(1_772_357_400));
    for text in [
        "2026-03-01 09:30:00 UTC",
        "2026-03-01 10:30:00 +0100",
        "2026-03-01 10:30:00 +01:00",
        "2026-03-01 10:30:00.000 +0100 CET",
        "2026-03-01T04:30:00-0500",
        "2026-03-01 09:30:00",
        "Sun, 01 Mar 2026 09:30:00 +0000",
        "Sun, 01 Mar 2026 09:30:00 GMT",
    ] {
        assert_eq!(version(text), half_past_nine, "{text}");
    }
    let rising = [
        "-1.5",
        "-1.25",
        "-1",
        "5e-3",
        "1772357400",
        "1772357400.000199999",
        "1772357400.000200",
        "1.7723575E9",
        "18446744073709551616",
    ]
    .map(version);
    assert!(rising.is_sorted_by(|a, b| a < b));
    assert_eq!(rising.map(|it| Version::from_stored(&it.to_bytes())), rising.map(Some));
    assert_eq!([version("7.0"), version("0.7e1")], [Version::from(7_i64); 2]);
}

#[test]
fn a_version_of_another_kind_ends_no_ordering() {
    let [first, second] = ["2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"];
    assert_eq!(
        judge(&[("a", "7"), ("b", second), ("c", first), ("d", "6")]),
        ["newer", "unordered", "stale", "stale"]
    );
}

#[test]
fn a_retry_keeps_its_verdict_unless_it_is_overtaken() {
    assert_eq!(
        judge(&[("a", "1"), ("a", "1"), ("b", "2"), ("a", "1")]),
        ["newer", "newer", "newer", "stale"]
    );
    assert_eq!(
        judge(&[("a", "1"), ("b", "1"), ("b", "1"), ("a", "1"), ("c", "2")]),
        ["newer", "tied", "tied", "tied", "newer"]
    );
    let mixed = [("a", "2"), ("b", "none"), ("c", "2026-01-01T00:00:00Z"), ("d", "1")];
    assert_eq!(judge(&mixed), ["newer", "unordered", "unordered", "stale"]);
}

#[test]
fn a_source_places_events_and_its_tie_breaker_ranks_only_equal_versions() {
    let order = Order::by_pointers("/o", "/v").tie_breaker(|event| event.payload.len() as i64);
    let source = source().order(order).unwrap();
    let place = |body| arrival(&source, &[], body).position;
    let [low, ranked, high] =
        [r#"{"o":"a","v":1}"#, r#"{"o":"a","v":1,"x":0}"#, r#"{"o":"a","v":2}"#]
            .map(|body| place(body).unwrap());
    assert!(
        low.version < ranked.version && ranked.version < high.version && low.object == high.object
    );
    assert_eq!(place(r#"{"o":"a"}"#).unwrap().version, None);
    assert_eq!(place(r#"{"v":1}"#), None);
}

#[test]
fn a_closure_places_events_and_their_ranks_survive_a_store() {
    let order = Order::by(|_| Some(("a".into(), Some(1_i64.into()))));
    let ordered = source().order(order.tie_breaker(|event| event.json().unwrap())).unwrap();
    assert!(ordered.is_ordered() && !source().is_ordered());
    let versions =
        ["-1", "0", "1"].map(|rank| arrival(&ordered, &[], rank).position.unwrap().version);
    let stored = versions.map(|version| version.unwrap().to_bytes());
    assert!(stored.is_sorted_by(|a, b| a < b));
    assert_eq!(stored.map(|bytes| Version::from_stored(&bytes)), versions);
}

#[test]
fn an_order_names_its_types_where_events_have_some() {
    let order = || Order::by_pointers("/o", "/v");
    let typed = || source_of(provider().event_type(Field::json("/type")));
    for (refused, remedy) in [
        (typed().order(order()), ".types(["),
        (typed().order(Order::by(|_| None)), ".types(["),
        (typed().order(order().types([""; 0])), "name one"),
        (typed().order(order().types(["a*"])), "order.*"),
        (source().order(order().types(["a"])), "no type"),
    ] {
        assert!(refused.unwrap_err().to_string().contains(remedy), "{remedy}");
    }

    let placed = |patterns: &[&str]| {
        let source = typed().order(order().types(patterns)).unwrap();
        ["\"a.new\"", "\"b\"", "\"c\"", "null"].map(|kind| {
            arrival(&source, &[], format!(r#"{{"o":1,"v":1,"type":{kind}}}"#)).position.is_some()
        })
    };
    assert_eq!(placed(&["a.*", "b"]), [true, true, false, false]);
    assert_eq!(placed(&["*"]), [true; 4]);

    let without_object = |patterns: [&str; 1]| {
        let source = typed().order(order().types(patterns)).unwrap();
        arrival(&source, &[], r#"{"v":1,"type":"b"}"#).position.map(|position| position.version)
    };
    assert_eq!([without_object(["b"]), without_object(["*"])], [Some(None), None]);
}

#[test]
fn a_scope_parts_the_versions_and_leaves_the_key_of_the_object() {
    let order = || Order::by_pointers("/o", "/v");
    let scoped = source_of(provider().object_scope([Field::json("/account")]));
    let scoped = scoped.order(order().scope([Field::json("/region")])).unwrap();
    let unscoped = source().order(order()).unwrap();
    let place = |source, more: &str| {
        arrival(source, &[], format!(r#"{{"o":"a","v":1{more}}}"#)).position.unwrap()
    };
    let places = ["", r#","account":1"#, r#","account":2"#, r#","region":1"#]
        .map(|more| place(&scoped, more));
    assert!(places.iter().all(|it| it.object == place(&unscoped, "").object));
    let scopes = places.iter().map(|it| it.version.unwrap().scope().to_vec());
    let scopes = std::collections::HashSet::<_>::from_iter(scopes.filter(|it| !it.is_empty()));
    assert_eq!(scopes.len(), 4);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn stored_versions_sort_and_restore(a: i64, b: i64) {
        let [x, y] = [a, b].map(Version::from);
        prop_assert_eq!(x.to_bytes().cmp(&y.to_bytes()), a.cmp(&b));
        prop_assert_eq!(Version::from_stored(&x.to_bytes()), Some(x));
    }

    #[test]
    fn an_event_is_judged_against_the_highest_before_it(versions in prop::collection::vec(0..6_i64, 1..12)) {
        let mut marks = Vec::new();
        for (index, &number) in versions.iter().enumerate() {
            let expected = match Some(&number).cmp(&versions[..index].iter().max()) {
                Ordering::Greater => Verdict::Newer,
                Ordering::Equal => Verdict::Tied,
                Ordering::Less => Verdict::Stale,
            };
            prop_assert_eq!(lease(&mut marks, &index.to_string(), Some(number.into())), expected);
        }
    }
}
