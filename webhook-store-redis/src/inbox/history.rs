//! Listing, counting and acting on the events that pass a filter.
//!
//! Scripts read short windows of the index that suits the filter best, and the filter itself is
//! applied here. So a search that finds little takes many scripts, and none of them is long.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use webhook_core::store::{EventState, InboxEntry, InboxFilter, Page, StoreError, Tenants};
use webhook_core::time::to_unix_micros;
use webhook_core::{Key, Tenant};

use super::Partitions;
use super::layout::{field_of, named};
use super::record::{Reader, Record, digest_of, shelves_of};
use super::scripts::{COUNT, ERASE, FIND, REVISE, Reply, SCAN, STEPS, all, unreadable};

/// What is done to each event that passes a filter.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// The time is the same for all partitions, so that their events run in the order of arrival.
    Replay(i64),
    Retry(i64),
    Dismiss,
    Erase,
}

/// How far one partition has been read.
struct Cursor {
    partition: usize,
    stamps: RangeInclusive<i64>,
    is_descending: bool,
}

impl Cursor {
    fn is_open(&self) -> bool {
        !self.stamps.is_empty()
    }
}

impl Partitions {
    pub(super) async fn list(
        &self,
        filter: &InboxFilter,
        page: Page,
    ) -> Result<Vec<InboxEntry>, StoreError> {
        let mut cursors = self.cursors(filter, page.below(), true);
        let (mut found, mut window) =
            (Vec::<InboxEntry>::new(), 2 * page.limit() / cursors.len() + 2);
        while page.limit() > 0 {
            // A partition is read on while it may still have an event that belongs on the page.
            let last = found.get(page.limit() - 1).map_or(i64::MIN, |entry| entry.sequence);
            cursors.retain(|it| {
                it.is_open() && self.layout.sequence(it.partition, *it.stamps.end()) > last
            });
            if cursors.is_empty() {
                break;
            }
            let scans = Vec::from_iter(cursors.iter_mut().map(|it| self.scan(it, filter, window)));
            found.extend(all(scans).await?.into_iter().flatten().map(|record| record.entry));
            found.sort_unstable_by_key(|entry| Reverse(entry.sequence));
            found.truncate(page.limit());
            window = STEPS.min(2 * window);
        }
        Ok(found)
    }

