//! Creating, reading and editing endpoints, with all the JSON that has their fields.

use std::collections::BTreeMap;

use axum::Json;
use http::StatusCode;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};
use webhook_core::store::EndpointFilter;
use webhook_core::{EndpointId, RateLimit, Secret};

use super::body::Object;
use super::parameters::{ListQuery, Paging, PathId};
use super::problem::{Answer, Problem};
use super::shapes::Listing;
use super::values::{TenantFilter, Time, Uid, tenants};
use crate::admin::operations::Caller;

/// A URL that events are sent to.
#[derive(Serialize, ToSchema)]
pub(super) struct Endpoint {
    id: String,
    /// With its credentials masked.
    url: String,
    /// Null for the default tenant.
    #[schema(required)]
    tenant: Option<String>,
    /// Its owner's own name for it.
    #[schema(required)]
    uid: Option<String>,
    /// Patterns. Empty for every type.
    event_types: Vec<String>,
    /// With any, it gets only the events that share one.
    channels: Vec<String>,
    /// The most calls a second, or null for no limit.
    #[schema(required)]
    rate_limit: Option<u32>,
    /// Whether it gets one call at a time, in the order of publication.
    ordered: bool,
    description: String,
    metadata: BTreeMap<String, String>,
    enabled: bool,
    /// Whether only an operator can enable it.
    locked: bool,
    /// Until when an old secret signs beside the present one.
    #[schema(required)]
    overlap_ends_at: Option<Time>,
    /// `manual`, `too_many_failures` or `gone`.
    #[schema(required)]
    disabled_reason: Option<&'static str>,
    #[schema(required)]
    disabled_at: Option<Time>,
    /// How many deliveries in a row have used up their attempts.
    consecutive_failures: u32,
    /// When the attempts began to fail, if the last one did.
    #[schema(required)]
    failing_since: Option<Time>,
    created_at: Time,
}

impl From<webhook_core::Endpoint> for Endpoint {
    fn from(endpoint: webhook_core::Endpoint) -> Self {
        let webhook_core::Endpoint {
            id,
            tenant,
            settings,
            health,
            created_at,
            overlap_ends_at,
            ..
        } = endpoint;
        Self {
            id: id.to_string(),
            url: settings.url,
            tenant: tenant.name().map(str::to_owned),
            event_types: settings.event_types.iter().map(ToString::to_string).collect(),
            rate_limit: settings.rate_limit.map(RateLimit::get),
            ordered: settings.ordered,
            uid: settings.uid,
            channels: settings.channels.iter().map(ToString::to_string).collect(),
            locked: settings.details.is_locked,
            overlap_ends_at: overlap_ends_at.map(Time),
            description: settings.details.description,
            metadata: settings.details.metadata,
            enabled: health.is_enabled(),
            disabled_reason: health.disabled.map(|disabled| disabled.reason.as_str()),
            disabled_at: health.disabled.map(|disabled| Time(disabled.at)),
            consecutive_failures: health.consecutive_failures,
            failing_since: health.failing_since.map(Time),
            created_at: Time(created_at),
        }
    }
}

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
    /// A `whsec_` secret that its owner has already. Without it, a new one is made.
    secret: Option<String>,
    /// Its owner's own name for it. A second endpoint with it in one tenant is a 409.
    #[schema(min_length = 1, max_length = 256)]
    uid: Option<String>,
    /// Exact types, or patterns such as `order.*`. None at all means every type.
    event_types: Option<Vec<String>>,
    /// With any, it gets only the events that share one. At most 64.
    channels: Option<Vec<String>>,
    /// Sent with every call, and never shown again.
    headers: Option<BTreeMap<String, String>>,
    /// The most calls a second, over all processes.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 100_000)]
    rate_limit: Option<Rate>,
    /// One call at a time, in the order of publication. A failing delivery holds up the later ones.
    ordered: Option<bool>,
    #[schema(max_length = 1000)]
    description: Option<String>,
    /// At most 64 names and values of your choice, of 4 KiB in all. They are never sent.
    metadata: Option<BTreeMap<String, String>>,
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
    responses(
        (status = 201, description = "The endpoint and its secret.", body = CreatedEndpoint),
        (status = 409, description = "The uid is taken, or the first request with this Idempotency-Key is still running."),
    ),
)]
pub(super) async fn create_endpoint(
    caller: Caller,
    Object(body): Object<NewEndpoint>,
) -> Result<(StatusCode, Json<CreatedEndpoint>), Problem> {
    let NewEndpoint {
        url,
        secret,
        uid,
        channels,
        tenant,
        event_types,
        headers,
        rate_limit,
        ordered,
        description,
        metadata,
    } = body;
    let fields = EndpointChange {
        url: Some(url),
        uid: Some(uid),
        channels: Some(channels),
        event_types: Some(event_types),
        headers: Some(headers),
        rate_limit: Some(rate_limit),
        ordered: Some(ordered),
        description: Some(description),
        metadata: Some(metadata),
    };
    let new = webhook_retry::NewEndpoint::from(webhook_retry::EndpointChange::from(fields));
    let new = secret.map(Secret::new).into_iter().fold(new, |new, secret| new.secret(secret));
    let (endpoint, secret) = caller.create_endpoint(tenant.as_deref(), new).await?;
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
    /// Only those that their owners have given this name.
    #[param(inline)]
    uid: Option<Uid>,
}

