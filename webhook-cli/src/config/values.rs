//! Durations, sizes, counts and names, as people type them.

use std::time::Duration;

use axum::http::HeaderName;
use bytesize::ByteSize;
use serde::Deserialize;
use toml::Value;
use webhook_kit::RetryPolicy;
use webhook_kit::time::LONGEST_WAIT;
pub(crate) use webhook_kit::time::parse_duration as duration;

/// A length of time, such as `"250ms"`, `"1h 30m"` or `"30 days"`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Wait(pub(crate) Duration);

impl TryFrom<Value> for Wait {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value.as_str().and_then(duration) {
            Some(wait) if wait <= LONGEST_WAIT => Ok(Self(wait)),
            Some(_) => Err("must be at most 100 years"),
            None => Err("must be a duration with its unit, in quotes, such as \"250ms\", \
                         \"10s\", \"5m\", \"1.5h\" or \"30d\""),
        }
    }
}

pub(super) fn schedule(waits: &[Wait]) -> RetryPolicy {
    RetryPolicy::schedule(waits.iter().map(|wait| wait.0))
}

/// A [`Wait`] that is not zero.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "Wait")]
pub(crate) struct Timeout(pub(crate) Duration);

impl Timeout {
    pub(crate) const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl TryFrom<Wait> for Timeout {
    type Error = &'static str;

    fn try_from(Wait(wait): Wait) -> Result<Self, Self::Error> {
        (wait >= Duration::from_millis(1)).then_some(Self(wait)).ok_or("must be at least \"1ms\"")
    }
}

/// A number of bytes, such as `"4KiB"`, `"5 MB"` or `4096`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Size(pub(crate) usize);

impl TryFrom<Value> for Size {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let bytes = match value {
            Value::Integer(bytes) => bytes.try_into().ok(),
            Value::String(text) => text.trim().parse().ok().map(|size: ByteSize| size.as_u64()),
            _ => None,
        };
        let bytes = bytes.filter(|bytes| (1..=bytesize::TIB).contains(bytes));
        bytes
            .and_then(|bytes| bytes.try_into().ok())
            .map(Self)
            .ok_or("must be a size from 1 byte to 1 TiB, such as \"4KiB\" or \"5MiB\"")
    }
}

/// A whole number from 1 to `MOST`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Count<const MOST: usize>(pub(crate) usize);

impl<const MOST: usize> TryFrom<Value> for Count<MOST> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let count = value.as_integer().and_then(|count| count.try_into().ok());
        count
            .filter(|count| (1..=MOST).contains(count))
            .map(Self)
            .ok_or_else(|| format!("must be a whole number from 1 to {MOST}, without quotes"))
    }
}

/// The library checks this as well, but its error quotes the value.
pub(super) fn header_name(name: &str) -> Result<HeaderName, &'static str> {
    name.trim().parse().map_err(|_| "must be a header's name alone, such as \"X-Region\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_type_them() {
        let cases = [
            ("250ms", 250),
            (" 10 s ", 10_000),
            ("10S", 10_000),
            ("1.5s", 1_500),
            ("5 Minutes", 300_000),
            ("1h30m", 5_400_000),
            ("1 hour, 30 min", 5_400_000),
            ("PT5M", 300_000),
            ("30d", 2_592_000_000),
            ("1w", 604_800_000),
        ];
        for (text, millis) in cases {
            assert_eq!(duration(text), Some(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn doubtful_durations_are_refused() {
        for text in ["", "30", "-5s", "5s ago", "1M", "1 month", "1y", "1,500ms", "soon"] {
            assert_eq!(duration(text), None, "{text}");
        }
    }

    #[test]
    fn sizes_read_as_people_type_them() {
        let size = |value: Value| Size::try_from(value).ok().map(|size| size.0);
        for (text, bytes) in [("4KiB", 4096), (" 5 mib ", 5 << 20), ("1.5MB", 1_500_000)] {
            assert_eq!(size(text.into()), Some(bytes), "{text}");
        }
        assert_eq!(size(4096.into()), Some(4096));
        for bad in ["0".into(), "1,5MB".into(), "big".into(), (-1).into(), 1.5.into()] {
            assert_eq!(size(bad), None);
        }
    }
}
