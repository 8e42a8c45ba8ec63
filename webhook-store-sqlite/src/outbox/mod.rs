mod endpoint_rows;
mod endpoints;
mod events;
mod figures;
mod lanes;
mod lease;
mod list;
mod publish;
mod replay;
mod resend;
pub(crate) mod retention;
mod search;
mod settle;
mod skip;

use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use sqlx::{Connection, SqliteConnection};
use webhook_core::store::{
    Accepted, DeliveryFilter, DeliveryLeaseRequest, DeliverySettlement, Due, DueEndpoint,
    DueRequest, EndpointFigures, EndpointFilter, Fenced, Lease, LeasedDelivery, Outbox, Page,
    Publication, PublishedEntry, PublishedFilter, Signal, StoreError, Token, TransactionalOutbox,
};

use webhook_core::{
    Bytes, Credentials, Delivery, Endpoint, EndpointId, EndpointSettings, EventId, Tenant,
};

use crate::SqliteStore;
use crate::error::{failed_commit, not_done};

#[async_trait]
impl Outbox for SqliteStore {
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
        self.require_room(publications.iter().map(|it| it.event.payload.len()).sum()).await?;
        self.write(async |write| publish::publish(write, publications).await).await
    }

    async fn due_endpoints(&self, request: &DueRequest) -> Result<Due<DueEndpoint>, StoreError> {
        search::due_endpoints(self, request).await
    }

    async fn lease_deliveries(
        &self,
        request: &DeliveryLeaseRequest,
    ) -> Result<Vec<LeasedDelivery>, StoreError> {
        self.write(async |write| lease::lease(write, request).await).await
    }

    async fn extend_deliveries(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        self.write(async |write| settle::extend(write, leases, duration).await).await
    }

    async fn settle_deliveries(
        &self,
        settlements: &[DeliverySettlement],
    ) -> Result<Vec<Fenced>, StoreError> {
        let settled = self.write(async |write| settle::settle(write, settlements).await).await?;
        if settled.has_notices {
            self.shared.inbox_signal.raise();
        }
        Ok(settled.answers)
    }

    async fn list_deliveries(
        &self,
        filter: &DeliveryFilter,
        page: Page,
    ) -> Result<Vec<Delivery>, StoreError> {
        self.read(list::list(&self.shared.readers, filter, page)).await
    }

    async fn list_published(
        &self,
        filter: &PublishedFilter,
        page: Page,
    ) -> Result<Vec<PublishedEntry>, StoreError> {
        self.read(events::list(&self.shared.readers, filter, page)).await
    }

    async fn published_payload(
        &self,
        tenant: &Tenant,
        id: &EventId,
    ) -> Result<Option<Bytes>, StoreError> {
        self.read(events::payload(&self.shared.readers, tenant, id)).await
    }

    async fn endpoint_figures(&self, id: &EndpointId) -> Result<EndpointFigures, StoreError> {
        self.read(figures::read(&self.shared.readers, id)).await
    }

    async fn resend_delivery(
        &self,
        endpoint: &EndpointId,
        event: &EventId,
    ) -> Result<bool, StoreError> {
        self.write(async |write| resend::queue(write, endpoint, event).await).await
    }

    async fn replay_deliveries(
        &self,
        endpoint: &EndpointId,
        since: Option<SystemTime>,
        until: Option<SystemTime>,
    ) -> Result<u64, StoreError> {
        replay::replay(self, endpoint, since, until).await
    }

    fn outbox_signal(&self) -> &Signal {
        &self.shared.outbox_signal
    }
}

#[async_trait]
impl TransactionalOutbox for SqliteStore {
    async fn publish_in(
        &self,
        connection: &mut SqliteConnection,
        publications: &[Publication],
    ) -> Result<Vec<Accepted>, StoreError> {
        self.shared.has_published.store(true, Ordering::Relaxed);
        self.bounded(async {
            // Inside a transaction this is a savepoint, so a failed call leaves no half behind.
            let mut whole = connection.begin().await.map_err(not_done)?;
            let answers = publish::publish(&mut whole, publications).await.map_err(not_done)?;
            whole.commit().await.map_err(failed_commit)?;
            Ok(answers)
        })
        .await
    }
}