/// List endpoints
#[utoipa::path(
    get, path = "/webhooks", tag = "endpoints", params(Filter, Paging),
    responses((status = 200, description = "A page.", body = inline(Listing<Endpoint>))),
)]
pub(super) async fn list_endpoints(
    caller: Caller,
    ListQuery(filter, page): ListQuery<Filter>,
) -> Answer<Listing<Endpoint>> {
    let filter = EndpointFilter {
        uid: filter.uid.map(|uid| uid.0),
        ..EndpointFilter::new(tenants(filter.tenant))
    };
    Ok(Json(caller.list_endpoints(filter, page).await?.into()))
}

/// Get an endpoint
#[utoipa::path(
    get, path = "/webhooks/{id}", tag = "endpoints",
    responses((status = 200, description = "The endpoint.", body = Endpoint)),
)]
pub(super) async fn get_endpoint(caller: Caller, id: PathId) -> Answer<Endpoint> {
    Ok(Json(caller.endpoint(&id.parse(EndpointId::new)?).await?.into()))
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
    /// Replaces them all. With null or none at all, it gets the events of every channel.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Vec<String>>)]
    channels: Option<Option<Vec<String>>>,
    /// Null removes it.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    uid: Option<Option<String>>,
    /// Replaces them all. Null removes them.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    headers: Option<Option<BTreeMap<String, String>>>,
    /// The most calls a second, over all processes. Null lifts the limit.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 100_000)]
    rate_limit: Option<Option<Rate>>,
    /// One call at a time, in the order of publication. Null is the same as false.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<bool>)]
    ordered: Option<Option<bool>>,
    /// Null removes it.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>, max_length = 1000)]
    description: Option<Option<String>>,
    /// Replaces it all. Null removes it.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    metadata: Option<Option<BTreeMap<String, String>>>,
}

impl From<EndpointChange> for webhook_retry::EndpointChange {
    fn from(body: EndpointChange) -> Self {
        let mut change = Self::default();
        if let Some(url) = body.url {
            change = change.url(&url);
        }
        if let Some(types) = body.event_types {
            change = change.event_types(types.unwrap_or_default());
        }
        if let Some(names) = body.channels {
            change = change.channels(names.unwrap_or_default());
        }
        if let Some(uid) = body.uid {
            change = change.uid(uid.as_deref());
        }
        if let Some(headers) = body.headers {
            change = change.headers(headers.unwrap_or_default());
        }
        if let Some(rate) = body.rate_limit {
            change = change.rate_limit(rate.map(|Rate(limit)| limit.get()));
        }
        if let Some(is_ordered) = body.ordered {
            change = change.ordered(is_ordered.unwrap_or_default());
        }
        if let Some(text) = body.description {
            change = change.description(&text.unwrap_or_default());
        }
        if let Some(entries) = body.metadata {
            change = change.metadata(entries.unwrap_or_default());
        }
        change
    }
}

/// Whatever is wrong with it, the error gives the range.
#[derive(Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Rate(RateLimit);

impl TryFrom<serde_json::Value> for Rate {
    type Error = webhook_core::ConfigError;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        value.to_string().trim_end_matches(".0").parse().map(Self)
    }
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
        (status = 409, description = "The uid is taken, or someone else kept changing it meanwhile."),
    ),
)]
pub(super) async fn edit_endpoint(
    caller: Caller,
    id: PathId,
    Object(body): Object<EndpointChange>,
) -> Answer<Endpoint> {
    Ok(Json(caller.edit(&id.parse(EndpointId::new)?, body.into()).await?.into()))
}

/// Delete an endpoint
///
/// Its pending deliveries are skipped. Its history stays under each event until it is pruned.
#[utoipa::path(
    delete, path = "/webhooks/{id}", tag = "endpoints",
    responses((status = 204, description = "It is deleted.")),
)]
pub(super) async fn delete_endpoint(caller: Caller, id: PathId) -> Result<StatusCode, Problem> {
    caller.delete(&id.parse(EndpointId::new)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
