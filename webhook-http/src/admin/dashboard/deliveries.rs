//! Lists of deliveries, and one event's deliveries with every attempt.

use std::collections::BTreeMap;
use std::time::Duration;

use askama::Template;
use axum::Router;
use axum::routing::get;
use http::HeaderValue;
use webhook_core::store::DeliveryFilter;
use webhook_core::{Attempt, Delivery, DeliveryState, EndpointId, EventId};

use super::fields::Fields;
use super::listing::Listing;
use super::problem::Problem;
use super::search;
use super::show::{self, Badge};
use super::visit::{Answer, Visit, render};
use crate::admin::operations::OperationError;

/// How long a test event's page reloads itself while it waits for the result.
const TEST_WAIT: Duration = Duration::from_secs(30);

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new().route("/deliveries", get(list)).route("/events/{id}", get(event))
}

/// A page of deliveries, and the URLs of those of their endpoints that still exist.
pub(super) struct Deliveries {
    pub(super) list: Listing<Delivery>,
    urls: BTreeMap<EndpointId, Option<String>>,
    pub(super) has_tenants: bool,
}

impl Deliveries {
    /// Reads those that pass the filter and are in the query's `state`.
    pub(super) async fn read(
        visit: &Visit,
        mut filter: DeliveryFilter,
        filters: &[&str],
    ) -> Result<Self, Problem> {
        filter.state = visit.query.read("state", DeliveryState::from_name)?;
        let caller = visit.caller()?;
        let list =
            Listing::read(visit, filters, |page| caller.list_deliveries(filter, page)).await?;
        let mut urls: BTreeMap<_, _> =
            list.rows.iter().map(|delivery| (delivery.endpoint_id.clone(), None)).collect();
        for (id, url) in &mut urls {
            match caller.endpoint(id).await {
                Ok(endpoint) => *url = Some(endpoint.settings.url),
                Err(OperationError::NotFound(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Self { has_tenants: list.has_tenants(visit, |delivery| &delivery.tenant), list, urls })
    }

    pub(super) fn endpoint_url(&self, delivery: &Delivery) -> Option<&str> {
        self.urls.get(&delivery.endpoint_id)?.as_deref()
    }
}

fn succeeded(attempt: &Attempt) -> bool {
    matches!(attempt.status, Some(200..=299))
}

fn is_cut(attempt: &Attempt) -> bool {
    attempt.response_body.len() >= Attempt::MAX_RESPONSE_BODY
}

#[derive(Template)]
#[template(path = "deliveries/list.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    deliveries: Deliveries,
}

async fn list(visit: Visit) -> Answer {
    let mut filter = DeliveryFilter::new(visit.chosen_tenants(&visit.query)?);
    // An id that no event could have is searched for as one that none has.
    let searched = |id| EventId::new(id).unwrap_or_else(|_| EventId::from_stored(""));
    filter.event_id = visit.query.get("event_id").map(searched);
    let deliveries = Deliveries::read(&visit, filter, &["state", "event_id", "tenant"]).await?;
    if deliveries.list.rows.is_empty()
        && let Some(found) = search::elsewhere(&visit).await?
    {
        return Ok(found);
    }
    render(&ListPage { visit: &visit, deliveries })
}

#[derive(Template)]
#[template(path = "deliveries/event.html")]
struct EventPage<'a> {
    visit: &'a Visit,
    first: &'a Delivery,
    deliveries: &'a Deliveries,
}

impl EventPage<'_> {
    /// This event's deliveries to every endpoint. Another tenant's event may have the same id.
    fn unnarrowed(&self) -> String {
        let tenant = Fields::default().with("tenant", self.visit.tenant_name(&self.first.tenant));
        tenant.with("back", self.visit.back()).after(&self.visit.url(&self.visit.path))
    }

    fn awaits_test(&self) -> bool {
        let Delivery { event_type, state, published_at, .. } = self.first;
        let age = self.visit.now.duration_since(*published_at).unwrap_or_default();
        event_type.is_test() && *state == DeliveryState::Pending && age < TEST_WAIT
    }
}

async fn event(visit: Visit) -> Answer {
    let mut filter = DeliveryFilter::new(visit.chosen_tenants(&visit.query)?);
    filter.event_id = Some(visit.id(EventId::new)?);
    filter.endpoint_id = visit.query.read("endpoint", |id| EndpointId::new(id).ok())?;
    let deliveries = Deliveries::read(&visit, filter, &["state", "endpoint", "tenant"]).await?;
    let first = deliveries.list.rows.first().ok_or(Problem::NotFound)?;
    let page = EventPage { visit: &visit, first, deliveries: &deliveries };
    let mut response = render(&page)?;
    if page.awaits_test() {
        response.headers_mut().insert("refresh", HeaderValue::from_static("1"));
    }
    Ok(response)
}
