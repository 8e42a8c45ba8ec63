//! The history of an endpoint or an event.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use webhook_core::store::DeliveryFilter;
use webhook_core::{EndpointId, EventId};

use super::gate::Caller;
use super::parameters::{ListQuery, Paging, PathId};
use super::shapes::{Delivery, Listing};
use super::values::{DeliveryStateName, TenantFilter};
use super::{Answer, Api, Problem};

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

impl Filter {
    fn for_caller(self, caller: &Caller) -> Result<DeliveryFilter, Problem> {
        let mut filter = DeliveryFilter::new(caller.narrowed(self.tenant)?);
        filter.state = self.state.map(|state| state.0);
        Ok(filter)
    }
}

/// List an endpoint's deliveries
#[utoipa::path(
    get, path = "/webhooks/{id}/deliveries", tag = "deliveries", params(Filter, Paging),
    responses((status = 200, description = "A page.", body = inline(Listing<Delivery>))),
)]
pub(super) async fn list_endpoint_deliveries(
    caller: Caller,
    State(api): State<Api>,
    id: PathId,
    ListQuery(filter, paging): ListQuery<Filter>,
) -> Answer<Listing<Delivery>> {
    let mut filter = filter.for_caller(&caller)?;
    let endpoint = api.endpoints.get(&caller.tenants(), &id.parse(EndpointId::new)?).await?;
    filter.endpoint_id = Some(endpoint.id);
    list(&api, &filter, paging).await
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
    State(api): State<Api>,
    id: PathId,
    ListQuery(filter, paging): ListQuery<Filter>,
) -> Answer<Listing<Delivery>> {
    let mut filter = filter.for_caller(&caller)?;
    filter.event_id = Some(id.parse(EventId::new)?);
    list(&api, &filter, paging).await
}

async fn list(api: &Api, filter: &DeliveryFilter, paging: Paging) -> Answer<Listing<Delivery>> {
    let list = |page| api.endpoints.deliveries(filter, page);
    Ok(Json(paging.read(list, |delivery| delivery.sequence).await?))
}
