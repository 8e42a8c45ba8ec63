//! Splitting a body agrees with parsing it whole, and keeps each element's bytes.

#![no_main]

#[allow(dead_code)]
#[path = "../../../webhook-core/src/verify/batch.rs"]
mod batch;
#[allow(dead_code)]
#[path = "../../../webhook-core/src/verify/json.rs"]
mod json;
mod oracle;

use serde::de::IgnoredAny;
use serde_json::Value;
use webhook_core::{ConfigError, Provider};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for pointer in ["", "/items", "/a/b"] {
        check(pointer, body);
    }
});

fn check(pointer: &str, body: &[u8]) {
    let elements = batch::Batch::at(pointer).unwrap().split(body).ok();
    let document = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);

    let mut end_of_last = body.as_ptr();
    for element in elements.iter().flatten() {
        let place = element.as_ptr_range();
        assert!(end_of_last < place.start && place.end < body.as_ptr_range().end);
        end_of_last = place.end;
    }
    if serde_json::from_slice::<IgnoredAny>(document).is_err() {
        assert_eq!(elements, None, "invalid JSON must be stored whole");
    }
    if let Some(tree) = oracle::tree(document) {
        let array = tree.pointer(pointer).and_then(Value::as_array);
        let expected = array.filter(|array| array.len() <= Provider::BATCH_LIMIT);
        let parse = |element| serde_json::from_slice::<Value>(element).unwrap();
        let found = elements.map(|elements| Vec::from_iter(elements.into_iter().map(parse)));
        assert_eq!(found.as_ref(), expected);
    }
}
