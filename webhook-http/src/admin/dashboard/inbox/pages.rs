//! Received events: the list, and each one's own page.

use askama::Template;
use axum::response::IntoResponse;
use bytes::Bytes;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use webhook_core::store::{EventState, InboxEntry, InboxFilter};
use webhook_core::{SourceName, Text};

use super::super::fields::{Fields, period};
use super::super::listing::Listing;
use super::super::problem::Problem;
use super::super::show::{self, Badge};
use super::super::visit::{Answer, Visit, render};

pub(super) const FILTERS: &[&str] =
    &["state", "event_id", "source", "event_type", "tenant", "since"];

pub(super) fn read_filter(visit: &Visit, fields: &Fields) -> Result<InboxFilter, Problem> {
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

/// The event that the path names.
pub(super) async fn find(visit: &Visit) -> Result<InboxEntry, Problem> {
    Ok(visit.operator()?.event(visit.id(str::parse)?).await?)
}

async fn payload(visit: &Visit) -> Result<Option<Bytes>, Problem> {
    Ok(visit.operator()?.payload(visit.id(str::parse)?).await?)
}

/// The provider's id for the event, or ours if it has none.
pub(super) fn name_of(entry: &InboxEntry) -> String {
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

pub(super) async fn list(visit: Visit) -> Answer {
    let (operator, filter) = (visit.operator()?, read_filter(&visit, &visit.query)?);
    let list = Listing::read(&visit, FILTERS, |page| operator.list_events(filter, page)).await?;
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

pub(super) async fn detail(visit: Visit) -> Answer {
    let entry = find(&visit).await?;
    let payload = if visit.query.get("payload").is_some() { payload(&visit).await? } else { None };
    render(&DetailPage { visit: &visit, entry, payload })
}

/// The exact bytes, as a file that no browser will interpret.
pub(super) async fn download(visit: Visit) -> Answer {
    let headers = [
        (CONTENT_TYPE, "application/octet-stream"),
        (CONTENT_DISPOSITION, "attachment; filename=\"payload.bin\""),
    ];
    Ok((headers, payload(&visit).await?.ok_or(Problem::NotFound)?).into_response())
}
