//! What publishing and settling do to a record. A store saves what these functions answer.

use std::time::{Duration, SystemTime};

use super::{
    DeliveryOutcome, DeliverySettlement, EventState, LeasedDelivery, Outcome, Publication,
};
use crate::{Arrival, Attempt, DeliveryState, Endpoint, EndpointDisabled, EventType, Health, Next};

/// What an [`Outcome`] does to its event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ending<'a> {
    /// The event's state from now on.
    pub state: EventState,
    /// How many attempts are taken off its count, because no handler ran to its end.
    pub refund: u8,
    /// How long from now it is due, if it stays pending.
    pub wait: Duration,
    /// The error that is recorded for this attempt.
    pub error: Option<&'a str>,
}

impl Outcome {
    /// What it does to the event.
    pub fn ending(&self) -> Ending<'_> {
        let (state, refund, wait, error) = match self {
            Self::Done => (EventState::Done, 0, Duration::ZERO, None),
            Self::Retry { wait, error } => (EventState::Pending, 0, *wait, Some(&**error)),
            Self::Dead { error } => (EventState::Dead, 0, Duration::ZERO, Some(&**error)),
            Self::Exhausted => (EventState::Dead, 1, Duration::ZERO, None),
            Self::Stale => (EventState::Stale, 1, Duration::ZERO, None),
            Self::Ignored => (EventState::Ignored, 1, Duration::ZERO, None),
            Self::Postponed(wait) => (EventState::Pending, 1, *wait, None),
            Self::Released => (EventState::Pending, 1, Duration::ZERO, None),
        };
        Ending { state, refund, wait, error }
    }
}

impl Publication {
    /// The state in which its delivery to this endpoint starts, if the endpoint gets one.
    pub fn first_state(&self, endpoint: &Endpoint) -> Option<DeliveryState> {
        let event_type = &self.event.event_type;
        let is_chosen = match &self.only_to {
            Some(id) => *id == endpoint.id,
            None => endpoint.subscribes_to(&self.event),
        };
        (is_chosen && endpoint.tenant == self.event.tenant)
            .then(|| waiting(endpoint.health.admits(event_type)))
    }
}

/// What a [`DeliveryOutcome`] does to its delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeliveryEnding<'a> {
    /// The delivery's state from now on.
    pub state: DeliveryState,
    /// How long from now it is due, if it stays pending.
    pub wait: Duration,
    /// The attempt that is kept. With one, the delivery moves a step along its schedule, unless it
    /// was [hurried](super::Occasion::Hurried).
    pub attempt: Option<&'a Attempt>,
}

impl DeliveryOutcome {
    /// What it does to the delivery. `is_admitted` says whether the endpoint still exists and
    /// [admits](crate::Health::admits) the event.
    pub fn ending(&self, is_admitted: bool) -> DeliveryEnding<'_> {
        let (attempt, next) = match self {
            Self::Attempted { attempt, next, rule: _ } => (Some(attempt), *next),
            Self::Postponed(wait) => (None, Next::Retry(*wait)),
            Self::Skipped => {
                let (state, wait) = (DeliveryState::Skipped, Duration::ZERO);
                return DeliveryEnding { state, wait, attempt: None };
            }
        };
        let (state, wait) = match next {
            Next::Delivered => (DeliveryState::Delivered, Duration::ZERO),
            Next::Retry(wait) => (waiting(is_admitted), wait),
            Next::Failed | Next::Gone => (DeliveryState::Failed, Duration::ZERO),
        };
        DeliveryEnding { state, wait, attempt }
    }
}

fn waiting(is_admitted: bool) -> DeliveryState {
    if is_admitted { DeliveryState::Pending } else { DeliveryState::Skipped }
}

impl DeliverySettlement {
    /// This delivery's lease ended like this. Unlike [`Self::new`], it works out the
    /// [`steady_health`](Self::steady_health).
    pub fn of(delivery: &LeasedDelivery, outcome: DeliveryOutcome) -> Self {
        let (before, mut after) = (delivery.endpoint.health, delivery.endpoint.health);
        if let Some(attempt) = outcome.ending(true).attempt {
            let end = attempt.started_at.checked_add(attempt.duration);
            outcome.record(
                &mut after,
                &delivery.event.event_type,
                end.unwrap_or(attempt.started_at),
            );
        }
        Self {
            steady_health: (after == before).then_some(before),
            ..Self::new(delivery.lease, outcome)
        }
    }

    /// Takes the outcome into the endpoint's health, and answers with the notices for the inbox.
    pub fn apply_to(
        &self,
        endpoint: &mut Endpoint,
        event_type: &EventType,
        now: SystemTime,
    ) -> Vec<Arrival> {
        let before = endpoint.health;
        let Some(next) = self.outcome.record(&mut endpoint.health, event_type, now) else {
            return Vec::new();
        };
        let attempt = (self.lease, event_type, next);
        let wanted = self.notices.iter().flat_map(|it| it.notices(endpoint, before, attempt, now));
        wanted.chain(EndpointDisabled::notice(endpoint, self.lease)).collect()
    }
}

impl DeliveryOutcome {
    /// Takes it into a health, and answers with what follows from it if that has changed.
    fn record(&self, health: &mut Health, event_type: &EventType, now: SystemTime) -> Option<Next> {
        let (Self::Attempted { attempt, next, rule }, before) = (self, *health) else {
            return None;
        };
        // Whoever tries a dead endpoint by hand must not bring its disabling nearer.
        if !attempt.details.is_manual || *next == Next::Delivered {
            health.record(event_type, *next, *rule, now);
        }
        (*health != before).then_some(*next)
    }
}
