//! What only Svix's API offers: finding a tenant by id or uid, choosing ids, reading back secrets, and
//! erasing a part of an event.

use std::time::SystemTime;

use webhook_core::store::{DeliveryFilter, EndpointFilter, Erasure, Page, PublishedEntry, Tenants};
use webhook_core::{CustomHeader, Delivery, Endpoint, EndpointId, EventId, Secret, Tenant};
use webhook_retry::{NewEndpoint, TenantDetails, TenantProfile};

use super::caller::{Backend, Caller, Intent, Operator};
use super::error::Result;
use super::tenants::NO_TENANT;

impl Caller {
    /// The profile that has this id or uid. A tenant that has endpoints but no profile, as the
    /// library makes them, is found by itself and gets one.
    pub(crate) async fn find_tenant(&self, name: &str) -> Result<TenantProfile> {
        let (endpoints, allowed) = (self.backend.endpoints()?, self.access.tenants());
        let directory = endpoints.directory();
        if let Some(found) = directory.find(name).await? {
            let found = Some(found).filter(|it| allowed.includes(&it.tenant)).ok_or(NO_TENANT)?;
            self.act.concerns_event_of(&found.tenant);
            return Ok(found);
        }
        let tenant = Tenant::new(name).ok().filter(|it| allowed.includes(it)).ok_or(NO_TENANT)?;
        let its_own = EndpointFilter::new(Tenants::One(tenant.clone()));
        let is_unused =
            self.is_operator() && endpoints.list(&its_own, Page::first(1)).await?.is_empty();
        if is_unused || directory.get(&tenant).await?.is_some() {
            return Err(NO_TENANT);
        }
        Ok(directory.enrol(&tenant).await?)
    }

    /// The tenant of what [`Self::find_tenant`] finds, mostly without asking the store.
    pub(crate) async fn tenant_named(&self, name: &str) -> Result<Tenant> {
        match self.backend.endpoints()?.directory().tenant_of(name).await? {
            Some(tenant) if self.access.tenants().includes(&tenant) => Ok(tenant),
            _ => Ok(self.find_tenant(name).await?.tenant),
        }
    }

    /// Whoever has the secret can forge calls, so it takes the right to change the endpoint.
    pub(crate) async fn reveal_secret(&self, id: &EndpointId) -> Result<Secret> {
        self.allow(Intent::Change)?;
        Ok(self.backend.endpoints()?.reveal_secret(&self.endpoint(id).await?)?)
    }

    pub(crate) async fn reveal_headers(&self, id: &EndpointId) -> Result<Vec<CustomHeader>> {
        self.allow(Intent::Change)?;
        Ok(self.backend.endpoints()?.reveal_headers(&self.endpoint(id).await?)?)
    }

    /// Creates an endpoint under the id that it had elsewhere, if an operator asks and that id is
    /// free. A deleted endpoint's is not, since a replay would send its events to the new one.
    pub(crate) async fn import_endpoint(
        &self,
        tenant: &Tenant,
        new: NewEndpoint,
        wanted: Option<EndpointId>,
    ) -> Result<Endpoint> {
        let (endpoints, one) = (self.backend.endpoints()?, Page::first(1));
        let mut id = wanted.filter(|_| self.is_operator());
        if id.is_some() {
            let holder = EndpointFilter { id: id.clone(), ..EndpointFilter::new(Tenants::All) };
            let history =
                DeliveryFilter { endpoint_id: id.clone(), ..DeliveryFilter::new(Tenants::All) };
            let is_free = endpoints.list(&holder, one).await?.is_empty()
                && endpoints.deliveries(&history, one).await?.is_empty();
            id = id.filter(|_| is_free);
        }
        let id = id.unwrap_or_else(|| self.act.endpoint_id());
        Ok(self.create_endpoint_as(Some(tenant.as_str()), new, id).await?.0)
    }

    /// The present by the store's clock.
    pub(crate) async fn now(&self) -> Result<SystemTime> {
        Ok(self.backend.store.now().await?)
    }
}

impl Operator {
    /// It gets this id, or else a new one.
    pub(crate) async fn add_tenant(
        &self,
        id: Option<&str>,
        details: TenantDetails,
    ) -> Result<TenantProfile> {
        let id = id.map_or_else(|| self.act.tenant_id(), str::to_owned);
        let added = self.backend.endpoints()?.directory().add(&id, details).await?;
        self.act.concerns_event_of(&added.tenant);
        Ok(added)
    }

    pub(crate) async fn erase_payload(&self, event: PublishedEntry) -> Result<()> {
        Ok(self.backend.store.erase(&Erasure::Payload(event.tenant, event.id)).await.map(drop)?)
    }

    pub(crate) async fn erase_response(
        &self,
        delivery: &Delivery,
        earlier_attempts: usize,
    ) -> Result<()> {
        let erasure = Erasure::Response { delivery: delivery.sequence, earlier_attempts };
        Ok(self.backend.store.erase(&erasure).await.map(drop)?)
    }

    pub(crate) async fn remove_event_type(&self, name: &str) -> Result<()> {
        Ok(self.backend.endpoints()?.catalogue().remove(name).await?)
    }

    pub(crate) async fn send_test_with_payload(
        &self,
        id: &EndpointId,
        payload: String,
    ) -> Result<EventId> {
        let (endpoints, all) = (self.backend.endpoints()?, &Tenants::All);
        self.act.concerns_event_of(&endpoints.get(all, id).await?.tenant);
        Ok(endpoints.send_test_with_payload(all, id, &self.act.event_id(), payload).await?)
    }
}

impl Backend {
    pub(crate) async fn is_reachable(&self) -> bool {
        self.store.ping().await.is_ok()
    }
}
