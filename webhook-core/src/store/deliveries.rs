//! What an [`Outbox`](super::Outbox) is asked, and what it answers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Lease, StoreError, StoreErrorKind, Tenants, Token};
use crate::{
    Attempt, DeliveryState, DisableRule, Endpoint, EndpointId, EventId, Health, Next,
    NoticeRequest, PublishedEvent,
};

/// An event on its way into an outbox.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Publication {
    /// The event.
    pub event: PublishedEvent,
    /// Tells a repeat of this write from another publisher's duplicate.
    pub token: Token,
    /// Sends it to this one of the tenant's endpoints alone, whatever that subscribes to.
    pub only_to: Option<EndpointId>,
}

impl Publication {
    /// An event for every endpoint that subscribes to it.
    pub fn new(event: PublishedEvent, token: Token) -> Self {
        Self { event, token, only_to: None }
    }
}

/// An event was published under an id that its tenant has used for an event of another type.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the id {0} was already published with another type; give this event an id of its own")]
pub struct IdTaken(pub EventId);

impl From<IdTaken> for StoreError {
    fn from(taken: IdTaken) -> Self {
        Self::not_done(StoreErrorKind::Refused, taken)
    }
}

impl IdTaken {
    /// Fails if two of these publications have one key and different types.
    pub fn check<'a>(publications: impl IntoIterator<Item = &'a Publication>) -> Result<(), Self> {
        let mut types = HashMap::new();
        publications.into_iter().try_for_each(|Publication { event, .. }| {
            let first = types.entry((&event.tenant, &event.id)).or_insert(&event.event_type);
            if **first == event.event_type { Ok(()) } else { Err(Self(event.id.clone())) }
        })
    }
}

/// What a dispatcher asks of [`Outbox::lease_deliveries`](super::Outbox::lease_deliveries).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeliveryLeaseRequest {
    /// The token of every lease that this request gets.
    pub token: Token,
    /// The most deliveries to lease for each endpoint. No endpoint appears twice.
    pub quotas: Vec<(EndpointId, usize)>,
    /// Leasing stops once the payloads add up to this, so the last one may pass it. Endpoints
    /// are served in the order of their quotas.
    pub max_bytes: usize,
    /// How long the leases last.
    pub duration: Duration,
    /// Set when the reply to this very request was lost. If the token holds any unexpired
    /// leases, the store answers with those alone, and changes nothing.
    pub is_repeat: bool,
}

impl DeliveryLeaseRequest {
    /// A first request, with no limit on bytes.
    pub fn new(token: Token, quotas: Vec<(EndpointId, usize)>, duration: Duration) -> Self {
        Self { token, quotas, max_bytes: usize::MAX, duration, is_repeat: false }
    }
}

/// A delivery and the right to attempt it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LeasedDelivery {
    /// The right to attempt it. Its sequence number is the delivery's.
    pub lease: Lease,
    /// The endpoint as it is now.
    pub endpoint: Arc<Endpoint>,
    /// The event.
    pub event: PublishedEvent,
    /// This attempt's place in the schedule: 1 after publishing or a replay, and one more after
    /// each kept attempt but the hurried ones.
    pub step: u32,
    /// Why it is attempted now.
    pub occasion: Occasion,
}

impl LeasedDelivery {
    /// A delivery as a store leased it.
    pub fn new(lease: Lease, endpoint: Arc<Endpoint>, event: PublishedEvent, step: u32) -> Self {
        Self { lease, endpoint, event, step, occasion: Occasion::Scheduled }
    }
}

/// Why a delivery is attempted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// Its schedule says so.
    Scheduled,
    /// A replay cut this much off its wait for a retry.
    Hurried(Duration),
    /// Someone [asked for](super::Outbox::resend_delivery) one more attempt.
    Resend,
}

impl Occasion {
    /// The occasion of a queued row that is a resend, or was hurried by this many microseconds.
    pub fn from_stored(is_resend: bool, hurried_by: Option<i64>) -> Self {
        match hurried_by {
            _ if is_resend => Self::Resend,
            Some(micros) => Self::Hurried(Duration::from_micros(micros.unsigned_abs())),
            None => Self::Scheduled,
        }
    }

    /// What follows from an attempt that the policy has judged like this. One that someone asked
    /// for costs nothing if it fails.
    pub fn next(self, judged: Next) -> Next {
        match (self, judged) {
            (Self::Scheduled, _) | (_, Next::Delivered) => judged,
            (Self::Hurried(wait), _) => Next::Retry(wait),
            (Self::Resend, _) => Next::Failed,
        }
    }
}

/// How a delivery's lease ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "nearly every outcome is an attempt")]
pub enum DeliveryOutcome {
    /// The endpoint was called.
    Attempted {
        /// The call.
        attempt: Attempt,
        /// What follows from it.
        next: Next,
        /// When failures disable the endpoint.
        rule: DisableRule,
    },
    /// No call finished, through no fault of the endpoint. The delivery is due after this wait,
    /// and nothing is charged.
    Postponed(Duration),
    /// There is nothing to send, since the payload was erased. Nothing is charged.
    Skipped,
}

/// A delivery's lease and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeliverySettlement {
    /// The lease.
    pub lease: Lease,
    /// How it ended.
    pub outcome: DeliveryOutcome,
    /// A health that this outcome leaves as it is. A store that finds the endpoint with exactly
    /// this health need not lock it and call [`Self::apply_to`].
    pub steady_health: Option<Health>,
    /// The further notices that [`Self::apply_to`] makes, if it changes the health.
    pub notices: Option<NoticeRequest>,
}

impl DeliverySettlement {
    /// This lease ended like this.
    pub fn new(lease: Lease, outcome: DeliveryOutcome) -> Self {
        Self { lease, outcome, steady_health: None, notices: None }
    }
}

/// Which deliveries a query covers: those that match every field that is set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeliveryFilter {
    /// Whose deliveries.
    pub tenants: Tenants,
    /// The endpoint.
    pub endpoint_id: Option<EndpointId>,
    /// The event.
    pub event_id: Option<EventId>,
    /// The state.
    pub state: Option<DeliveryState>,
}

impl DeliveryFilter {
    /// All the deliveries of these tenants.
    pub fn new(tenants: Tenants) -> Self {
        Self { tenants, endpoint_id: None, event_id: None, state: None }
    }
}

/// Which endpoints a query covers: those that match every field that is set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EndpointFilter {
    /// Whose endpoints.
    pub tenants: Tenants,
    /// The id.
    pub id: Option<EndpointId>,
    /// Its owner's own name for it.
    pub uid: Option<String>,
    /// Whether it is enabled.
    pub enabled: Option<bool>,
    /// Whether its last attempt failed.
    pub failing: Option<bool>,
}

impl EndpointFilter {
    /// All the endpoints of these tenants.
    pub fn new(tenants: Tenants) -> Self {
        Self { tenants, id: None, uid: None, enabled: None, failing: None }
    }
}
