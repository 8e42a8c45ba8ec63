//! What every request goes through before a page sees it, and every answer after.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    X_FRAME_OPTIONS,
};
use http::request::Parts;
use http::{HeaderMap, HeaderValue};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use subtle::ConstantTimeEq;
use tokio::time::timeout;

use super::fields::Fields;
use super::problem::Problem;
use super::visit::{FORM_COOKIE, Visit};
use super::{Dashboard, Door, sign_in};
use crate::admin::access::{Access, ask};
use crate::admin::cross_site::is_cross_site_write;

/// Room for an endpoint with as many long headers as it may have.
pub(super) const MAX_FORM: usize = 256 * 1024;
const FORM_TIMEOUT: Duration = Duration::from_secs(10);

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
                      base-uri 'none'; frame-ancestors 'none'";

/// Finds out who is asking, checks their form, and turns any [`Problem`] into a page.
pub(super) async fn admit(
    State(dashboard): State<Arc<Dashboard>>,
    request: Request,
    next: Next,
) -> Response {
    let (mut request, body) = request.into_parts();
    let mut visit = Visit::begin(dashboard, &request);
    let mut response = match check(&mut visit, &request, body).await {
        Ok(()) => {
            request.extensions.insert(visit.clone());
            next.run(Request::from_parts(request, Body::empty())).await
        }
        Err(Problem::SignedOut) if visit.has_sign_in() => sign_in::redirect(&visit, &request),
        Err(problem) => problem.into_response(),
    };
    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        response = problem.page(&visit);
    }
    if !visit.cookies.values(FORM_COOKIE).any(|token| token == visit.form_token) {
        visit.cookies.set(&mut response, FORM_COOKIE, &visit.form_token, None);
    }
    response
}

async fn check(visit: &mut Visit, request: &Parts, body: Body) -> Result<(), Problem> {
    visit.access = identify(visit, request).await?;
    let is_signing_in = visit.has_sign_in() && visit.path == sign_in::PATH;
    if visit.access.is_none() && !is_signing_in {
        return Err(Problem::SignedOut);
    }
    if request.method.is_safe() {
        return Ok(());
    }
    if is_cross_site_write(request) && !is_from_proxied_host(&request.headers) {
        return Err(Problem::CrossSite);
    }
    visit.form = read_form(body).await?;
    // This covers the browsers and proxies that leave out the headers above.
    let offered = visit.form.text("form_token").as_bytes();
    if offered.ct_eq(visit.form_token.as_bytes()).into() { Ok(()) } else { Err(Problem::StaleForm) }
}

async fn identify(visit: &Visit, request: &Parts) -> Result<Option<Access>, Problem> {
    match &visit.dashboard.door {
        Door::SignIn(sessions) => Ok(sessions.is_signed_in(visit).then_some(Access::Operator)),
        Door::Application(authorizer) => {
            ask(&**authorizer, request).await.map_err(|error| Problem::unavailable(&*error))
        }
    }
}

/// Over plain HTTP a browser sends only `Origin`, and a proxy may have replaced the `Host` that
/// it should match. No other site's form can set the header that the proxy keeps it in.
fn is_from_proxied_host(headers: &HeaderMap) -> bool {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let origin = header(ORIGIN.as_str()).and_then(|origin| origin.split_once("://"));
    let host = header("x-forwarded-host").and_then(|hosts| hosts.split(',').next());
    let is_same = |((_, origin), host): ((_, &str), &str)| origin.eq_ignore_ascii_case(host.trim());
    !headers.contains_key("sec-fetch-site") && origin.zip(host).is_some_and(is_same)
}

async fn read_form(body: Body) -> Result<Fields, Problem> {
    match timeout(FORM_TIMEOUT, Limited::new(body, MAX_FORM).collect()).await {
        Ok(Ok(form)) => Ok(Fields::parse(&form.to_bytes())),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Problem::FormTooLarge),
        Ok(Err(_)) | Err(_) => Err(Problem::FormCutShort),
    }
}

/// Tells the browser to run nothing, frame nothing, guess no type and keep no copy.
pub(super) async fn protect(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (X_FRAME_OPTIONS, "DENY"),
        // With `no-referrer`, our own forms would be sent with `Origin: null`.
        (REFERRER_POLICY, "same-origin"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}
