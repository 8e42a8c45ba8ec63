//! A cursor has one spelling, and every position has a cursor.

#![no_main]

#[allow(dead_code)]
#[path = "../../../webhook-http/src/admin/operations/cursor.rs"]
mod cursor;

use cursor::Cursor;

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(cursor) = text.parse::<Cursor>() {
        assert_eq!(cursor.to_string(), text);
        assert!(text.bytes().all(|byte| byte.is_ascii_alphanumeric()), "it must fit in a URL");
    }
    if let Some(bytes) = input.first_chunk() {
        let text = format!("{:016x}", u64::from_be_bytes(*bytes) >> 1);
        assert_eq!(text.parse::<Cursor>().unwrap().to_string(), text);
    }
}
