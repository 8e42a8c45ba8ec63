use std::fmt;
use std::time::SystemTime;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::store::EventState;
use crate::{Envelope, FollowUps, JsonError, Key, Tenant, Text, Verdict};

/// One failed attempt to handle an event.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The attempt's number, from 1.
    pub attempt: u32,
    /// When the failure was recorded.
    pub at: SystemTime,
    /// What went wrong.
    pub error: String,
}

impl Failure {
    /// The error that a store records for an attempt whose lease ran out.
    pub const LEASE_EXPIRED: &str = "the lease expired: the worker crashed, stalled or was cut off";

    /// A failure as a store recorded it.
    pub fn new(attempt: u32, at: SystemTime, error: impl Into<String>) -> Self {
        Self { attempt, at, error: error.into() }
    }
}

/// A verified event, as a handler gets it.
#[derive(Clone, PartialEq, Eq)]
pub struct Event {
    envelope: Envelope,
    payload: Bytes,
    received_at: SystemTime,
    attempt: u32,
    verdict: Verdict,
    replayed_from: Option<EventState>,
    failures: Vec<Failure>,
    pub(super) follow_ups: FollowUps,
}

impl Event {
    /// An unordered event on its first attempt.
    pub fn new(envelope: Envelope, payload: Bytes, received_at: SystemTime) -> Self {
        Self {
            envelope,
            payload,
            received_at,
            attempt: 1,
            verdict: Verdict::Unordered,
            replayed_from: None,
            failures: Vec::new(),
            follow_ups: FollowUps::default(),
        }
    }

    /// Sets this attempt's number, and the failures before it, oldest first.
    #[must_use]
    pub fn with_attempt(self, attempt: u32, failures: Vec<Failure>) -> Self {
        Self { attempt, failures, ..self }
    }

    /// Sets the verdict.
    #[must_use]
    pub fn with_verdict(self, verdict: Verdict) -> Self {
        Self { verdict, ..self }
    }

    /// Says that someone replayed it, and in what state it was then.
    #[must_use]
    pub fn with_replayed_from(self, replayed_from: Option<EventState>) -> Self {
        Self { replayed_from, ..self }
    }

    /// Lets its handler leave follow-ups in this list. A worker does so for each attempt.
    #[must_use]
    pub fn with_follow_ups(self, follow_ups: FollowUps) -> Self {
        Self { follow_ups, ..self }
    }

    /// The customer that it belongs to.
    pub fn tenant(&self) -> &Tenant {
        &self.envelope.tenant
    }

    /// Our id for the event, the same on every attempt and in every process.
    pub fn key(&self) -> Key {
        self.envelope.key
    }

    /// A stable idempotency key for one effect of this event, such as `"receipt"`.
    pub fn effect_key(&self, name: &str) -> Key {
        self.envelope.key.effect(name)
    }

    /// The provider's id for the event.
    pub fn event_id(&self) -> Option<&str> {
        self.envelope.event_id.as_ref().map(Text::as_str)
    }

    /// The provider's name for this kind of event.
    pub fn event_type(&self) -> Option<&str> {
        self.envelope.event_type.as_ref().map(Text::as_str)
    }

    /// The tenant, the source, the kept headers and the rest of what is known.
    pub fn envelope(&self) -> &Envelope {
        &self.envelope
    }

    /// The bytes, exactly as received.
    pub fn payload(&self) -> &Bytes {
        &self.payload
    }

    /// Parses the payload's JSON: the body, or the `payload` field of a form.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, JsonError> {
        self.envelope.parse(&self.payload)
    }

    /// When the event was first received.
    pub fn received_at(&self) -> SystemTime {
        self.received_at
    }

    /// This attempt's number, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Whether it runs because someone replayed it.
    pub fn is_replay(&self) -> bool {
        self.replayed_from().is_some()
    }

    /// The state that it was in when it was last replayed. After [`EventState::Done`], its handler
    /// has succeeded before, and what that wrote is already there.
    pub fn replayed_from(&self) -> Option<EventState> {
        // A route's copy of a replayed event is new to the store, so it has a note instead.
        self.replayed_from.or_else(|| EventState::from_name(self.envelope.headers.noted("replay")?))
    }

    /// The attempts that failed before this one, oldest first.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    /// How the event's version compares with those of its object that ran before it.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("envelope", &self.envelope)
            .field("payload_len", &self.payload.len())
            .field("attempt", &self.attempt)
            .field("verdict", &self.verdict)
            .finish_non_exhaustive()
    }
}
