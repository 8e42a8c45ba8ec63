//! What every request passes before its route, and the caller that comes out of it.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, COOKIE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderName, Method, StatusCode};
use webhook_core::HandlerError;

use super::body::{FORM, media_type};
use super::idempotency;
use super::problem::Problem;
use crate::admin::access::{Access, Authorizer, ask, offered_token};
use crate::admin::cross_site::{Provenance, provenance};
use crate::admin::operations::{Backend, Caller, Intent, Operator};

pub(crate) type Gate = (Arc<dyn Authorizer>, Backend);

/// Answers hold secrets and outside text: no cache may keep one, and no browser render one.
pub(crate) const INERT: [(HeaderName, &str); 3] = [
    (CACHE_CONTROL, "no-store"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; frame-ancestors 'none'"),
];

pub(super) async fn admit(State(gate): State<Gate>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    let response = match identify(&gate, &parts, parts.uri.path() == "/events").await {
        Ok(caller) => {
            idempotency::run(caller, Request::from_parts(parts, body), next).await.into_response()
        }
        Err(problem) => problem.into_response(),
    };
    (INERT, response).into_response()
}

/// Who makes the request, if their scope allows its method. `publishes` says whether a POST to its
/// path publishes an event.
pub(crate) async fn identify(
    gate: &Gate,
    request: &Parts,
    publishes: bool,
) -> Result<Caller, Problem> {
    let caller = gate.1.caller(authorize(gate, request).await?);
    caller.allow(match &request.method {
        method if method.is_safe() => Intent::Read,
        &Method::POST if publishes => Intent::Publish,
        _ => Intent::Change,
    })?;
    Ok(caller)
}

async fn authorize((authorizer, backend): &Gate, request: &Parts) -> Result<Access, Problem> {
    let access =
        match backend.access_by_token(offered_token(&request.headers).unwrap_or_default()).await {
            Ok(None) => ask(&**authorizer, request).await,
            linked => linked.map_err(Into::into),
        };
    let access = access.map_err(|cause| {
        Problem::unavailable("the caller cannot be identified just now", &HandlerError::from(cause))
    })?;
    let access = access.ok_or_else(|| {
        Problem::new(StatusCode::UNAUTHORIZED, "the request's credentials are missing or wrong")
    })?;
    match provenance(request) {
        Provenance::OtherOrigin | Provenance::Proxied => {
            Err(Problem::forbidden("a page of another origin cannot change anything here"))
        }
        Provenance::Unknown if is_form_with_cookies(request) => {
            Err(Problem::forbidden("a form with cookies must say its origin; send JSON"))
        }
        Provenance::Trusted | Provenance::Unknown => Ok(access),
    }
}

/// These are the only media types that another site's page can send without asking through CORS.
fn is_form_with_cookies(request: &Parts) -> bool {
    let is_form = |name: String| [FORM, "multipart/form-data", "text/plain"].contains(&&*name);
    request.headers.contains_key(COOKIE) && media_type(&request.headers).is_some_and(is_form)
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let caller = request.extensions.get().cloned();
        caller.ok_or_else(|| Problem::forbidden("the request was not authorised"))
    }
}

/// It comes first among a route's arguments, so that a customer is refused before all else.
impl<S: Sync> FromRequestParts<S> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Problem> {
        Ok(Caller::from_request_parts(request, state).await?.operator()?)
    }
}
