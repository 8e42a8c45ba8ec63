//! Pages of lists. An iterator is a row's id, and with a `-` before it, it leads backwards.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use webhook_core::{Channel, EventType};

use super::call::{Call, bad_query};
use super::error::{Answer, Error, Result, ok};
use crate::admin::operations::Walk;

const MOST_ROWS: usize = 250;
/// A page ends with the row that brings it to this size, since payloads can be large.
const MOST_BYTES: usize = 8 << 20;
const MOST_TYPES: usize = 64;

pub(super) struct Paging {
    pub(super) limit: usize,
    /// The id of the row that the page starts past.
    pub(super) past: Option<String>,
    is_backwards: bool,
    /// The order of the rows on a page, whichever way it was reached.
    is_listed_descending: bool,
}

impl Paging {
    pub(super) fn of(call: &Call, is_listed_descending: bool) -> Result<Self> {
        let limit = call.parameter("limit")?.unwrap_or(50);
        if !(1..=MOST_ROWS).contains(&limit) {
            return Err(Error::invalid("query.limit", "it must be from 1 to 250"));
        }
        let iterator = call.text("iterator");
        let back_from = iterator.and_then(|it| it.strip_prefix('-'));
        let past = back_from.or(iterator).map(str::to_owned);
        Ok(Self { limit, past, is_backwards: back_from.is_some(), is_listed_descending })
    }

    /// For a list that takes `order`.
    pub(super) fn ordered(call: &Call, is_usually_descending: bool) -> Result<Self> {
        match call.text("order") {
            None => Self::of(call, is_usually_descending),
            Some("ascending") => Self::of(call, false),
            Some("descending") => Self::of(call, true),
            Some(_) => Err(bad_query("order", "it must be ascending or descending")),
        }
    }

    /// For a list that runs from newest to oldest. With `after` alone, its page is just after that.
    pub(super) fn in_time(call: &Call, filter: &Filter) -> Result<Self> {
        let mut paging = Self::of(call, true)?;
        paging.is_backwards |=
            paging.past.is_none() && filter.after.is_some() && filter.before.is_none();
        Ok(paging)
    }

    /// Whether this page lies on the lower side of its iterator.
    pub(super) fn goes_down(&self) -> bool {
        self.is_listed_descending != self.is_backwards
    }

    pub(super) fn walk(&self, past: Option<i64>) -> Walk {
        Walk::new(past, self.goes_down(), self.limit.max(50) + 1)
    }
}

/// Keeps the rows that are nearest to an iterator's place `P`, in whatever order they are offered.
pub(super) struct Window<P, T> {
    paging: Paging,
    past: Option<P>,
    rows: BTreeMap<P, (String, T)>,
    /// Where a search gave up, with the id that continues it.
    horizon: Option<(P, String)>,
}

impl<P: Ord, T> Window<P, T> {
    pub(super) fn new(paging: Paging, past: Option<P>) -> Self {
        Self { paging, past, rows: BTreeMap::new(), horizon: None }
    }

    pub(super) fn paging(&self) -> &Paging {
        &self.paging
    }

    fn lies_beyond(&self, place: &P, other: &P) -> bool {
        if self.paging.goes_down() { place < other } else { place > other }
    }

    /// Whether no row beyond this place could change the page.
    pub(super) fn ends_by(&self, place: &P) -> bool {
        let farthest = if self.paging.goes_down() {
            self.rows.keys().next()
        } else {
            self.rows.keys().next_back()
        };
        self.rows.len() > self.paging.limit
            && farthest.is_some_and(|it| !self.lies_beyond(it, place))
    }

    pub(super) fn offer(&mut self, place: P, id: String, row: T) {
        if self.past.as_ref().is_none_or(|past| self.lies_beyond(&place, past)) {
            self.rows.insert(place, (id, row));
        }
        // One more than fit tells that the list goes on.
        if self.rows.len() > self.paging.limit + 1 {
            let _farthest =
                if self.paging.goes_down() { self.rows.pop_first() } else { self.rows.pop_last() };
        }
    }

    /// Notes that nothing beyond this place has been looked at.
    pub(super) fn stop_at(&mut self, place: P, id: String) {
        if self.horizon.as_ref().is_none_or(|(known, _)| self.lies_beyond(known, &place)) {
            self.horizon = Some((place, id));
        }
    }

