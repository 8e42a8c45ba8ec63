//! Published events: the operator's list, and each one's page with its payload and every attempt.

use std::time::Duration;

use askama::Template;
use axum::Router;
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use bytes::Bytes;
use http::HeaderValue;
use webhook_core::store::{DeliveryFilter, PublishedEntry, PublishedFilter, Tenants};
use webhook_core::{
    Attempt, Channel, Delivery, DeliveryState, EndpointId, EventId, EventType, Pattern,
};
use webhook_retry::EventDefinition;

use super::deliveries::Deliveries;
use super::fields::{Fields, time};
use super::listing::Listing;
use super::problem::Problem;
use super::show::{self, Badge};
use super::visit::{Answer, Visit, render};
use crate::admin::operations::PageRequest;

/// How long a test event's page reloads itself while it waits for the result.
const TEST_WAIT: Duration = Duration::from_secs(30);

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/events", get(list))
        .route("/events/{id}", get(detail))
        .route("/events/{id}/payload", get(download))
}

fn type_of(entry: &PublishedEntry) -> String {
    entry.event_type.as_ref().map_or("Unknown type".to_owned(), |name| show::label(name.as_str()))
}

fn doubt_about(entry: &PublishedEntry, catalogue: &[EventDefinition]) -> Option<String> {
    let pattern = Pattern::from_stored(entry.event_type.as_ref()?.as_str());
    EventDefinition::doubt_about(&pattern, catalogue)
        .map(|doubt| show::sentence(&show::visible(doubt)))
}

#[derive(Template)]
#[template(path = "events/list.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    list: Listing<PublishedEntry>,
    has_tenants: bool,
    catalogue: Vec<EventDefinition>,
}

async fn list(visit: Visit) -> Answer {
    visit.operator()?;
    let (caller, query) = (visit.caller()?, &visit.query);
    // A name that no event could have is searched for as one that none has.
    let filter = PublishedFilter {
        id: query.get("event_id").map(|id| EventId::new(id).unwrap_or(EventId::from_stored(""))),
        event_type: query
            .get("event_type")
            .map(|it| EventType::new(it).unwrap_or(EventType::from_stored(" "))),
        channel: query
            .get("channel")
            .map(|it| Channel::new(it).unwrap_or(Channel::from_stored(" "))),
        since: query.read("from", time)?,
        until: query.read("until", time)?,
        ..PublishedFilter::new(visit.chosen_tenants(query)?)
    };
    let filters = &["event_id", "event_type", "channel", "tenant", "from", "until"];
    let list = Listing::read(&visit, filters, |page| caller.list_published(filter, page)).await?;
    let has_tenants = list.has_tenants(&visit, |entry| &entry.tenant);
    render(&ListPage { visit: &visit, list, has_tenants, catalogue: caller.event_types().await? })
}

/// The event that the path names, which for an operator is of the query's tenant or the default one.
async fn find(visit: &Visit) -> Result<PublishedEntry, Problem> {
    let tenant = visit.chosen_tenants(&visit.query)?.one().cloned();
    Ok(visit.caller()?.published(tenant, visit.id(EventId::new)?).await?)
}

/// For a link that names no tenant: up to two of the events that have its id.
async fn in_any_tenant(visit: &Visit) -> Result<Vec<PublishedEntry>, Problem> {
    let filter =
        PublishedFilter { id: Some(visit.id(EventId::new)?), ..PublishedFilter::new(Tenants::All) };
    Ok(visit
        .caller()?
        .list_published(filter, PageRequest { limit: 2, cursor: None })
        .await?
        .records)
}

#[derive(Template)]
#[template(path = "events/detail.html")]
struct DetailPage<'a> {
    visit: &'a Visit,
    entry: PublishedEntry,
    payload: Option<Bytes>,
    doubt: Option<String>,
    deliveries: Deliveries,
}

impl DetailPage<'_> {
    fn unnarrowed(&self) -> String {
        self.visit.event_url(
            &self.entry.tenant,
            &self.entry.id,
            Fields::default().with("back", self.visit.back()),
        )
    }

    fn download(&self) -> String {
        let tenant = Fields::default().with("tenant", self.visit.tenant_name(&self.entry.tenant));
        tenant.after(&self.visit.url(&format!("{}/payload", self.visit.path)))
    }

    fn resend_fields(&self) -> Fields {
        Fields::default().with("event_id", self.entry.id.as_str())
    }

    fn awaits_test(&self) -> bool {
        let age = self.visit.now.duration_since(self.entry.published_at).unwrap_or_default();
        let is_awaited =
            |it: &Delivery| it.event_type.is_test() && it.state == DeliveryState::Pending;
        age < TEST_WAIT && self.deliveries.list.rows.iter().any(is_awaited)
    }

    /// An attempt of format 1 has kept nothing of its request.
    fn request(&self, attempt: &Attempt) -> Option<String> {
        let url = attempt.details.url.as_ref()?;
        let (content_type, name) = (&self.entry.content_type, type_of(&self.entry));
        let start = format!("POST {url}\ncontent-type: {content_type}\nwebhook-event-type: {name}");
        Some(show::visible(format!("{start}\n{}", lines(&attempt.details.request_headers))))
    }
}

fn lines(headers: &[(String, String)]) -> String {
    show::visible(
        Vec::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}"))).join("\n"),
    )
}

/// What the endpoint's owner can do about an answer, where that is not plain from its status.
fn advice(attempt: &Attempt) -> Option<String> {
    let location = attempt.details.response_headers.iter().find(|(name, _)| name == "location");
    Some(match (attempt.status?, location) {
        (300..=399, Some((_, to))) => format!(
            "Your server redirects to {}, and redirects are not followed. Make the final address the endpoint’s URL.",
            show::visible(to)
        ),
        (300..=399, None) => {
            "Redirects are not followed. Make the final address the endpoint’s URL.".into()
        }
        (405, _) => "Your server does not take POST at this URL.".into(),
        _ => return None,
    })
}

async fn detail(visit: Visit) -> Answer {
    let (caller, names_tenant) = (visit.caller()?, visit.query.get("tenant").is_some());
    let entry = match find(&visit).await {
        Err(Problem::NotFound) if caller.is_operator() && !names_tenant => {
            let mut found = in_any_tenant(&visit).await?;
            if let [one, _another] = &found[..] {
                let both = Fields::default().with("event_id", one.id.as_str());
                return Ok(Redirect::to(&both.after(&visit.url("/events"))).into_response());
            }
            found.pop().ok_or(Problem::NotFound)?
        }
        found => found?,
    };
    let mut filter = DeliveryFilter::new(Tenants::One(entry.tenant.clone()));
    filter.event_id = Some(entry.id.clone());
    filter.endpoint_id = visit.query.read("endpoint", |id| EndpointId::new(id).ok())?;
    let is_narrowed = filter.endpoint_id.is_some();
    let deliveries = Deliveries::read(&visit, filter, &["state", "endpoint", "tenant"]).await?;
    if is_narrowed && deliveries.list.rows.is_empty() {
        return Err(Problem::NotFound);
    }

    let doubt = doubt_about(&entry, &caller.event_types().await?).filter(|_| caller.is_operator());
    let payload = caller.payload_if_kept(&entry).await?;
    let page = DetailPage { visit: &visit, entry, payload, doubt, deliveries };
    let mut response = render(&page)?;
    if page.awaits_test() {
        response.headers_mut().insert("refresh", HeaderValue::from_static("1"));
    }
    Ok(response)
}

async fn download(visit: Visit) -> Answer {
    Ok(show::file(visit.caller()?.published_payload(&find(&visit).await?).await?))
}
