//! Finding received events.

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use http::StatusCode;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use webhook_core::store::{InboxEntry, InboxFilter, Tenants};

use super::gate::{Caller, Operator};
use super::parameters::{ListQuery, Paging, PathId};
use super::shapes::{InboxEvent, Listing};
use super::values::{EventStateName, Source, TenantFilter, Time};
use super::{Answer, Api, Problem};
use crate::admin::inbox;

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
}

impl Filter {
    pub(super) fn for_caller(self, caller: &Caller) -> Result<InboxFilter, Problem> {
        let mut filter = InboxFilter::new(caller.narrowed(self.tenant)?);
        filter.source = self.source.map(|source| source.0);
        filter.state = self.state.map(|state| state.0);
        filter.event_id = self.event_id.map(Into::into);
        filter.event_type = self.event_type.map(Into::into);
        filter.since = self.since.map(|time| time.0);
        Ok(filter)
    }
}

/// List received events
#[utoipa::path(
    get, path = "/inbox", tag = "inbox", params(Filter, Paging),
    responses((status = 200, description = "A page.", body = inline(Listing<InboxEvent>))),
)]
pub(super) async fn list_inbox(
    Operator(caller): Operator,
    State(api): State<Api>,
    ListQuery(filter, paging): ListQuery<Filter>,
) -> Answer<Listing<InboxEvent>> {
    let filter = filter.for_caller(&caller)?;
    Ok(Json(
        paging.read(|page| api.store.list_events(&filter, page), |entry| entry.sequence).await?,
    ))
}

/// Get a received event
#[utoipa::path(
    get, path = "/inbox/{id}", tag = "inbox",
    responses((status = 200, description = "The event.", body = InboxEvent)),
)]
pub(super) async fn get_inbox_event(
    _: Operator,
    State(api): State<Api>,
    id: PathId,
) -> Answer<InboxEvent> {
    Ok(Json(find(&api, &id).await?.into()))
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
    _: Operator,
    State(api): State<Api>,
    id: PathId,
) -> Result<impl IntoResponse, Problem> {
    let key = find(&api, &id).await?.envelope.key;
    let payload = api.store.event_payload(&Tenants::All, key).await?;
    let headers = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, "attachment")];
    Ok((headers, payload.ok_or_else(|| Problem::new(StatusCode::GONE, PRUNED))?))
}

pub(super) async fn find(api: &Api, id: &PathId) -> Result<InboxEntry, Problem> {
    let found = inbox::find(&*api.store, id.parse(str::parse)?).await?;
    found.ok_or_else(|| Problem::not_found("there is no such event"))
}
