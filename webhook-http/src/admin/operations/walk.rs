//! Going through a list in either direction, though stores list only from newest to oldest.

use std::time::SystemTime;

use webhook_core::store::DeliveryFilter;

use super::caller::Caller;
use super::cursor::Cursor;
use super::error::Result;
use super::paging::{PageRequest, Paged};

pub(crate) struct Walk {
    /// The sequence number up to which all has been seen.
    at: Option<i64>,
    batch: usize,
    way: Way,
}

enum Way {
    Older,
    /// It asks for the records in a window above `at`. The window shrinks until one page holds them
    /// all, and grows again afterwards, so the calls grow with the logarithm of the list's length.
    Newer {
        top: Option<i64>,
        window: i64,
    },
    Ended,
}

impl Walk {
    /// Starts past this sequence number, or else at the list's end.
    pub(crate) fn new(past: Option<i64>, is_to_older: bool, batch: usize) -> Self {
        let way = if is_to_older { Way::Older } else { Way::Newer { top: None, window: i64::MAX } };
        Self { at: past, batch, way }
    }

    /// Some more records, the nearest first, unless none is left.
    pub(crate) async fn next<T, Listed: Future<Output = Result<Paged<T>>>>(
        &mut self,
        list: impl Fn(PageRequest) -> Listed,
        sequence: fn(&T) -> i64,
    ) -> Result<Option<Vec<T>>> {
        let below =
            |limit, bound: Option<i64>| list(PageRequest { limit, cursor: bound.map(Cursor) });
        loop {
            match self.way {
                Way::Ended => return Ok(None),
                Way::Older => {
                    let Paged { records, next } = below(self.batch, self.at).await?;
                    self.at = next.map(|cursor| cursor.0);
                    self.way = if next.is_some() { Way::Older } else { Way::Ended };
                    return Ok(Some(records));
                }
                Way::Newer { top: None, window } => {
                    let top = below(1, None).await?.records.first().map(sequence);
                    self.way = if top.is_some() { Way::Newer { top, window } } else { Way::Ended };
                }
                Way::Newer { top: Some(top), window } => {
                    let at = self.at.unwrap_or(-1);
                    if at >= top {
                        return Ok(None);
                    }
                    let end = at.saturating_add(window).min(top);
                    let Paged { mut records, next } = below(self.batch, Some(end + 1)).await?;
                    if let Some(Cursor(lowest)) = next.filter(|lowest| lowest.0 > at + 1) {
                        self.way = Way::Newer { top: Some(top), window: (lowest - at) / 2 };
                        continue;
                    }
                    self.way = Way::Newer { top: Some(top), window: window.saturating_mul(2) };
                    self.at = Some(end);
                    records.retain(|record| sequence(record) > at);
                    records.reverse();
                    return Ok(Some(records));
                }
            }
        }
    }
}

impl Caller {
    /// The sequence number that parts the deliveries published before this time from the rest.
    pub(crate) async fn last_delivery_before(
        &self,
        filter: &DeliveryFilter,
        time: SystemTime,
    ) -> Result<i64> {
        let (mut low, mut high, mut middle) = (0, i64::MAX - 1, i64::MAX - 1);
        while low < high {
            let page = PageRequest { limit: 1, cursor: Some(Cursor(middle + 1)) };
            match self.list_deliveries(filter.clone(), page).await?.records.first() {
                Some(found) if found.published_at >= time => high = found.sequence - 1,
                _ => low = middle,
            }
            middle = low + (high - low + 1) / 2;
        }
        Ok(low)
    }
}
