use async_trait::async_trait;

use super::{Agreements, Fenced, Page, StoreError, Tenants, Token};
use crate::{Credentials, Endpoint, EndpointId, EndpointSettings, Tenant};

/// The endpoints that events are sent to.
///
/// A method that takes only an id does nothing if there is no such endpoint. Its caller has
/// already found the endpoint through a filter, which is where tenants are kept apart.
#[async_trait]
pub trait EndpointStore: Agreements {
    /// Adds a healthy endpoint, unless its tenant has `max_per_tenant` already, also when several
    /// are added at once. Repeated with the same id, it changes nothing and answers as before.
    async fn create_endpoint(
        &self,
        id: &EndpointId,
        tenant: &Tenant,
        settings: &EndpointSettings,
        max_per_tenant: usize,
    ) -> Result<Option<Endpoint>, StoreError>;

    /// The endpoints that pass the filter, newest first.
    async fn list_endpoints(
        &self,
        filter: &EndpointFilter,
        page: Page,
    ) -> Result<Vec<Endpoint>, StoreError>;

    /// The different beginnings, of up to `length` bytes, that the endpoints' credentials have.
    /// That of the newest endpoint comes first. A store that is yet to be upgraded answers too.
    async fn credential_prefixes(&self, length: u8) -> Result<Vec<Credentials>, StoreError>;

    /// Replaces the settings if their revision is still `expected`. If it is the new one
    /// already, this is a repeat, and the answer is [`Fenced::Applied`] too.
    async fn update_endpoint(
        &self,
        id: &EndpointId,
        expected: Token,
        settings: &EndpointSettings,
    ) -> Result<Fenced, StoreError>;

    /// Resets the endpoint's health, which enables it. Skipped deliveries stay skipped.
    async fn enable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError>;

    /// Disables the endpoint manually, unless it is disabled already, and skips its waiting
    /// deliveries, test events excepted. Those that are running end when they are settled.
    async fn disable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError>;

    /// Removes the endpoint with its settings, and skips its waiting deliveries. Its deliveries
    /// and attempts are kept, and those that are running end when they are settled.
    async fn delete_endpoint(&self, id: &EndpointId) -> Result<(), StoreError>;
}

/// Which endpoints a query covers: those that match every field that is set.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct EndpointFilter {
    /// Whose endpoints.
    pub tenants: Tenants,
    /// The id.
    pub id: Option<EndpointId>,
    /// Whether it is enabled.
    pub enabled: Option<bool>,
    /// Whether its last attempt failed.
    pub failing: Option<bool>,
}

impl EndpointFilter {
    /// All the endpoints of these tenants.
    pub fn new(tenants: Tenants) -> Self {
        Self { tenants, id: None, enabled: None, failing: None }
    }
}
