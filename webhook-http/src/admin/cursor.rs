//! Paging through a list that runs from newest to oldest.

use std::fmt;
use std::str::FromStr;

use webhook_core::ConfigError;
use webhook_core::store::Page;

/// Where a page ended. It names a record, not an offset, so rows that arrive or go meanwhile
/// shift nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cursor(i64);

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

/// Up to `limit` records past the cursor, and the next page's cursor unless this is the last.
pub(crate) async fn read_page<T, E, Listed: Future<Output = Result<Vec<T>, E>>>(
    limit: usize,
    cursor: Option<Cursor>,
    list: impl Fn(Page) -> Listed,
    sequence: fn(&T) -> i64,
) -> Result<(Vec<T>, Option<Cursor>), E> {
    let first = Page::first(limit);
    let records = list(cursor.map_or(first, |Cursor(last)| first.after(last))).await?;
    let next = match records.last().map(sequence).filter(|_| records.len() == first.limit()) {
        Some(last) => (!list(Page::first(1).after(last)).await?.is_empty()).then_some(Cursor(last)),
        None => None,
    };
    Ok((records, next))
}
