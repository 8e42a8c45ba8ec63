//! Signing in with the operator's token, and out again.

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use http::request::Parts;

use super::fields::Fields;
use super::notice::Notice;
use super::problem::Problem;
use super::sessions::Sessions;
use super::site::Door;
use super::visit::{Answer, Visit, render};

pub(super) const PATH: &str = "/sign-in";
pub(super) const SIGN_OUT: &str = "/sign-out";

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
    if visit.caller.is_some() {
        return Ok(go_on(&visit, next));
    }
    render(&SignInPage { visit: &visit, next, was_wrong: false })
}

pub(super) async fn submit(visit: Visit) -> Answer {
    let (sessions, next) = (sessions(&visit)?, visit.form.text("next"));
    let Some(key) = sessions.key_of(visit.form.text("token")).await? else {
        let page = render(&SignInPage { visit: &visit, next, was_wrong: true })?;
        return Ok((StatusCode::UNAUTHORIZED, page).into_response());
    };
    let mut response = go_on(&visit, next);
    Sessions::start(key, visit.site.backend.records(), &visit.cookies, &mut response).await?;
    Ok(response)
}

pub(super) async fn sign_out(visit: Visit) -> Answer {
    let mut response = visit.finish(PATH, Notice::SignedOut)?;
    sessions(&visit)?.end(visit.site.backend.records(), &visit.cookies, &mut response).await?;
    Ok(response)
}

fn sessions(visit: &Visit) -> Result<&Sessions, Problem> {
    match &visit.site.door {
        Door::SignIn(sessions) => Ok(sessions),
        Door::Application(_) | Door::Links(_) => Err(Problem::NotFound),
    }
}

fn go_on(visit: &Visit, next: &str) -> Response {
    let (path, query) = next.split_once('?').unwrap_or((next, ""));
    let asked = visit.plain_url(path).map(|url| Fields::parse(query.as_bytes()).after(&url));
    Redirect::to(&asked.unwrap_or_else(|| visit.url("/overview"))).into_response()
}
