use std::time::{Duration, SystemTime};

use webhook_core::store::{
    Accepted, DeliveryFilter, DeliveryLeaseRequest, DeliveryOutcome, DeliverySettlement, Due,
    DueEndpoint, DueRequest, EndpointFigures, EndpointFilter, Fenced, Inbox, Lease, LeasedDelivery,
    Outbox, Page, Publication, PublishedEntry, PublishedFilter, Signal, StoreError, Tenants, Token,
    TransactionalOutbox,
};
use webhook_core::{
    Bytes, Credentials, Delivery, DisableRule, Endpoint, EndpointDisabled, EndpointId,
    EndpointSettings, EventId, EventType, Key, Next, Tenant, async_trait,
};
use webhook_testkit::MemoryConnection;
use webhook_testkit::conformance::Fixture;

use super::{Flaw, Flawed, ROUND_TRIP};

impl Flawed {
    async fn endpoints_of(&self, tenants: Tenants) -> Result<Vec<Endpoint>, StoreError> {
        self.model.store().list_endpoints(&EndpointFilter::new(tenants), Page::first(99)).await
    }

    async fn kept_attempts(&self, lease: Lease) -> Result<u32, StoreError> {
        let (all, page) =
            (DeliveryFilter::new(Tenants::All), Page::first(1).after(lease.sequence + 1));
        Ok(self.model.store().list_deliveries(&all, page).await?[0].attempts.len() as u32)
    }

