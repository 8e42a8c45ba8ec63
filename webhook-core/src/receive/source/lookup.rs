use async_trait::async_trait;

use crate::{BoxError, Request, Secret, Tenant};

/// Finds the secrets for a request, where each of your customers has their own.
#[async_trait]
pub trait SecretLookup: Send + Sync + 'static {
    /// Names the tenant and its secrets, usually from the path or a header. The request is not
    /// yet verified, so treat all of it as outside input.
    ///
    /// `None` is answered with 401, and an error with 503 so that the provider tries again.
    async fn lookup(&self, request: &Request<'_>) -> Result<Option<TenantSecrets>, BoxError>;
}

/// What a [`SecretLookup`] found.
#[derive(Debug, Clone)]
pub struct TenantSecrets {
    pub(super) tenant: Tenant,
    pub(super) secrets: Vec<Secret>,
}

impl TenantSecrets {
    /// The request belongs to this tenant if it is signed with one of these secrets.
    pub fn new(tenant: Tenant, secrets: impl IntoIterator<Item = Secret>) -> Self {
        Self { tenant, secrets: secrets.into_iter().collect() }
    }
}
