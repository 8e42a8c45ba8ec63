//! Paging through a list that runs from newest to oldest.

use std::fmt;
use std::str::FromStr;

use webhook_core::ConfigError;
use webhook_core::store::Page;

use super::error::OperationError;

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

/// Asks for up to `limit` records past the cursor.
pub(crate) struct PageRequest {
    pub(crate) limit: usize,
    pub(crate) cursor: Option<Cursor>,
}

/// A page's records, and the next page's cursor unless this is the last.
pub(crate) struct Paged<T> {
    pub(crate) records: Vec<T>,
    pub(crate) next: Option<Cursor>,
}

impl PageRequest {
    pub(super) async fn read<T, E, Listed: Future<Output = Result<Vec<T>, E>>>(
        self,
        list: impl Fn(Page) -> Listed,
        sequence: fn(&T) -> i64,
    ) -> Result<Paged<T>, OperationError>
    where
        OperationError: From<E>,
    {
        let first = Page::first(self.limit);
        let records = list(self.cursor.map_or(first, |Cursor(last)| first.after(last))).await?;
        let next = match records.last().map(sequence).filter(|_| records.len() == first.limit()) {
            Some(last) if !list(Page::first(1).after(last)).await?.is_empty() => Some(Cursor(last)),
            _ => None,
        };
        Ok(Paged { records, next })
    }
}
