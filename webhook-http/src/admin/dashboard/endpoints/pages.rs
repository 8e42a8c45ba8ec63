//! The list of endpoints, and each one's own page.

use askama::Template;
use webhook_core::store::{DeliveryFilter, EndpointFigures, EndpointFilter, Tenants};
use webhook_core::{DisabledReason, Endpoint, EndpointId, Secret};
use webhook_retry::EventDefinition;

use super::super::chart::Charts;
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
    has_catalogue: bool,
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
    render(&ListPage {
        visit: &visit,
        list,
        has_tenants,
        has_catalogue: !caller.event_types().await?.is_empty(),
    })
}

#[derive(Template)]
#[template(path = "endpoints/detail.html")]
struct DetailPage<'a> {
    visit: &'a Visit,
    endpoint: Endpoint,
    /// `None` if the sealing keys cannot open them. The history is worth showing all the same.
    header_names: Option<Vec<String>>,
    deliveries: Deliveries,
    figures: EndpointFigures,
    charts: Charts,
    catalogue: Vec<EventDefinition>,
}

impl DetailPage<'_> {
    fn why_disabled(&self) -> String {
        match self.endpoint.health.disabled.map(|disabled| disabled.reason) {
            Some(DisabledReason::TooManyFailures) => {
                format!("{} failed.", self.failures_in_a_row())
            }
            Some(DisabledReason::Gone) => "It answered 410 Gone.".to_owned(),
            _ if self.endpoint.settings.details.is_locked => {
                "An operator turned it off, and only an operator can enable it.".to_owned()
            }
            _ => "Someone turned it off.".to_owned(),
        }
    }

    fn can_enable(&self) -> bool {
        self.visit.is_operator() || !self.endpoint.settings.details.is_locked
    }

    fn missed(&self) -> String {
        match self.figures.missed {
            1 => "1 event was missed".to_owned(),
            count => format!("{} events were missed", show::bounded(&count)),
        }
    }

    /// It is rounded down, so that one failure in thousands does not read as none.
    fn success_rate(&self) -> String {
        let percent = |rate: f64| format!("{}%", (rate * 1_000.0).floor() / 10.0);
        self.figures.success_rate().map_or("No attempts yet".to_owned(), percent)
    }

    fn latency(&self) -> Option<String> {
        let [typical, slow] =
            [self.figures.latency(50)?, self.figures.latency(95)?].map(|it| show::latency(&it));
        Some(format!("Median {typical}, 95th percentile {slow}"))
    }

    fn doubts(&self) -> Vec<String> {
        let chosen = self.endpoint.settings.event_types.iter();
        let doubts =
            chosen.filter_map(|pattern| EventDefinition::doubt_about(pattern, &self.catalogue));
        doubts.map(|doubt| show::sentence(&show::visible(doubt))).collect()
    }

    fn examples(&self) -> Vec<&str> {
        let offered = self.catalogue.iter().filter(|it| it.has_example && !it.is_archived);
        offered.map(|it| it.name.as_str()).collect()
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
    let (figures, catalogue) =
        (visit.caller()?.figures(&endpoint.id).await?, visit.caller()?.event_types().await?);
    let charts = Charts::of_calls(&visit, &figures.calls)?;
    render(&DetailPage {
        visit: &visit,
        endpoint,
        header_names,
        deliveries,
        figures,
        charts,
        catalogue,
    })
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
