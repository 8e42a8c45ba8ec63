use std::fmt;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use crate::{AttemptDetails, EndpointId, EventId, EventType, Tenant};

/// One event on its way to one endpoint, with its history.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery {
    /// The store's own number for it, which rises with publication.
    pub sequence: i64,
    /// Whose it is.
    pub tenant: Tenant,
    /// Where it goes.
    pub endpoint_id: EndpointId,
    /// The event's id.
    pub event_id: EventId,
    /// The event's type.
    pub event_type: EventType,
    /// When the event was published.
    pub published_at: SystemTime,
    /// Where it stands.
    pub state: DeliveryState,
    /// When a pending delivery is due. It is `None` while an attempt is running.
    pub next_attempt_at: Option<SystemTime>,
    /// The finished attempts, oldest first. The first is number 1, and a replay counts on.
    pub attempts: Vec<Attempt>,
    /// How many came before those, since a list has only the newest [`Self::LISTED_ATTEMPTS`].
    pub earlier_attempts: usize,
}

impl Delivery {
    /// A page of deliveries ends with the one that brings their attempts to this many bytes: 2 MiB.
    pub const BYTES_ON_A_PAGE: usize = 2 << 20;
    /// What an attempt counts there, besides its response body and its stored details.
    pub const BYTES_OF_AN_ATTEMPT: usize = 256;
    /// How many of a delivery's attempts a list has.
    pub const LISTED_ATTEMPTS: usize = 500;
    /// A list has the response bodies of only this many of a delivery's attempts, the newest.
    pub const LISTED_BODIES: usize = 50;
    /// The most resends that can be queued for one delivery.
    pub const QUEUED_RESENDS: usize = 10;

    /// A delivery that was just published.
    pub fn new(
        sequence: i64,
        tenant: Tenant,
        endpoint_id: EndpointId,
        event_id: EventId,
        event_type: EventType,
        published_at: SystemTime,
    ) -> Self {
        Self {
            sequence,
            tenant,
            endpoint_id,
            event_id,
            event_type,
            published_at,
            state: DeliveryState::Pending,
            next_attempt_at: Some(published_at),
            attempts: Vec::new(),
            earlier_attempts: 0,
        }
    }
}

/// Where a delivery stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DeliveryState {
    /// It is waiting or running.
    Pending,
    /// The endpoint answered with a 2xx in time.
    Delivered,
    /// It used up its attempts.
    Failed,
    /// Its endpoint was disabled or deleted.
    Skipped,
}

impl DeliveryState {
    /// The state in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Delivered => "delivered",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }

    /// The state that has this name.
    pub fn from_name(name: &str) -> Option<Self> {
        let all = [Self::Pending, Self::Delivered, Self::Failed, Self::Skipped];
        all.into_iter().find(|state| state.as_str() == name)
    }
}

/// One finished call to an endpoint. Stores keep its times to the microsecond.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attempt {
    /// When the call began.
    pub started_at: SystemTime,
    /// How long it took.
    pub duration: Duration,
    /// The answer's status, if there was an answer.
    pub status: Option<u16>,
    /// The first [`Attempt::MAX_RESPONSE_BODY`] bytes of the answer's body.
    pub response_body: Bytes,
    /// Why there was no answer. It holds no control characters.
    pub error: Option<String>,
    /// The rest.
    pub details: AttemptDetails,
}

impl Attempt {
    /// How much of an answer's body is read and kept: 16 KiB.
    pub const MAX_RESPONSE_BODY: usize = 16 * 1024;
    /// What stands in place of a body that was [erased](crate::store::Erasure::Response).
    pub const ERASED_BODY: &[u8] = b"EXPUNGED";

    /// Whether the endpoint answered with a 2xx.
    pub fn has_succeeded(&self) -> bool {
        matches!(self.status, Some(200..=299))
    }

    /// An attempt with no answer and no error yet.
    pub fn new(started_at: SystemTime, duration: Duration) -> Self {
        Self {
            started_at,
            duration,
            status: None,
            response_body: Bytes::new(),
            error: None,
            details: AttemptDetails::default(),
        }
    }
}

impl fmt::Debug for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attempt")
            .field("started_at", &self.started_at)
            .field("duration", &self.duration)
            .field("status", &self.status)
            .field("response_body_len", &self.response_body.len())
            .field("error", &self.error)
            .finish()
    }
}
