//! Listing, pausing and resuming sources.

use std::time::{Duration, SystemTime};

use webhook_core::store::{EventState, Hazard, InboxFilter, Page, Tenants};
use webhook_core::{Failure, SourceName};
use webhook_retry::SourceReport;

use super::caller::Operator;
use super::cursor::Cursor;
use super::error::{OperationError, Result};
use super::paging::{PageRequest, Paged};
use super::troubles::{self, Trouble};

/// Counting stops here, which bounds the cost of a page.
pub(crate) const MOST_COUNTED: u64 = 10_000;

/// How many failing sources get their latest error looked up in one call.
const MOST_ERRORS: usize = 10;

/// A failure is dated by the store's clock, and then counted by its process's.
const CLOCK_SLACK: Duration = Duration::from_mins(1);

const NO_SUCH_SOURCE: OperationError = OperationError::NotFound("there is no such source");

pub(crate) struct SourceView {
    pub(crate) report: SourceReport,
    /// The gravest come first.
    pub(crate) troubles: Vec<Trouble>,
}

impl Operator {
    /// What the store sees amiss in its own set-up.
    pub(crate) async fn hazards(&self) -> Result<Vec<Hazard>> {
        Ok(self.backend.store.hazards().await?)
    }

    /// Every source, by name.
    pub(crate) async fn sources(&self) -> Result<Vec<SourceView>> {
        self.chosen_sources(|all| all).await
    }

    /// A cursor counts the sources before it.
    pub(crate) async fn list_sources(&self, page: PageRequest) -> Result<Paged<SourceView>> {
        let first = page.cursor.map_or(0, |Cursor(seen)| seen.try_into().unwrap_or(usize::MAX));
        let (end, mut next) = (first.saturating_add(page.limit), None);
        let choose = |all: Vec<_>| {
            next = i64::try_from(end).ok().filter(|_| end < all.len()).map(Cursor);
            all.into_iter().skip(first).take(page.limit).collect()
        };
        Ok(Paged { records: self.chosen_sources(choose).await?, next })
    }

    /// One that nothing is known of is idle, unless its name is probably mistyped.
    pub(crate) async fn source(&self, name: &SourceName) -> Result<SourceView> {
        let mut knows_receivers = false;
        let choose = |mut all: Vec<SourceReport>| {
            knows_receivers = all.iter().any(SourceReport::is_received);
            all.retain(|report| report.state.name == *name);
            all
        };
        if let Some(found) = self.chosen_sources(choose).await?.pop() {
            return Ok(found);
        }
        if knows_receivers && self.count_events(&events_of(name), 1).await? == 0 {
            return Err(NO_SUCH_SOURCE);
        }
        Ok(SourceView { report: SourceReport::idle(name.clone()), troubles: Vec::new() })
    }

    /// Someone who mistypes the name gets an error, and does not go on to deploy in the belief that
    /// the source is paused.
    pub(crate) async fn set_paused(
        &self,
        name: &SourceName,
        is_paused: bool,
    ) -> Result<SourceView> {
        if name.as_str() == SourceName::UNKNOWN {
            return Err(NO_SUCH_SOURCE);
        }
        let mut report = self.source(name).await?.report;
        if report.is_inline() && is_paused {
            let cause = "the source is inline, so it has nowhere to keep events while paused";
            return Err(OperationError::Conflict(cause.into()));
        }
        self.backend.store.set_paused(name, is_paused).await?;
        self.backend.store.inbox_signal().raise();
        report.state.is_paused = is_paused;
        Ok(SourceView { troubles: troubles::of(&report, None, self.now().await?), report })
    }

    async fn chosen_sources(
        &self,
        choose: impl FnOnce(Vec<SourceReport>) -> Vec<SourceReport>,
    ) -> Result<Vec<SourceView>> {
        let (now, mut views, mut lookups) = (self.now().await?, Vec::new(), 0..MOST_ERRORS);
        for report in choose(SourceReport::read_all(&*self.backend.store, MOST_COUNTED, now).await?)
        {
            let error = match troubles::is_failing(&report) && lookups.next().is_some() {
                true => self.latest_error(&report, now).await?,
                false => None,
            };
            views.push(SourceView {
                troubles: troubles::of(&report, error.as_deref(), now),
                report,
            });
        }
        Ok(views)
    }

    /// It is read from an event, and not kept with the source, so that erasure reaches it.
    async fn latest_error(&self, report: &SourceReport, now: SystemTime) -> Result<Option<String>> {
        let state = match report.state.retrying {
            // The search would step over the whole backlog.
            1.. if report.state.pending >= MOST_COUNTED => return Ok(None),
            1.. => EventState::Pending,
            0 => EventState::Dead,
        };
        let filter = InboxFilter {
            state: Some(state),
            settled_by: Some(now),
            ..events_of(&report.state.name)
        };
        let entry = self.backend.store.list_events(&filter, Page::first(1)).await?.pop();
        // An event that died before the present failures began says nothing about them.
        let since = report.health.failures.filter(|_| state == EventState::Dead).map(|it| it.since);
        let is_current =
            |failure: &Failure| since.is_none_or(|since| since < failure.at + CLOCK_SLACK);
        Ok(entry
            .and_then(|mut entry| entry.failures.pop())
            .filter(is_current)
            .map(|failure| failure.error))
    }
}

fn events_of(source: &SourceName) -> InboxFilter {
    InboxFilter { source: Some(source.clone()), ..InboxFilter::new(Tenants::All) }
}
