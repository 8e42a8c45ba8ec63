use std::time::SystemTime;

use async_trait::async_trait;
use webhook_core::store::{
    EventState, InboxEntry, InboxFilter, InboxHistory, Page, StoreError, Tenants,
};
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
                self.queue.insert(&record.entry.envelope.source, record.turn());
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
    let envelope = &entry.envelope;
    filter.tenants.includes(&envelope.tenant)
        && filter.key.is_none_or(|key| key == envelope.key)
        && filter.source.as_ref().is_none_or(|source| *source == envelope.source)
        && (filter.event_id.is_none() || filter.event_id == envelope.event_id)
        && (filter.event_type.is_none() || filter.event_type == envelope.event_type)
        && filter.state.is_none_or(|state| state == entry.state)
        && filter.since.is_none_or(|since| since <= entry.received_at)
}

#[async_trait]
impl InboxHistory for MemoryStore {
    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError> {
        Ok(self.atomically(|state, _| {
            count(state.inbox.entries().filter(|entry| passes(entry, filter)), up_to)
        }))
    }

    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        Ok(self.atomically(|state, now| state.inbox.replay(&filter.or_dead(), now)))
    }

    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        Ok(self.atomically(|state, now| state.inbox.dismiss(filter, now)))
    }
}
