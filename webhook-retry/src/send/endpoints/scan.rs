//! Every endpoint as it is stored, newest first, with one page in memory at a time.

use webhook_core::Endpoint;
use webhook_core::store::{EndpointFilter, Outbox, Page, StoreError, Tenants};

pub(super) struct Scan<'a> {
    store: &'a dyn Outbox,
    next_page: Page,
    unread: std::vec::IntoIter<Endpoint>,
}

impl<'a> Scan<'a> {
    pub(super) fn new(store: &'a dyn Outbox) -> Self {
        Self { store, next_page: Page::first(Page::MAX_LIMIT), unread: Vec::new().into_iter() }
    }

    pub(super) async fn next(&mut self) -> Result<Option<Endpoint>, StoreError> {
        if self.unread.as_slice().is_empty() {
            let all = EndpointFilter::new(Tenants::All);
            let page = self.store.list_endpoints(&all, self.next_page).await?;
            if let Some(last) = page.last() {
                self.next_page = self.next_page.after(last.sequence);
            }
            self.unread = page.into_iter();
        }
        Ok(self.unread.next())
    }
}
