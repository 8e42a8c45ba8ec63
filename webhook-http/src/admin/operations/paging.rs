//! Paging through a list that runs from newest to oldest.

use webhook_core::store::Page;

use super::cursor::Cursor;
use super::error::OperationError;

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
        let limit = Page::first(self.limit).limit();
        self.read_at_least(limit, list, sequence).await
    }

    /// For a list whose pages can end early. One with fewer than `least` records is the last.
    pub(super) async fn read_at_least<T, E, Listed: Future<Output = Result<Vec<T>, E>>>(
        self,
        least: usize,
        list: impl Fn(Page) -> Listed,
        sequence: fn(&T) -> i64,
    ) -> Result<Paged<T>, OperationError>
    where
        OperationError: From<E>,
    {
        let first = Page::first(self.limit);
        let records = list(self.cursor.map_or(first, |Cursor(last)| first.after(last))).await?;
        let next = match records.last().map(sequence).filter(|_| records.len() >= least) {
            Some(last) if !list(Page::first(1).after(last)).await?.is_empty() => Some(Cursor(last)),
            _ => None,
        };
        Ok(Paged { records, next })
    }
}
