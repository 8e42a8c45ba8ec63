//! The events that the library itself puts in the inbox, under [`SourceName::NOTICES`].

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::{Endpoint, Health, Next};
use crate::receive::follow_up::child;
use crate::store::Lease;
use crate::time::to_unix_micros;
use crate::{Arrival, Envelope, Event, EventId, EventType, Key, Pattern, RequestId, SourceName};

/// What a notice tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum NoticeKind {
    /// [`EndpointDisabled`], which is always made.
    EndpointDisabled,
    /// [`EndpointOutage`].
    EndpointFailing,
    /// [`EndpointOutage`].
    EndpointRecovered,
    /// [`DeliveryFailed`].
    DeliveryFailed,
    /// [`EventDead`].
    EventDead,
}

impl NoticeKind {
    /// Each one.
    pub const ALL: [Self; 5] = [
        Self::EndpointDisabled,
        Self::EndpointFailing,
        Self::EndpointRecovered,
        Self::DeliveryFailed,
        Self::EventDead,
    ];
    /// How many failed deliveries in a row, or dead events in an hour, get a notice each.
    pub const MOST_IN_AN_OUTAGE: u32 = 5;

    /// The notice's event type.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::EndpointDisabled => "endpoint.disabled",
            Self::EndpointFailing => "endpoint.failing",
            Self::EndpointRecovered => "endpoint.recovered",
            Self::DeliveryFailed => "delivery.failed",
            Self::EventDead => "event.dead",
        }
    }

    /// Those that the pattern selects.
    #[doc(hidden)]
    pub fn named_by(pattern: &Pattern) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|kind| pattern.matches(kind.as_str()))
    }

    /// Two notices with one `id` are one event.
    fn about(
        self,
        endpoint: &Endpoint,
        id: String,
        time: SystemTime,
        payload: &impl Serialize,
    ) -> Option<Arrival> {
        let (tenant, source) = (&endpoint.tenant, SourceName::from_stored(SourceName::NOTICES));
        let key = Key::event(tenant, &source, &id);
        let mut envelope = Envelope::new(key, tenant.clone(), source, RequestId::from_stored(&id));
        (envelope.event_id, envelope.event_time) = (Some(id.into()), Some(time));
        self.arrival(envelope, payload)
    }

    fn arrival(self, mut envelope: Envelope, payload: &impl Serialize) -> Option<Arrival> {
        envelope.event_type = Some(self.as_str().into());
        envelope.content_type = Some("application/json".into());
        Some(Arrival::new(envelope, serde_json::to_vec(payload).ok()?.into()))
    }
}

/// The notice that an endpoint was disabled automatically.
///
/// The notice is an inbox event of the endpoint's tenant, from the source
/// [`SourceName::NOTICES`], and is committed together with the disabling. So a worker handles it
/// like any other event, with retries: `event.json::<EndpointDisabled>()`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EndpointDisabled {
    /// The endpoint's id.
    pub endpoint_id: String,
    /// Its tenant, unless that is the default one.
    pub tenant: Option<String>,
    /// Its URL's origin. A notice is not sealed, and the rest of a URL can hold a token.
    pub url: String,
    /// [`DisabledReason::as_str`](crate::DisabledReason::as_str).
    pub reason: String,
    /// How many deliveries in a row had failed.
    pub consecutive_failures: u32,
}

impl EndpointDisabled {
    /// The notice's event type.
    pub const EVENT_TYPE: &str = NoticeKind::EndpointDisabled.as_str();

    /// The notice that a store files once settling this lease has disabled the endpoint. It is
    /// `None` for an enabled one.
    pub fn notice(endpoint: &Endpoint, lease: Lease) -> Option<Arrival> {
        let disabled = endpoint.health.disabled?;
        let payload = Self {
            endpoint_id: endpoint.id.to_string(),
            tenant: endpoint.tenant.name().map(str::to_owned),
            url: endpoint.settings.origin(),
            reason: disabled.reason.as_str().to_owned(),
            consecutive_failures: endpoint.health.consecutive_failures,
        };
        NoticeKind::EndpointDisabled.about(
            endpoint,
            id_of("disabled", lease),
            disabled.at,
            &payload,
        )
    }
}

// One of format 1 has the whole URL.
impl std::fmt::Debug for EndpointDisabled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("EndpointDisabled")
            .field("endpoint_id", &self.endpoint_id)
            .field("reason", &self.reason)
            .finish_non_exhaustive()
    }
}

/// The notice that all of an endpoint's attempts have failed for a while, or that a delivery has ended
/// that. An outage has at most one of each.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EndpointOutage {
    /// The endpoint's id.
    pub endpoint_id: String,
    /// Its tenant, unless that is the default one.
    pub tenant: Option<String>,
    /// Its URL's origin.
    pub url: String,
    /// When the outage began, in Unix seconds.
    pub failing_since: u64,
}

