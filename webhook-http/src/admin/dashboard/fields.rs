//! The fields of a query or a form.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use webhook_core::time::from_unix_micros;

use super::problem::Problem;

#[derive(Clone, Default)]
pub(super) struct Fields(Vec<(String, String)>);

impl Fields {
    pub(super) fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// The value without the white space around it. It is empty if the field is missing.
    pub(super) fn text(&self, name: &str) -> &str {
        self.0.iter().find(|(found, _)| found == name).map_or("", |(_, value)| value.trim())
    }

    /// The value, unless it is blank.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        Some(self.text(name)).filter(|value| !value.is_empty())
    }

    /// Each value of a field that can be repeated, such as a group of checkboxes.
    pub(super) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(found, _)| found == name).map(|(_, value)| value.as_str())
    }

    /// Adds a value, and keeps the field's others.
    pub(super) fn and(mut self, name: &str, value: &str) -> Self {
        self.0.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Reads a field that may be blank. A bad value is refused: ignoring it would widen a filter.
    pub(super) fn read<T>(
        &self,
        name: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Problem> {
        self.get(name).map(|value| parse(value).ok_or(Problem::BadField(name))).transpose()
    }

    /// The fields of these names that are not blank.
    pub(super) fn only(&self, names: &[&str]) -> Self {
        let kept = names.iter().map(|name| (name, self.text(name)));
        kept.fold(Self::default(), |fields, (name, value)| fields.with(name, value))
    }

    /// Sets a field, or removes it if the value is empty.
    pub(super) fn with(mut self, name: &str, value: &str) -> Self {
        self.0.retain(|(found, _)| found != name);
        if !value.is_empty() {
            self.0.push((name.to_owned(), value.to_owned()));
        }
        self
    }

    pub(super) fn pairs(&self) -> &[(String, String)] {
        &self.0
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The path, with these fields as its query.
    pub(super) fn after(&self, path: &str) -> String {
        if self.is_empty() {
            return path.to_owned();
        }
        format!("{path}?{}", self.encoded())
    }

    pub(super) fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
    }
}

/// How far back a `since` field reaches.
pub(super) fn period(name: &str) -> Option<Duration> {
    let hours = match name {
        "hour" => 1,
        "day" => 24,
        "week" => 7 * 24,
        _ => return None,
    };
    Some(Duration::from_hours(hours))
}

/// A time with an offset, or one in UTC as a browser's field gives it. No record is older than 1970.
pub(super) fn time(text: &str) -> Option<SystemTime> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
    let time: Timestamp = text.parse().ok().or_else(in_utc)?;
    Some(from_unix_micros(time.as_microsecond().max(0)))
}
