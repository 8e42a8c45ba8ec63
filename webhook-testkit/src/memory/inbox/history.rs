use std::time::SystemTime;

use webhook_core::store::{EventState, InboxEntry, InboxFilter, Page, StoreError, Tenants};
use webhook_core::{Bytes, Key};

use super::Events;
use crate::memory::{MemoryStore, count};

impl Events {
    pub(in crate::memory) fn entries(&self) -> impl Iterator<Item = &InboxEntry> {
        self.records.values().map(|record| &record.entry)
    }

    pub(super) fn list(&self, filter: &InboxFilter, page: Page) -> Vec<InboxEntry> {
        let newest_first = self.records.range(..page.below()).rev().map(|(_, r)| &r.entry);
        newest_first.filter(|entry| passes(entry, filter)).take(page.limit()).cloned().collect()
    }

    pub(super) fn payload(&self, tenants: &Tenants, key: Key) -> Option<Bytes> {
        let record = &self.records[self.sequences.get(&key)?];
        let is_shown = record.entry.has_payload && tenants.includes(&record.entry.envelope.tenant);
        is_shown.then(|| record.payload.clone())
    }

    fn replay(&mut self, filter: &InboxFilter, now: SystemTime) -> u64 {
        let mut replayed = 0;
        for record in self.records.values_mut() {
            let entry = &mut record.entry;
            if entry.state != EventState::Pending && entry.has_payload && passes(entry, filter) {
                record.replayed_from = Some(entry.state);
                entry.state = EventState::Pending;
                record.attempts_before_replay = entry.attempts;
                record.finished_at = None;
                record.due = now;
                self.queue.insert(&record.line(), record.turn());
                replayed += 1;
            }
        }
        replayed
    }

    fn dismiss(&mut self, filter: &InboxFilter, now: SystemTime) -> u64 {
        let mut dismissed = 0;
        for record in self.records.values_mut() {
            if record.entry.state == EventState::Dead && passes(&record.entry, filter) {
                record.entry.state = EventState::Dismissed;
                record.finished_at = Some(now);
                dismissed += 1;
            }
        }
        dismissed
    }
}

fn passes(entry: &InboxEntry, filter: &InboxFilter) -> bool {
    let InboxFilter { tenants, key, source, event_id, event_type, state, since } = filter;
    let envelope = &entry.envelope;
    tenants.includes(&envelope.tenant)
        && key.is_none_or(|key| key == envelope.key)
        && source.as_ref().is_none_or(|source| *source == envelope.source)
        && (event_id.is_none() || *event_id == envelope.event_id)
        && (event_type.is_none() || *event_type == envelope.event_type)
        && state.is_none_or(|state| state == entry.state)
        && since.is_none_or(|since| since <= entry.received_at)
}

pub(super) async fn count_events(
    store: &MemoryStore,
    filter: &InboxFilter,
    up_to: u64,
) -> Result<u64, StoreError> {
    Ok(store.atomically(|state, _| {
        count(state.inbox.entries().filter(|entry| passes(entry, filter)), up_to)
    }))
}

pub(super) async fn replay_events(
    store: &MemoryStore,
    filter: &InboxFilter,
) -> Result<u64, StoreError> {
    Ok(store.atomically(|state, now| state.inbox.replay(&filter.or_dead(), now)))
}

pub(super) async fn dismiss_events(
    store: &MemoryStore,
    filter: &InboxFilter,
) -> Result<u64, StoreError> {
    Ok(store.atomically(|state, now| state.inbox.dismiss(filter, now)))
}
