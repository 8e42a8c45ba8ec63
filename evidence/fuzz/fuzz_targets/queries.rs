//! Each respelling of a signed query says just what the query that arrived says, and there are few.
//!
//! The input is the registered query, a line feed, and the query that arrived.

#![no_main]

#[path = "../../../webhook-verify/src/query.rs"]
mod query;

use std::collections::BTreeMap;

use webhook_core::Request;

fn values(query: &str) -> BTreeMap<String, Vec<String>> {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in form_urlencoded::parse(query.as_bytes()).into_owned() {
        values.entry(name).or_default().push(value);
    }
    values
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (registered, arrived) = input.split_once('\n').unwrap_or(("", input));
    let (url, target) = (format!("https://h.test/?{registered}"), format!("/?{arrived}"));
    let request = Request::new(&[("a", "b")], b"").with_target(&target).with_public_url(&url);
    let respellings = query::respellings(&request);
    assert!(respellings.len() <= 8);
    for respelt in respellings {
        assert_eq!(values(&respelt), values(arrived));
    }
});
