//! Received events: the list, and each one's own page.

use std::time::SystemTime;

use askama::Template;
use bytes::Bytes;
use webhook_core::store::{EventState, InboxEntry, InboxFilter};
use webhook_core::time::to_unix_micros;
use webhook_core::{SourceName, Text};

use super::super::fields::{Fields, period, time};
use super::super::listing::Listing;
use super::super::problem::Problem;
use super::super::search;
use super::super::show::{self, Badge};
use super::super::visit::{Answer, Visit, render};

pub(super) const FILTERS: &[&str] =
    &["state", "event_id", "source", "event_type", "tenant", "since", "from", "until"];

/// A period such as the last hour reaches back from `now`.
pub(super) fn read_filter(
    visit: &Visit,
    fields: &Fields,
    now: SystemTime,
) -> Result<InboxFilter, Problem> {
    let mut filter = InboxFilter::new(visit.chosen_tenants(fields)?);
    filter.state = fields.read("state", EventState::from_name)?;
    filter.event_id = fields.get("event_id").map(Text::from);
    filter.event_type = fields.get("event_type").map(Text::from);
    let since = fields.read("since", |name| now.checked_sub(period(name)?))?;
    filter.since = since.max(fields.read("from", time)?);
    filter.until = fields.read("until", time)?;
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

/// A form's field for the time up to which its page knew what had become of the events.
pub(super) const SHOWN_AT: &str = "shown_at";

pub(super) fn shown_at(fields: Fields, time: Option<SystemTime>) -> Fields {
    fields.with(SHOWN_AT, &time.map(|time| to_unix_micros(time).to_string()).unwrap_or_default())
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
    let (operator, filter) = (visit.operator()?, read_filter(&visit, &visit.query, visit.now)?);
    let list = Listing::read(&visit, FILTERS, |page| operator.list_events(filter, page)).await?;
    if list.rows.is_empty()
        && let Some(found) = search::elsewhere(&visit).await?
    {
        return Ok(found);
    }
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
    /// Why a pending event is not running, unless it is.
    wait: Option<&'static str>,
    follow_ups: Vec<InboxEntry>,
}

impl DetailPage<'_> {
    fn shown(&self) -> Fields {
        shown_at(Fields::default(), self.entry.settled_at())
    }

    fn awaits_retry(&self) -> bool {
        self.entry.next_attempt_at > Some(self.visit.now) && !self.is_new()
    }

    /// A new event can seem to be due later, where the store's clock is ahead of this one.
    fn is_new(&self) -> bool {
        self.entry.next_attempt_at == Some(self.entry.received_at)
    }

    fn with_payload(&self) -> String {
        let query = Fields::default().with("payload", "show").with("back", self.visit.back());
        query.after(&self.visit.url(&self.visit.path))
    }

    fn size(payload: &[u8]) -> String {
        show::counted(payload.len() as u64, "byte", "bytes")
    }
}

pub(super) async fn detail(visit: Visit) -> Answer {
    let entry = find(&visit).await?;
    let payload = if visit.query.get("payload").is_some() { payload(&visit).await? } else { None };
    let wait = why_it_waits(&visit, &entry).await?;
    let follow_ups = visit.operator()?.follow_ups(&entry).await?;
    render(&DetailPage { visit: &visit, entry, payload, wait, follow_ups })
}

async fn why_it_waits(visit: &Visit, entry: &InboxEntry) -> Result<Option<&'static str>, Problem> {
    let Some(due) = entry.next_attempt_at else { return Ok(None) };
    let (operator, name) = (visit.operator()?, &entry.envelope.source);
    let source = operator.source(name).await?.report;
    let waits_for_source = name.route().is_some()
        && operator.source(&name.without_route()).await.is_ok_and(|it| it.report.state.is_paused);
    Ok(Some(if source.state.is_paused || waits_for_source {
        "Its source is paused."
    } else if source.lacks_worker() {
        "No running worker handles its source."
    } else if entry.waits_for_object {
        "Another event of the same object comes first."
    } else if due > visit.now && !entry.failures.is_empty() {
        "Its last attempt failed or was postponed, so it waits for a retry."
    } else if due > visit.now && due != entry.received_at {
        "Its handler has postponed it, at no cost of an attempt."
    } else {
        "It is due, and waits for its turn under its source's concurrency and rate limit."
    }))
}

pub(super) async fn download(visit: Visit) -> Answer {
    Ok(show::file(payload(&visit).await?.ok_or(Problem::NotFound)?))
}
