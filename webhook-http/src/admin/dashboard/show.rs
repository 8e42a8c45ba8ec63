//! Times, numbers, states and outside text, as pages show them.

use std::time::{Duration, SystemTime};

use askama::Template;
use askama::filters::HtmlSafe;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use jiff::Timestamp;
use jsonformat::Indentation;
use webhook_core::store::EventState;
use webhook_core::time::to_unix_micros;
use webhook_core::{Attempt, DeliveryState, Health};

use crate::admin::operations::MOST_COUNTED;

/// The most of a payload or a response that a page holds, in bytes.
pub(super) const MAX_EXCERPT: usize = 64 * 1024;

/// The exact bytes, as a file that no browser will interpret.
pub(super) fn file(payload: impl IntoResponse) -> Response {
    let headers = [
        (CONTENT_TYPE, "application/octet-stream"),
        (CONTENT_DISPOSITION, "attachment; filename=\"payload.bin\""),
    ];
    (headers, payload).into_response()
}

/// A time as its distance from now, with the exact time as a tooltip.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<time datetime="{{ at }}" title="{{ exact() }}">{{ relative }}</time>"#
)]
pub(super) struct Moment {
    at: Timestamp,
    relative: String,
}

impl HtmlSafe for Moment {}

impl Moment {
    pub(super) fn new(time: SystemTime, now: SystemTime) -> Self {
        let relative = match now.duration_since(time).map_err(|ahead| ahead.duration()) {
            Ok(near) | Err(near) if near < Duration::from_secs(2) => "just now".to_owned(),
            Ok(past) => format!("{} ago", span(past)),
            Err(ahead) => format!("in {}", span(ahead)),
        };
        Self { at: timestamp(time), relative }
    }

    pub(super) fn exact(&self) -> String {
        self.at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
    }
}

pub(super) fn timestamp(time: SystemTime) -> Timestamp {
    Timestamp::from_second(to_unix_micros(time) / 1_000_000).unwrap_or(Timestamp::MAX)
}

/// A length of time, to the nearest of one unit.
pub(super) fn span(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..5_400 => format!("{} min", (seconds + 30) / 60),
        seconds @ ..172_800 => format!("{} h", (seconds + 1_800) / 3_600),
        seconds => format!("{} days", seconds.saturating_add(43_200) / 86_400),
    }
}

/// How long a call took.
pub(super) fn latency(duration: &Duration) -> String {
    match duration.as_millis() {
        0 => "under 1 ms".to_owned(),
        millis @ ..1_000 => format!("{millis} ms"),
        _ => format!("{:.1} s", duration.as_secs_f64()),
    }
}

/// The status with its name, such as "503 Service Unavailable".
pub(super) fn outcome(attempt: &Attempt) -> String {
    let Some(status) = attempt.status else { return "No response".to_owned() };
    let name = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
    name.map_or_else(|| status.to_string(), |name| format!("{status} {name}"))
}

/// A count with commas between its thousands.
pub(super) fn number(count: u64) -> String {
    match count {
        ..1_000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1_000), count % 1_000),
    }
}

pub(super) fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", number(count), if count == 1 { one } else { many })
}

/// An error's message with a capital and a full stop.
pub(super) fn sentence(message: &str) -> String {
    let mut chars = message.chars();
    let capital = chars.next().map(|first| first.to_ascii_uppercase());
    capital.into_iter().chain(chars).chain(['.']).collect()
}

/// Bytes as text. Characters that would hide or reorder their neighbours are spelt out.
pub(super) fn visible(bytes: impl AsRef<[u8]>) -> String {
    let mut shown = String::new();
    for c in String::from_utf8_lossy(bytes.as_ref()).chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && !matches!(c, '\n' | '\r' | '\t')) {
            shown.extend(c.escape_unicode());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The start of a name that a provider chose, which may be of any length.
pub(super) fn label(text: &str) -> String {
    const LONGEST: usize = 200;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => visible(&text[..end]) + "…",
        None => visible(text),
    }
}

