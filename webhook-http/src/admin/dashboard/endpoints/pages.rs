//! The list of endpoints, and each one's own page.

use askama::Template;
use webhook_core::store::{DeliveryFilter, EndpointFilter, Tenants};
use webhook_core::{DisabledReason, Endpoint, EndpointId, Secret};

use super::super::deliveries::Deliveries;
use super::super::listing::Listing;
use super::super::problem::Problem;
use super::super::show::{self, Badge, counted};
use super::super::visit::{Answer, Visit, render};

/// The endpoint that the path names, if the visitor may see it.
pub(super) async fn find(visit: &Visit) -> Result<Endpoint, Problem> {
    Ok(visit.caller()?.endpoint(&visit.id(EndpointId::new)?).await?)
}

pub(super) fn path_of(id: &EndpointId) -> String {
    format!("/endpoints/{id}")
}

#[derive(Template)]
#[template(path = "endpoints/list.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    list: Listing<Endpoint>,
    has_tenants: bool,
}

pub(super) async fn list(visit: Visit) -> Answer {
    let mut filter = EndpointFilter::new(visit.chosen_tenants(&visit.query)?);
    let state = visit.query.read("state", |state| match state {
        "active" => Some((Some(true), Some(false))),
        "failing" => Some((Some(true), Some(true))),
        "disabled" => Some((Some(false), None)),
        _ => None,
    })?;
    (filter.enabled, filter.failing) = state.unwrap_or_default();
    let caller = visit.caller()?;
    let read = |page| caller.list_endpoints(filter, page);
    let list = Listing::read(&visit, &["state", "tenant"], read).await?;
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

pub(super) async fn detail(visit: Visit) -> Answer {
    let endpoint = find(&visit).await?;
    let mut filter = DeliveryFilter::new(Tenants::All);
    filter.endpoint_id = Some(endpoint.id.clone());
    let deliveries = Deliveries::read(&visit, filter, &["state"]).await?;
    let header_names = visit.caller()?.header_names(&endpoint).ok();
    render(&DetailPage { visit: &visit, endpoint, header_names, deliveries })
}

/// The only page that holds a secret. It is the answer to a form, so no URL leads back to it.
#[derive(Template)]
#[template(path = "endpoints/secret.html")]
pub(super) struct SecretPage<'a> {
    pub(super) visit: &'a Visit,
    pub(super) heading: &'static str,
    pub(super) advice: &'a str,
    pub(super) endpoint: &'a Endpoint,
    pub(super) secret: Secret,
}
