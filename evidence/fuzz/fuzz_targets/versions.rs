//! Versions order as the numbers and instants that they spell, and so do their stored bytes.
//!
//! The input is read as two lines of text, as a stored version, and as two instants.

#![no_main]

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use jiff::tz::Offset;
use webhook_core::Version;

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    if let Some(stored) = Version::from_stored(input) {
        assert_eq!(Version::from_stored(&stored.to_bytes()), Some(stored));
    }
    if let Some((a, b)) = String::from_utf8_lossy(input).split_once('\n') {
        check_texts(a, b);
    }
    if let [a, b, ..] = input.as_chunks().0 {
        let ((a, a_text), (b, b_text)) = (instant(a), instant(b));
        let [first, second] = [a_text, b_text].map(|text| text.parse::<Version>().unwrap());
        assert_eq!(first, Version::from(a));
        assert_eq!(compare(first, second), Some(a.cmp(&b)));
    }
}

fn check_texts(a: &str, b: &str) {
    let integer = |text: &str| {
        let range = i128::from(i64::MIN)..=u64::MAX.into();
        text.parse::<i128>().ok().filter(|number| range.contains(number))
    };
    let order = match (a.parse(), b.parse()) {
        (Ok(a), Ok(b)) => compare(a, b),
        _ => None,
    };
    if let (Some(a), Some(b)) = (integer(a), integer(b)) {
        assert_eq!(order, Some(a.cmp(&b)));
    }
}

fn compare(a: Version, b: Version) -> Option<std::cmp::Ordering> {
    assert_eq!(Version::from_stored(&a.to_bytes()), Some(a));
    a.partial_cmp(&b).inspect(|order| assert_eq!(*order, a.to_bytes().cmp(&b.to_bytes())))
}

/// An instant within 292 years of 1970, and its RFC 3339 text in some offset.
fn instant(bytes: &[u8; 9]) -> (SystemTime, String) {
    let [nanoseconds @ .., offset] = *bytes;
    let nanoseconds = i64::from_be_bytes(nanoseconds);
    let distance = Duration::from_nanos(nanoseconds.unsigned_abs());
    let instant = if nanoseconds < 0 { UNIX_EPOCH - distance } else { UNIX_EPOCH + distance };
    let time = Timestamp::from_nanosecond(nanoseconds.into()).unwrap();
    let offset = Offset::from_seconds(i32::from(offset.cast_signed()) * 5 * 60).unwrap();
    (instant, time.display_with_offset(offset).to_string())
}
