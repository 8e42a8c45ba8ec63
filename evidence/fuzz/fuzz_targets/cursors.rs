//! A cursor has one spelling, and every position has a cursor. The ids by which Svix's API pages
//! through attempts read back as they are written.

#![no_main]

#[allow(dead_code)]
#[path = "../../../webhook-http/src/admin/svix/attempt_id.rs"]
mod attempt_id;
#[allow(dead_code)]
#[path = "../../../webhook-http/src/admin/operations/cursor.rs"]
mod cursor;

use attempt_id::AttemptId;
use cursor::Cursor;

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(cursor) = text.parse::<Cursor>() {
        assert_eq!(cursor.to_string(), text);
        assert!(text.bytes().all(|byte| byte.is_ascii_alphanumeric()), "it must fit in a URL");
    }
    if let Some(id) = AttemptId::parse(&text) {
        assert!(AttemptId::parse(&id.to_string()) == Some(id));
    }
    if let Some(bytes) = input.first_chunk() {
        let text = format!("{:016x}", u64::from_be_bytes(*bytes) >> 1);
        assert_eq!(text.parse::<Cursor>().unwrap().to_string(), text);
    }
}
