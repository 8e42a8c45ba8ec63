//! The clock, and conversions that never overflow.

use std::fmt::Debug;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

/// Longer waits, leases and retentions are cut to this, 100 years, so that every store can add
/// them to the present.
pub const LONGEST_WAIT: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// Tells the time that signatures are judged against. Leases and retries use the store's clock.
pub trait Clock: Debug + Send + Sync + 'static {
    /// The present.
    fn now(&self) -> SystemTime;
}

/// The operating system's clock.
#[derive(Debug, Clone, Copy, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }
}

/// A duration in microseconds, at most [`LONGEST_WAIT`].
pub fn micros(duration: Duration) -> i64 {
    i64::try_from(duration.min(LONGEST_WAIT).as_micros()).unwrap_or(i64::MAX)
}

/// Microseconds since 1970, saturating.
pub fn to_unix_micros(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(since) => i64::try_from(since.as_micros()).unwrap_or(i64::MAX),
        Err(before) => i64::try_from(before.duration().as_micros()).map_or(i64::MIN, |n| -n),
    }
}

/// The inverse of [`to_unix_micros`]. A time that the platform cannot hold becomes 1970.
pub fn from_unix_micros(micros: i64) -> SystemTime {
    let distance = Duration::from_micros(micros.unsigned_abs());
    let time = if micros < 0 {
        UNIX_EPOCH.checked_sub(distance)
    } else {
        UNIX_EPOCH.checked_add(distance)
    };
    time.unwrap_or(UNIX_EPOCH)
}

/// Reads a duration as people type it, such as `250ms`, `1h 30m` or `30 days`, in units from
/// nanoseconds to weeks.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let text = text.trim();
    // `1M` may be a minute or a month, and `1,500ms` one and a half or fifteen hundred.
    let has_decimal_comma = text.split(',').skip(1).any(|s| s.starts_with(char::is_numeric));
    if has_decimal_comma || (text.ends_with('M') && !text.starts_with('P')) {
        return None;
    }
    let span: jiff::Span = text.to_ascii_lowercase().parse().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// The wait that a `Retry-After` header asks for, as a count of seconds or an HTTP date. Nobody can
/// put off an attempt by more than 24 h.
pub fn parse_retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    let value = value.trim();
    let wait = if !value.is_empty() && value.bytes().all(|b| b.is_ascii_digit()) {
        value.parse().map_or(Duration::MAX, Duration::from_secs)
    } else {
        let parser = jiff::fmt::rfc2822::DateTimeParser::new().relaxed_weekday(true);
        let date = parser.parse_timestamp(value).ok()?;
        from_unix_micros(date.as_microsecond()).duration_since(now).ok()?
    };
    Some(wait.min(Duration::from_hours(24)))
}

/// A time as an event's own, if every store can hold it.
pub(crate) fn as_event_time(time: SystemTime) -> Option<SystemTime> {
    let micros = to_unix_micros(time);
    (micros >= 0 && jiff::Timestamp::from_microsecond(micros).is_ok())
        .then(|| from_unix_micros(micros))
}

/// Reads an event's own time: a date and time, or a count of seconds or milliseconds since 1970.
pub(crate) fn parse_event_time(text: &[u8]) -> Option<SystemTime> {
    // As seconds this is the year 5138; as milliseconds, 1973.
    const FIRST_MILLISECOND_COUNT: i64 = 100_000_000_000;

    let text = std::str::from_utf8(text).ok()?;
    let time = match text.parse::<i64>() {
        Ok(count @ FIRST_MILLISECOND_COUNT..) => jiff::Timestamp::from_millisecond(count),
        Ok(count) => jiff::Timestamp::from_second(count),
        Err(_) => match text.parse::<f64>().ok().filter(|seconds| seconds.is_finite()) {
            Some(seconds) => jiff::Timestamp::from_microsecond((seconds * 1e6).round() as i64),
            None => Ok(parse_instant(text)?),
        },
    };
    // Every store can hold the years 1970 to 9999, to the microsecond.
    let micros = time.ok()?.as_microsecond();
    (micros >= 0).then(|| from_unix_micros(micros))
}

/// Reads a date and time as programs write them. One with no offset is in UTC.
pub(crate) fn parse_instant(text: &str) -> Option<jiff::Timestamp> {
    // Ruby and Go put a space before the offset, and name UTC or repeat the zone after it.
    let compact = match text.split(' ').collect::<Vec<_>>()[..] {
        [date, time, offset] | [date, time, offset, _] if offset.starts_with(['+', '-']) => {
            format!("{date}T{time}{offset}")
        }
        [date, time, "UTC" | "GMT" | "Z"] => format!("{date}T{time}Z"),
        _ => text.to_owned(),
    };
    let Ok(pieces) = Pieces::parse(&compact) else {
        return jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    };
    let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
    offset.to_timestamp(pieces.date().to_datetime(pieces.time().unwrap_or_default())).ok()
}

/// Reads a time in RFC 3339, which must have its offset.
pub fn from_rfc3339(text: &str) -> Option<SystemTime> {
    text.parse::<jiff::Timestamp>().ok().map(|time| from_unix_micros(time.as_microsecond()))
}

/// Writes a time in RFC 3339, in UTC and to the microsecond, if it lies in the calendar.
pub fn to_rfc3339(time: SystemTime) -> Option<String> {
    jiff::Timestamp::from_microsecond(to_unix_micros(time)).ok().map(|time| time.to_string())
}
