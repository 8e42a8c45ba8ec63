use std::fmt;
use std::str::FromStr;

use webhook_core::ConfigError;

/// Where a page ended. It names a record, not an offset, so rows that arrive or go meanwhile
/// shift nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cursor(pub(super) i64);

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for Cursor {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        let cursor = i64::from_str_radix(text, 16).ok().map(Self);
        cursor
            .filter(|cursor| cursor.to_string() == text)
            .ok_or_else(|| ConfigError::new("this is not a cursor that an earlier page gave"))
    }
}
