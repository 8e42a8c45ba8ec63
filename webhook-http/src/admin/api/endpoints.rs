//! Creating, reading and editing endpoints.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use http::StatusCode;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};
use webhook_core::EndpointId;
use webhook_core::store::EndpointFilter;

use super::body::Object;
use super::gate::Caller;
use super::parameters::{ListQuery, Paging, PathId};
use super::shapes::{Endpoint, Listing};
use super::values::TenantFilter;
use super::{Answer, Api, Problem};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewEndpoint {
    /// HTTPS on a public address, unless the operator allows the network. A user and password in
    /// it are sent as Basic authorisation.
    #[schema(format = "uri", example = "https://example.com/hooks")]
    url: String,
    /// Without it, a customer's own tenant or the default one.
    #[schema(min_length = 1, max_length = 255, pattern = r"^[^\x00-\x1f\x7f-\x9f]+$")]
    tenant: Option<String>,
    /// None at all means every type.
    event_types: Option<Vec<String>>,
    /// Sent with every call, and never shown again.
    headers: Option<BTreeMap<String, String>>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CreatedEndpoint {
    #[serde(flatten)]
    endpoint: Endpoint,
    /// The signing secret. It is never shown again.
    secret: String,
}

/// Create an endpoint
#[utoipa::path(
    post, path = "/webhooks", tag = "endpoints", request_body = NewEndpoint,
    responses((status = 201, description = "The endpoint and its secret.", body = CreatedEndpoint)),
)]
pub(super) async fn create_endpoint(
    caller: Caller,
    State(api): State<Api>,
    Object(body): Object<NewEndpoint>,
) -> Result<(StatusCode, Json<CreatedEndpoint>), Problem> {
    let new = webhook_retry::NewEndpoint::new(&body.url)
        .tenant(caller.owner(body.tenant.as_deref())?)
        .event_types(body.event_types.unwrap_or_default())
        .headers(body.headers.unwrap_or_default());
    let (endpoint, secret) = api.endpoints.create(new).await?;
    let created = CreatedEndpoint { endpoint: endpoint.into(), secret: secret.expose().to_owned() };
    Ok((StatusCode::CREATED, Json(created)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Filter {
    /// Only this tenant's. The default tenant's name is empty.
    #[param(inline)]
    tenant: Option<TenantFilter>,
}

/// List endpoints
#[utoipa::path(
    get, path = "/webhooks", tag = "endpoints", params(Filter, Paging),
    responses((status = 200, description = "A page.", body = inline(Listing<Endpoint>))),
)]
pub(super) async fn list_endpoints(
    caller: Caller,
    State(api): State<Api>,
    ListQuery(filter, paging): ListQuery<Filter>,
) -> Answer<Listing<Endpoint>> {
    let filter = EndpointFilter::new(caller.narrowed(filter.tenant)?);
    Ok(Json(paging.read(|page| api.endpoints.list(&filter, page), |found| found.sequence).await?))
}

/// Get an endpoint
#[utoipa::path(
    get, path = "/webhooks/{id}", tag = "endpoints",
    responses((status = 200, description = "The endpoint.", body = Endpoint)),
)]
pub(super) async fn get_endpoint(
    caller: Caller,
    State(api): State<Api>,
    id: PathId,
) -> Answer<Endpoint> {
    Ok(Json(api.endpoints.get(&caller.tenants(), &id.parse(EndpointId::new)?).await?.into()))
}

/// What is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EndpointChange {
    /// Masked credentials, as they are shown, stand for the present ones. If the endpoint has
    /// headers, a URL on another host needs `headers` too.
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false, format = "uri", example = "https://example.com/hooks")]
    url: Option<String>,
    /// Replaces them all. Null or none at all means every type.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Vec<String>>)]
    event_types: Option<Option<Vec<String>>>,
    /// Replaces them all. Null removes them.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    headers: Option<Option<BTreeMap<String, String>>>,
}

/// Keeps a null apart from a field that was left out.
fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

/// Edit an endpoint
#[utoipa::path(
    patch, path = "/webhooks/{id}", tag = "endpoints", request_body = EndpointChange,
    responses(
        (status = 200, description = "The endpoint.", body = Endpoint),
        (status = 409, description = "Someone else kept changing it meanwhile."),
    ),
)]
pub(super) async fn edit_endpoint(
    caller: Caller,
    State(api): State<Api>,
    id: PathId,
    Object(body): Object<EndpointChange>,
) -> Answer<Endpoint> {
    let mut change = webhook_retry::EndpointChange::default();
    if let Some(url) = body.url {
        change = change.url(&url);
    }
    if let Some(types) = body.event_types {
        change = change.event_types(types.unwrap_or_default());
    }
    if let Some(headers) = body.headers {
        change = change.headers(headers.unwrap_or_default());
    }
    let id = id.parse(EndpointId::new)?;
    Ok(Json(api.endpoints.update(&caller.tenants(), &id, change).await?.into()))
}

/// Delete an endpoint
///
/// Its pending deliveries are skipped. Its history stays under each event until it is pruned.
#[utoipa::path(
    delete, path = "/webhooks/{id}", tag = "endpoints",
    responses((status = 204, description = "It is deleted.")),
)]
pub(super) async fn delete_endpoint(
    caller: Caller,
    State(api): State<Api>,
    id: PathId,
) -> Result<StatusCode, Problem> {
    api.endpoints.delete(&caller.tenants(), &id.parse(EndpointId::new)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
