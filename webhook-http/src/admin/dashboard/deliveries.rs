//! Lists of deliveries.

use std::collections::BTreeMap;

use askama::Template;
use axum::Router;
use axum::routing::get;

use webhook_core::store::DeliveryFilter;
use webhook_core::{Delivery, DeliveryState, EndpointId, EventId};

use super::fields::Fields;
use super::listing::Listing;
use super::problem::Problem;
use super::search;
use super::show::{self, Badge};
use super::visit::{Answer, Visit, render};
use crate::admin::operations::OperationError;

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new().route("/deliveries", get(list))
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

    /// The page of a delivery's event, narrowed to it. `leads_back` is for the list of all deliveries.
    pub(super) fn link(&self, visit: &Visit, delivery: &Delivery, leads_back: &bool) -> String {
        let query = if *leads_back { self.list.way_back() } else { Fields::default() };
        visit.event_url(
            &delivery.tenant,
            &delivery.event_id,
            query.with("endpoint", delivery.endpoint_id.as_str()),
        )
    }

    pub(super) fn endpoint_url(&self, delivery: &Delivery) -> Option<&str> {
        self.urls.get(&delivery.endpoint_id)?.as_deref()
    }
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