    pub(super) async fn count(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError> {
        let (prefixes, covered) = index_for(filter);
        if covered == *filter {
            let counts = self.ask_all::<u64>(|at| self.call(&COUNT, at).with(&prefixes)).await?;
            return Ok(up_to.min(counts.iter().sum()));
        }
        let (mut cursors, mut count) = (self.cursors(filter, i64::MAX, true), 0);
        while count < up_to && !cursors.is_empty() {
            // A few partitions at a time, since the first ones may already reach the bound.
            let some = cursors.iter_mut().take(32).map(|cursor| self.scan(cursor, filter, STEPS));
            count += all(Vec::from_iter(some)).await?.iter().map(|it| it.len() as u64).sum::<u64>();
            cursors.retain(Cursor::is_open);
        }
        Ok(count.min(up_to))
    }

    /// Goes through each partition oldest first, and answers how many events it changed.
    pub(super) async fn act(
        &self,
        filter: &InboxFilter,
        action: Action,
    ) -> Result<u64, StoreError> {
        let (mut cursors, mut count) = (self.cursors(filter, i64::MAX, false), 0);
        // A shard runs its partitions' scripts back to back, so only a few are sent at a time.
        for some in cursors.chunks_mut(8) {
            let each = some.iter_mut().map(|cursor| self.act_on(cursor, filter, action));
            count += all(Vec::from_iter(each)).await?.iter().sum::<u64>();
        }
        Ok(count)
    }

    async fn act_on(
        &self,
        cursor: &mut Cursor,
        filter: &InboxFilter,
        action: Action,
    ) -> Result<u64, StoreError> {
        let mut count = 0;
        while cursor.is_open() {
            let mut records = self.scan(cursor, filter, STEPS).await?;
            records.retain(|Record { entry, awaits_retry, .. }| match action {
                Action::Replay(_) => entry.state != EventState::Pending && entry.has_payload,
                Action::Retry(_) => *awaits_retry,
                Action::Dismiss => entry.state == EventState::Dead,
                Action::Erase => true,
            });
            let Some(last) = records.last().map(|record| record.stamp) else { continue };
            let revise = |name, time: i64| self.call(&REVISE, cursor.partition).with((name, time));
            let mut call = match action {
                Action::Replay(time) => revise("replay", time),
                Action::Retry(time) => revise("retry", time),
                Action::Dismiss => revise("dismiss", 0),
                Action::Erase => self.call(&ERASE, cursor.partition),
            };
            let is_erasure = matches!(action, Action::Erase);
            for record in &records {
                call.arg(&record.stamp.to_be_bytes())
                    .arg((!is_erasure).then_some(&record.progress));
            }
            count += self.ask::<u64>(call).await?;
            // Until they were erased, handlers that were running could leave follow-ups.
            if is_erasure && !cursor.is_open() && filter.key.is_none() {
                cursor.stamps = last + 1..=i64::MAX;
            }
        }
        Ok(count)
    }

    /// The event that has this key, with its payload if that is wanted.
    pub(super) async fn find(
        &self,
        key: Key,
        wants_payload: bool,
    ) -> Result<Option<(Record, Vec<u8>)>, StoreError> {
        let partition = self.layout.partition_of(key);
        let call = self.call(&FIND, partition).with((field_of(&key), wants_payload));
        let Reply { now, mut answer } = self.run::<Vec<[Vec<u8>; 4]>>(call).await?;
        let Some([stamp, record, failures, payload]) = answer.pop() else { return Ok(None) };
        let sequence = |stamp| self.layout.sequence(partition, stamp);
        let record = Record::read([&stamp, &record, &failures], sequence, now)?;
        Ok(Some((record, payload)).filter(|(record, _)| record.entry.envelope.key == key))
    }

    /// One for each partition that can have events which pass the filter, below this sequence.
    fn cursors(&self, filter: &InboxFilter, below: i64, is_descending: bool) -> Vec<Cursor> {
        // No event's stamp is lower than the time at which it was received.
        let lowest = filter.since.map_or(0, to_unix_micros).max(0);
        let cursor = |partition| {
            let (_, highest) = self.layout.place_of(below.max(0) - 1 - partition as i64);
            Cursor { partition, stamps: lowest..=highest, is_descending }
        };
        match filter.key {
            Some(key) => vec![cursor(self.layout.partition_of(key))],
            None => (0..self.layout.partitions()).map(cursor).collect(),
        }
    }

    /// Reads the cursor's next window, and answers with the events in it that pass the filter.
    async fn scan(
        &self,
        cursor: &mut Cursor,
        filter: &InboxFilter,
        window: usize,
    ) -> Result<Vec<Record>, StoreError> {
        let stamps = std::mem::replace(&mut cursor.stamps, RangeInclusive::new(1, 0));
        if let Some(key) = filter.key {
            let found = self.find(key, false).await?.map(|(record, _)| record);
            return Ok(Vec::from_iter(
                found.filter(|it| stamps.contains(&it.stamp) && passes(it, filter)),
            ));
        }
        let (lowest, highest, window) = (*stamps.start(), *stamps.end(), window.min(STEPS));
        let mut call = self.call(&SCAN, cursor.partition).with(cursor.is_descending);
        call.arg(&lowest.to_be_bytes()).arg(&highest.to_be_bytes()).arg(window);
        let call = call.with(index_for(filter).0);
        let Reply { now, answer } = self.run::<Vec<[Vec<u8>; 3]>>(call).await?;
        if let Some([last, ..]) = answer.last().filter(|_| answer.len() == window) {
            let last = Reader(last).number().ok_or_else(|| unreadable("stamp"))?;
            cursor.stamps =
                if cursor.is_descending { lowest..=last - 1 } else { last + 1..=highest };
        }
        let mut records = Vec::new();
        // Only a server that evicts has a member with no record.
        for [stamp, record, failures] in answer.iter().filter(|[_, record, _]| !record.is_empty()) {
            let sequence = |stamp| self.layout.sequence(cursor.partition, stamp);
            let record = Record::read([stamp, record, failures], sequence, now)?;
            records.extend(passes(&record, filter).then_some(record));
        }
        Ok(records)
    }
}

/// The starts of the members to read for a filter, and the filter that they answer exactly.
fn index_for(filter: &InboxFilter) -> (Vec<Vec<u8>>, InboxFilter) {
    let mut covered = InboxFilter::new(Tenants::All);
    let tenant = filter.tenants.one().filter(|tenant| !tenant.is_default());
    // Nearly all events are done, so any other state narrows a search more than a tenant or source.
    let has_rare_state = filter.state.is_some_and(|state| state != EventState::Done);
    let prefixes = match (&filter.event_id, tenant, &filter.source) {
        (Some(id), ..) => vec![[&b"i"[..], &digest_of(id)].concat()],
        (_, Some(tenant), _) if !has_rare_state => {
            covered.tenants = Tenants::One(Tenant::clone(tenant));
            vec![named("t", tenant.as_str())]
        }
        (.., Some(source)) if !has_rare_state => {
            covered.source = Some(source.clone());
            vec![named("o", source.as_str())]
        }
        _ => {
            covered.state = filter.state;
            shelves_of(filter.state).map(|letter| vec![b's', letter]).collect()
        }
    };
    (prefixes, covered)
}

fn passes(Record { entry, awaits_retry, .. }: &Record, filter: &InboxFilter) -> bool {
    let InboxFilter { tenants, key, source, event_id, event_type, state, since, until, settled_by } =
        filter;
    let envelope = &entry.envelope;
    let can_be_acted_on = entry.has_payload && (entry.finished_at.is_some() || *awaits_retry);
    let was_settled_by = |time| can_be_acted_on && entry.settled_at() <= Some(time);
    tenants.includes(&envelope.tenant)
        && key.is_none_or(|key| key == envelope.key)
        && source.as_ref().is_none_or(|source| *source == envelope.source)
        && (event_id.is_none() || *event_id == envelope.event_id)
        && (event_type.is_none() || *event_type == envelope.event_type)
        && state.is_none_or(|state| state == entry.state)
        && since.is_none_or(|since| since <= entry.received_at)
        && until.is_none_or(|until| entry.received_at < until)
        && settled_by.is_none_or(was_settled_by)
}
