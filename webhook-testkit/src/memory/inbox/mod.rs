mod history;
mod leases;
mod record;
mod retention;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use webhook_core::store::{
    Accepted, Claim, Due, DueSource, Fenced, Inbox, InboxEntry, InboxFilter, Lease, LeaseRequest,
    LeasedEvent, Page, Settlement, Signal, SourceState, StoreError, Subject, Summary, Tally,
    Tenants, Token,
};
use webhook_core::{Arrival, Bytes, Key, Mark, Proof, SourceName, Tenant, Verdict};

use self::leases::Pace;
use self::record::{LineName, Record};
use super::queue::Queue;
use super::{MemoryStore, State, later, statistics};

#[derive(Default)]
pub(super) struct Events {
    last_sequence: i64,
    records: BTreeMap<i64, Record>,
    sequences: BTreeMap<Key, i64>,
    /// The pending events, except those that wait in an object's `passed_over`.
    queue: Queue<LineName>,
    objects: BTreeMap<Key, Object>,
    sources: BTreeMap<SourceName, Pace>,
    /// All that is left of erased events: the source, and when the work on them finished.
    erased: BTreeMap<Key, (SourceName, SystemTime)>,
}

#[derive(Default)]
struct Object {
    holder: Option<i64>,
    tenant: Tenant,
    marks: Vec<Mark>,
    /// Due events that found the object taken. Kept apart so that no lease scans a backlog twice.
    passed_over: Queue<LineName>,
}

impl State {
    pub(super) fn accept_all(&mut self, follow_ups: &[Arrival], now: SystemTime) {
        for follow_up in follow_ups {
            if !self.is_copy(follow_up, now) {
                self.inbox.accept(follow_up, now);
            }
        }
    }

    /// Whether something other than an event with its key makes it a copy. It binds the proof.
    fn is_copy(&mut self, arrival: &Arrival, now: SystemTime) -> bool {
        let key = arrival.envelope.key;
        let is_replay = arrival.proof.is_some_and(|proof| {
            self.claims.claim(proof.key, Proof::token_of(key), proof.lifetime, now)
                != Claim::Claimed
        });
        let former = arrival.former_key.as_ref().map(|former| former.key());
        is_replay
            || former.is_some_and(|key| self.inbox.has(key) || self.claims.is_done(key, now))
            || (!self.inbox.has(key) && self.claims.is_done(key, now))
    }
}

impl Events {
    pub(super) fn has(&self, key: Key) -> bool {
        self.sequences.contains_key(&key) || self.erased.contains_key(&key)
    }

    /// Stores the event if its key is new, and says whether its request is the one that did so.
    pub(super) fn accept(&mut self, arrival: &Arrival, now: SystemTime) -> bool {
        let envelope = &arrival.envelope;
        if self.erased.contains_key(&envelope.key) {
            return false;
        }
        if let Some(sequence) = self.sequences.get(&envelope.key) {
            return self.records[sequence].entry.envelope.request_id == envelope.request_id;
        }
        self.last_sequence += 1;
        let mut entry = InboxEntry::new(self.last_sequence, envelope.clone(), now);
        entry.lacks_version = arrival.position.is_some_and(|at| at.version.is_none());
        let record = Record {
            entry,
            payload: arrival.payload.clone(),
            position: arrival.position,
            due: now,
            token: None,
            is_running: false,
            verdict: Verdict::Unordered,
            unscheduled_attempts: 0,
            waiting_since: now,
            replayed_from: None,
            finished_at: None,
        };
        self.queue.insert(&record.line(), record.turn());
        self.sequences.insert(envelope.key, self.last_sequence);
        self.records.insert(self.last_sequence, record);
        true
    }
}

#[async_trait]
impl Inbox for MemoryStore {
    async fn accept(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError> {
        let mut stored = BTreeSet::new();
        Ok(self.atomically(|state, now| {
            let answer = |arrival: &Arrival| {
                let counts = !state.is_copy(arrival, now)
                    && state.inbox.accept(arrival, now)
                    && stored.insert(arrival.envelope.key);
                match (counts, state.inbox.has(arrival.envelope.key)) {
                    (true, _) => Accepted::Stored,
                    (false, true) => Accepted::Duplicate,
                    (false, false) => Accepted::passed_over(arrival),
                }
            };
            arrivals.iter().map(answer).collect()
        }))
    }

    async fn due_sources(&self) -> Result<Due<DueSource>, StoreError> {
        Ok(self.atomically(|state, now| state.inbox.due_sources(now)))
    }

    async fn set_paused(&self, source: &SourceName, is_paused: bool) -> Result<(), StoreError> {
        self.atomically(|state, _| {
            state.inbox.sources.entry(source.clone()).or_default().is_paused = is_paused;
        });
        Ok(())
    }

    async fn source_states(&self, up_to: u64) -> Result<Vec<SourceState>, StoreError> {
        Ok(self.atomically(|state, now| state.inbox.source_states(up_to, now)))
    }

    async fn lease_events(&self, request: &LeaseRequest) -> Result<Vec<LeasedEvent>, StoreError> {
        Ok(self.atomically(|state, now| {
            let earlier =
                request.is_repeat.then(|| state.inbox.unexpired_leases(request.token, now));
            let earlier = earlier.filter(|leases| !leases.is_empty());
            earlier.unwrap_or_else(|| state.inbox.lease(request, now))
        }))
    }

    async fn extend_events(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        Ok(self.atomically(|state, now| {
            leases.iter().map(|&lease| state.inbox.extend(lease, later(now, duration))).collect()
        }))
    }

    async fn settle_events(&self, settlements: &[Settlement]) -> Result<Vec<Fenced>, StoreError> {
        Ok(self.atomically(|state, now| {
            let settle = |Settlement { lease, outcome, follow_ups }: &Settlement| {
                if state.inbox.is_running(*lease) {
                    state.accept_all(follow_ups, now);
                }
                state.inbox.settle(*lease, outcome, now)
            };
            settlements.iter().map(settle).collect()
        }))
    }

    async fn list_events(
        &self,
        filter: &InboxFilter,
        page: Page,
    ) -> Result<Vec<InboxEntry>, StoreError> {
        Ok(self.atomically(|state, now| state.inbox.list(filter, page, now)))
    }

    async fn event_payload(
        &self,
        tenants: &Tenants,
        key: Key,
    ) -> Result<Option<Bytes>, StoreError> {
        Ok(self.atomically(|state, _| state.inbox.payload(tenants, key)))
    }

    fn inbox_signal(&self) -> &Signal {
        &self.inbox_signal
    }

    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError> {
        Ok(self.atomically(|state, now| state.inbox.count(filter, up_to, now)))
    }

    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        Ok(self.atomically(|state, now| state.inbox.replay(&filter.or_dead(), now)))
    }

    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        Ok(self.atomically(|state, now| state.inbox.dismiss(filter, now)))
    }

    async fn retry_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        Ok(self.atomically(|state, now| state.inbox.retry(filter, now)))
    }

    async fn now(&self) -> Result<SystemTime, StoreError> {
        Ok(self.clock.now())
    }

    async fn summary(&self, up_to: u64) -> Result<Summary, StoreError> {
        statistics::summary(self, up_to).await
    }

    async fn save_tallies(&self, writer: Token, tallies: &[Tally]) -> Result<(), StoreError> {
        statistics::save_tallies(self, writer, tallies).await
    }

    async fn read_tallies(
        &self,
        subject: Option<&Subject>,
        since: SystemTime,
        width: Duration,
    ) -> Result<Vec<Tally>, StoreError> {
        statistics::read_tallies(self, subject, since, width).await
    }
}
