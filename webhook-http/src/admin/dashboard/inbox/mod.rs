//! Received events: the list, and each one's own page.

mod actions;
mod bulk;
mod wording;

use askama::Template;
use axum::Router;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use bytes::Bytes;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use webhook_core::store::{EventState, InboxEntry, InboxFilter};
use webhook_core::{SourceName, Text};

use super::fields::{Fields, period};
use super::listing::Listing;
use super::problem::Problem;
use super::show::{self, Badge};
use super::visit::{Answer, Operator, Visit, render};
use crate::admin::inbox::{self, Action};

const FILTERS: &[&str] = &["state", "event_id", "source", "event_type", "tenant", "since"];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/inbox", get(list))
        .route("/inbox/replay", bulk::route(Action::Replay))
        .route("/inbox/dismiss", bulk::route(Action::Dismiss))
        .route("/inbox/{id}", get(detail))
        .route("/inbox/{id}/payload", get(download))
        .route("/inbox/{id}/replay", get(actions::ask_replay).post(actions::replay))
        .route("/inbox/{id}/dismiss", post(actions::dismiss))
        .route("/inbox/{id}/erase", get(actions::ask_erase).post(actions::erase))
}

fn read_filter(visit: &Visit, fields: &Fields) -> Result<InboxFilter, Problem> {
    let mut filter = InboxFilter::new(visit.chosen_tenants(fields)?);
    filter.state = fields.read("state", EventState::from_name)?;
    filter.event_id = fields.get("event_id").map(Text::from);
    filter.event_type = fields.get("event_type").map(Text::from);
    filter.since = fields.read("since", |name| visit.now.checked_sub(period(name)?))?;
    // A name that no source could have is searched for as one that none has.
    let searched = |name| SourceName::new(name).unwrap_or_else(|_| SourceName::from_stored(""));
    filter.source = fields.get("source").map(searched);
    Ok(filter)
}

/// The event that the path names. Only operators get here, so it may be any tenant's.
async fn find(visit: &Visit) -> Result<InboxEntry, Problem> {
    inbox::find(&*visit.dashboard.store, visit.id(str::parse)?).await?.ok_or(Problem::NotFound)
}

async fn payload(visit: &Visit) -> Result<Option<Bytes>, Problem> {
    Ok(visit.dashboard.store.event_payload(&visit.tenants()?, visit.id(str::parse)?).await?)
}

/// The provider's id for the event, or ours if it has none.
fn name_of(entry: &InboxEntry) -> String {
    let id = entry.envelope.event_id.as_ref().map(Text::as_str).filter(|id| !id.trim().is_empty());
    id.map_or_else(|| entry.envelope.key.to_string(), show::label)
}

#[derive(Template)]
#[template(path = "inbox/list.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    list: Listing<InboxEntry>,
    has_tenants: bool,
}

impl ListPage<'_> {
    /// The state whose events the buttons above the list act on.
    fn acted_on(&self) -> &str {
        self.list.filters.get("state").unwrap_or(EventState::Dead.as_str())
    }
}

async fn list(Operator(visit): Operator) -> Answer {
    let filter = read_filter(&visit, &visit.query)?;
    let read = |page| visit.dashboard.store.list_events(&filter, page);
    let list = Listing::read(&visit, FILTERS, read, |entry| entry.sequence).await?;
    let has_tenants = list.has_tenants(&visit, |entry| &entry.envelope.tenant);
    render(&ListPage { visit: &visit, list, has_tenants })
}

#[derive(Template)]
#[template(path = "inbox/detail.html")]
struct DetailPage<'a> {
    visit: &'a Visit,
    entry: InboxEntry,
    /// It is read only on request, since it may hold personal data.
    payload: Option<Bytes>,
}

impl DetailPage<'_> {
    fn size(payload: &[u8]) -> String {
        show::counted(payload.len() as u64, "byte", "bytes")
    }
}

async fn detail(Operator(visit): Operator) -> Answer {
    let entry = find(&visit).await?;
    let payload = if visit.query.get("payload").is_some() { payload(&visit).await? } else { None };
    render(&DetailPage { visit: &visit, entry, payload })
}

/// The exact bytes, as a file that no browser will interpret.
async fn download(Operator(visit): Operator) -> Answer {
    let headers = [
        (CONTENT_TYPE, "application/octet-stream"),
        (CONTENT_DISPOSITION, "attachment; filename=\"payload.bin\""),
    ];
    Ok((headers, payload(&visit).await?.ok_or(Problem::NotFound)?).into_response())
}
