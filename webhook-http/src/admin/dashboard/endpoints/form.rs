//! The form that creates and edits an endpoint.

use askama::Template;
use axum::response::IntoResponse;
use http::StatusCode;
use webhook_core::{ConfigError, Endpoint, EventType, RateLimit};
use webhook_retry::{EndpointChange, EndpointField, InvalidInput};

use super::super::fields::Fields;
use super::super::notice::Notice;
use super::super::show::sentence;
use super::super::visit::{Answer, Visit, render};
use super::headers;
use super::pages::{SecretPage, find, path_of};
use crate::admin::operations::OperationError;

#[derive(Template)]
#[template(path = "endpoints/form.html")]
struct FormPage<'a> {
    visit: &'a Visit,
    /// `None` for a new one.
    endpoint: Option<&'a Endpoint>,
    saved_headers: &'a [String],
    typed: &'a Fields,
    error: Option<InvalidInput>,
}

impl FormPage<'_> {
    /// The error to show at the field of this name. The empty name stands for the whole form.
    fn error_at(&self, name: &str) -> Option<String> {
        let InvalidInput { field, cause } = self.error.as_ref()?;
        (field.map_or("", EndpointField::as_str) == name).then(|| sentence(&cause.to_string()))
    }

    fn header_lines(&self) -> String {
        headers::without_values(self.typed.text("headers"))
    }
}

/// Shows the form again, with what was typed, if the error is the typist's to fix.
fn refuse(
    visit: &Visit,
    endpoint: Option<&Endpoint>,
    saved_headers: &[String],
    error: OperationError,
) -> Answer {
    let OperationError::Invalid(error) = error else { return Err(error.into()) };
    let page = FormPage { visit, endpoint, saved_headers, typed: &visit.form, error: Some(error) };
    Ok((StatusCode::UNPROCESSABLE_ENTITY, render(&page)?).into_response())
}

pub(super) async fn blank(visit: Visit) -> Answer {
    visit.caller()?.require_sending()?;
    let typed = &visit.query.only(&["tenant"]);
    render(&FormPage { visit: &visit, endpoint: None, saved_headers: &[], typed, error: None })
}

pub(super) async fn create(visit: Visit) -> Answer {
    let caller = visit.caller()?;
    let tenant = visit.form.get("tenant").filter(|_| caller.is_operator());
    let created = async { caller.create_endpoint(tenant, change(&visit.form, &[], false)?).await };
    match created.await {
        Ok((endpoint, secret)) => render(&SecretPage {
            visit: &visit,
            heading: "Endpoint created",
            advice: "Your server needs it to check that each delivery is genuine.",
            endpoint: &endpoint,
            secret,
        }),
        Err(error) => refuse(&visit, None, &[], error),
    }
}

pub(super) async fn filled(visit: Visit) -> Answer {
    let endpoint = find(&visit).await?;
    let saved_headers = &visit.caller()?.header_names(&endpoint)?;
    let types: Vec<_> = endpoint.settings.event_types.iter().map(EventType::as_str).collect();
    let rate_limit = endpoint.settings.rate_limit.map(|limit| limit.get().to_string());
    let typed = &Fields::default()
        .with("url", &endpoint.settings.url)
        .with("description", &endpoint.settings.details.description)
        .with("event_types", &types.join("\n"))
        .with("rate_limit", &rate_limit.unwrap_or_default())
        .with("ordered", if endpoint.settings.ordered { "yes" } else { "" });
    let endpoint = Some(&endpoint);
    render(&FormPage { visit: &visit, endpoint, saved_headers, typed, error: None })
}

pub(super) async fn save(visit: Visit) -> Answer {
    let (endpoint, caller) = (find(&visit).await?, visit.caller()?);
    let saved_headers = caller.header_names(&endpoint)?;
    let change = change(&visit.form, &endpoint.settings.event_types, !saved_headers.is_empty());
    match async { caller.edit(&endpoint.id, change?).await }.await {
        Ok(_) => visit.finish(&path_of(&endpoint.id), Notice::Saved),
        Err(error) => refuse(&visit, Some(&endpoint), &saved_headers, error),
    }
}

/// All that the form sets, for a new endpoint and an edited one alike.
fn change(
    form: &Fields,
    saved_types: &[EventType],
    has_headers: bool,
) -> Result<EndpointChange, OperationError> {
    let mut change = EndpointChange::default().url(form.text("url"));
    // A browser sends the line breaks of a text area as CRLF.
    change = change.description(&form.text("description").replace("\r\n", "\n"));
    let rate_limit = form.get("rate_limit").map(str::parse::<RateLimit>).transpose();
    let rate_limit = rate_limit
        .map_err(|cause| OperationError::Invalid(EndpointField::RateLimit.invalid(cause)))?;
    change =
        change.rate_limit(rate_limit.map(RateLimit::get)).ordered(form.get("ordered").is_some());
    // A type that was saved through the API may hold a comma, and must not be split.
    if !form.text("event_types").lines().eq(saved_types.iter().map(EventType::as_str)) {
        change = change.event_types(event_types(form));
    }
    let invalid = |cause| OperationError::Invalid(EndpointField::Headers.invalid(cause));
    let typed = headers::parse(form.text("headers")).map_err(invalid)?;
    // Saved headers cannot be shown, so they go only when the form says so in as many words.
    let cause = match (form.text("saved_headers"), typed.is_empty()) {
        ("replace", true) => "type the new headers, or choose to remove them",
        ("replace", false) | ("remove", true) => return Ok(change.headers(typed)),
        (_, true) => return Ok(change),
        (_, false) if has_headers => {
            "to use the headers that you typed, choose to replace the saved ones"
        }
        (_, false) => return Ok(change.headers(typed)),
    };
    Err(invalid(ConfigError::new(cause)))
}

fn event_types(form: &Fields) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| c == ',' || c.is_whitespace();
    form.text("event_types").split(is_separator).filter(|name| !name.is_empty())
}
