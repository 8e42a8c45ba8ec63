use std::time::SystemTime;

use webhook_core::store::EventState;
use webhook_core::{Bytes, Envelope, Key, SourceName, Tenant};

use super::{Events, Record};
use crate::memory::retention::{Cutoff, remove_up_to};

impl Record {
    fn has_expired(&self, source: &SourceName, cutoff: Cutoff) -> bool {
        self.entry.envelope.source == *source
            && self.entry.state != EventState::Dead
            && self.finished_at.is_some_and(|at| cutoff.covers(at))
    }
}

impl Events {
    pub(in crate::memory) fn prune_payloads(
        &mut self,
        source: &SourceName,
        cutoff: Cutoff,
        limit: usize,
    ) -> usize {
        let expired = self
            .records
            .values_mut()
            .filter(|record| record.has_expired(source, cutoff) && record.entry.has_payload);
        let mut pruned = 0;
        for record in expired.take(limit) {
            record.payload = Bytes::new();
            record.entry.envelope.query = None;
            record.entry.has_payload = false;
            pruned += 1;
        }
        pruned
    }

    /// Answers with the keys of the events that it removed.
    pub(in crate::memory) fn prune(
        &mut self,
        source: &SourceName,
        cutoff: Cutoff,
        limit: usize,
    ) -> Vec<Key> {
        let mut keys = self.remove(limit, |record| record.has_expired(source, cutoff));
        let erased = remove_up_to(&mut self.erased, limit - keys.len(), |_, (from, at)| {
            from == source && cutoff.covers(*at)
        });
        keys.extend(erased.into_iter().map(|(key, _)| key));
        keys
    }

    pub(in crate::memory) fn prune_dead(
        &mut self,
        source: &SourceName,
        cutoff: Cutoff,
        limit: usize,
    ) -> Vec<Key> {
        self.remove(limit, |record| {
            record.entry.envelope.source == *source
                && record.entry.state == EventState::Dead
                && record.finished_at.is_some_and(|at| cutoff.covers(at))
        })
    }

    fn remove(&mut self, limit: usize, is_chosen: impl Fn(&Record) -> bool) -> Vec<Key> {
        let removed = remove_up_to(&mut self.records, limit, |_, record| is_chosen(record));
        let keys = Vec::from_iter(removed.iter().map(|(_, record)| record.entry.envelope.key));
        for key in &keys {
            self.sequences.remove(key);
        }
        keys
    }

    pub(in crate::memory) fn erase_marks(&mut self, tenant: &Tenant) {
        for object in self.objects.values_mut().filter(|object| object.tenant == *tenant) {
            object.marks.clear();
        }
    }

    pub(in crate::memory) fn erase(
        &mut self,
        is_chosen: impl Fn(&Envelope) -> bool,
        now: SystemTime,
    ) -> usize {
        let chosen = remove_up_to(&mut self.records, usize::MAX, |_, record| {
            is_chosen(&record.entry.envelope)
        });
        for (_, record) in &chosen {
            let Envelope { key, source, .. } = &record.entry.envelope;
            self.sequences.remove(key);
            self.erased.insert(*key, (source.clone(), record.finished_at.unwrap_or(now)));
            self.queue.remove(&record.line(), record.turn());
            if let Some(object) = record.position.and_then(|at| self.objects.get_mut(&at.object)) {
                object.passed_over.remove(&record.line(), record.turn());
                object.holder.take_if(|holder| *holder == record.entry.sequence);
                // Also if it held nothing: it may have been next in line.
                object.passed_over.move_first_to(&mut self.queue);
            }
        }
        chosen.len()
    }
}
