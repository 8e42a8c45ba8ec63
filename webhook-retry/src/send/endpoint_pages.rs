//! The endpoints that pass a filter, newest first, with one page in memory at a time.

use webhook_core::Endpoint;
use webhook_core::store::{EndpointFilter, Outbox, Page, StoreError};

pub(super) struct EndpointPages<'a> {
    store: &'a dyn Outbox,
    filter: EndpointFilter,
    page: Page,
}

impl<'a> EndpointPages<'a> {
    pub(super) fn new(store: &'a dyn Outbox, filter: EndpointFilter) -> Self {
        Self { store, filter, page: Page::first(Page::MAX_LIMIT) }
    }

    pub(super) async fn next(&mut self) -> Result<Option<Vec<Endpoint>>, StoreError> {
        let found = self.store.list_endpoints(&self.filter, self.page).await?;
        let Some(last) = found.last() else { return Ok(None) };
        self.page = self.page.after(last.sequence);
        Ok(Some(found))
    }
}