    /// Goes by whether an endpoint is disabled, instead of by whether this call disabled it.
    async fn file_notices(&self, lease: Lease) -> Result<(), StoreError> {
        for endpoint in self.endpoints_of(Tenants::All).await? {
            if let Some(mut notice) = EndpointDisabled::notice(&endpoint, lease) {
                let envelope = &mut notice.envelope;
                envelope.key = Key::event(&envelope.tenant, &envelope.source, "again");
                self.model.store().accept(&[notice]).await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Outbox for Flawed {
    async fn create_endpoint(
        &self,
        id: &EndpointId,
        tenant: &Tenant,
        settings: &EndpointSettings,
        mut limit: usize,
    ) -> Result<Option<Endpoint>, StoreError> {
        if self.has(Flaw::CheckThenInsert)
            && self.endpoints_of(Tenants::One(tenant.clone())).await?.len() < limit
        {
            tokio::time::sleep(ROUND_TRIP).await;
            limit = usize::MAX;
        }
        self.model.store().create_endpoint(id, tenant, settings, limit).await
    }

    async fn list_endpoints(
        &self,
        of: &EndpointFilter,
        on: Page,
    ) -> Result<Vec<Endpoint>, StoreError> {
        let mut filter = of.clone();
        filter.tenants = self.tenants(&of.tenants);
        self.model.store().list_endpoints(&filter, self.page(on)).await
    }

    async fn credential_prefixes(&self, length: u8) -> Result<Vec<Credentials>, StoreError> {
        self.model.store().credential_prefixes(length).await
    }

    async fn update_endpoint(
        &self,
        id: &EndpointId,
        expected: Token,
        settings: &EndpointSettings,
    ) -> Result<Fenced, StoreError> {
        self.model.store().update_endpoint(id, expected, settings).await
    }

    async fn enable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        self.model.store().enable_endpoint(id).await
    }

    async fn disable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        self.model.store().disable_endpoint(id).await
    }

    async fn delete_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        self.model.store().delete_endpoint(id).await
    }

    async fn publish(&self, publications: &[Publication]) -> Result<Vec<Accepted>, StoreError> {
        let (mut publications, mut look_new) = (publications.to_vec(), Vec::new());
        for Publication { event, .. } in &mut publications {
            look_new.push(self.looks_new(event.key()).await);
            if self.has(Flaw::TestEventsCount) && event.event_type.is_test() {
                event.event_type = EventType::from_stored("like.any.other");
            }
        }
        let answers = self.model.store().publish(&publications).await?.into_iter().zip(look_new);
        Ok(answers.map(|(answer, new)| if new { Accepted::Stored } else { answer }).collect())
    }

    async fn count_endpoints(&self, tenants: &[Tenant]) -> Result<Vec<usize>, StoreError> {
        self.model.store().count_endpoints(tenants).await
    }

    async fn due_endpoints(&self, request: &DueRequest) -> Result<Due<DueEndpoint>, StoreError> {
        self.model.store().due_endpoints(request).await
    }

    async fn lease_deliveries(
        &self,
        request: &DeliveryLeaseRequest,
    ) -> Result<Vec<LeasedDelivery>, StoreError> {
        let mut request = request.clone();
        request.duration = self.lasting(request.duration);
        request.is_repeat &= !self.has(Flaw::NoRepeats);
        let mut leased = self.model.store().lease_deliveries(&request).await?;
        self.remember(leased.iter().map(|one| one.lease));
        if self.has(Flaw::ReplayKeepsTheStep) {
            for one in &mut leased {
                one.step = self.kept_attempts(one.lease).await? + 1;
            }
        }
        Ok(leased)
    }

    async fn extend_deliveries(
        &self,
        all: &[Lease],
        by: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        let leases: Vec<_> = all.iter().map(|&lease| self.lease(lease)).collect();
        self.model.store().extend_deliveries(&leases, self.lasting(by)).await
    }

    async fn settle_deliveries(
        &self,
        all: &[DeliverySettlement],
    ) -> Result<Vec<Fenced>, StoreError> {
        let mut settlements = all.to_vec();
        for DeliverySettlement { lease, outcome, .. } in &mut settlements {
            *lease = self.lease(*lease);
            if let DeliveryOutcome::Attempted { next, rule, .. } = outcome {
                if self.has(Flaw::DisablesLate)
                    && let Some(count) = (1..=10).find(|&count| *rule == DisableRule::after(count))
                {
                    *rule = DisableRule::after(count + 1);
                }
                if let Next::Retry(wait) = next
                    && self.has(Flaw::ShortWaits)
                {
                    *wait = wait.mul_f64(0.9);
                }
            }
        }
        if let Some(first) = all.first().filter(|_| self.has(Flaw::NoticeOnEveryRepeat)) {
            self.file_notices(first.lease).await?;
        }
        self.model.store().settle_deliveries(&settlements).await
    }

    async fn list_deliveries(
        &self,
        of: &DeliveryFilter,
        on: Page,
    ) -> Result<Vec<Delivery>, StoreError> {
        let mut filter = of.clone();
        filter.tenants = self.tenants(&of.tenants);
        self.model.store().list_deliveries(&filter, self.page(on)).await
    }

    async fn list_published(
        &self,
        filter: &PublishedFilter,
        page: Page,
    ) -> Result<Vec<PublishedEntry>, StoreError> {
        self.model.store().list_published(filter, page).await
    }

    async fn published_payload(
        &self,
        tenant: &Tenant,
        id: &EventId,
    ) -> Result<Option<Bytes>, StoreError> {
        self.model.store().published_payload(tenant, id).await
    }

    async fn endpoint_figures(&self, id: &EndpointId) -> Result<EndpointFigures, StoreError> {
        self.model.store().endpoint_figures(id).await
    }

    async fn resend_delivery(
        &self,
        endpoint: &EndpointId,
        event: &EventId,
    ) -> Result<bool, StoreError> {
        self.model.store().resend_delivery(endpoint, event).await
    }

    async fn replay_deliveries(
        &self,
        endpoint: &EndpointId,
        since: Option<SystemTime>,
        until: Option<SystemTime>,
    ) -> Result<u64, StoreError> {
        self.model.store().replay_deliveries(endpoint, since, until).await
    }

    fn outbox_signal(&self) -> &Signal {
        self.model.store().outbox_signal()
    }
}

#[async_trait]
impl TransactionalOutbox for Flawed {
    async fn publish_in(
        &self,
        connection: &mut MemoryConnection,
        publications: &[Publication],
    ) -> Result<Vec<Accepted>, StoreError> {
        if self.has(Flaw::PublishesBesideTheTransaction) {
            return self.publish(publications).await;
        }
        self.model.store().publish_in(connection, publications).await
    }
}
