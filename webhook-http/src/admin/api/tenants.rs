//! Tenants' names, and their portal links.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use webhook_core::Tenant;
use webhook_retry::{TenantDetails, TenantProfile};

use super::body::{Object, OptionalObject};
use super::parameters::{DEFAULT_LIMIT, PathId, Query};
use super::problem::{Accepted, Answer, Problem};
use super::shapes::Listing;
use super::values::{Limit, Time};
use crate::admin::operations::{LinkTerms, Operator};

/// What is said about a tenant.
#[derive(Serialize, ToSchema)]
pub(super) struct Profile {
    tenant: String,
    /// Its id as an application of Svix's API.
    id: String,
    /// Its uid there.
    #[schema(required)]
    uid: Option<String>,
    name: String,
    metadata: BTreeMap<String, String>,
    created_at: Time,
}

impl From<TenantProfile> for Profile {
    fn from(it: TenantProfile) -> Self {
        let TenantDetails { name, uid, metadata, .. } = it.details;
        Self {
            tenant: it.tenant.to_string(),
            id: it.id,
            uid,
            name,
            metadata,
            created_at: Time(it.created_at),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// The most items on the page. The default is 50.
    #[param(inline)]
    limit: Option<Limit>,
    /// The `next_cursor` of the page before.
    #[param(pattern = "^app_[0-9a-zA-Z]{27,32}$")]
    cursor: Option<String>,
}

/// List the tenants
///
/// It has those that were named, or were given an endpoint through an API or the pages.
#[utoipa::path(
    get, path = "/tenants", tag = "tenants", params(Paging),
    responses(
        (status = 200, description = "A page.", body = inline(Listing<Profile>)),
        (status = 422, description = "No page gave this cursor."),
    ),
)]
pub(super) async fn list_tenants(
    operator: Operator,
    Query(page): Query<Paging>,
) -> Answer<Listing<Profile>> {
    let limit = page.limit.map_or(DEFAULT_LIMIT, |limit| limit.0);
    let mut found = operator.list_tenants(page.cursor.as_deref(), true, limit + 1).await?;
    let has_more = found.len() > limit;
    found.truncate(limit);
    let next_cursor = found.last().filter(|_| has_more).map(|last| last.id.clone());
    Ok(Json(Listing { items: found.into_iter().map(Profile::from).collect(), next_cursor }))
}

/// Get a tenant's name
#[utoipa::path(
    get, path = "/tenants/{tenant}", tag = "tenants",
    responses((status = 200, description = "The tenant.", body = Profile)),
)]
pub(super) async fn get_tenant(operator: Operator, tenant: PathId) -> Answer<Profile> {
    Ok(Json(operator.profile_of(&tenant.parse(Tenant::new)?).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Naming {
    /// What people call it, in at most 1,024 bytes. A portal that a link opens shows it.
    #[schema(min_length = 1, max_length = 1024)]
    name: String,
    /// At most 64 entries, of 4 KiB in all.
    metadata: Option<BTreeMap<String, String>>,
}

/// Name a tenant
#[utoipa::path(
    put, path = "/tenants/{tenant}", tag = "tenants",
    request_body = Naming,
    responses((status = 200, description = "The tenant.", body = Profile)),
)]
pub(super) async fn name_tenant(
    operator: Operator,
    tenant: PathId,
    Object(body): Object<Naming>,
) -> Answer<Profile> {
    let mut new = TenantDetails::new(body.name);
    new.metadata = body.metadata.unwrap_or_default();
    new.validate()?;
    let id = operator.enrol(&tenant.parse(Tenant::new)?).await?.id;
    let change = |old: &mut TenantDetails| {
        old.name.clone_from(&new.name);
        old.metadata.clone_from(&new.metadata);
    };
    Ok(Json(operator.describe(&id, change).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LinkRequest {
    /// 24 hours if left out.
    #[schema(minimum = 1, maximum = 2_592_000)]
    expires_in_seconds: Option<u32>,
    /// Lets its holder look, but change nothing and read no secret.
    read_only: Option<bool>,
    /// Shows its holder the event types that have one of these flags too.
    feature_flags: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Link {
    /// Opens the portal as this customer.
    url: String,
    /// This customer's bearer token in the API.
    token: String,
    expires_at: Time,
}

/// Make a portal link
#[utoipa::path(
    post, path = "/tenants/{tenant}/portal-links", tag = "tenants",
    request_body = Option<LinkRequest>,
    responses((status = 201, description = "The link. It is never shown again.", body = Link)),
)]
pub(super) async fn create_portal_link(
    operator: Operator,
    tenant: PathId,
    OptionalObject(body): OptionalObject<LinkRequest>,
) -> Accepted<Link> {
    if !operator.has_portal() {
        return Err(Problem::not_found(
            "this server knows of no portal; set `public_url` in [portal], or use `AdminApi::portal`",
        ));
    }
    let mut terms = LinkTerms::new(tenant.parse(Tenant::new)?)
        .read_only(body.read_only == Some(true))
        .feature_flags(body.feature_flags.unwrap_or_default());
    if let Some(seconds) = body.expires_in_seconds {
        terms = terms.lasting(Duration::from_secs(seconds.into()));
    }
    let link = operator.create_link(terms).await?;
    let [url, token] = [link.url, link.token].map(|secret| secret.expose().to_owned());
    Ok((StatusCode::CREATED, Json(Link { url, token, expires_at: Time(link.expires_at) })))
}

/// Revoke a tenant's portal links
#[utoipa::path(
    delete, path = "/tenants/{tenant}/portal-links", tag = "tenants",
    responses((status = 204, description = "Its links, tokens and sessions have ended, in every process.")),
)]
pub(super) async fn revoke_portal_links(
    operator: Operator,
    tenant: PathId,
) -> Result<StatusCode, Problem> {
    operator.revoke_links(&tenant.parse(Tenant::new)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
