//! Finding, retrying, replaying and dismissing received events.

use axum::Json;
use axum::response::IntoResponse;
use http::StatusCode;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use webhook_core::store::InboxFilter;

use super::body::{Object, OptionalObject};
use super::parameters::{ListQuery, Paging, PathId};
use super::problem::{Accepted, Answer, Problem, accepted};
use super::shapes::{InboxEvent, Listing, Replayed};
use super::values::{EventStateName, Source, TenantFilter, Time, tenants};
use crate::admin::operations::{Action, Operator};

const PRUNED: &str = "the event's payload has been pruned";

/// The events that match every field that is given.
#[derive(Deserialize, IntoParams, ToSchema)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[schema(as = InboxFilter)]
pub(super) struct Filter {
    /// Only this tenant's. The default tenant's name is empty.
    #[param(inline)]
    #[schema(inline)]
    tenant: Option<TenantFilter>,
    /// The source's name.
    #[param(inline)]
    #[schema(inline)]
    source: Option<Source>,
    /// A running event is pending. A replay takes dead events if this is left out.
    #[param(inline)]
    #[schema(inline)]
    state: Option<EventStateName>,
    /// The provider's id for the event, exactly.
    event_id: Option<String>,
    /// The event's type, exactly.
    event_type: Option<String>,
    /// Received at this time or later.
    #[param(inline)]
    since: Option<Time>,
    /// Received before this time.
    #[param(inline)]
    until: Option<Time>,
}

impl From<Filter> for InboxFilter {
    fn from(given: Filter) -> Self {
        let mut filter = Self::new(tenants(given.tenant));
        filter.source = given.source.map(|source| source.0);
        filter.state = given.state.map(|state| state.0);
        filter.event_id = given.event_id.map(Into::into);
        filter.event_type = given.event_type.map(Into::into);
        filter.since = given.since.map(|time| time.0);
        filter.until = given.until.map(|time| time.0);
        filter
    }
}

/// List received events
#[utoipa::path(
    get, path = "/inbox", tag = "inbox", params(Filter, Paging),
    responses((status = 200, description = "A page.", body = inline(Listing<InboxEvent>))),
)]
pub(super) async fn list_inbox(
    operator: Operator,
    ListQuery(filter, page): ListQuery<Filter>,
) -> Answer<Listing<InboxEvent>> {
    Ok(Json(operator.list_events(filter.into(), page).await?.into()))
}

/// Get a received event
#[utoipa::path(
    get, path = "/inbox/{id}", tag = "inbox",
    responses((status = 200, description = "The event.", body = InboxEvent)),
)]
pub(super) async fn get_inbox_event(operator: Operator, id: PathId) -> Answer<InboxEvent> {
    Ok(Json(operator.event(id.parse(str::parse)?).await?.into()))
}

/// Download a received event's payload
///
/// It is always an attachment of plain bytes, so that no browser renders what a sender wrote.
#[utoipa::path(
    get, path = "/inbox/{id}/payload", tag = "inbox",
    responses(
        (status = 200, description = "The bytes as received.", content(("application/octet-stream"))),
        (status = 410, description = "The payload has been pruned."),
    ),
)]
pub(super) async fn get_inbox_payload(
    operator: Operator,
    id: PathId,
) -> Result<impl IntoResponse, Problem> {
    let payload = operator.payload(id.parse(str::parse)?).await?;
    let headers = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, "attachment")];
    Ok((headers, payload.ok_or_else(|| Problem::new(StatusCode::GONE, PRUNED))?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EventReplay {
    /// The state that the event must be in, `dead` by default. The effects of a done event happen
    /// again.
    #[schema(inline)]
    state: Option<EventStateName>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Dismissed {
    /// How many dead events the call dismissed.
    dismissed: u64,
}

/// Replay a received event
///
/// It must be dead, unless the body names the state that it is in.
#[utoipa::path(
    post, path = "/inbox/{id}/replay", tag = "inbox", request_body = Option<EventReplay>,
    responses(
        (status = 202, description = "It is due.", body = Replayed),
        (status = 409, description = "It is pending or in another state, or has no payload left."),
    ),
)]
pub(super) async fn replay_inbox_event(
    operator: Operator,
    id: PathId,
    OptionalObject(body): OptionalObject<EventReplay>,
) -> Accepted<Replayed> {
    let state = body.state.map(|state| state.0);
    operator.act_on_one(Action::Replay, id.parse(str::parse)?, state, None).await?;
    accepted(Replayed { replayed: 1 })
}

/// Replay received events
///
/// It takes the dead events that match, unless `state` names another. Events that are pending or
/// have no payload are left out.
#[utoipa::path(
    post, path = "/inbox/replay", tag = "inbox", request_body = Filter,
    responses((status = 202, description = "They are due.", body = Replayed)),
)]
pub(super) async fn replay_inbox(
    operator: Operator,
    Object(filter): Object<Filter>,
) -> Accepted<Replayed> {
    let replayed = operator.act_on_all(Action::Replay, filter.into()).await?;
    accepted(Replayed { replayed })
}

/// Dismiss a dead event
///
/// It stays unhandled, leaves the alerts, and is pruned as a done event is.
#[utoipa::path(
    post, path = "/inbox/{id}/dismiss", tag = "inbox",
    responses(
        (status = 202, description = "It is dismissed.", body = Dismissed),
        (status = 409, description = "It is not dead."),
    ),
)]
pub(super) async fn dismiss_inbox_event(operator: Operator, id: PathId) -> Accepted<Dismissed> {
    operator.act_on_one(Action::Dismiss, id.parse(str::parse)?, None, None).await?;
    accepted(Dismissed { dismissed: 1 })
}

/// Dismiss dead events
///
/// It takes the dead events among those that a list with this filter shows.
#[utoipa::path(
    post, path = "/inbox/dismiss", tag = "inbox", request_body = Filter,
    responses((status = 202, description = "They are dismissed.", body = Dismissed)),
)]
pub(super) async fn dismiss_inbox(
    operator: Operator,
    Object(filter): Object<Filter>,
) -> Accepted<Dismissed> {
    let dismissed = operator.act_on_all(Action::Dismiss, filter.into()).await?;
    accepted(Dismissed { dismissed })
}

#[derive(Serialize, ToSchema)]
pub(super) struct Retried {
    /// How many events the call made due.
    retried: u64,
}

/// Retry a waiting event now
///
/// If that attempt fails, it costs no step of the event's schedule.
#[utoipa::path(
    post, path = "/inbox/{id}/retry", tag = "inbox",
    responses(
        (status = 202, description = "It is due.", body = Retried),
        (status = 409, description = "It is not waiting for a retry."),
    ),
)]
pub(super) async fn retry_inbox_event(operator: Operator, id: PathId) -> Accepted<Retried> {
    operator.act_on_one(Action::Retry, id.parse(str::parse)?, None, None).await?;
    accepted(Retried { retried: 1 })
}

/// Retry waiting events now
///
/// It takes the events that match and wait for a retry. If that attempt fails, it costs no step of
/// their schedules.
#[utoipa::path(
    post, path = "/inbox/retry", tag = "inbox", request_body = Option<Filter>,
    responses((status = 202, description = "They are due.", body = Retried)),
)]
pub(super) async fn retry_inbox(
    operator: Operator,
    OptionalObject(filter): OptionalObject<Filter>,
) -> Accepted<Retried> {
    accepted(Retried { retried: operator.act_on_all(Action::Retry, filter.into()).await? })
}
