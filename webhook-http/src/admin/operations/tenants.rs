//! Tenants' names.

use webhook_core::Tenant;
use webhook_retry::{TenantDetails, TenantProfile};

use super::caller::Operator;
use super::error::{OperationError, Result};

pub(super) const NO_TENANT: OperationError = OperationError::NotFound("no tenant has this name");

impl Operator {
    pub(crate) async fn list_tenants(
        &self,
        past: Option<&str>,
        is_newest_first: bool,
        limit: usize,
    ) -> Result<Vec<TenantProfile>> {
        Ok(self.backend.endpoints()?.directory().list(past, is_newest_first, limit).await?)
    }

    pub(crate) async fn profile_of(&self, tenant: &Tenant) -> Result<TenantProfile> {
        self.backend.endpoints()?.directory().get(tenant).await?.ok_or(NO_TENANT)
    }

    pub(crate) async fn enrol(&self, tenant: &Tenant) -> Result<TenantProfile> {
        Ok(self.backend.endpoints()?.directory().enrol(tenant).await?)
    }

    pub(crate) async fn describe(
        &self,
        id: &str,
        change: impl Fn(&mut TenantDetails),
    ) -> Result<TenantProfile> {
        self.backend.endpoints()?.directory().update(id, change).await?.ok_or(NO_TENANT)
    }
}
