//! What was sent. A customer reaches only their own deliveries, and the events of those.

use bytes::Bytes;
use webhook_core::store::{
    DeliveryFilter, EndpointFigures, PublishedEntry, PublishedFilter, Tenants,
};
use webhook_core::{AttemptDetails, Delivery, EndpointId, EventId, Tenant};

use super::caller::Caller;
use super::error::{OperationError, Result};
use super::paging::{PageRequest, Paged};

const NO_EVENT: OperationError = OperationError::NotFound("the tenant has no such event");

impl Caller {
    pub(crate) async fn list_deliveries(
        &self,
        mut filter: DeliveryFilter,
        page: PageRequest,
    ) -> Result<Paged<Delivery>> {
        filter.tenants = self.confine(filter.tenants)?;
        let endpoints = self.backend.endpoints()?;
        let list = |page| endpoints.deliveries(&filter, page);
        let mut found = page.read_at_least(1, list, |found| found.sequence).await?;
        for attempt in found.records.iter_mut().flat_map(|it| &mut it.attempts) {
            let AttemptDetails { url, response_headers, .. } = &mut attempt.details;
            let redirects = response_headers.iter_mut().filter(|(name, _)| name == "location");
            url.iter_mut().chain(redirects.map(|(_, to)| to)).for_each(|url| self.veil(url));
        }
        Ok(found)
    }

    pub(crate) async fn list_published(
        &self,
        mut filter: PublishedFilter,
        page: PageRequest,
    ) -> Result<Paged<PublishedEntry>> {
        (filter.tenants, filter.only_taken) = (self.confine(filter.tenants)?, !self.is_operator());
        let endpoints = self.backend.endpoints()?;
        page.read(|page| endpoints.events(&filter, page), |found| found.sequence).await
    }

    /// The event is the named tenant's, or else a customer's own or the default tenant's.
    pub(crate) async fn published(
        &self,
        tenant: Option<Tenant>,
        id: EventId,
    ) -> Result<PublishedEntry> {
        let owner = self.confine(tenant.map_or(Tenants::All, Tenants::One))?;
        let owner = Tenants::One(owner.one().cloned().unwrap_or_default());
        let filter = PublishedFilter { id: Some(id), ..PublishedFilter::new(owner) };
        let found = self.list_published(filter, PageRequest { limit: 2, cursor: None }).await?;
        found.records.into_iter().next().ok_or(NO_EVENT)
    }

    /// The entry must be one that this caller was given.
    pub(crate) async fn published_payload(&self, event: &PublishedEntry) -> Result<Bytes> {
        let erased = OperationError::NotFound("the event's payload has been erased");
        self.payload_if_kept(event).await?.ok_or(erased)
    }

    pub(crate) async fn payload_if_kept(&self, event: &PublishedEntry) -> Result<Option<Bytes>> {
        Ok(self.backend.endpoints()?.payload(event).await?)
    }

    pub(crate) async fn figures(&self, id: &EndpointId) -> Result<EndpointFigures> {
        Ok(self.backend.endpoints()?.figures(&self.access.tenants(), id).await?)
    }
}
