//! The invariants, checked on the store's own answers without the model.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use webhook_core::Key;
use webhook_core::store::{EventState, Lease, LeasedEvent};

use super::actions::Delivery;
use crate::conformance::play::{Checked, alike, holds};

/// Each event's state, attempts and errors.
pub(super) type Records = BTreeMap<Key, (EventState, u32, Vec<(u32, String)>)>;

#[derive(Default)]
pub(super) struct Audit {
    now: Duration,
    records: Records,
    delivered: BTreeMap<Key, Delivery>,
    /// Each running event's lease, and when that ends.
    running: BTreeMap<Key, (Lease, Duration)>,
    /// Each object's state: the version of its last event to be done.
    states: BTreeMap<u8, i64>,
}

impl Audit {
    pub(super) fn waited(&mut self, time: Duration) {
        self.now += time;
    }

    pub(super) fn delivered(&mut self, key: Key, delivery: Delivery) {
        self.delivered.insert(key, delivery);
    }

    pub(super) fn leased(&mut self, leased: &LeasedEvent, duration: Duration) -> Checked {
        let key = leased.event.key();
        let is_pending = self.records.get(&key).is_some_and(|r| r.0 == EventState::Pending);
        holds("only a pending event is leased", is_pending)?;
        let earlier = self.running.insert(key, (leased.lease, self.now + duration));
        holds("an event has one holder at a time", earlier.is_none_or(|(_, end)| end <= self.now))?;
        let mut objects = self.running.keys().filter_map(|key| self.delivered.get(key)?.object);
        let mut held = BTreeSet::new();
        holds("an object has one holder at a time", objects.all(|object| held.insert(object)))
    }

    pub(super) fn is_good(&self, leased: &LeasedEvent) -> bool {
        self.running.get(&leased.event.key()).is_some_and(|(lease, _)| *lease == leased.lease)
    }

    pub(super) fn extended(&mut self, leased: &LeasedEvent, duration: Duration) -> Checked {
        holds("a stale token changes nothing", self.is_good(leased))?;
        self.running.insert(leased.event.key(), (leased.lease, self.now + duration));
        Ok(())
    }

    pub(super) fn ended(&mut self, leased: &LeasedEvent, records: &Records) -> Checked {
        if !self.is_good(leased) {
            return alike("a stale token changes nothing", records, &self.records);
        }
        let key = leased.event.key();
        self.running.remove(&key);
        if let Some(&Delivery { object: Some(object), version: Some(version), .. }) =
            self.delivered.get(&key)
            && records.get(&key).is_some_and(|record| record.0 == EventState::Done)
        {
            let before = self.states.insert(object, version);
            holds("an object never goes back to a lower version", before <= Some(version))?;
        }
        Ok(())
    }

    pub(super) fn listed(&mut self, records: Records) {
        self.records = records;
    }

    /// Checks the end of a history, and returns how often each event's effect must appear.
    pub(super) fn finished(&self) -> Checked<Vec<(Key, usize)>> {
        let mut effects = Vec::new();
        for (key, delivery) in &self.delivered {
            let state = self.records.get(key).map(|record| record.0);
            let has_ended = state.is_some_and(|state| state != EventState::Pending);
            holds("every accepted event ends as done, stale or dead", has_ended)?;
            effects.push((*key, usize::from(state == Some(EventState::Done))));

            let versions = self.delivered.values().filter(|other| other.object == delivery.object);
            if let Some(object) = delivery.object
                && delivery.version.is_some()
                && versions.map(|other| other.version).max() == Some(delivery.version)
                && state != Some(EventState::Dead)
            {
                let last = self.states.get(&object).copied();
                alike("an object ends at its highest version", &last, &delivery.version)?;
            }
        }
        Ok(effects)
    }
}
