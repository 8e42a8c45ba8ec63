#![deny(clippy::missing_trait_methods)]

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use webhook_core::store::{
    Accepted, DeliveryFilter, DeliveryLeaseRequest, DeliverySettlement, DueEndpoint, DueRequest,
    EndpointFilter, EndpointStore, Fenced, Lease, LeasedDelivery, Outbox, Page, Publication,
    Signal, StoreError, Token, TransactionalOutbox,
};
use webhook_core::{Credentials, Delivery, Endpoint, EndpointId, EndpointSettings, Tenant};

use super::{FaultyStore, Operation};

#[async_trait]
impl<S: EndpointStore> EndpointStore for FaultyStore<S> {
    async fn create_endpoint(
        &self,
        id: &EndpointId,
        tenant: &Tenant,
        settings: &EndpointSettings,
        max_per_tenant: usize,
    ) -> Result<Option<Endpoint>, StoreError> {
        let call = || self.inner().create_endpoint(id, tenant, settings, max_per_tenant);
        self.disturb(Operation::CreateEndpoint, 1, call).await
    }

    async fn list_endpoints(
        &self,
        filter: &EndpointFilter,
        page: Page,
    ) -> Result<Vec<Endpoint>, StoreError> {
        let call = || self.inner().list_endpoints(filter, page);
        self.disturb(Operation::ListEndpoints, page.limit(), call).await
    }

    async fn credential_prefixes(&self, length: u8) -> Result<Vec<Credentials>, StoreError> {
        self.disturb(Operation::ListEndpoints, 1, || self.inner().credential_prefixes(length)).await
    }

    async fn update_endpoint(
        &self,
        id: &EndpointId,
        expected: Token,
        settings: &EndpointSettings,
    ) -> Result<Fenced, StoreError> {
        let call = || self.inner().update_endpoint(id, expected, settings);
        self.disturb(Operation::UpdateEndpoint, 1, call).await
    }

    async fn enable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        let call = || self.inner().enable_endpoint(id);
        self.disturb(Operation::EnableEndpoint, 1, call).await
    }

    async fn disable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        let call = || self.inner().disable_endpoint(id);
        self.disturb(Operation::DisableEndpoint, 1, call).await
    }

    async fn delete_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        let call = || self.inner().delete_endpoint(id);
        self.disturb(Operation::DeleteEndpoint, 1, call).await
    }
}

#[async_trait]
impl<S: Outbox> Outbox for FaultyStore<S> {
    async fn publish(&self, publications: &[Publication]) -> Result<Vec<Accepted>, StoreError> {
        let call = || self.inner().publish(publications);
        self.disturb(Operation::Publish, publications.len(), call).await
    }

    async fn due_endpoints(&self, request: &DueRequest) -> Result<Vec<DueEndpoint>, StoreError> {
        let call = || self.inner().due_endpoints(request);
        self.disturb(Operation::DueEndpoints, request.limit, call).await
    }

    async fn lease_deliveries(
        &self,
        request: &DeliveryLeaseRequest,
    ) -> Result<Vec<LeasedDelivery>, StoreError> {
        let call = || self.inner().lease_deliveries(request);
        self.disturb(Operation::LeaseDeliveries, total_quota(request), call).await
    }

    async fn extend_deliveries(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        let call = || self.inner().extend_deliveries(leases, duration);
        self.disturb(Operation::ExtendDeliveries, leases.len(), call).await
    }

    async fn settle_deliveries(
        &self,
        settlements: &[DeliverySettlement],
    ) -> Result<Vec<Fenced>, StoreError> {
        let call = || self.inner().settle_deliveries(settlements);
        self.disturb(Operation::SettleDeliveries, settlements.len(), call).await
    }

    async fn list_deliveries(
        &self,
        filter: &DeliveryFilter,
        page: Page,
    ) -> Result<Vec<Delivery>, StoreError> {
        let call = || self.inner().list_deliveries(filter, page);
        self.disturb(Operation::ListDeliveries, page.limit(), call).await
    }

    async fn replay_deliveries(
        &self,
        endpoint: &EndpointId,
        since: Option<SystemTime>,
    ) -> Result<u64, StoreError> {
        let call = || self.inner().replay_deliveries(endpoint, since);
        self.disturb(Operation::ReplayDeliveries, 1, call).await
    }

    fn outbox_signal(&self) -> &Signal {
        self.inner().outbox_signal()
    }
}

fn total_quota(request: &DeliveryLeaseRequest) -> usize {
    request.quotas.iter().fold(0, |total, (_, quota)| total.saturating_add(*quota))
}

#[async_trait]
impl<S: TransactionalOutbox> TransactionalOutbox for FaultyStore<S> {
    type Connection = S::Connection;

    async fn publish_in(
        &self,
        connection: &mut S::Connection,
        publications: &[Publication],
    ) -> Result<Vec<Accepted>, StoreError> {
        let size = publications.len();
        self.disturb(Operation::PublishIn, size, || {
            self.inner().publish_in(connection, publications)
        })
        .await
    }
}