    /// The rows with their ids, the nearest first, and the page to put them on.
    pub(super) fn into_rows(mut self) -> (Vec<(String, T)>, Page) {
        let mut rows = Vec::from_iter(std::mem::take(&mut self.rows));
        if self.paging.goes_down() {
            rows.reverse();
        }
        rows.retain(|(place, _)| {
            !self.horizon.as_ref().is_some_and(|(it, _)| self.lies_beyond(place, it))
        });
        let page = Page {
            unlisted: rows.len(),
            rows: Vec::new(),
            bytes: 0,
            horizon: self.horizon.map(|(_, id)| id),
            paging: self.paging,
        };
        (rows.into_iter().map(|(_, row)| row).collect(), page)
    }

    pub(super) fn answer<Shown: Serialize>(self, show: impl Fn(T) -> Shown) -> Answer {
        let (rows, mut page) = self.into_rows();
        for (id, row) in rows {
            if page.has_room() {
                page.push(id, &show(row));
            }
        }
        page.answer()
    }
}

pub(super) struct Page {
    paging: Paging,
    rows: Vec<(String, Box<RawValue>)>,
    bytes: usize,
    unlisted: usize,
    horizon: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listing<'a> {
    data: Vec<&'a RawValue>,
    iterator: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prev_iterator: Option<String>,
    done: bool,
}

impl Page {
    pub(super) fn has_room(&self) -> bool {
        self.rows.len() < self.paging.limit && self.bytes < MOST_BYTES
    }

    pub(super) fn push(&mut self, id: String, row: &impl Serialize) {
        let row = to_raw_value(row).unwrap_or_default();
        (self.bytes, self.unlisted) = (self.bytes + row.get().len(), self.unlisted - 1);
        self.rows.push((id, row));
    }

    pub(super) fn answer(self) -> Answer {
        let mut data = Vec::from_iter(self.rows.iter().map(|(_, row)| &**row));
        let [mut first, last] =
            [self.rows.first(), self.rows.last()].map(|row| row.map(|(id, _)| &**id));
        let mut last = self.horizon.as_deref().filter(|_| self.unlisted == 0).or(last);
        if self.paging.is_backwards {
            data.reverse();
            (first, last) = (last, first);
        }
        let done = self.unlisted == 0 && self.horizon.is_none();
        ok(Listing { data, iterator: last, prev_iterator: first.map(|id| format!("-{id}")), done })
    }
}

pub(super) fn lost_iterator() -> Error {
    bad_query("iterator", "no page gave it, or its row has been removed since")
}

/// What the lists of messages and attempts are narrowed by.
pub(super) struct Filter {
    pub(super) channel: Option<Channel>,
    /// With none, all pass.
    pub(super) event_types: BTreeSet<EventType>,
    pub(super) before: Option<SystemTime>,
    pub(super) after: Option<SystemTime>,
    pub(super) with_content: bool,
}

impl Filter {
    pub(super) fn of(call: &Call) -> Result<Self> {
        if call.text("tag").is_some() {
            return Err(Error::invalid("query.tag", "this server keeps no tags; use channels"));
        }
        let event_types: std::result::Result<BTreeSet<_>, _> =
            call.list("event_types").map(EventType::new).collect();
        let event_types =
            event_types.map_err(|cause| Error::invalid("query.event_types", cause))?;
        if event_types.len() > MOST_TYPES {
            return Err(Error::invalid("query.event_types", "give at most 64"));
        }
        let channel = call.text("channel").map(Channel::new).transpose();
        Ok(Self {
            channel: channel.map_err(|cause| Error::invalid("query.channel", cause))?,
            event_types,
            before: call.time("before")?,
            after: call.time("after")?,
            with_content: call.flag("with_content", true)?,
        })
    }

    pub(super) fn takes_time(&self, time: SystemTime) -> bool {
        self.after.is_none_or(|after| after < time)
            && self.before.is_none_or(|before| time < before)
    }

    pub(super) fn takes_type(&self, event_type: &EventType) -> bool {
        self.event_types.is_empty() || self.event_types.contains(event_type)
    }

    pub(super) fn takes_channels(&self, channels: &[Channel]) -> bool {
        self.channel.as_ref().is_none_or(|channel| channels.contains(channel))
    }
}
