mod endpoints;
mod history;
mod lanes;
mod leases;
mod records;

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use webhook_core::store::{
    Accepted, DeliveryFilter, DeliveryLeaseRequest, DeliverySettlement, Due, DueEndpoint,
    DueRequest, EndpointFigures, EndpointFilter, Fenced, Lease, LeasedDelivery, Outbox, Page,
    Publication, PublishedEntry, PublishedFilter, Signal, StoreError, Token,
};

use webhook_core::{
    Bytes, Credentials, Delivery, Endpoint, EndpointId, EndpointSettings, EventId, Key, Tenant,
};

pub(super) use self::records::Records;
use super::{MemoryStore, State, later};

#[async_trait]
impl Outbox for MemoryStore {
    async fn create_endpoint(
        &self,
        id: &EndpointId,
        tenant: &Tenant,
        settings: &EndpointSettings,
        max_per_tenant: usize,
    ) -> Result<Option<Endpoint>, StoreError> {
        endpoints::create_endpoint(self, id, tenant, settings, max_per_tenant).await
    }

    async fn list_endpoints(
        &self,
        filter: &EndpointFilter,
        page: Page,
    ) -> Result<Vec<Endpoint>, StoreError> {
        endpoints::list_endpoints(self, filter, page).await
    }

    async fn count_endpoints(&self, tenants: &[Tenant]) -> Result<Vec<usize>, StoreError> {
        Ok(self.atomically(|state, _| {
            let all = &state.outbox.endpoints;
            tenants.iter().map(|own| all.values().filter(|it| it.tenant == *own).count()).collect()
        }))
    }

    async fn credential_prefixes(&self, length: u8) -> Result<Vec<Credentials>, StoreError> {
        endpoints::credential_prefixes(self, length).await
    }

    async fn update_endpoint(
        &self,
        id: &EndpointId,
        expected: Token,
        settings: &EndpointSettings,
    ) -> Result<Fenced, StoreError> {
        endpoints::update_endpoint(self, id, expected, settings).await
    }

    async fn enable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        endpoints::enable_endpoint(self, id).await
    }

    async fn disable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        endpoints::disable_endpoint(self, id).await
    }

    async fn delete_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        endpoints::delete_endpoint(self, id).await
    }

    async fn publish(&self, publications: &[Publication]) -> Result<Vec<Accepted>, StoreError> {
        self.atomically(|state, now| {
            state.outbox.check_types(&[], publications)?;
            Ok(state.outbox.publish(publications, now))
        })
    }

    async fn due_endpoints(&self, request: &DueRequest) -> Result<Due<DueEndpoint>, StoreError> {
        Ok(self.atomically(|state, now| state.outbox.due_endpoints(request, now)))
    }

    async fn lease_deliveries(
        &self,
        request: &DeliveryLeaseRequest,
    ) -> Result<Vec<LeasedDelivery>, StoreError> {
        Ok(self.atomically(|state, now| {
            let earlier =
                request.is_repeat.then(|| state.outbox.unexpired_leases(request.token, now));
            let earlier = earlier.filter(|leases| !leases.is_empty());
            earlier.unwrap_or_else(|| state.outbox.lease(request, now))
        }))
    }

    async fn extend_deliveries(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        Ok(self.atomically(|state, now| {
            leases.iter().map(|&lease| state.outbox.extend(lease, later(now, duration))).collect()
        }))
    }

    async fn settle_deliveries(
        &self,
        settlements: &[DeliverySettlement],
    ) -> Result<Vec<Fenced>, StoreError> {
        Ok(self.atomically(|State { outbox, inbox, .. }, now| {
            settlements.iter().map(|settlement| outbox.settle(settlement, inbox, now)).collect()
        }))
    }

    async fn list_deliveries(
        &self,
        filter: &DeliveryFilter,
        page: Page,
    ) -> Result<Vec<Delivery>, StoreError> {
        Ok(self.atomically(|state, _| state.outbox.list(filter, page)))
    }

    async fn list_published(
        &self,
        filter: &PublishedFilter,
        page: Page,
    ) -> Result<Vec<PublishedEntry>, StoreError> {
        Ok(self.atomically(|state, _| state.outbox.list_published(filter, page)))
    }

    async fn published_payload(
        &self,
        tenant: &Tenant,
        id: &EventId,
    ) -> Result<Option<Bytes>, StoreError> {
        Ok(self.atomically(|state, _| {
            let found = state.outbox.published.get(&Key::published(tenant, id));
            let event = found.map(|it| &it.publication.event);
            event.filter(|it| it.has_payload()).map(|it| it.payload.clone())
        }))
    }

    async fn endpoint_figures(&self, id: &EndpointId) -> Result<EndpointFigures, StoreError> {
        Ok(self.atomically(|state, _| state.outbox.figures(id)))
    }

    async fn resend_delivery(
        &self,
        endpoint: &EndpointId,
        event: &EventId,
    ) -> Result<bool, StoreError> {
        Ok(self.atomically(|state, now| state.outbox.resend(endpoint, event, now)))
    }

    async fn replay_deliveries(
        &self,
        endpoint: &EndpointId,
        since: Option<SystemTime>,
        until: Option<SystemTime>,
    ) -> Result<u64, StoreError> {
        Ok(self.atomically(|state, now| state.outbox.replay(endpoint, since, until, now)))
    }

    fn outbox_signal(&self) -> &Signal {
        &self.outbox_signal
    }
}
