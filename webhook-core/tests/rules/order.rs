use std::cmp::Ordering;
use std::time::Duration;

use proptest::prelude::*;
use webhook_core::{Key, Order, Verdict, Version};

use crate::support::{arrival, at, seeded, source};

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

fn judge(events: &[(&str, &str)]) -> Vec<&'static str> {
    let mut mark = None;
    let judge = |(name, text): &(&str, &str)| {
        Verdict::judge(Key::custom([name]), text.parse().ok(), &mut mark)
    };
    events.iter().map(judge).map(Verdict::as_str).collect()
}

#[test]
fn versions_compare_as_what_they_mean() {
    assert!(version("9") < version("10") && version("-1") < version("18446744073709551615"));
    assert_eq!(version("1970-01-01T01:00:05+01:00"), Version::from(at(5)));
    assert!(version("2026-01-01T00:00:00Z") < version("2026-01-01T00:00:00.000000001Z"));
    assert_eq!(version("1969-12-31T23:59:55Z"), Version::from(at(0) - Duration::from_secs(5)));
    assert_eq!(version("5").partial_cmp(&at(5).into()), None);
    for text in ["", "1.5", "v2", "2026-01-01T00:00:00", "18446744073709551616"] {
        assert!(text.parse::<Version>().is_err(), "{text}");
    }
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
        let mut mark = None;
        for (index, &number) in versions.iter().enumerate() {
            let expected = match Some(&number).cmp(&versions[..index].iter().max()) {
                Ordering::Greater => Verdict::Newer,
                Ordering::Equal => Verdict::Tied,
                Ordering::Less => Verdict::Stale,
            };
            let event = Key::custom([index.to_string()]);
            prop_assert_eq!(Verdict::judge(event, Some(number.into()), &mut mark), expected);
        }
    }
}