/// An error for a list. A long one keeps both ends, since its cause comes last.
pub(super) fn gist(error: &str) -> String {
    const START: usize = 100;
    const END: usize = 160;
    let (head, tail) = (
        error.ceil_char_boundary(START),
        error.floor_char_boundary(error.len().saturating_sub(END)),
    );
    if head < tail {
        visible(format!("{} … {}", &error[..head], &error[tail..]))
    } else {
        visible(error)
    }
}

/// A count that may have been stopped at [`MOST_COUNTED`].
pub(super) fn bounded(count: &u64) -> String {
    number(*count) + if *count >= MOST_COUNTED { "+" } else { "" }
}

/// The start of a body. Whole JSON is indented, with every key and number as it was written.
pub(super) fn excerpt(body: &[u8]) -> String {
    let start = &body[..body.len().min(MAX_EXCERPT)];
    let is_json = |text: &&str| serde_json::from_str::<serde_json::Value>(text).is_ok();
    let json = str::from_utf8(start).ok().filter(is_json);
    let indented = json.map(|json| jsonformat::format(json, Indentation::TwoSpace));
    // Deep nesting could make a small body a large page.
    let indented = indented.filter(|text| text.len() <= 4 * MAX_EXCERPT);
    visible(indented.as_ref().map_or(start, |text| text.trim_end().as_bytes()))
}

/// A state, in a word and a colour.
#[derive(Template)]
#[template(ext = "html", source = r#"<span class="badge {{ tone }}">{{ word }}</span>"#)]
pub(super) struct Badge {
    word: &'static str,
    tone: &'static str,
}

impl HtmlSafe for Badge {}

impl Badge {
    pub(super) fn of_health(health: &Health) -> Self {
        let (word, tone) = match (health.disabled, health.failing_since) {
            (Some(_), _) => ("Disabled", "bad"),
            (None, Some(_)) => ("Failing", "warn"),
            (None, None) => ("Active", "good"),
        };
        Self { word, tone }
    }

    pub(super) fn of_delivery(state: &DeliveryState) -> Self {
        let (word, tone) = match state {
            DeliveryState::Pending => ("Pending", "warn"),
            DeliveryState::Delivered => ("Delivered", "good"),
            DeliveryState::Failed => ("Failed", "bad"),
            DeliveryState::Skipped => ("Skipped", "quiet"),
        };
        Self { word, tone }
    }

    pub(super) fn of_event(state: &EventState) -> Self {
        let (word, tone) = match state {
            EventState::Pending => ("Pending", "warn"),
            EventState::Done => ("Done", "good"),
            EventState::Stale => ("Stale", "quiet"),
            EventState::Ignored => ("Ignored", "quiet"),
            EventState::Dismissed => ("Dismissed", "quiet"),
            EventState::Dead => ("Dead", "bad"),
        };
        Self { word, tone }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_rounded_to_one_unit() {
        let shown = [59, 60, 299, 5_399, 7_190, 86_400, 172_800].map(Duration::from_secs).map(span);
        assert_eq!(shown, ["59 s", "1 min", "5 min", "90 min", "2 h", "24 h", "2 days"]);
    }

    #[test]
    fn numbers_are_grouped() {
        assert_eq!([0, 999, 1_005, 12_000_340].map(number), ["0", "999", "1,005", "12,000,340"]);
    }

    #[test]
    fn json_keeps_its_order_and_its_digits() {
        let shown = excerpt(br#"{"z":12345678901234567890123,"a":"x, \"y\": {"}"#);
        assert_eq!(shown, "{\n  \"z\": 12345678901234567890123,\n  \"a\": \"x, \\\"y\\\": {\"\n}");
    }

    #[test]
    fn hidden_characters_are_spelt_out() {
        assert_eq!(excerpt(b"a\0b\xff\xe2\x80\xaec\n"), "a\\u{0}b\u{fffd}\\u{202e}c\n");
    }
}
