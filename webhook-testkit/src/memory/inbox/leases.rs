use std::collections::BTreeSet;
use std::time::SystemTime;

use webhook_core::store::{
    Due, DueSource, EventState, Fenced, Lease, LeaseRequest, LeasedEvent, MANY, Outcome, Quota,
    SourceLine, Token,
};
use webhook_core::{Failure, SourceName, Verdict};

use super::Events;
use crate::memory::later;
use crate::memory::queue::Turn;

#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    pub(super) is_paused: bool,
    spent_until: Option<SystemTime>,
    allowed_at: Option<SystemTime>,
}

impl Events {
    fn state_of(&self, source: &SourceName) -> Pace {
        self.sources.get(source).copied().unwrap_or_default()
    }

    fn is_paused(&self, source: &SourceName) -> bool {
        self.state_of(source).is_paused || self.state_of(&source.without_route()).is_paused
    }

    pub(super) fn due_sources(&self, now: SystemTime) -> Due<DueSource> {
        let names = BTreeSet::from_iter(self.queue.heads().map(|((name, _), _)| name));
        let line = |name: &SourceName| {
            let state = Some(self.state_of(name)).filter(|_| !self.is_paused(name))?;
            let lines = [false, true].map(|is_replay| (name.clone(), is_replay));
            let next_due = lines.iter().filter_map(|line| self.queue.line(line).next()).min()?.due;
            let due = lines.iter().flat_map(|line| self.queue.due(line, now)).take(MANY).count();
            let source = DueSource { name: name.clone(), due };
            Some(SourceLine { source, next_due, allowed_at: state.allowed_at })
        };
        Due::of_sources(names.into_iter().filter_map(line), now)
    }

    pub(super) fn lease(&mut self, request: &LeaseRequest, now: SystemTime) -> Vec<LeasedEvent> {
        let (mut leased, mut bytes) = (Vec::new(), 0);
        for Quota { source, limit, rate_limit } in &request.quotas {
            let (before, mut state) = (leased.len(), self.state_of(source));
            let allowed = rate_limit.map_or(usize::MAX, |it| it.allowance(state.spent_until, now));
            while !self.is_paused(source)
                && leased.len() - before < allowed.min(*limit)
                && (leased.is_empty() || bytes < request.max_bytes)
                && let Some(turn) = self.pop_due(source, now)
            {
                if let Some(started) = self.start(turn, request, now) {
                    bytes += started.event.payload().len();
                    leased.push(started);
                }
            }
            if let Some(rate) = rate_limit {
                let spent_until = rate.spend(state.spent_until, now, leased.len() - before);
                state.spent_until = Some(spent_until);
                state.allowed_at = Some(rate.opens_at(spent_until));
                self.sources.insert(source.clone(), state);
            }
        }
        // Queued only now, or a lease of no length would be taken twice in one call.
        for started in &leased {
            let record = &self.records[&started.lease.sequence];
            self.queue.insert(&record.line(), record.turn());
        }
        leased
    }

    /// Live events go first, but none passes an earlier replay of its own object.
    fn pop_due(&mut self, source: &SourceName, now: SystemTime) -> Option<Turn> {
        let [live, replays] = [false, true].map(|is_replay| (source.clone(), is_replay));
        let Some(turn) = self.queue.line(&live).next().filter(|turn| turn.due <= now) else {
            return self.queue.pop_due(&replays, now);
        };
        let object = |turn: &Turn| self.records[&turn.sequence].position.map(|at| at.object);
        let earlier = object(&turn).and_then(|own| {
            self.queue.line(&replays).take_while(|it| *it < turn).find(|it| object(it) == Some(own))
        });
        let (line, turn) = earlier.map_or((live, turn), |replay| (replays, replay));
        self.queue.remove(&line, turn);
        Some(turn)
    }

    /// Starts an attempt, unless another event has the object.
    fn start(&mut self, turn: Turn, by: &LeaseRequest, now: SystemTime) -> Option<LeasedEvent> {
        let record = self.records.get_mut(&turn.sequence)?;
        let envelope = &record.entry.envelope;
        if let Some(position) = record.position {
            let object = self.objects.entry(position.object).or_default();
            if *object.holder.get_or_insert(turn.sequence) != turn.sequence {
                object.passed_over.insert(&record.line(), turn);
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

    pub(super) fn unexpired_leases(&self, token: Token, now: SystemTime) -> Vec<LeasedEvent> {
        let held = self.records.values().filter(|r| r.runs_under(token) && now < r.due);
        held.map(|record| record.leased(token)).collect()
    }

    pub(super) fn extend(&mut self, lease: Lease, until: SystemTime) -> Fenced {
        let record = self.records.get_mut(&lease.sequence);
        let Some(record) = record.filter(|r| r.runs_under(lease.token)) else {
            return Fenced::Lost;
        };
        self.queue.remove(&record.line(), record.turn());
        record.due = until;
        self.queue.insert(&record.line(), record.turn());
        Fenced::Applied
    }

    pub(in crate::memory) fn is_running(&self, lease: Lease) -> bool {
        self.records.get(&lease.sequence).is_some_and(|record| record.runs_under(lease.token))
    }

    pub(in crate::memory) fn settle(
        &mut self,
        lease: Lease,
        outcome: &Outcome,
        now: SystemTime,
    ) -> Fenced {
        let record = self.records.get_mut(&lease.sequence);
        let Some(record) = record.filter(|record| record.token == Some(lease.token)) else {
            return Fenced::Lost;
        };
        if !record.is_running {
            return Fenced::Applied;
        }
        self.queue.remove(&record.line(), record.turn());
        record.end_attempt(outcome, now);
        if record.entry.state == EventState::Pending {
            self.queue.insert(&record.line(), record.turn());
        }
        if let Some(object) = record.position.and_then(|at| self.objects.get_mut(&at.object)) {
            object.holder = None;
            object.passed_over.move_first_to(&mut self.queue);
        }
        Fenced::Applied
    }
}
