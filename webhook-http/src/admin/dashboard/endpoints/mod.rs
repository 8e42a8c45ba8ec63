//! The list of endpoints, and each one's own page.

mod actions;
mod form;
mod headers;

use askama::Template;
use axum::Router;
use axum::routing::{get, post};
use webhook_core::store::{DeliveryFilter, EndpointFilter};
use webhook_core::{DisabledReason, Endpoint, EndpointId, Secret};

use super::deliveries::Deliveries;
use super::listing::Listing;
use super::problem::Problem;
use super::show::{self, Badge, counted};
use super::visit::{Answer, Visit, render};

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/endpoints", get(list))
        .route("/endpoints/new", get(form::blank).post(form::create))
        .route("/endpoints/{id}", get(detail))
        .route("/endpoints/{id}/edit", get(form::filled).post(form::save))
        .route("/endpoints/{id}/enable", post(actions::enable))
        .route("/endpoints/{id}/test", post(actions::send_test))
        .route("/endpoints/{id}/disable", get(actions::ask_disable).post(actions::disable))
        .route("/endpoints/{id}/rotate", get(actions::ask_rotate).post(actions::rotate))
        .route("/endpoints/{id}/replay", get(actions::ask_replay).post(actions::replay))
        .route("/endpoints/{id}/delete", get(actions::ask_delete).post(actions::delete))
}

/// The endpoint that the path names, if the visitor may see it.
async fn find(visit: &Visit) -> Result<Endpoint, Problem> {
    Ok(visit.dashboard.endpoints.get(&visit.tenants()?, &visit.id(EndpointId::new)?).await?)
}

fn path_of(id: &EndpointId) -> String {
    format!("/endpoints/{id}")
}

#[derive(Template)]
#[template(path = "endpoints/list.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    list: Listing<Endpoint>,
    has_tenants: bool,
}

async fn list(visit: Visit) -> Answer {
    let mut filter = EndpointFilter::new(visit.chosen_tenants(&visit.query)?);
    let state = visit.query.read("state", |state| match state {
        "active" => Some((Some(true), Some(false))),
        "failing" => Some((Some(true), Some(true))),
        "disabled" => Some((Some(false), None)),
        _ => None,
    })?;
    (filter.enabled, filter.failing) = state.unwrap_or_default();
    let read = |page| visit.dashboard.endpoints.list(&filter, page);
    let list = Listing::read(&visit, &["state", "tenant"], read, |row| row.sequence).await?;
    let has_tenants = list.has_tenants(&visit, |endpoint| &endpoint.tenant);
    render(&ListPage { visit: &visit, list, has_tenants })
}

#[derive(Template)]
#[template(path = "endpoints/detail.html")]
struct DetailPage<'a> {
    visit: &'a Visit,
    endpoint: Endpoint,
    /// `None` if the sealing keys cannot open them. The history is worth showing all the same.
    header_names: Option<Vec<String>>,
    deliveries: Deliveries,
}

impl DetailPage<'_> {
    fn why_disabled(&self) -> String {
        match self.endpoint.health.disabled.map(|disabled| disabled.reason) {
            Some(DisabledReason::TooManyFailures) => {
                format!("{} failed.", self.failures_in_a_row())
            }
            Some(DisabledReason::Gone) => "It answered 410 Gone.".to_owned(),
            _ => "Someone turned it off.".to_owned(),
        }
    }

    fn failures_in_a_row(&self) -> String {
        counted(self.endpoint.health.consecutive_failures.into(), "delivery", "deliveries in a row")
    }
}

async fn detail(visit: Visit) -> Answer {
    let endpoint = find(&visit).await?;
    let mut filter = DeliveryFilter::new(visit.tenants()?);
    filter.endpoint_id = Some(endpoint.id.clone());
    let deliveries = Deliveries::read(&visit, filter, &["state"]).await?;
    let header_names = visit.dashboard.endpoints.header_names(&endpoint).ok();
    render(&DetailPage { visit: &visit, endpoint, header_names, deliveries })
}

/// The only page that holds a secret. It is the answer to a form, so no URL leads back to it.
#[derive(Template)]
#[template(path = "endpoints/secret.html")]
struct SecretPage<'a> {
    visit: &'a Visit,
    heading: &'static str,
    advice: &'a str,
    endpoint: &'a Endpoint,
    secret: Secret,
}
