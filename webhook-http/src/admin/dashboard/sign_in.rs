//! Signing in with the operator's token, and the sessions that follow.

use std::time::Duration;

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use hmac::{Hmac, KeyInit, Mac};
use http::StatusCode;
use http::request::Parts;
use sha2::Sha256;
use webhook_core::time::to_unix_micros;
use webhook_core::{Secret, SecretError};

use super::Door;
use super::fields::Fields;
use super::notice::Notice;
use super::problem::Problem;
use super::visit::{Answer, Visit, render};
use crate::admin::BearerToken;

pub(super) const PATH: &str = "/sign-in";
const COOKIE: &str = "webhook_session";
const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
/// Keeps these MACs apart from any other use of the token.
const PURPOSE: &str = "webhook-kit/dashboard-session/1\n";

/// A session is its end and a MAC of that under the token, so no process needs to remember it.
pub(super) struct Sessions {
    token: BearerToken,
    keyed: Hmac<Sha256>,
}

impl Sessions {
    pub(super) fn new(token: &Secret) -> Result<Self, SecretError> {
        let keyed = Hmac::new_from_slice(token.expose().trim().as_bytes())
            .map_err(|_| SecretError::new("the token cannot be used as a key"))?;
        Ok(Self { token: BearerToken::new(token)?, keyed })
    }

    pub(super) fn is_signed_in(&self, visit: &Visit) -> bool {
        let mut ends = visit.cookies.values(COOKIE).filter_map(|session| self.end_of(session));
        ends.any(|end| to_unix_micros(visit.now) < end)
    }

    fn start(&self, visit: &Visit) -> String {
        let end = to_unix_micros(visit.now + LIFETIME).to_string();
        format!("{end}.{}", hex::encode(self.mac(&end).finalize().into_bytes()))
    }

    fn end_of(&self, session: &str) -> Option<i64> {
        let (end, mac) = session.split_once('.')?;
        self.mac(end).verify_slice(&hex::decode(mac).ok()?).ok()?;
        end.parse().ok()
    }

    fn mac(&self, end: &str) -> Hmac<Sha256> {
        self.keyed.clone().chain_update(PURPOSE).chain_update(end)
    }
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    visit: &'a Visit,
    next: &'a str,
    was_wrong: bool,
}

/// Sends a stranger to the sign-in page, which then returns them to the page that they asked for.
pub(super) fn redirect(visit: &Visit, request: &Parts) -> Response {
    let can_return = request.method.is_safe() && visit.path != "/";
    let next = if can_return { visit.query.after(&visit.path) } else { String::new() };
    Redirect::to(&Fields::default().with("next", &next).after(&visit.url(PATH))).into_response()
}

pub(super) async fn ask(visit: Visit) -> Answer {
    sessions(&visit)?;
    let next = visit.query.text("next");
    if visit.access.is_some() {
        return Ok(go_on(&visit, next));
    }
    render(&SignInPage { visit: &visit, next, was_wrong: false })
}

pub(super) async fn submit(visit: Visit) -> Answer {
    let (sessions, next) = (sessions(&visit)?, visit.form.text("next"));
    if !sessions.token.matches(visit.form.text("token")) {
        tracing::warn!("someone tried to sign in to the dashboard with a wrong token");
        let page = render(&SignInPage { visit: &visit, next, was_wrong: true })?;
        return Ok((StatusCode::UNAUTHORIZED, page).into_response());
    }
    let mut response = go_on(&visit, next);
    visit.cookies.set(&mut response, COOKIE, &sessions.start(&visit), Some(LIFETIME));
    Ok(response)
}

pub(super) async fn sign_out(visit: Visit) -> Answer {
    sessions(&visit)?;
    let mut response = visit.finish(PATH, Notice::SignedOut)?;
    visit.cookies.set(&mut response, COOKIE, "", Some(Duration::ZERO));
    Ok(response)
}

fn sessions(visit: &Visit) -> Result<&Sessions, Problem> {
    match &visit.dashboard.door {
        Door::SignIn(sessions) => Ok(sessions),
        Door::Application(_) => Err(Problem::NotFound),
    }
}

fn go_on(visit: &Visit, next: &str) -> Response {
    let (path, query) = next.split_once('?').unwrap_or((next, ""));
    let asked = visit.plain_url(path).map(|url| Fields::parse(query.as_bytes()).after(&url));
    Redirect::to(&asked.unwrap_or_else(|| visit.url("/overview"))).into_response()
}
