use std::fmt;

use crate::ConfigError;
use crate::verify::headers::header_name;

/// The headers that are stored with an event. Names are in lower case.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct KeptHeaders {
    /// One `name:value` line for each header. A line that starts with a colon, which no header can
    /// produce, is a note of our own about the event: `:name:value`.
    lines: Vec<u8>,
}

impl KeptHeaders {
    /// Adds a header. A line break, which HTTP does not allow in a value, becomes a space.
    pub fn insert(&mut self, name: &str, value: &[u8]) -> Result<(), ConfigError> {
        self.insert_checked(&header_name(name)?, value);
        Ok(())
    }

    pub(crate) fn insert_checked(&mut self, name: &str, value: &[u8]) {
        self.lines.extend_from_slice(name.as_bytes());
        self.lines.push(b':');
        self.lines.extend(value.iter().map(|&b| if matches!(b, b'\r' | b'\n') { b' ' } else { b }));
        self.lines.push(b'\n');
    }

    pub(crate) fn note(&mut self, name: &str, value: &str) {
        self.lines.push(b':');
        self.insert_checked(name, value.as_bytes());
    }

    pub(crate) fn noted(&self, name: &str) -> Option<&str> {
        self.lines.split(|&b| b == b'\n').find_map(|line| {
            str::from_utf8(line.strip_prefix(b":")?).ok()?.strip_prefix(name)?.strip_prefix(':')
        })
    }

    pub(crate) fn without_notes(&self) -> Self {
        let mut headers = Self::default();
        self.iter().for_each(|(name, value)| headers.insert_checked(name, value));
        headers
    }

    /// The value under this name, in any letter case.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// Each name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.lines.split(|&b| b == b'\n').filter(|line| !line.starts_with(b":")).filter_map(
            |line| {
                let mut halves = line.splitn(2, |&b| b == b':');
                Some((std::str::from_utf8(halves.next()?).ok()?, halves.next()?))
            },
        )
    }

    /// The form that a store saves.
    pub fn as_bytes(&self) -> &[u8] {
        &self.lines
    }

    /// Restores what a store saved from [`Self::as_bytes`].
    pub fn from_stored(lines: Vec<u8>) -> Self {
        Self { lines }
    }
}

impl fmt::Debug for KeptHeaders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|(name, _)| name)).finish()
    }
}
