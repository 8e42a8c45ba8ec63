//! What every request passes before its route, and the caller that comes out of it.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, COOKIE, ORIGIN, X_CONTENT_TYPE_OPTIONS,
};
use http::request::Parts;
use webhook_core::store::Tenants;
use webhook_core::{HandlerError, Tenant};

use super::body::{FORM, media_type};
use super::problem::Problem;
use super::values::TenantFilter;
use crate::admin::access::{ask, offered_token};
use crate::admin::cross_site::is_cross_site_write;
use crate::admin::{Access, Authorizer};

pub(super) async fn admit(
    State(authorizer): State<Arc<dyn Authorizer>>,
    request: Request,
    next: Next,
) -> Response {
    let (mut parts, body) = request.into_parts();
    let response = match authorize(&*authorizer, &parts).await {
        Ok(access) => {
            parts.extensions.insert(Caller(access));
            next.run(Request::from_parts(parts, body)).await
        }
        Err(problem) => problem.into_response(),
    };
    // Answers hold secrets and outside text: no cache may keep one, and no browser render one.
    let inert = [
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; frame-ancestors 'none'"),
    ];
    (inert, response).into_response()
}

async fn authorize(authorizer: &dyn Authorizer, request: &Parts) -> Result<Access, Problem> {
    let access = ask(authorizer, request).await.map_err(|cause| {
        Problem::unavailable("the caller cannot be identified just now", &HandlerError::from(cause))
    })?;
    let access = access.ok_or_else(|| {
        Problem::new(StatusCode::UNAUTHORIZED, "the request's credentials are missing or wrong")
    })?;
    if is_cross_site_write(request) {
        return Err(Problem::forbidden("a page of another origin cannot change anything here"));
    } else if is_form_of_unknown_origin(request) {
        return Err(Problem::forbidden("a form with cookies must say its origin; send JSON"));
    }
    Ok(access)
}

/// What a cross-site form looks like once an old browser or a proxy has left out its origin.
fn is_form_of_unknown_origin(request: &Parts) -> bool {
    let has = |name: &str| request.headers.contains_key(name);
    let is_form = |name: String| [FORM, "multipart/form-data", "text/plain"].contains(&&*name);
    !request.method.is_safe()
        && has(COOKIE.as_str())
        && !has(ORIGIN.as_str())
        && !has("sec-fetch-site")
        && offered_token(&request.headers).is_none()
        && media_type(&request.headers).is_some_and(is_form)
}

/// Whoever was let in.
#[derive(Clone)]
pub(super) struct Caller(Access);

impl Caller {
    /// All that the caller may see.
    pub(super) fn tenants(&self) -> Tenants {
        self.0.tenants()
    }

    /// What a list covers.
    pub(super) fn narrowed(&self, filter: Option<TenantFilter>) -> Result<Tenants, Problem> {
        match filter {
            Some(TenantFilter(tenant)) => self.permitted(tenant).map(Tenants::One),
            None => Ok(self.tenants()),
        }
    }

    /// Whom a write is for: the named tenant, or else the customer's own or the default one.
    pub(super) fn owner(&self, named: Option<&str>) -> Result<Tenant, Problem> {
        match named {
            Some(name) => self.permitted(Tenant::new(name)?),
            None => Ok(self.tenants().one().cloned().unwrap_or_default()),
        }
    }

    fn permitted(&self, tenant: Tenant) -> Result<Tenant, Problem> {
        if !self.tenants().includes(&tenant) {
            return Err(Problem::forbidden("a customer can name no tenant but their own"));
        }
        Ok(tenant)
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let caller = request.extensions.get().cloned();
        caller.ok_or_else(|| Problem::forbidden("the request was not authorised"))
    }
}

/// A caller who is no customer. It comes first among a route's arguments.
pub(super) struct Operator(pub(super) Caller);

impl<S: Sync> FromRequestParts<S> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Problem> {
        let caller = Caller::from_request_parts(request, state).await?;
        if !caller.0.is_operator() {
            return Err(Problem::forbidden("only an operator can do this"));
        }
        Ok(Self(caller))
    }
}