impl EndpointOutage {
    /// The notice of the endpoint's outage, if that has lasted for `after` by now.
    pub fn notice(endpoint: &Endpoint, after: Duration, now: SystemTime) -> Option<Arrival> {
        let since = long_failing_since(endpoint.health, after, now)?;
        Self::of_kind(NoticeKind::EndpointFailing, endpoint, since, since + after)
    }

    fn of_kind(
        kind: NoticeKind,
        endpoint: &Endpoint,
        since: SystemTime,
        time: SystemTime,
    ) -> Option<Arrival> {
        let payload = Self {
            endpoint_id: endpoint.id.to_string(),
            tenant: endpoint.tenant.name().map(str::to_owned),
            url: endpoint.settings.origin(),
            failing_since: since.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
        };
        let word = kind.as_str().trim_start_matches("endpoint.");
        let id = format!("{word}_{}_{}", endpoint.id, to_unix_micros(since));
        kind.about(endpoint, id, time, &payload)
    }
}

fn long_failing_since(health: Health, after: Duration, now: SystemTime) -> Option<SystemTime> {
    health.failing_since.filter(|since| now.duration_since(*since).is_ok_and(|age| age >= after))
}

/// The notice that a delivery has used up its attempts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeliveryFailed {
    /// The endpoint's id.
    pub endpoint_id: String,
    /// Its tenant, unless that is the default one.
    pub tenant: Option<String>,
    /// Its URL's origin.
    pub url: String,
    /// The event's id.
    pub event_id: String,
    /// The event's type.
    pub event_type: String,
    /// How many deliveries in a row have failed. Those past the fifth get no notice.
    pub consecutive_failures: u32,
}

/// The notice that a received event is dead.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EventDead {
    /// Our id for the event, which the admin API takes.
    pub id: String,
    /// Its tenant, unless that is the default one.
    pub tenant: Option<String>,
    /// Its source.
    pub source: String,
    /// The provider's id for it.
    pub event_id: Option<String>,
    /// Its type.
    pub event_type: Option<String>,
}

impl EventDead {
    /// The notice for this attempt. It is the event's follow-up, and so is erased with it.
    pub fn notice(event: &Event) -> Option<Arrival> {
        let (dead, source) = (event.envelope(), SourceName::from_stored(SourceName::NOTICES));
        let payload = Self {
            id: dead.key.to_string(),
            tenant: dead.tenant.name().map(str::to_owned),
            source: dead.source.to_string(),
            event_id: dead.event_id.as_ref().map(|id| id.as_str().to_owned()),
            event_type: event.event_type().map(str::to_owned),
        };
        let envelope = child(dead, source, Some(&event.attempt().to_string().into()));
        NoticeKind::EventDead.arrival(envelope, &payload)
    }
}

/// The notices that someone wants to come of settling a delivery, besides that of disabling.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NoticeRequest {
    /// Their kinds.
    pub kinds: Vec<NoticeKind>,
    /// How long an endpoint must have failed for that to count as an outage.
    pub failing_after: Duration,
    /// The delivery's event.
    pub event_id: EventId,
}

impl NoticeRequest {
    /// The notices for an attempt that has changed the endpoint's health from `before`.
    pub(crate) fn notices(
        &self,
        endpoint: &Endpoint,
        before: Health,
        (lease, event_type, next): (Lease, &EventType, Next),
        now: SystemTime,
    ) -> Vec<Arrival> {
        let outage = long_failing_since(before, self.failing_after, now);
        let (outage, failures) =
            (outage.filter(|_| next == Next::Delivered), endpoint.health.consecutive_failures);
        let has_failed =
            failures > before.consecutive_failures && failures <= NoticeKind::MOST_IN_AN_OUTAGE;
        let notice = |kind| match kind {
            // An outage can end before anyone has looked for it, and its end must not come alone.
            NoticeKind::EndpointFailing => {
                EndpointOutage::of_kind(kind, endpoint, outage?, outage? + self.failing_after)
            }
            NoticeKind::EndpointRecovered => EndpointOutage::of_kind(kind, endpoint, outage?, now),
            NoticeKind::DeliveryFailed if has_failed => {
                let payload = DeliveryFailed {
                    endpoint_id: endpoint.id.to_string(),
                    tenant: endpoint.tenant.name().map(str::to_owned),
                    url: endpoint.settings.origin(),
                    event_id: self.event_id.to_string(),
                    event_type: event_type.to_string(),
                    consecutive_failures: failures,
                };
                kind.about(endpoint, id_of("failed", lease), now, &payload)
            }
            _ => None,
        };
        NoticeKind::ALL
            .into_iter()
            .filter(|it| self.kinds.contains(it))
            .filter_map(notice)
            .collect()
    }
}

fn id_of(word: &str, lease: Lease) -> String {
    format!("{word}_{}_{}", lease.sequence, hex::encode(lease.token.as_bytes()))
}
