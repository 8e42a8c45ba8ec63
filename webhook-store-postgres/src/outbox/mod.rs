//! As in the inbox, the writes are functions in the store's schema: see `functions`.

mod endpoints;
mod events;
mod history;
mod lease;
mod publish;
mod settle;

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use sqlx::PgConnection;
use webhook_core::store::{
    Accepted, DeliveryFilter, DeliveryLeaseRequest, DeliverySettlement, Due, DueEndpoint,
    DueRequest, EndpointFigures, EndpointFilter, Fenced, Lease, LeasedDelivery, Outbox, Page,
    Publication, PublishedEntry, PublishedFilter, Signal, StoreError, Token, TransactionalOutbox,
};

use webhook_core::{
    Bytes, Credentials, Delivery, Endpoint, EndpointId, EndpointSettings, EventId, Tenant,
};

use crate::PostgresStore;

#[async_trait]
impl Outbox for PostgresStore {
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
        endpoints::count_endpoints(self, tenants).await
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
        publish::publish(self, publications).await
    }

    async fn due_endpoints(&self, request: &DueRequest) -> Result<Due<DueEndpoint>, StoreError> {
        lease::due_endpoints(self, request).await
    }

    async fn lease_deliveries(
        &self,
        request: &DeliveryLeaseRequest,
    ) -> Result<Vec<LeasedDelivery>, StoreError> {
        lease::lease(self, request).await
    }

    async fn extend_deliveries(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        self.extend_leases(&self.shared.outbox, lease::EXTEND, leases, duration).await
    }

    async fn settle_deliveries(
        &self,
        settlements: &[DeliverySettlement],
    ) -> Result<Vec<Fenced>, StoreError> {
        settle::settle(self, settlements).await
    }

    async fn list_deliveries(
        &self,
        filter: &DeliveryFilter,
        page: Page,
    ) -> Result<Vec<Delivery>, StoreError> {
        history::list(self, filter, page).await
    }

    async fn list_published(
        &self,
        filter: &PublishedFilter,
        page: Page,
    ) -> Result<Vec<PublishedEntry>, StoreError> {
        events::list(self, filter, page).await
    }

    async fn published_payload(
        &self,
        tenant: &Tenant,
        id: &EventId,
    ) -> Result<Option<Bytes>, StoreError> {
        events::payload(self, tenant, id).await
    }

    async fn endpoint_figures(&self, id: &EndpointId) -> Result<EndpointFigures, StoreError> {
        history::figures(self, id).await
    }

    async fn resend_delivery(
        &self,
        endpoint: &EndpointId,
        event: &EventId,
    ) -> Result<bool, StoreError> {
        history::resend(self, endpoint, event).await
    }

    async fn replay_deliveries(
        &self,
        endpoint: &EndpointId,
        since: Option<SystemTime>,
        until: Option<SystemTime>,
    ) -> Result<u64, StoreError> {
        history::replay(self, endpoint, since, until).await
    }

    fn outbox_signal(&self) -> &Signal {
        &self.shared.outbox_signal
    }
}

#[async_trait]
impl TransactionalOutbox for PostgresStore {
    async fn publish_in(
        &self,
        connection: &mut PgConnection,
        publications: &[Publication],
    ) -> Result<Vec<Accepted>, StoreError> {
        publish::publish_in(self, connection, publications).await
    }
}
