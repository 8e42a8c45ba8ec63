//! The JSON of the API's answers. An endpoint's is beside its routes.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;
use webhook_core::Text;
use webhook_core::store::InboxEntry;

use super::values::{DeliveryStateName, EventStateName, Time};
use crate::admin::operations::Paged;

/// One page of a list, newest first unless its route says otherwise.
#[derive(Serialize, ToSchema)]
pub(super) struct Listing<T> {
    pub(super) items: Vec<T>,
    /// The `cursor` of the next page, or null on the last.
    #[schema(required)]
    pub(super) next_cursor: Option<String>,
}

impl<T, R: Into<T>> From<Paged<R>> for Listing<T> {
    fn from(Paged { records, next }: Paged<R>) -> Self {
        let items = records.into_iter().map(R::into).collect();
        Self { items, next_cursor: next.map(|cursor| cursor.to_string()) }
    }
}

/// One event on its way to one endpoint.
#[derive(Serialize, ToSchema)]
pub(super) struct Delivery {
    id: String,
    /// Null for the default tenant.
    #[schema(required)]
    tenant: Option<String>,
    endpoint_id: String,
    event_id: String,
    event_type: String,
    /// When the event was published.
    published_at: Time,
    #[schema(inline)]
    state: DeliveryStateName,
    /// When a pending delivery is due. It is null while an attempt is running.
    #[schema(required)]
    next_attempt_at: Option<Time>,
    /// The newest 500, oldest first.
    attempts: Vec<Attempt>,
}

impl From<webhook_core::Delivery> for Delivery {
    fn from(delivery: webhook_core::Delivery) -> Self {
        Self {
            id: format!("dlv_{}", delivery.sequence),
            tenant: delivery.tenant.name().map(str::to_owned),
            endpoint_id: delivery.endpoint_id.to_string(),
            event_id: delivery.event_id.to_string(),
            event_type: delivery.event_type.to_string(),
            published_at: Time(delivery.published_at),
            state: DeliveryStateName(delivery.state),
            next_attempt_at: delivery.next_attempt_at.map(Time),
            attempts: (delivery.earlier_attempts + 1..)
                .zip(delivery.attempts)
                .map(Attempt::numbered)
                .collect(),
        }
    }
}

/// One finished call to an endpoint.
#[derive(Serialize, ToSchema)]
pub(super) struct Attempt {
    #[schema(minimum = 1)]
    number: usize,
    /// Null without a response.
    #[schema(required)]
    status: Option<u16>,
    /// The first 16 KiB, with bytes that are not UTF-8 replaced. Only a delivery's newest 50 attempts
    /// show it.
    response_body: String,
    started_at: Time,
    duration_ms: u64,
    /// Why there was no response.
    #[schema(required)]
    error: Option<String>,
    /// The URL that was called, with its credentials masked. It is null for an attempt of release 1.
    #[schema(required)]
    url: Option<String>,
    /// Whether someone asked for it, outside the schedule.
    manual: bool,
    /// The signed and custom headers, with secrets masked.
    request_headers: BTreeMap<String, String>,
    /// The telling ones, such as `location`.
    response_headers: BTreeMap<String, String>,
}

impl Attempt {
    fn numbered((number, attempt): (usize, webhook_core::Attempt)) -> Self {
        Self {
            number,
            status: attempt.status,
            response_body: String::from_utf8_lossy(&attempt.response_body).into_owned(),
            started_at: Time(attempt.started_at),
            duration_ms: millis(attempt.duration),
            error: attempt.error,
            url: attempt.details.url,
            manual: attempt.details.is_manual,
            request_headers: attempt.details.request_headers.into_iter().collect(),
            response_headers: attempt.details.response_headers.into_iter().collect(),
        }
    }
}

/// A received event.
#[derive(Serialize, ToSchema)]
pub(super) struct InboxEvent {
    /// Our id for the event.
    #[schema(pattern = "^[0-9a-f]{64}$")]
    id: String,
    /// Null for the default tenant.
    #[schema(required)]
    tenant: Option<String>,
    source: String,
    /// The event that left this one as a follow-up, or copied it to a route.
    #[schema(required)]
    parent_id: Option<String>,
    /// The provider's id for the event.
    #[schema(required)]
    event_id: Option<String>,
    #[schema(required)]
    event_type: Option<String>,
    #[schema(inline)]
    state: EventStateName,
    /// How many attempts there have been, a running one included.
    attempts: u32,
    received_at: Time,
    /// When a pending event is due. It is null while an attempt is running.
    #[schema(required)]
    next_attempt_at: Option<Time>,
    /// When it reached its state, unless it is pending.
    #[schema(required)]
    finished_at: Option<Time>,
    /// The `id` of the secret that matched, if its source had several.
    #[schema(required)]
    secret_id: Option<String>,
    /// The error of the last attempt that failed.
    #[schema(required)]
    last_error: Option<String>,
    /// The `x-request-id` of the request that first brought it.
    request_id: String,
    /// The provider's id for that delivery.
    #[schema(required)]
    delivery_id: Option<String>,
    /// When it happened, according to the provider.
    #[schema(required)]
    event_time: Option<Time>,
    /// Whether it is about an ordered object, but its version was absent or could not be read. Such
    /// an event is handled whatever its age.
    lacks_version: bool,
}

impl From<InboxEntry> for InboxEvent {
    fn from(mut entry: InboxEntry) -> Self {
        let (envelope, whole) = (entry.envelope, |text: Text| text.as_str().to_owned());
        Self {
            id: envelope.key.to_string(),
            parent_id: envelope.parent().map(|key| key.to_string()),
            secret_id: envelope.matched_secret().map(|(_, id)| id.to_string()),
            tenant: envelope.tenant.name().map(str::to_owned),
            source: envelope.source.to_string(),
            event_id: envelope.event_id.map(whole),
            event_type: envelope.event_type.map(whole),
            state: EventStateName(entry.state),
            attempts: entry.attempts,
            received_at: Time(entry.received_at),
            next_attempt_at: entry.next_attempt_at.map(Time),
            finished_at: entry.finished_at.map(Time),
            last_error: entry.failures.pop().map(|failure| failure.error),
            request_id: envelope.request_id.to_string(),
            delivery_id: envelope.delivery_id.map(whole),
            event_time: envelope.event_time.map(Time),
            lacks_version: entry.lacks_version,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Replayed {
    /// How many records the call changed.
    pub(super) replayed: u64,
}

pub(super) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
