//! The short values of headers and of the API keep their bounds, and read back as they are written.
//!
//! The input is read as each of them. A second line is the `tracestate`, and the type for a pattern.

#![no_main]

use std::time::{Duration, UNIX_EPOCH};

use webhook_core::time::{from_rfc3339, parse_duration, parse_retry_after, to_rfc3339};
use webhook_core::{Pattern, RateLimit, TraceContext};

libfuzzer_sys::fuzz_target!(|input: &str| check(input));

fn check(input: &str) {
    let (text, second) = input.split_once('\n').unwrap_or((input, ""));
    if let Some(trace) = TraceContext::parse(text, second) {
        assert!(trace.headers().all(|(_, value)| http::HeaderValue::try_from(value).is_ok()));
        assert_eq!(TraceContext::try_from(String::from(trace.clone())), Ok(trace));
    }
    let wait = parse_retry_after(text, UNIX_EPOCH + Duration::from_secs(1_790_000_000));
    assert!(wait.is_none_or(|wait| wait <= Duration::from_hours(24)));
    if let Some(time) = from_rfc3339(text) {
        assert!(to_rfc3339(time).is_none_or(|written| from_rfc3339(&written) == Some(time)));
    }
    assert_eq!(parse_duration(text), parse_duration(&format!(" {text}\n")));
    if let Ok(limit) = text.parse::<RateLimit>() {
        assert!((1..=RateLimit::MAX).contains(&limit.get()));
    }
    if let Ok(pattern) = Pattern::new(text) {
        assert!(pattern.covers(&pattern));
        assert!(!pattern.matches(second) || second.starts_with(text.trim_end_matches('*')));
    }
}
