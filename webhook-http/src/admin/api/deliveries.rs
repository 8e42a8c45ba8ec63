//! The history of an endpoint or an event.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use webhook_core::store::DeliveryFilter;
use webhook_core::{EndpointId, EventId};

use super::parameters::{ListQuery, Paging, PathId};
use super::problem::Answer;
use super::shapes::{Delivery, Listing, millis};
use super::values::{DeliveryStateName, TenantFilter, tenants};
use crate::admin::operations::Caller;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Filter {
    /// Only this tenant's. The default tenant's name is empty.
    #[param(inline)]
    tenant: Option<TenantFilter>,
    /// Only those in this state.
    #[param(inline)]
    state: Option<DeliveryStateName>,
}

impl From<Filter> for DeliveryFilter {
    fn from(query: Filter) -> Self {
        let mut filter = Self::new(tenants(query.tenant));
        filter.state = query.state.map(|state| state.0);
        filter
    }
}

/// List an endpoint's deliveries
#[utoipa::path(
    get, path = "/webhooks/{id}/deliveries", tag = "deliveries", params(Filter, Paging),
    responses((status = 200, description = "A page.", body = inline(Listing<Delivery>))),
)]
pub(super) async fn list_endpoint_deliveries(
    caller: Caller,
    id: PathId,
    ListQuery(filter, page): ListQuery<Filter>,
) -> Answer<Listing<Delivery>> {
    let mut filter = DeliveryFilter::from(filter);
    filter.endpoint_id = Some(caller.endpoint(&id.parse(EndpointId::new)?).await?.id);
    Ok(Json(caller.list_deliveries(filter, page).await?.into()))
}

/// List an event's deliveries
///
/// An event's id is unique only within its tenant. An unknown id has no deliveries.
#[utoipa::path(
    get, path = "/events/{id}/deliveries", tag = "deliveries", params(Filter, Paging),
    responses((status = 200, description = "A page.", body = inline(Listing<Delivery>))),
)]
pub(super) async fn list_event_deliveries(
    caller: Caller,
    id: PathId,
    ListQuery(filter, page): ListQuery<Filter>,
) -> Answer<Listing<Delivery>> {
    let mut filter = DeliveryFilter::from(filter);
    filter.event_id = Some(id.parse(EventId::new)?);
    Ok(Json(caller.list_deliveries(filter, page).await?.into()))
}

/// All but `missed` go by the attempts of the endpoint's newest 1,000 deliveries.
#[derive(Serialize, ToSchema)]
pub(super) struct EndpointStats {
    /// Its failed and skipped deliveries, which a replay sends, counted up to 10,000.
    missed: u64,
    attempts: u64,
    /// From 0 to 1.
    #[schema(required)]
    success_rate: Option<f64>,
    #[schema(required)]
    latency_p50_ms: Option<u64>,
    #[schema(required)]
    latency_p95_ms: Option<u64>,
}

/// Get an endpoint's figures
#[utoipa::path(
    get, path = "/webhooks/{id}/stats", tag = "deliveries",
    responses((status = 200, description = "The figures.", body = EndpointStats)),
)]
pub(super) async fn get_endpoint_stats(caller: Caller, id: PathId) -> Answer<EndpointStats> {
    let figures = caller.figures(&id.parse(EndpointId::new)?).await?;
    Ok(Json(EndpointStats {
        missed: figures.missed,
        attempts: figures.calls.len() as u64,
        success_rate: figures.success_rate(),
        latency_p50_ms: figures.latency(50).map(millis),
        latency_p95_ms: figures.latency(95).map(millis),
    }))
}
