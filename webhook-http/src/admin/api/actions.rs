//! What can be done to an endpoint.

use std::time::Duration;

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use webhook_core::{EndpointId, EventId, Secret};

use super::body::{Object, OptionalObject};
use super::endpoints::Endpoint;
use super::parameters::PathId;
use super::problem::{Accepted, Answer, accepted};
use super::shapes::Replayed;
use super::values::Time;
use crate::admin::operations::Caller;

/// Enable an endpoint
///
/// This resets its count of failures. What was skipped meanwhile is sent only on a replay.
#[utoipa::path(
    post, path = "/webhooks/{id}/enable", tag = "endpoints",
    responses((status = 200, description = "The endpoint.", body = Endpoint)),
)]
pub(super) async fn enable_endpoint(caller: Caller, id: PathId) -> Answer<Endpoint> {
    Ok(Json(caller.enable(&id.parse(EndpointId::new)?).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Disabling {
    /// For operators: it gets no test or resend either, and only an operator can enable it.
    locked: Option<bool>,
}

/// Disable an endpoint
///
/// Its pending and new deliveries are kept as skipped.
#[utoipa::path(
    post, path = "/webhooks/{id}/disable", tag = "endpoints",
    request_body = Option<Disabling>,
    responses((status = 200, description = "The endpoint.", body = Endpoint)),
)]
pub(super) async fn disable_endpoint(
    caller: Caller,
    id: PathId,
    OptionalObject(body): OptionalObject<Disabling>,
) -> Answer<Endpoint> {
    Ok(Json(caller.disable(&id.parse(EndpointId::new)?, body.locked == Some(true)).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rotation {
    /// How long the old secrets go on signing. Usually 24 h if left out; after a leak, send 0.
    #[schema(format = Int64, maximum = 4_294_967_295u32)]
    overlap_seconds: Option<u32>,
    /// A `whsec_` secret that the endpoint's owner has already. Without it, a new one is made.
    secret: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct NewSecret {
    /// It is never shown again.
    secret: String,
}

/// Rotate an endpoint's secret
#[utoipa::path(
    post, path = "/webhooks/{id}/rotate-secret", tag = "endpoints",
    request_body = Option<Rotation>,
    responses(
        (status = 200, description = "The new secret.", body = NewSecret),
        (status = 409, description = "Someone else kept changing the endpoint meanwhile."),
    ),
)]
pub(super) async fn rotate_secret(
    caller: Caller,
    id: PathId,
    OptionalObject(body): OptionalObject<Rotation>,
) -> Answer<NewSecret> {
    let overlap = body.overlap_seconds.map(|seconds| Duration::from_secs(seconds.into()));
    let secret =
        caller.rotate(&id.parse(EndpointId::new)?, body.secret.map(Secret::new), overlap).await?;
    Ok(Json(NewSecret { secret: secret.expose().to_owned() }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct TestEvent {
    event_id: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Test {
    /// Sends the catalogue's example of this type as the payload.
    event_type: Option<String>,
}

/// Send a test event
///
/// It gets one attempt, even if the endpoint is disabled, and never changes its count of failures.
#[utoipa::path(
    post, path = "/webhooks/{id}/test", tag = "endpoints",
    request_body = Option<Test>,
    responses((status = 202, description = "The event is on its way.", body = TestEvent)),
)]
pub(super) async fn send_test_event(
    caller: Caller,
    id: PathId,
    OptionalObject(body): OptionalObject<Test>,
) -> Accepted<TestEvent> {
    let event_id =
        caller.send_test(&id.parse(EndpointId::new)?, body.event_type.as_deref()).await?;
    accepted(TestEvent { event_id: event_id.to_string() })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DeliveryReplay {
    /// Only events that were published at this time or later.
    since: Option<Time>,
    /// Only events that were published before this time.
    until: Option<Time>,
}

/// Replay an endpoint's deliveries
///
/// Failed and skipped ones start again, and waiting ones are tried now at no cost to their
/// schedules. Test events are left.
#[utoipa::path(
    post, path = "/webhooks/{id}/replay", tag = "endpoints",
    request_body = Option<DeliveryReplay>,
    responses(
        (status = 202, description = "They are due.", body = Replayed),
        (status = 409, description = "The endpoint is disabled."),
    ),
)]
pub(super) async fn replay_deliveries(
    caller: Caller,
    id: PathId,
    OptionalObject(body): OptionalObject<DeliveryReplay>,
) -> Accepted<Replayed> {
    let (id, since) = (id.parse(EndpointId::new)?, body.since.map(|time| time.0));
    accepted(Replayed { replayed: caller.replay(&id, since, body.until.map(|time| time.0)).await? })
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Resend {
    #[schema(pattern = "^[A-Za-z0-9_-]{1,128}$")]
    event_id: String,
}

/// Send one event again
///
/// It gets one attempt, with the same id and bytes, whatever its delivery's state. Failing changes
/// nothing.
#[utoipa::path(
    post, path = "/webhooks/{id}/resend", tag = "endpoints",
    request_body = Resend,
    responses((status = 202, description = "The event is on its way.", body = Resend)),
)]
pub(super) async fn resend_event(
    caller: Caller,
    id: PathId,
    Object(body): Object<Resend>,
) -> Accepted<Resend> {
    caller.resend(&id.parse(EndpointId::new)?, &EventId::new(&body.event_id)?).await?;
    accepted(body)
}
