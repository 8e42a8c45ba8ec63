//! Each call to the driver crosses a thread, so the statements here work on many rows at once.
//! Lists of numbers travel as JSON arrays, which keeps a statement's text the same.

mod accept;
mod lease;
mod list;
mod order;
mod rows;
mod settle;

use std::time::Duration;

use async_trait::async_trait;
use webhook_core::Arrival;
use webhook_core::store::{
    Accepted, Fenced, Inbox, InboxEntry, InboxFilter, Lease, LeaseRequest, LeasedEvent, Page,
    Settlement, Signal, StoreError,
};
use webhook_core::time::micros;

pub(crate) use self::settle::mark_done;
use crate::SqliteStore;
use crate::error::not_done;

/// The most rows in one `VALUES` list. Each count is a statement of its own to prepare and cache.
const ROWS_PER_STATEMENT: usize = 32;

#[async_trait]
impl Inbox for SqliteStore {
    async fn accept(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError> {
        self.call(async {
            let mut write = self.shared.writer.begin().await?;
            let answers = accept::accept(&mut write, arrivals).await;
            write.finish(answers).await
        })
        .await
    }

    async fn lease_events(&self, request: &LeaseRequest) -> Result<Vec<LeasedEvent>, StoreError> {
        self.call(async {
            let mut write = self.shared.writer.begin().await?;
            let leased = lease::lease(&mut write, request).await;
            write.finish(leased).await
        })
        .await
    }

    async fn extend_events(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        self.call(async {
            let mut write = self.shared.writer.begin().await?;
            let until = write.now() + micros(duration);
            let answers = settle::extend(&mut write, leases, until).await;
            write.finish(answers).await
        })
        .await
    }

    async fn settle_events(&self, settlements: &[Settlement]) -> Result<Vec<Fenced>, StoreError> {
        self.call(async {
            let mut write = self.shared.writer.begin().await?;
            let answers = settle::settle(&mut write, settlements).await;
            write.finish(answers).await
        })
        .await
    }

    async fn list_events(
        &self,
        filter: &InboxFilter,
        page: Page,
    ) -> Result<Vec<InboxEntry>, StoreError> {
        self.call(async { list::list(&self.shared.readers, filter, page).await.map_err(not_done) })
            .await
    }

    fn inbox_signal(&self) -> &Signal {
        &self.shared.inbox_signal
    }
}

fn json_array(items: impl IntoIterator<Item = impl Into<serde_json::Value>>) -> String {
    serde_json::Value::from_iter(items).to_string()
}
