use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use webhook_core::store::{
    Accepted, EventState, Fenced, Inbox, InboxEntry, InboxFilter, Lease, LeaseRequest, LeasedEvent,
    Outcome, Page, Settlement, Signal, StoreError, Token,
};
use webhook_core::{Arrival, Bytes, Event, Failure, Key, Mark, Position, Verdict};

use super::queue::{Queue, Turn};
use super::{MemoryStore, later};

#[derive(Default)]
pub(super) struct Events {
    last_sequence: i64,
    records: BTreeMap<i64, Record>,
    sequences: BTreeMap<Key, i64>,
    /// The pending events, except those that wait in an object's `passed_over`.
    queue: Queue,
    objects: BTreeMap<Key, Object>,
}

struct Record {
    entry: InboxEntry,
    payload: Bytes,
    position: Option<Position>,
    /// While the event is running, this is the end of its lease.
    due: SystemTime,
    /// The last lease's token. It outlives the lease, so that a repeated settlement is known.
    token: Option<Token>,
    is_running: bool,
    verdict: Verdict,
}

#[derive(Default)]
struct Object {
    holder: Option<i64>,
    mark: Option<Mark>,
    /// Due events that found the object taken. Kept apart so that no lease scans a backlog twice.
    passed_over: Queue,
}

impl Record {
    fn turn(&self) -> Turn {
        Turn { due: self.due, sequence: self.entry.sequence }
    }

    fn runs_under(&self, token: Token) -> bool {
        self.is_running && self.token == Some(token)
    }

    fn fail(&mut self, error: &str, now: SystemTime) {
        self.entry.failures.push(Failure::new(self.entry.attempts, now, error));
    }

    fn leased(&self, token: Token) -> LeasedEvent {
        let InboxEntry { sequence, envelope, received_at, attempts, failures, .. } = &self.entry;
        let event = Event::new(envelope.clone(), self.payload.clone(), *received_at)
            .with_attempt(*attempts, failures.clone())
            .with_verdict(self.verdict);
        LeasedEvent::new(Lease::new(*sequence, token), event)
    }

    fn end_attempt(&mut self, outcome: &Outcome, now: SystemTime) {
        self.is_running = false;
        match outcome {
            Outcome::Done => {}
            Outcome::Retry { error, .. } | Outcome::Dead { error } => self.fail(error, now),
            Outcome::Exhausted | Outcome::Stale | Outcome::Released => self.entry.attempts -= 1,
        }
        match outcome {
            Outcome::Done => self.entry.state = EventState::Done,
            Outcome::Stale => self.entry.state = EventState::Stale,
            Outcome::Dead { .. } | Outcome::Exhausted => self.entry.state = EventState::Dead,
            Outcome::Retry { wait, .. } => self.due = later(now, *wait),
            Outcome::Released => self.due = now,
        }
    }
}

impl Events {
    /// Stores the event if its key is new, and says whether its request is the one that did so.
    fn accept(&mut self, arrival: &Arrival, now: SystemTime) -> bool {
        let envelope = &arrival.envelope;
        if let Some(sequence) = self.sequences.get(&envelope.key) {
            return self.records[sequence].entry.envelope.request_id == envelope.request_id;
        }
        self.last_sequence += 1;
        let record = Record {
            entry: InboxEntry::new(self.last_sequence, envelope.clone(), now),
            payload: arrival.payload.clone(),
            position: arrival.position,
            due: now,
            token: None,
            is_running: false,
            verdict: Verdict::Unordered,
        };
        self.queue.insert(&envelope.source, record.turn());
        self.sequences.insert(envelope.key, self.last_sequence);
        self.records.insert(self.last_sequence, record);
        true
    }

    fn lease(&mut self, request: &LeaseRequest, now: SystemTime) -> Vec<LeasedEvent> {
        let (mut leased, mut bytes) = (Vec::new(), 0);
        while leased.len() < request.limit
            && (leased.is_empty() || bytes < request.byte_limit)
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
            record.verdict = Verdict::judge(envelope.key, position.version, &mut object.mark);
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

    fn list(&self, filter: &InboxFilter, page: Page) -> Vec<InboxEntry> {
        let newest_first = self.records.range(..page.below()).rev().map(|(_, r)| &r.entry);
        newest_first.filter(|entry| passes(entry, filter)).take(page.limit()).cloned().collect()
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
impl Inbox for MemoryStore {
    async fn accept(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError> {
        let mut stored = BTreeSet::new();
        Ok(self.atomically(|state, now| {
            let answer = |arrival: &Arrival| {
                let counts =
                    state.inbox.accept(arrival, now) && stored.insert(arrival.envelope.key);
                if counts { Accepted::Stored } else { Accepted::Duplicate }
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

    fn inbox_signal(&self) -> &Signal {
        &self.inbox_signal
    }
}
