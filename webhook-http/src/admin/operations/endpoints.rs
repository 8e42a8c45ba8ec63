//! Endpoints, of which a customer reaches only their own.

use std::time::{Duration, SystemTime};

use webhook_core::store::{EndpointFilter, Tenants};
use webhook_core::{Endpoint, EndpointId, EventId, Secret, Tenant};
use webhook_retry::{EndpointChange, EndpointField, Endpoints, NewEndpoint};

use super::caller::Caller;
use super::error::{OperationError, Result};
use super::paging::{PageRequest, Paged};

impl Caller {
    /// The endpoint is the named tenant's, or else a customer's own or the default tenant's.
    pub(crate) async fn create_endpoint(
        &self,
        tenant: Option<&str>,
        new: NewEndpoint,
    ) -> Result<(Endpoint, Secret)> {
        self.create_endpoint_as(tenant, new, self.act.endpoint_id()).await
    }

    pub(super) async fn create_endpoint_as(
        &self,
        tenant: Option<&str>,
        new: NewEndpoint,
        id: EndpointId,
    ) -> Result<(Endpoint, Secret)> {
        let invalid = |cause| OperationError::Invalid(EndpointField::Tenant.invalid(cause));
        let named = tenant.map(Tenant::new).transpose().map_err(invalid)?;
        let owner = self.confine(named.map_or(Tenants::All, Tenants::One))?;
        let owner = owner.one().cloned().unwrap_or_default();
        self.act.concerns_endpoint_of(&owner);
        let endpoints = self.backend.endpoints()?;
        let created = endpoints.create(new.tenant(owner.clone()).id(id)).await?;
        // The endpoint exists, and an error would withhold its secret for good.
        if !owner.is_default()
            && let Err(error) = endpoints.directory().enrol(&owner).await
        {
            tracing::warn!(%error, "cannot add a new endpoint's tenant to the list of tenants");
        }
        Ok(created)
    }

    pub(crate) async fn list_endpoints(
        &self,
        mut filter: EndpointFilter,
        page: PageRequest,
    ) -> Result<Paged<Endpoint>> {
        filter.tenants = self.confine(filter.tenants)?;
        let endpoints = self.backend.endpoints()?;
        let mut found =
            page.read(|page| endpoints.list(&filter, page), |found| found.sequence).await?;
        found.records.iter_mut().for_each(|it| self.veil(&mut it.settings.url));
        Ok(found)
    }

    pub(crate) async fn endpoint(&self, id: &EndpointId) -> Result<Endpoint> {
        Ok(self.noted(self.backend.endpoints()?.get(&self.access.tenants(), id).await?))
    }

    fn noted(&self, mut endpoint: Endpoint) -> Endpoint {
        self.veil(&mut endpoint.settings.url);
        self.act.concerns_endpoint_of(&endpoint.tenant);
        endpoint
    }

    pub(crate) fn header_names(&self, endpoint: &Endpoint) -> Result<Vec<String>> {
        Ok(self.backend.endpoints()?.header_names(endpoint)?)
    }

    pub(crate) async fn edit(&self, id: &EndpointId, change: EndpointChange) -> Result<Endpoint> {
        Ok(self.noted(self.backend.endpoints()?.update(&self.access.tenants(), id, change).await?))
    }

    pub(crate) async fn enable(&self, id: &EndpointId) -> Result<Endpoint> {
        Ok(self.noted(self.backend.endpoints()?.enable(&self.access.tenants(), id).await?))
    }

    /// Only an operator can lock it, which keeps its owner from enabling it.
    pub(crate) async fn disable(&self, id: &EndpointId, locks: bool) -> Result<Endpoint> {
        let (endpoints, tenants) = (self.backend.endpoints()?, &self.access.tenants());
        Ok(self.noted(match locks {
            true => self.operator()?.backend.endpoints()?.lock(tenants, id).await?,
            false => endpoints.disable(tenants, id).await?,
        }))
    }

    pub(crate) async fn delete(&self, id: &EndpointId) -> Result<()> {
        Ok(self.backend.endpoints()?.delete(&self.access.tenants(), id).await?)
    }

    /// How long old secrets go on signing after a rotation that names no overlap.
    pub(crate) fn usual_overlap(&self) -> Duration {
        self.backend
            .endpoints()
            .map_or(Endpoints::DEFAULT_ROTATION_OVERLAP, Endpoints::get_rotation_overlap)
    }

    pub(crate) async fn rotate(
        &self,
        id: &EndpointId,
        secret: Option<Secret>,
        overlap: Option<Duration>,
    ) -> Result<Secret> {
        let (id, overlap) = (&self.endpoint(id).await?.id, overlap.unwrap_or(self.usual_overlap()));
        let (endpoints, tenants) = (self.backend.endpoints()?, &self.access.tenants());
        Ok(match secret {
            Some(own) => endpoints.rotate_secret_to(tenants, id, own, overlap).await?,
            None => endpoints.rotate_secret(tenants, id, overlap).await?,
        })
    }

    pub(crate) fn header_prefix(&self) -> Result<&str> {
        Ok(self.backend.endpoints()?.first_header_prefix())
    }

    pub(crate) async fn send_test(
        &self,
        id: &EndpointId,
        example_of: Option<&str>,
    ) -> Result<EventId> {
        let (id, event_id) = (&self.endpoint(id).await?.id, self.act.event_id());
        if let Some(name) = example_of.map(str::trim)
            && self
                .backend
                .endpoints()?
                .catalogue()
                .get(name)
                .await?
                .is_some_and(|it| !self.sees(&it))
        {
            return Err(OperationError::NotFound("there is no such event type"));
        }
        Ok(self
            .backend
            .endpoints()?
            .send_test_with_id(&self.access.tenants(), id, &event_id, example_of)
            .await?)
    }

    pub(crate) async fn resend(&self, id: &EndpointId, event: &EventId) -> Result<()> {
        let id = &self.endpoint(id).await?.id;
        Ok(self.backend.endpoints()?.resend(&self.access.tenants(), id, event).await?)
    }

    pub(crate) async fn replay(
        &self,
        id: &EndpointId,
        since: Option<SystemTime>,
        until: Option<SystemTime>,
    ) -> Result<u64> {
        Ok(self
            .backend
            .endpoints()?
            .replay_between(&self.access.tenants(), id, since, until)
            .await?)
    }
}
