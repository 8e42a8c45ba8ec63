//! The writes are functions in the store's schema: see `functions`. They take one array for each
//! column, sorted so that every transaction locks rows in the same order.

mod accept;
mod floors;
mod history;
mod lease;
mod rows;
mod settle;
mod sources;

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use webhook_core::store::{
    Accepted, Due, DueSource, Fenced, Inbox, InboxEntry, InboxFilter, Lease, LeaseRequest,
    LeasedEvent, Page, Settlement, Signal, SourceState, StoreError, Subject, Summary, Tally,
    Tenants, Token,
};
use webhook_core::{Arrival, Bytes, Key, SourceName};

pub(crate) use self::accept::{accept_in, accept_on};
pub(crate) use self::floors::Floors;
pub(crate) use self::history::{next_part, next_sequence};
use crate::{PostgresStore, statistics};

#[async_trait]
impl Inbox for PostgresStore {
    async fn accept(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError> {
        accept::accept(self, arrivals).await
    }

    async fn due_sources(&self) -> Result<Due<DueSource>, StoreError> {
        sources::due(self).await
    }

    async fn set_paused(&self, source: &SourceName, is_paused: bool) -> Result<(), StoreError> {
        sources::set_paused(self, source, is_paused).await
    }

    async fn source_states(&self, up_to: u64) -> Result<Vec<SourceState>, StoreError> {
        sources::states(self, up_to).await
    }

    async fn lease_events(&self, request: &LeaseRequest) -> Result<Vec<LeasedEvent>, StoreError> {
        lease::lease(self, request).await
    }

    async fn extend_events(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        self.extend_leases(&self.shared.inbox, settle::EXTEND, leases, duration).await
    }

    async fn settle_events(&self, settlements: &[Settlement]) -> Result<Vec<Fenced>, StoreError> {
        settle::settle(self, settlements).await
    }

    async fn list_events(
        &self,
        filter: &InboxFilter,
        page: Page,
    ) -> Result<Vec<InboxEntry>, StoreError> {
        history::list(self, filter, page).await
    }

    async fn event_payload(
        &self,
        tenants: &Tenants,
        key: Key,
    ) -> Result<Option<Bytes>, StoreError> {
        history::payload(self, tenants, key).await
    }

    fn inbox_signal(&self) -> &Signal {
        &self.shared.inbox_signal
    }

    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError> {
        history::count_events(self, filter, up_to).await
    }

    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        history::change_all(self, history::REPLAY, &filter.or_dead()).await
    }

    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        history::change_all(self, history::DISMISS, &filter.or_dead()).await
    }

    async fn retry_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        history::change_all(self, history::RETRY, &filter.or_pending()).await
    }

    async fn now(&self) -> Result<SystemTime, StoreError> {
        statistics::now(self).await
    }

    async fn summary(&self, up_to: u64) -> Result<Summary, StoreError> {
        statistics::summary(self, up_to).await
    }

    async fn save_tallies(&self, writer: Token, tallies: &[Tally]) -> Result<(), StoreError> {
        statistics::save_tallies(self, writer, tallies).await
    }

    async fn read_tallies(
        &self,
        subject: Option<&Subject>,
        since: SystemTime,
        width: Duration,
    ) -> Result<Vec<Tally>, StoreError> {
        statistics::read_tallies(self, subject, since, width).await
    }
}
