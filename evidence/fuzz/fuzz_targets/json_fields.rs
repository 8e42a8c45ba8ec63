//! Picking fields in one pass agrees with looking them up in a parsed tree.
//!
//! The first line holds pointers, parted by spaces. The rest is the document.

#![no_main]

#[path = "../../../webhook-core/src/verify/json.rs"]
mod json;
mod oracle;

use serde_json::Value;
use webhook_core::{ConfigError, Field, Request};

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let mut halves = input.splitn(2, |&byte| byte == b'\n');
    let line = String::from_utf8_lossy(halves.next().unwrap_or_default());
    let document = halves.next().unwrap_or_default();

    let mut picker = json::Picker::default();
    // Pointers come from configuration, so they are few and short.
    let pointers = line.split(' ').take(8).filter(|pointer| pointer.len() <= 64);
    let pointers = Vec::from_iter(pointers.filter(|pointer| picker.add(pointer).is_ok()));
    let picked = picker.pick(document);

    let Some(tree) = oracle::tree(document) else { return };
    let form = String::from_iter(document.iter().map(|byte| format!("%{byte:02X}")));
    let form = format!("a=b&payload={form}");
    let headers = [("content-type", "application/x-www-form-urlencoded")];
    for pointer in pointers {
        let found = picked.get(pointer);
        match tree.pointer(pointer) {
            Some(Value::String(text)) => assert_eq!(found, Some(text.as_bytes())),
            Some(plain @ (Value::Number(_) | Value::Bool(_))) => {
                assert_eq!(&serde_json::from_slice::<Value>(found.unwrap()).unwrap(), plain);
            }
            _ => assert_eq!(found, None),
        }
        let in_form = Field::json(pointer).read(&Request::new(&headers, form.as_bytes()));
        let in_form = in_form.as_ref().map(|text| text.as_bytes());
        assert_eq!(in_form, found.filter(|value| !value.is_empty()));
    }
}
