//! Reading what was sent.

use std::collections::{BTreeMap, BTreeSet};

use webhook_core::store::{
    DeliveryFilter, EndpointFigures, Page, PublishedEntry, PublishedFilter, Tenants,
};
use webhook_core::{AttemptDetails, Bytes, Delivery, EndpointId};

use super::Endpoints;
use super::urls::masked;
use crate::send::SendError;
use crate::send::called_urls::open_location;
use crate::send::sealing::{Confidential, SealingKeys};

impl Endpoints {
    /// The deliveries that pass the filter, newest first, with their attempts. A page ends early at
    /// [`Delivery::BYTES_ON_A_PAGE`], so only an empty one is sure to be the last.
    pub async fn deliveries(
        &self,
        filter: &DeliveryFilter,
        page: Page,
    ) -> Result<Vec<Delivery>, SendError> {
        let mut deliveries = self.store.list_deliveries(filter, page).await?;
        let attempted = deliveries.iter().filter(|delivery| !delivery.attempts.is_empty());
        let mut opened = BTreeMap::new();
        for id in BTreeSet::from_iter(attempted.map(|delivery| delivery.endpoint_id.clone())) {
            match self.stored(&Tenants::All, &id).await {
                Ok(it) => opened
                    .extend(self.keys.open(&id, &it.settings.credentials).ok().map(|it| (id, it))),
                Err(SendError::NotFound) => {}
                Err(error) => return Err(error),
            }
        }
        deliveries.iter_mut().for_each(|it| complete(it, opened.get(&it.endpoint_id), &self.keys));
        Ok(deliveries)
    }

    /// The published events that pass the filter, newest first.
    pub async fn events(
        &self,
        filter: &PublishedFilter,
        page: Page,
    ) -> Result<Vec<PublishedEntry>, SendError> {
        Ok(self.store.list_published(filter, page).await?)
    }

    /// The exact bytes of a listed event, unless it has been pruned or erased since.
    pub async fn payload(&self, event: &PublishedEntry) -> Result<Option<Bytes>, SendError> {
        Ok(self.store.published_payload(&event.tenant, &event.id).await?)
    }

    /// How many events the endpoint has missed, and how its latest calls went.
    pub async fn figures(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
    ) -> Result<EndpointFigures, SendError> {
        Ok(self.store.endpoint_figures(&self.stored(tenants, id).await?.id).await?)
    }
}

/// Puts back what the attempts were stored without.
fn complete(delivery: &mut Delivery, endpoint: Option<&Confidential>, keys: &SealingKeys) {
    let present = endpoint.map(|it| masked(&it.url)).unwrap_or_default();
    for attempt in delivery.attempts.iter_mut().filter(|it| it.details.url.is_some()) {
        let details = &mut attempt.details;
        let url = endpoint.and_then(|it| it.former_urls.find(details.url_number, &present));
        details.url = url.map(str::to_owned).or(details.url.take());
        open_location(details, keys, &delivery.endpoint_id);
        if details.request_headers.is_empty() {
            let (prefix, id) = (AttemptDetails::STANDARD_PREFIX, &delivery.event_id);
            details.request_headers =
                AttemptDetails::signed_headers(prefix, id, attempt.started_at).into();
        }
    }
}
