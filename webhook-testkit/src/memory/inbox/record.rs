use std::time::SystemTime;

use webhook_core::store::{EventState, InboxEntry, Lease, LeasedEvent, Outcome, Token};
use webhook_core::{Bytes, Event, Failure, Position, Verdict};

use crate::memory::later;
use crate::memory::queue::Turn;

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
    pub(super) attempts_before_replay: u32,
    pub(super) replayed_from: Option<EventState>,
    /// When it reached its state, unless it is pending.
    pub(super) finished_at: Option<SystemTime>,
}

impl Record {
    pub(super) fn turn(&self) -> Turn {
        Turn { due: self.due, sequence: self.entry.sequence }
    }

    pub(super) fn runs_under(&self, token: Token) -> bool {
        self.is_running && self.token == Some(token)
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
        leased.step = attempts - self.attempts_before_replay;
        leased
    }

    pub(super) fn end_attempt(&mut self, outcome: &Outcome, now: SystemTime) {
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
        self.finished_at = (self.entry.state != EventState::Pending).then_some(now);
    }
}
