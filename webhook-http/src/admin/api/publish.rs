//! Publishing an event.

use axum::extract::Request;
use http::header::CONTENT_TYPE;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use webhook_core::{NewEvent, Tenant, TraceContext};
use webhook_retry::trace;

use super::body::{self, FORM};
use super::parameters::Query;
use super::problem::{Accepted, Problem, accepted};
use crate::admin::operations::Operator;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Names {
    /// The event's type, with no white space.
    #[serde(rename = "type")]
    #[param(required, min_length = 1, max_length = 255, example = "order.paid")]
    #[param(pattern = r"^[^\s\x00-\x1f\x7f-\x9f]+$")]
    event_type: Option<String>,
    /// Without it, the default tenant.
    #[param(min_length = 1, max_length = 255, pattern = r"^[^\x00-\x1f\x7f-\x9f]+$")]
    tenant: Option<String>,
    /// Your own id for the event. Repeated within a tenant, it publishes nothing new, and with
    /// another type it is refused.
    #[param(pattern = "^[A-Za-z0-9_-]{1,128}$")]
    id: Option<String>,
    /// Its channels, at most 16. Repeat the parameter for each.
    #[param(max_items = 16, pattern = "^[A-Za-z0-9_.:/+@-]{1,128}$")]
    channel: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Published {
    /// It is sent as `webhook-id`.
    id: String,
    /// Whether the id had been published before, so that this call published nothing.
    repeated: bool,
    /// It is there only if the catalogue lacks the type, or has it archived.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

/// Publish an event
///
/// For operators only. The body's bytes and content type are sent on unchanged. With no content
/// type, or with that of a form on a body that is JSON, it is `application/json`.
#[utoipa::path(
    post, path = "/events", tag = "events", params(Names),
    request_body(description = "The payload.", content(("application/json"), ("*/*"))),
    responses(
        (status = 202, description = "The event is durable.", body = Published),
        (status = 409, description = "The id was already published with another type."),
    ),
)]
pub(super) async fn publish_event(
    operator: Operator,
    Query(names): Query<Names>,
    request: Request,
) -> Accepted<Published> {
    let untyped = || Problem::invalid("an event needs a type, as in /events?type=order.paid");
    let event_type = names.event_type.ok_or_else(untyped)?;
    let tenant = names.tenant.as_deref().map(Tenant::new).transpose()?.unwrap_or_default();
    let media_type = body::media_type(request.headers());
    let declared = request.headers().get(CONTENT_TYPE).cloned();
    let trace = trace::current().or_else(|| TraceContext::from_headers(request.headers()));
    let payload = body::read(request, operator.max_payload()?).await?;

    let is_json = media_type
        .is_none_or(|name| name == FORM && serde_json::from_slice::<IgnoredAny>(&payload).is_ok());
    let mut event = names
        .channel
        .iter()
        .flatten()
        .fold(NewEvent::new(&event_type, payload), |it, name| it.channel(name));
    if let Some(declared) = declared.filter(|_| !is_json) {
        event = event.content_type(&String::from_utf8_lossy(declared.as_bytes()));
    }
    if let Some(trace) = trace {
        event = event.trace(trace);
    }
    let (id, repeated) = operator.publish(event, tenant, names.id).await?;
    accepted(Published {
        id: id.to_string(),
        repeated,
        warning: operator.doubt_about(&event_type).await,
    })
}
