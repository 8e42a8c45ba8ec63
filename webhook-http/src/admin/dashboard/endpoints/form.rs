//! The form that creates and edits an endpoint.

use askama::Template;
use axum::response::IntoResponse;
use http::StatusCode;
use webhook_core::{ConfigError, Endpoint, EventType, Secret};
use webhook_retry::{EndpointChange, NewEndpoint, SendError};

use super::super::fields::Fields;
use super::super::notice::Notice;
use super::super::show::sentence;
use super::super::visit::{Answer, Visit, render};
use super::{SecretPage, find, headers, path_of};
use crate::admin::Access;

#[derive(Template)]
#[template(path = "endpoints/form.html")]
struct FormPage<'a> {
    visit: &'a Visit,
    /// `None` for a new one.
    endpoint: Option<&'a Endpoint>,
    saved_headers: &'a [String],
    typed: &'a Fields,
    error: Option<FieldError>,
}

struct FieldError {
    /// Empty if the error is about the form as a whole.
    field: &'static str,
    message: String,
}

impl FieldError {
    /// The checks name what they refuse, which tells where to show their message.
    fn new(error: &ConfigError) -> Self {
        const SUBJECTS: [(&str, &str); 4] = [
            ("event type", "event_types"),
            ("header", "headers"),
            ("URL", "url"),
            ("tenant's name", "tenant"),
        ];
        let message = error.to_string();
        let mentioned = |&(subject, field)| Some((message.find::<&str>(subject)?, field));
        let field = SUBJECTS.iter().filter_map(mentioned).min().map_or("", |(_, field)| field);
        Self { field, message: sentence(&message) }
    }
}

impl FormPage<'_> {
    fn error_at(&self, field: &str) -> Option<&str> {
        self.error.as_ref().filter(|error| error.field == field).map(|error| &*error.message)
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
    error: SendError,
) -> Answer {
    let SendError::Invalid(error) = error else { return Err(error.into()) };
    let error = Some(FieldError::new(&error));
    let page = FormPage { visit, endpoint, saved_headers, typed: &visit.form, error };
    Ok((StatusCode::UNPROCESSABLE_ENTITY, render(&page)?).into_response())
}

pub(super) async fn blank(visit: Visit) -> Answer {
    let typed = &visit.query.only(&["tenant"]);
    render(&FormPage { visit: &visit, endpoint: None, saved_headers: &[], typed, error: None })
}

pub(super) async fn create(visit: Visit) -> Answer {
    match add(&visit).await {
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

async fn add(visit: &Visit) -> Result<(Endpoint, Secret), SendError> {
    let form = &visit.form;
    let new = NewEndpoint::new(form.text("url"))
        .event_types(event_types(form))
        .headers(headers::parse(form.text("headers"))?);
    let new = match (&visit.access, form.get("tenant")) {
        (Some(Access::Customer(own)), _) => new.tenant(own.clone()),
        (Some(Access::Operator), Some(named)) => new.tenant(named),
        (Some(Access::Operator), None) => new,
        (None, _) => return Err(SendError::NotFound),
    };
    visit.dashboard.endpoints.create(new).await
}

pub(super) async fn filled(visit: Visit) -> Answer {
    let endpoint = find(&visit).await?;
    let saved_headers = &visit.dashboard.endpoints.header_names(&endpoint)?;
    let types: Vec<_> = endpoint.settings.event_types.iter().map(EventType::as_str).collect();
    let typed = &Fields::default()
        .with("url", &endpoint.settings.url)
        .with("event_types", &types.join("\n"));
    let endpoint = Some(&endpoint);
    render(&FormPage { visit: &visit, endpoint, saved_headers, typed, error: None })
}

pub(super) async fn save(visit: Visit) -> Answer {
    let (endpoint, endpoints) = (find(&visit).await?, &visit.dashboard.endpoints);
    let saved_headers = endpoints.header_names(&endpoint)?;
    let saved = match change(&visit.form, &endpoint, !saved_headers.is_empty()) {
        Ok(change) => endpoints.update(&visit.tenants()?, &endpoint.id, change).await,
        Err(error) => Err(error.into()),
    };
    match saved {
        Ok(_) => visit.finish(&path_of(&endpoint.id), Notice::Saved),
        Err(error) => refuse(&visit, Some(&endpoint), &saved_headers, error),
    }
}

/// Saved headers cannot be shown, so they go only when the form says so in as many words.
fn change(
    form: &Fields,
    endpoint: &Endpoint,
    has_headers: bool,
) -> Result<EndpointChange, ConfigError> {
    let mut change = EndpointChange::default().url(form.text("url"));
    // A type that was saved through the API may hold a comma, and must not be split.
    let saved_types = endpoint.settings.event_types.iter().map(EventType::as_str);
    if !form.text("event_types").lines().eq(saved_types) {
        change = change.event_types(event_types(form));
    }
    let typed = headers::parse(form.text("headers"))?;
    match (form.text("saved_headers"), typed.is_empty()) {
        ("replace", true) => {
            Err(ConfigError::new("type the new headers, or choose to remove them"))
        }
        ("replace", false) | ("remove", true) => Ok(change.headers(typed)),
        (_, true) => Ok(change),
        (_, false) if has_headers => Err(ConfigError::new(
            "to use the headers that you typed, choose to replace the saved ones",
        )),
        (_, false) => Ok(change.headers(typed)),
    }
}

fn event_types(form: &Fields) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| c == ',' || c.is_whitespace();
    form.text("event_types").split(is_separator).filter(|name| !name.is_empty())
}
