//! What every request passes before its route, and the caller that comes out of it.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, COOKIE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use webhook_core::HandlerError;

use super::body::{FORM, media_type};
use super::idempotency;
use super::problem::Problem;
use crate::admin::access::{Access, Authorizer, ask};
use crate::admin::cross_site::{Provenance, provenance};
use crate::admin::operations::{Backend, Caller, Operator};

pub(super) type Gate = (Arc<dyn Authorizer>, Backend);

pub(super) async fn admit(
    State((authorizer, backend)): State<Gate>,
    request: Request,
    next: Next,
) -> Response {
    let (parts, body) = request.into_parts();
    let response = match authorize(&*authorizer, &parts).await {
        Ok(access) => {
            idempotency::run(backend.caller(access), Request::from_parts(parts, body), next)
                .await
                .into_response()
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
