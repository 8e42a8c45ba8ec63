//! What can be done to an endpoint.

use std::time::Duration;

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use webhook_core::EndpointId;

use super::body::OptionalObject;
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

/// Disable an endpoint
///
/// Its pending and new deliveries are kept as skipped.
#[utoipa::path(
    post, path = "/webhooks/{id}/disable", tag = "endpoints",
    responses((status = 200, description = "The endpoint.", body = Endpoint)),
)]
pub(super) async fn disable_endpoint(caller: Caller, id: PathId) -> Answer<Endpoint> {
    Ok(Json(caller.disable(&id.parse(EndpointId::new)?).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rotation {
    /// How long the old secrets go on signing. Usually 24 h if left out; after a leak, send 0.
    #[schema(format = Int64, maximum = 4_294_967_295u32)]
    overlap_seconds: Option<u32>,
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
    let secret = caller.rotate(&id.parse(EndpointId::new)?, overlap).await?;
    Ok(Json(NewSecret { secret: secret.expose().to_owned() }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct TestEvent {
    event_id: String,
}

/// Send a test event
///
/// It gets one attempt, even if the endpoint is disabled, and never changes its count of failures.
#[utoipa::path(
    post, path = "/webhooks/{id}/test", tag = "endpoints",
    responses((status = 202, description = "The event is on its way.", body = TestEvent)),
)]
pub(super) async fn send_test_event(caller: Caller, id: PathId) -> Accepted<TestEvent> {
    let event_id = caller.send_test(&id.parse(EndpointId::new)?).await?;
    accepted(TestEvent { event_id: event_id.to_string() })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DeliveryReplay {
    /// Only events that were published at this time or later.
    since: Option<Time>,
}

/// Replay an endpoint's deliveries
///
/// Failed and skipped ones start again, and waiting ones become due now. Test events are left.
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
    accepted(Replayed { replayed: caller.replay(&id, since).await? })
}
