//! What every request goes through before a page sees it, and every answer after.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::HeaderValue;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS,
    X_FRAME_OPTIONS,
};
use http::request::Parts;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use subtle::ConstantTimeEq;
use tokio::time::timeout;
use webhook_core::Key;

use super::fields::Fields;
use super::problem::Problem;
use super::site::{Door, Site};
use super::visit::{Answer, FORM_COOKIE, Visit, render};
use super::{links, notice, sign_in};
use crate::admin::access::{Access, ask};
use crate::admin::cross_site::{Provenance, provenance};
use crate::admin::operations::{Intent, OPENING_PATH};

/// Room for an endpoint with as many long headers as it may have.
const MAX_FORM: usize = 256 * 1024;
const FORM_TIMEOUT: Duration = Duration::from_secs(10);

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
                      base-uri 'none'";

/// The last segments of the pages that only offer a change.
const FORM_PAGES: [&str; 6] = ["new", "edit", "disable", "rotate", "replay", "delete"];

/// Finds out who is asking, checks their form, and turns any [`Problem`] into a page.
pub(super) async fn admit(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (request, body) = request.into_parts();
    let mut visit = Visit::begin(site, &request);
    if visit.site.portal_address().is_some() && visit.path == OPENING_PATH {
        return links::open(&visit);
    }
    let mut response = match check(&mut visit, &request, body).await {
        Ok(()) => run(visit.clone(), request, next).await.into_response(),
        Err(Problem::SignedOut) if visit.has_sign_in() => sign_in::redirect(&visit, &request),
        Err(problem) => problem.into_response(),
    };
    if visit.notice.is_some() && response.status().is_success() {
        visit.cookies.remove(&mut response, notice::COOKIE);
    }
    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        response = problem_page(&problem, &visit);
    }
    if !visit.cookies.values(FORM_COOKIE).any(|token| token == visit.form_token) {
        visit.cookies.set(&mut response, FORM_COOKIE, &visit.form_token, None);
    }
    response
}

/// Runs the page. A form acts once, however often it is sent with the key that its page gave it.
async fn run(visit: Visit, mut request: Parts, next: Next) -> Answer {
    let is_door = [sign_in::PATH, sign_in::SIGN_OUT].contains(&&*visit.path);
    let caller = visit.caller.clone().filter(|_| !is_door && visit.form.get("form_key").is_some());
    // The fields are part of the key, so a form that is changed and sent again is another form.
    let (route, key) = (visit.url(&visit.path), Key::custom([visit.form.encoded()]));
    let proceed = move |visit: Visit| {
        request.extensions.insert(visit);
        next.run(Request::from_parts(request, Body::empty()))
    };
    let Some(caller) = caller else { return Ok(proceed(visit).await) };
    let work = move |caller| proceed(Visit { caller: Some(caller), ..visit });
    Ok(caller.once((&route, key.as_bytes()), key, work).await?)
}

async fn check(visit: &mut Visit, request: &Parts, body: Body) -> Result<(), Problem> {
    visit.caller = identify(visit, request).await?.map(|access| visit.site.backend.caller(access));
    let is_signing_in = visit.has_sign_in() && visit.path == sign_in::PATH;
    if visit.caller.is_none() && !is_signing_in {
        return Err(Problem::SignedOut);
    }
    if let Some(caller) = &visit.caller {
        caller.allow(Intent::Read)?;
        let offers_change = visit.path.starts_with("/endpoints/")
            && visit.path.rsplit('/').next().is_some_and(|last| FORM_PAGES.contains(&last));
        if (offers_change || !request.method.is_safe()) && !visit.may_change() {
            return Err(Problem::ReadOnly);
        }
    }
    if request.method.is_safe() {
        return Ok(());
    }
    if provenance(request) == Provenance::OtherOrigin {
        return Err(Problem::CrossSite);
    }
    visit.form = read_form(body).await?;
    // Another site cannot read the token, so this stops its forms even where they name no origin.
    let offered = visit.form.text("form_token").as_bytes();
    if !bool::from(offered.ct_eq(visit.form_token.as_bytes())) {
        return Err(Problem::StaleForm);
    }
    match visit.form.get("form_account") {
        Some(opener) if !is_signing_in && opener != visit.account_digest() => {
            Err(Problem::OtherAccount)
        }
        _ => Ok(()),
    }
}

async fn identify(visit: &Visit, request: &Parts) -> Result<Option<Access>, Problem> {
    match &visit.site.door {
        Door::SignIn(sessions) => {
            let is_signed_in = sessions.is_signed_in(visit.site.backend.records(), &visit.cookies);
            Ok(is_signed_in.await?.then_some(Access::Operator))
        }
        Door::Links(_) => links::identify(visit).await?.map(Some).ok_or(Problem::DeadLink),
        Door::Application(authorizer) => {
            ask(&**authorizer, request).await.map_err(|error| Problem::unavailable(&*error))
        }
    }
}

async fn read_form(body: Body) -> Result<Fields, Problem> {
    match timeout(FORM_TIMEOUT, Limited::new(body, MAX_FORM).collect()).await {
        Ok(Ok(form)) => Ok(Fields::parse(&form.to_bytes())),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Problem::FormTooLarge(MAX_FORM)),
        Ok(Err(_)) | Err(_) => Err(Problem::FormCutShort),
    }
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    visit: &'a Visit,
    status: u16,
    heading: &'static str,
    advice: String,
}

fn problem_page(problem: &Problem, visit: &Visit) -> Response {
    let ((status, heading), advice) = (problem.headline(), problem.advice(visit.is_operator()));
    let page = ProblemPage { visit, status: status.as_u16(), heading, advice };
    let retry = matches!(problem, Problem::Unavailable).then_some([(RETRY_AFTER, "5")]);
    (status, retry, render(&page)).into_response()
}

/// Who may frame the pages, as the headers say it.
#[derive(Clone)]
pub(super) struct Policy {
    text: HeaderValue,
    has_frames: bool,
}

impl Policy {
    pub(super) fn framed_by(origins: &[String]) -> Self {
        let sources = if origins.is_empty() { "'none'".to_owned() } else { origins.join(" ") };
        match format!("{POLICY}; frame-ancestors {sources}").try_into() {
            Ok(text) => Self { text, has_frames: !origins.is_empty() },
            Err(_) => Self { text: HeaderValue::from_static(POLICY), has_frames: false },
        }
    }
}

/// Tells the browser to run nothing, allow no other frames, guess no type and keep no copy.
pub(super) async fn protect(State(policy): State<Policy>, mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    // With `no-referrer`, our own forms would be sent with `Origin: null`.
    headers.entry(REFERRER_POLICY).or_insert(HeaderValue::from_static("same-origin"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(CONTENT_SECURITY_POLICY, policy.text);
    if !policy.has_frames {
        headers.insert(X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    }
    response
}
