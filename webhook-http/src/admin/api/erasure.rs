//! Forgetting an event or a tenant.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use webhook_core::{EventId, Tenant};

use super::parameters::{PathId, Query};
use super::problem::{Answer, Problem};
use crate::admin::operations::{OperationError, Operator};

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
pub(super) async fn erase_inbox_event(operator: Operator, id: PathId) -> Answer<Erased> {
    Ok(Json(Erased { erased: operator.erase_event(id.parse(str::parse)?).await? }))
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
    operator: Operator,
    id: PathId,
    Query(owner): Query<Owner>,
) -> Answer<Erased> {
    let tenant = owner.tenant.as_deref().map(Tenant::new).transpose()?.unwrap_or_default();
    match operator.erase_published(tenant, id.parse(EventId::new)?).await {
        Err(OperationError::NotFound(_)) if owner.tenant.is_none() => {
            Err(Problem::not_found("the default tenant has no such event; name one with ?tenant="))
        }
        erased => Ok(Json(Erased { erased: erased? })),
    }
}

/// Erase a tenant
///
/// Its received events, published events, deliveries and endpoints go, pending work included.
#[utoipa::path(
    delete, path = "/tenants/{tenant}", tag = "erasure",
    responses((status = 200, description = "Nothing of it is left.", body = Erased)),
)]
pub(super) async fn erase_tenant(operator: Operator, name: PathId) -> Answer<Erased> {
    Ok(Json(Erased { erased: operator.erase_tenant(name.parse(Tenant::new)?).await? }))
}
