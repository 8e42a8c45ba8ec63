//! The form that creates and edits an endpoint.

use askama::Template;
use axum::response::IntoResponse;
use http::StatusCode;
use webhook_core::{Channel, ConfigError, Endpoint, Pattern, RateLimit, Secret};
use webhook_retry::{EndpointChange, EndpointField, EventDefinition, InvalidInput, NewEndpoint};

use super::super::fields::Fields;
use super::super::notice::Notice;
use super::super::problem::Problem;
use super::super::show::{self, sentence};
use super::super::visit::{Answer, Visit, render};
use super::pages::{SecretPage, find, path_of};
use super::{headers, subscription};
use crate::admin::operations::OperationError;

#[derive(Template)]
#[template(path = "endpoints/form.html")]
struct FormPage<'a> {
    visit: &'a Visit,
    /// `None` for a new one.
    endpoint: Option<&'a Endpoint>,
    saved_headers: Vec<String>,
    catalogue: Vec<EventDefinition>,
    typed: Fields,
    error: Option<InvalidInput>,
}

impl<'a> FormPage<'a> {
    /// The form with what the visitor has sent, if anything.
    async fn new(visit: &'a Visit, endpoint: Option<&'a Endpoint>) -> Result<Self, Problem> {
        let caller = visit.caller()?;
        let saved_headers =
            endpoint.map(|it| caller.header_names(it)).transpose()?.unwrap_or_default();
        let mut catalogue = caller.event_types().await?;
        catalogue.retain(|it| !it.is_archived);
        Ok(Self {
            visit,
            endpoint,
            saved_headers,
            catalogue,
            typed: visit.form.clone(),
            error: None,
        })
    }

    /// The error to show at the field of this name. The empty name stands for the whole form.
    fn error_at(&self, name: &str) -> Option<String> {
        let InvalidInput { field, cause, .. } = self.error.as_ref()?;
        (field.map_or("", EndpointField::as_str) == name)
            .then(|| sentence(&show::visible(cause.to_string())))
    }

    fn is_ticked(&self, name: &str) -> bool {
        self.typed.all(subscription::TICKED).any(|ticked| ticked == name)
    }

    /// Shows the form again, with what was typed, if the error is the typist's to fix.
    fn refuse(self, error: OperationError) -> Answer {
        let (status, error) = match error {
            OperationError::Invalid(input) => (StatusCode::UNPROCESSABLE_ENTITY, input),
            OperationError::UidTaken(cause) => {
                (StatusCode::CONFLICT, EndpointField::Uid.invalid(ConfigError::new(cause)))
            }
            OperationError::Conflict(cause) => {
                (StatusCode::CONFLICT, ConfigError::new(cause).into())
            }
            other => return Err(other.into()),
        };
        Ok((status, render(&Self { error: Some(error), ..self })?).into_response())
    }
}

fn revision_of(endpoint: &Endpoint) -> String {
    hex::encode(endpoint.settings.revision.as_bytes())
}

pub(super) async fn blank(visit: Visit) -> Answer {
    render(&FormPage { typed: visit.query.only(&["tenant"]), ..FormPage::new(&visit, None).await? })
}

pub(super) async fn create(visit: Visit) -> Answer {
    let (caller, form) = (visit.caller()?, &visit.form);
    let tenant = form.get("tenant").filter(|_| caller.is_operator());
    let created = async {
        let new = NewEndpoint::from(change(form, &[], false)?);
        let new = form.get("secret").map(Secret::new).into_iter().fold(new, NewEndpoint::secret);
        caller.create_endpoint(tenant, new).await
    };
    match created.await {
        Ok((endpoint, secret)) => render(&SecretPage {
            visit: &visit,
            heading: "Endpoint created",
            advice: "Your server needs it to check that each delivery is genuine.",
            endpoint: &endpoint,
            secret,
        }),
        Err(error) => FormPage::new(&visit, None).await?.refuse(error),
    }
}

pub(super) async fn filled(visit: Visit) -> Answer {
    let endpoint = find(&visit).await?;
    let (page, settings) = (FormPage::new(&visit, Some(&endpoint)).await?, &endpoint.settings);
    let rate_limit = settings.rate_limit.map(|limit| limit.get().to_string());
    let typed = subscription::fill(Fields::default(), &settings.event_types, &page.catalogue)
        .with("revision", &revision_of(&endpoint))
        .with("url", &settings.url)
        .with("description", &settings.details.description)
        .with("channels", &Vec::from_iter(settings.channels.iter().map(Channel::as_str)).join(", "))
        .with("uid", settings.uid.as_deref().unwrap_or_default())
        .with("rate_limit", &rate_limit.unwrap_or_default())
        .with("ordered", if settings.ordered { "yes" } else { "" });
    render(&FormPage { typed, ..page })
}

pub(super) async fn save(visit: Visit) -> Answer {
    let (endpoint, caller) = (find(&visit).await?, visit.caller()?);
    let (mut page, settings) = (FormPage::new(&visit, Some(&endpoint)).await?, &endpoint.settings);
    if visit.form.get("revision").is_some_and(|opened| opened != revision_of(&endpoint)) {
        // Now that the visitor knows, sending the form again replaces the other change.
        page.typed = page.typed.with("revision", &revision_of(&endpoint));
        return page.refuse(OperationError::Conflict(format!(
            "nothing was saved, because the endpoint has been changed since you opened this form. Its \
             URL is now {}. Cancel to see the change, or save again to replace it",
            settings.url
        )));
    }
    let change = change(&visit.form, &settings.event_types, !page.saved_headers.is_empty());
    match async { caller.edit(&endpoint.id, change?.if_revision(settings.revision)).await }.await {
        Ok(_) => visit.finish(&path_of(&endpoint.id), Notice::Saved),
        Err(error) => page.refuse(error),
    }
}

/// All that the form sets, for a new endpoint and an edited one alike.
fn change(
    form: &Fields,
    saved_types: &[Pattern],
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
    let types = subscription::read(form, saved_types)
        .map_err(|cause| OperationError::Invalid(EndpointField::EventTypes.invalid(cause)))?;
    change = change.event_types(types).channels(subscription::words(form.text("channels")));
    change = change.uid(form.get("uid"));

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
