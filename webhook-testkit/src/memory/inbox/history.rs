use std::collections::BTreeMap;
use std::time::SystemTime;

use webhook_core::store::{EventState, InboxEntry, InboxFilter, Page, SourceState, Tenants};
use webhook_core::{Bytes, Key};

use super::{Events, Record};
use crate::memory::count;

impl Events {
    /// Since when each event in this state has waited, in the order of arrival.
    pub(in crate::memory) fn waits(&self, state: EventState) -> impl Iterator<Item = SystemTime> {
        let in_state = self.records.values().filter(move |record| record.entry.state == state);
        in_state.map(|record| record.waiting_since)
    }

    pub(super) fn list(
        &self,
        filter: &InboxFilter,
        page: Page,
        now: SystemTime,
    ) -> Vec<InboxEntry> {
        let newest_first = self.records.range(..page.below()).rev().map(|(_, record)| record);
        let found = newest_first.filter(|record| passes(record, filter, now)).take(page.limit());
        found.map(|record| self.entry(record, now)).collect()
    }

    fn entry(&self, record: &Record, now: SystemTime) -> InboxEntry {
        let is_waiting = record.finished_at.is_none() && (!record.is_running || record.due <= now);
        let object = record.position.and_then(|at| self.objects.get(&at.object));
        InboxEntry {
            next_attempt_at: is_waiting.then_some(record.due),
            waits_for_object: object.is_some_and(|object| {
                object.passed_over.line(&record.line()).any(|turn| turn == record.turn())
            }),
            finished_at: record.finished_at,
            ..record.entry.clone()
        }
    }

    pub(super) fn count(&self, filter: &InboxFilter, up_to: u64, now: SystemTime) -> u64 {
        count(self.records.values().filter(|record| passes(record, filter, now)), up_to)
    }

    pub(super) fn source_states(&self, up_to: u64, now: SystemTime) -> Vec<SourceState> {
        let paused = self.sources.iter().filter(|(_, pace)| pace.is_paused).map(|(name, _)| {
            (name, SourceState { is_paused: true, ..SourceState::idle(name.clone()) })
        });
        let mut states = BTreeMap::from_iter(paused);
        let add = |count: &mut u64, is_one: bool| *count = up_to.min(*count + u64::from(is_one));
        for record in self.records.values() {
            let (name, state) = (&record.entry.envelope.source, record.entry.state);
            if matches!(state, EventState::Pending | EventState::Dead) {
                let source = states.entry(name).or_insert_with(|| SourceState::idle(name.clone()));
                add(&mut source.pending, state == EventState::Pending);
                add(&mut source.retrying, record.awaits_retry(now));
                add(&mut source.dead, state == EventState::Dead);
            }
        }
        states.into_values().collect()
    }

    pub(super) fn payload(&self, tenants: &Tenants, key: Key) -> Option<Bytes> {
        let record = &self.records[self.sequences.get(&key)?];
        let is_shown = record.entry.has_payload && tenants.includes(&record.entry.envelope.tenant);
        is_shown.then(|| record.payload.clone())
    }

    pub(super) fn replay(&mut self, filter: &InboxFilter, now: SystemTime) -> u64 {
        let mut replayed = 0;
        for record in self.records.values_mut().filter(|record| passes(record, filter, now)) {
            let entry = &mut record.entry;
            if entry.state != EventState::Pending && entry.has_payload {
                record.replayed_from = Some(entry.state);
                entry.state = EventState::Pending;
                record.unscheduled_attempts = entry.attempts;
                record.finished_at = None;
                (record.due, record.waiting_since) = (now, now);
                self.queue.insert(&record.line(), record.turn());
                replayed += 1;
            }
        }
        replayed
    }

    pub(super) fn dismiss(&mut self, filter: &InboxFilter, now: SystemTime) -> u64 {
        let mut dismissed = 0;
        for record in self.records.values_mut() {
            if record.entry.state == EventState::Dead && passes(record, filter, now) {
                record.entry.state = EventState::Dismissed;
                record.finished_at = Some(now);
                dismissed += 1;
            }
        }
        dismissed
    }

    pub(super) fn retry(&mut self, filter: &InboxFilter, now: SystemTime) -> u64 {
        let mut retried = 0;
        for record in self.records.values_mut() {
            if record.awaits_retry(now) && passes(record, filter, now) {
                self.queue.remove(&record.line(), record.turn());
                record.due = now;
                record.unscheduled_attempts =
                    record.entry.attempts.min(record.unscheduled_attempts + 1);
                self.queue.insert(&record.line(), record.turn());
                retried += 1;
            }
        }
        retried
    }
}

fn passes(record: &Record, filter: &InboxFilter, now: SystemTime) -> bool {
    let InboxFilter { tenants, key, source, event_id, event_type, state, since, until, settled_by } =
        filter;
    let (entry, envelope) = (&record.entry, &record.entry.envelope);
    let was_settled_by = |time| match record.finished_at {
        Some(finished_at) => finished_at <= time && entry.has_payload,
        None => record.awaits_retry(now) && entry.failures.iter().all(|failure| failure.at <= time),
    };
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
