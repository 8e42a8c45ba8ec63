use std::time::SystemTime;

use webhook_core::store::{Ending, EventState, InboxEntry, Lease, LeasedEvent, Outcome, Token};
use webhook_core::{Bytes, Event, Failure, Position, SourceName, Verdict};

use crate::memory::later;
use crate::memory::queue::Turn;

/// A source's events wait in two lines: the live ones, and then the replayed ones.
pub(super) type LineName = (SourceName, bool);

pub(super) struct Record {
    pub(super) entry: InboxEntry,
    pub(super) payload: Bytes,
    pub(super) position: Option<Position>,
    /// While the event is running, this is the end of its lease.
    pub(super) due: SystemTime,
    /// The last lease's token. It outlives the lease, so that a repeated settlement is known.
    pub(super) token: Option<Token>,
    pub(super) is_running: bool,
    pub(super) verdict: Verdict,
    /// The attempts before the last replay, and the extra ones since.
    pub(super) unscheduled_attempts: u32,
    pub(super) replayed_from: Option<EventState>,
    /// When it was received, or last replayed.
    pub(super) waiting_since: SystemTime,
    /// When it reached its state, unless it is pending.
    pub(super) finished_at: Option<SystemTime>,
}

impl Record {
    pub(super) fn turn(&self) -> Turn {
        Turn { due: self.due, sequence: self.entry.sequence }
    }

    pub(super) fn line(&self) -> LineName {
        (self.entry.envelope.source.clone(), self.replayed_from.is_some())
    }

    pub(super) fn runs_under(&self, token: Token) -> bool {
        self.is_running && self.token == Some(token)
    }

    pub(super) fn awaits_retry(&self, now: SystemTime) -> bool {
        self.entry.state == EventState::Pending && !self.is_running && now < self.due
    }

    pub(super) fn fail(&mut self, error: &str, now: SystemTime) {
        self.entry.failures.push(Failure::new(self.entry.attempts, now, error));
    }

    pub(super) fn leased(&self, token: Token) -> LeasedEvent {
        let InboxEntry { sequence, envelope, received_at, attempts, failures, .. } = &self.entry;
        let event = Event::new(envelope.clone(), self.payload.clone(), *received_at)
            .with_attempt(*attempts, failures.clone())
            .with_verdict(self.verdict)
            .with_replayed_from(self.replayed_from);
        let mut leased = LeasedEvent::new(Lease::new(*sequence, token), event);
        leased.step = attempts - self.unscheduled_attempts;
        (leased.position, leased.waiting_since) = (self.position, self.waiting_since);
        leased
    }

    pub(super) fn end_attempt(&mut self, outcome: &Outcome, now: SystemTime) {
        self.is_running = false;
        let Ending { state, refund, wait, error } = outcome.ending();
        if let Some(error) = error {
            self.fail(error, now);
        }
        self.entry.attempts -= u32::from(refund);
        self.entry.state = state;
        self.due = later(now, wait);
        self.finished_at = (self.entry.state != EventState::Pending).then_some(now);
    }
}
