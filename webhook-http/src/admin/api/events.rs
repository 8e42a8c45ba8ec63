//! Reading published events.

use axum::Json;
use axum::response::IntoResponse;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use webhook_core::EventId;
use webhook_core::store::{PublishedEntry, PublishedFilter};

use super::parameters::{ListQuery, Paging, PathId, Query};
use super::problem::{Answer, Problem};
use super::shapes::Listing;
use super::values::{ChannelName, TenantFilter, Time, TypeName, tenants};
use crate::admin::operations::{Caller, OperationError};

/// An event that was published.
#[derive(Serialize, ToSchema)]
pub(super) struct PublishedEvent {
    id: String,
    /// Null for the default tenant.
    #[schema(required)]
    tenant: Option<String>,
    /// Null only where release 1 did not store it.
    #[schema(required)]
    r#type: Option<String>,
    channels: Vec<String>,
    content_type: String,
    published_at: Time,
}

impl From<PublishedEntry> for PublishedEvent {
    fn from(entry: PublishedEntry) -> Self {
        Self {
            id: entry.id.to_string(),
            tenant: entry.tenant.name().map(str::to_owned),
            r#type: entry.event_type.map(|name| name.to_string()),
            channels: entry.details.channels.iter().map(ToString::to_string).collect(),
            content_type: entry.content_type,
            published_at: Time(entry.published_at),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Filter {
    /// Only this tenant's. The default tenant's name is empty.
    #[param(inline)]
    tenant: Option<TenantFilter>,
    /// Only those of this type, exactly.
    #[serde(rename = "type")]
    #[param(inline)]
    event_type: Option<TypeName>,
    /// Only those in this channel.
    #[param(inline)]
    channel: Option<ChannelName>,
    /// Only those published at this time or later.
    #[param(inline)]
    since: Option<Time>,
    /// Only those published before this time.
    #[param(inline)]
    until: Option<Time>,
}

/// List published events
///
/// An operator also gets those that no endpoint took.
#[utoipa::path(
    get, path = "/events", tag = "events",
    params(Filter, Paging),
    responses((status = 200, description = "A page.", body = inline(Listing<PublishedEvent>))),
)]
pub(super) async fn list_events(
    caller: Caller,
    ListQuery(query, page): ListQuery<Filter>,
) -> Answer<Listing<PublishedEvent>> {
    let filter = PublishedFilter {
        event_type: query.event_type.map(|name| name.0),
        channel: query.channel.map(|name| name.0),
        since: query.since.map(|time| time.0),
        until: query.until.map(|time| time.0),
        ..PublishedFilter::new(tenants(query.tenant))
    };
    Ok(Json(caller.list_published(filter, page).await?.into()))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Owner {
    /// The event's tenant. Without it, a customer's own or the default one.
    #[param(inline)]
    tenant: Option<TenantFilter>,
}

async fn find(caller: &Caller, id: PathId, owner: Owner) -> Result<PublishedEntry, Problem> {
    let may_have_forgotten = owner.tenant.is_none() && caller.is_operator();
    match caller.published(owner.tenant.map(|name| name.0), id.parse(EventId::new)?).await {
        Err(OperationError::NotFound(cause)) if may_have_forgotten => Err(Problem::not_found(
            format!("{cause}; name any tenant but the default one with ?tenant="),
        )),
        found => Ok(found?),
    }
}

/// Get a published event
#[utoipa::path(
    get, path = "/events/{id}", tag = "events",
    params(Owner),
    responses((status = 200, description = "The event.", body = PublishedEvent)),
)]
pub(super) async fn get_event(
    caller: Caller,
    id: PathId,
    Query(owner): Query<Owner>,
) -> Answer<PublishedEvent> {
    Ok(Json(find(&caller, id, owner).await?.into()))
}

/// Download a published event's payload
///
/// It is always an attachment of plain bytes, so that no browser renders it.
#[utoipa::path(
    get, path = "/events/{id}/payload", tag = "events",
    params(Owner),
    responses((status = 200, description = "The bytes as sent.", content(("application/octet-stream")))),
)]
pub(super) async fn get_event_payload(
    caller: Caller,
    id: PathId,
    Query(owner): Query<Owner>,
) -> Result<impl IntoResponse, Problem> {
    let payload = caller.published_payload(&find(&caller, id, owner).await?).await?;
    Ok(([(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, "attachment")], payload))
}
