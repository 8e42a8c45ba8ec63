//! Listing, pausing and resuming sources.

use std::collections::{BTreeMap, BTreeSet};

use webhook_core::SourceName;
use webhook_core::store::{InboxFilter, Tenants};

use super::caller::Operator;
use super::cursor::Cursor;
use super::error::{OperationError, Result};
use super::paging::{PageRequest, Paged};

/// The sources that the application has named, and whether each is inline.
pub(super) type Declared = BTreeMap<SourceName, bool>;

pub(crate) struct SourceState {
    pub(crate) name: SourceName,
    pub(crate) is_paused: bool,
    pub(crate) is_inline: bool,
}

impl Operator {
    pub(crate) async fn paused_sources(&self) -> Result<Vec<SourceName>> {
        Ok(self.0.store.paused_sources().await?)
    }

    /// Those that were declared or are paused, by name. A cursor counts the ones before it.
    pub(crate) async fn list_sources(&self, page: PageRequest) -> Result<Paged<SourceState>> {
        let paused = BTreeSet::from_iter(self.paused_sources().await?);
        let names = BTreeSet::from_iter(self.0.sources.keys().chain(&paused));
        let first = page.cursor.map_or(0, |Cursor(seen)| seen.try_into().unwrap_or(usize::MAX));
        let end = first.saturating_add(page.limit);
        let next = i64::try_from(end).ok().filter(|_| end < names.len()).map(Cursor);
        let shown = names.into_iter().skip(first).take(page.limit);
        let records = shown.map(|name| self.source(name.clone(), paused.contains(name))).collect();
        Ok(Paged { records, next })
    }

    pub(crate) async fn set_paused(
        &self,
        name: SourceName,
        is_paused: bool,
    ) -> Result<SourceState> {
        let source = self.source(name, is_paused);
        if source.is_inline && is_paused {
            let cause = "the source is inline, so it has nowhere to keep events while paused";
            return Err(OperationError::Conflict(cause.into()));
        }
        // Someone who mistypes the name must not go on to deploy, believing that it is paused.
        if !self.may_exist(&source.name).await? {
            return Err(OperationError::NotFound("there is no such source"));
        }
        self.0.store.set_paused(&source.name, is_paused).await?;
        self.0.store.inbox_signal().raise();
        Ok(source)
    }

    fn source(&self, name: SourceName, is_paused: bool) -> SourceState {
        SourceState { is_inline: self.0.sources.get(&name) == Some(&true), name, is_paused }
    }

    /// Another process may serve a source that was not declared here.
    async fn may_exist(&self, name: &SourceName) -> Result<bool> {
        let mut its_events = InboxFilter::new(Tenants::All);
        its_events.source = Some(name.clone());
        Ok(self.0.sources.is_empty()
            || self.0.sources.contains_key(name)
            || self.paused_sources().await?.contains(name)
            || self.count_events(&its_events, 1).await? > 0)
    }
}
