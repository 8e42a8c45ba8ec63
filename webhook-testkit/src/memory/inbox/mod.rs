mod history;
mod record;
mod retention;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use webhook_core::store::{
    Accepted, Claim, EventState, Fenced, Inbox, InboxEntry, InboxFilter, Lease, LeaseRequest,
    LeasedEvent, Outcome, Page, Settlement, Signal, StoreError, Tenants, Token,
};
use webhook_core::store::{Summary, Tally};
use webhook_core::{Arrival, Bytes, Failure, Key, Mark, Proof, SourceName, Tenant, Verdict};

use self::record::Record;
use super::queue::{Queue, Turn};
use super::{MemoryStore, State, later, statistics};

#[derive(Default)]
pub(super) struct Events {
    last_sequence: i64,
    records: BTreeMap<i64, Record>,
    sequences: BTreeMap<Key, i64>,
    /// The pending events, except those that wait in an object's `passed_over`.
    queue: Queue<SourceName>,
    objects: BTreeMap<Key, Object>,
    /// All that is left of erased events: the source, and when the work on them finished.
    erased: BTreeMap<Key, (SourceName, SystemTime)>,
}

#[derive(Default)]
struct Object {
    holder: Option<i64>,
    tenant: Tenant,
    marks: Vec<Mark>,
    /// Due events that found the object taken. Kept apart so that no lease scans a backlog twice.
    passed_over: Queue<SourceName>,
}

impl State {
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
            attempts_before_replay: 0,
            replayed_from: None,
            finished_at: None,
        };
        self.queue.insert(&envelope.source, record.turn());
        self.sequences.insert(envelope.key, self.last_sequence);
        self.records.insert(self.last_sequence, record);
        true
    }

    fn lease(&mut self, request: &LeaseRequest, now: SystemTime) -> Vec<LeasedEvent> {
        let (mut leased, mut bytes) = (Vec::new(), 0);
        while leased.len() < request.limit
            && (leased.is_empty() || bytes < request.max_bytes)
            && let Some(turn) = self.queue.pop_due(&request.sources, now)
        {
            if let Some(started) = self.start(turn, request, now) {
                bytes += started.event.payload().len();
                leased.push(started);
            }
        }
        // Queued only now, or a lease of no length would be taken twice in one call.
        for started in &leased {
            let record = &self.records[&started.lease.sequence];
            self.queue.insert(&record.entry.envelope.source, record.turn());
        }
        leased
    }

    /// Starts an attempt, unless another event has the object.
    fn start(&mut self, turn: Turn, by: &LeaseRequest, now: SystemTime) -> Option<LeasedEvent> {
        let record = self.records.get_mut(&turn.sequence)?;
        let envelope = &record.entry.envelope;
        if let Some(position) = record.position {
            let object = self.objects.entry(position.object).or_default();
            if *object.holder.get_or_insert(turn.sequence) != turn.sequence {
                object.passed_over.insert(&envelope.source, turn);
                return None;
            }
            let moved;
            (record.verdict, moved) = Verdict::judge(envelope.key, position.version, &object.marks);
            if let Some(mark) = moved {
                object.marks.retain(|old| old.version.partial_cmp(&mark.version).is_none());
                object.marks.push(mark);
                object.tenant = envelope.tenant.clone();
            }
        }
        if record.is_running {
            record.fail(Failure::LEASE_EXPIRED, now);
        }
        record.entry.attempts += 1;
        record.is_running = true;
        record.token = Some(by.token);
        record.due = later(now, by.duration);
        Some(record.leased(by.token))
    }

    fn unexpired_leases(&self, token: Token, now: SystemTime) -> Vec<LeasedEvent> {
        let held = self.records.values().filter(|r| r.runs_under(token) && now < r.due);
        held.map(|record| record.leased(token)).collect()
    }

    fn extend(&mut self, lease: Lease, until: SystemTime) -> Fenced {
        let record = self.records.get_mut(&lease.sequence);
        let Some(record) = record.filter(|r| r.runs_under(lease.token)) else {
            return Fenced::Lost;
        };
        self.queue.remove(&record.entry.envelope.source, record.turn());
        record.due = until;
        self.queue.insert(&record.entry.envelope.source, record.turn());
        Fenced::Applied
    }

    pub(super) fn is_running(&self, lease: Lease) -> bool {
        self.records.get(&lease.sequence).is_some_and(|record| record.runs_under(lease.token))
    }

    pub(super) fn settle(&mut self, lease: Lease, outcome: &Outcome, now: SystemTime) -> Fenced {
        let record = self.records.get_mut(&lease.sequence);
        let Some(record) = record.filter(|record| record.token == Some(lease.token)) else {
            return Fenced::Lost;
        };
        if !record.is_running {
            return Fenced::Applied;
        }
        self.queue.remove(&record.entry.envelope.source, record.turn());
        record.end_attempt(outcome, now);
        if record.entry.state == EventState::Pending {
            self.queue.insert(&record.entry.envelope.source, record.turn());
        }
        if let Some(object) = record.position.and_then(|at| self.objects.get_mut(&at.object)) {
            object.holder = None;
            object.passed_over.move_heads_to(&mut self.queue);
        }
        Fenced::Applied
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
            settlements.iter().map(|s| state.inbox.settle(s.lease, &s.outcome, now)).collect()
        }))
    }

    async fn list_events(
        &self,
        filter: &InboxFilter,
        page: Page,
    ) -> Result<Vec<InboxEntry>, StoreError> {
        Ok(self.atomically(|state, _| state.inbox.list(filter, page)))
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
        history::count_events(self, filter, up_to).await
    }

    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        history::replay_events(self, filter).await
    }

    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        history::dismiss_events(self, filter).await
    }

    async fn summary(&self, up_to: u64) -> Result<Summary, StoreError> {
        statistics::summary(self, up_to).await
    }

    async fn save_tallies(&self, writer: Token, tallies: &[Tally]) -> Result<(), StoreError> {
        statistics::save_tallies(self, writer, tallies).await
    }

    async fn read_tallies(
        &self,
        since: SystemTime,
        width: Duration,
    ) -> Result<Vec<Tally>, StoreError> {
        statistics::read_tallies(self, since, width).await
    }
}
