//! Forgetting an event or a tenant.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use webhook_core::store::Erasure;
use webhook_core::{Envelope, EventId, Tenant};

use super::gate::Operator;
use super::parameters::{PathId, Query};
use super::{Answer, Api, Problem, inbox};

#[derive(Serialize, ToSchema)]
pub(super) struct Erased {
    /// How many events were erased.
    erased: u64,
}

/// Erase a received event
///
/// Only its key stays, so that a copy is still a duplicate.
#[utoipa::path(
    delete, path = "/inbox/{id}", tag = "erasure",
    responses((status = 200, description = "It is erased.", body = Erased)),
)]
pub(super) async fn erase_inbox_event(
    _: Operator,
    State(api): State<Api>,
    id: PathId,
) -> Answer<Erased> {
    let Envelope { tenant, key, .. } = inbox::find(&api, &id).await?.envelope;
    Ok(Json(Erased { erased: api.store.erase(&Erasure::Received(tenant, key)).await? }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Owner {
    /// The event's tenant. Without it, the default one.
    #[param(min_length = 1, max_length = 255, pattern = r"^[^\x00-\x1f\x7f-\x9f]+$")]
    tenant: Option<String>,
}

/// Erase a published event
///
/// Its deliveries and attempts go too, pending ones included.
#[utoipa::path(
    delete, path = "/events/{id}", tag = "erasure", params(Owner),
    responses(
        (status = 200, description = "It is erased.", body = Erased),
        (status = 422, description = "The tenant's name is not valid."),
    ),
)]
pub(super) async fn erase_published_event(
    Operator(caller): Operator,
    State(api): State<Api>,
    id: PathId,
    Query(owner): Query<Owner>,
) -> Answer<Erased> {
    let event = Erasure::Published(caller.owner(owner.tenant.as_deref())?, id.parse(EventId::new)?);
    match api.store.erase(&event).await? {
        0 if owner.tenant.is_none() => {
            Err(Problem::not_found("the default tenant has no such event; name one with ?tenant="))
        }
        0 => Err(Problem::not_found("the tenant has no such event")),
        erased => Ok(Json(Erased { erased })),
    }
}

/// Erase a tenant
///
/// Its received events, published events, deliveries and endpoints go, pending work included.
#[utoipa::path(
    delete, path = "/tenants/{tenant}", tag = "erasure",
    responses((status = 200, description = "Nothing of it is left.", body = Erased)),
)]
pub(super) async fn erase_tenant(
    _: Operator,
    State(api): State<Api>,
    name: PathId,
) -> Answer<Erased> {
    Ok(Json(Erased { erased: api.store.erase(&Erasure::Tenant(name.parse(Tenant::new)?)).await? }))
}
