//! How the commands word and lay out what they found.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::Value;
use webhook_kit::Provider;
use webhook_kit::receive::Text;

use crate::output;

/// Lines of a label and a value, with the values aligned.
#[derive(Default)]
pub(super) struct Report(String);

impl Report {
    /// Adds a line for each value, so none for `None`.
    pub(super) fn add(
        &mut self,
        label: &str,
        values: impl IntoIterator<Item: Display>,
    ) -> &mut Self {
        self.0.extend(values.into_iter().map(|value| format!("{label:<13}{value}\n")));
        self
    }

    pub(super) fn print(&self) -> std::io::Result<()> {
        output::print(&self.0)
    }
}

pub(super) fn print_json(value: &Value) -> std::io::Result<()> {
    output::print_bytes(format!("{value}\n").as_bytes())
}

pub(super) fn json_text(text: &Option<Text>) -> Option<&str> {
    text.as_ref().map(Text::as_str)
}

pub(super) fn signed_parts(provider: &Provider) -> Vec<&'static str> {
    let covers = provider.coverage();
    let parts = [
        ("body", covers.body()),
        ("id", covers.id()),
        ("time", covers.time()),
        ("url", provider.signs_url()),
        ("query", provider.signs_query() && !provider.signs_url()),
    ];
    parts.into_iter().filter_map(|(part, is_signed)| is_signed.then_some(part)).collect()
}

pub(super) fn signed_summary(provider: &Provider) -> String {
    Some(signed_parts(provider).join(", "))
        .filter(|text| !text.is_empty())
        .unwrap_or("nothing".into())
}

/// A duration as the configuration file would write it, in its largest exact unit.
pub(super) fn span(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let units = [(86_400, "d"), (3_600, "h"), (60, "m")];
    let exact = units.into_iter().find(|&(size, _)| seconds > 0 && seconds.is_multiple_of(size));
    let (size, unit) = exact.unwrap_or((1, "s"));
    format!("{}{unit}", seconds / size)
}

/// `None` for a time that no calendar holds.
pub(super) fn rfc3339(time: SystemTime) -> Option<String> {
    Timestamp::try_from(time).ok().map(|time| time.to_string())
}

/// Whole seconds since `time`, negative if it lies ahead.
pub(super) fn age(time: SystemTime, now: SystemTime) -> i64 {
    let micros = webhook_kit::time::to_unix_micros;
    micros(now).saturating_sub(micros(time)) / 1_000_000
}

pub(super) fn time_and_age(time: SystemTime, now: SystemTime) -> String {
    let shown = rfc3339(time).unwrap_or("beyond the calendar".into());
    match age(time, now) {
        age @ 0.. => format!("{shown}, {age} s ago"),
        ahead => format!("{shown}, {} s in the future", ahead.unsigned_abs()),
    }
}
