use async_trait::async_trait;

use crate::{BoxError, Request, Secret, Tenant};

/// Finds the secrets for a request, where each of your customers has their own.
///
/// An async closure that takes a [`Request`] is one. It is cloned for each request, so with
/// `async move` it can own a pool.
#[async_trait]
pub trait SecretLookup: Send + Sync + 'static {
    /// Names the tenant and its secrets, usually from the path or a header. The request is not
    /// yet verified, so treat all of it as outside input.
    ///
    /// `None` is answered with 401, and an error with 503 so that the provider tries again.
    async fn lookup(&self, request: &Request<'_>) -> Result<Option<TenantSecrets>, BoxError>;
}

/// Says that a lookup's future is `Send`. Every async closure with such a future has it already.
#[diagnostic::on_unimplemented(
    note = "write `async move |request: Request<'_>| {{ ...; Ok(Some(secrets)) }}`"
)]
pub trait LookupFn<'r>: FnOnce(Request<'r>) -> Self::Future {
    /// The lookup's future.
    type Future: Future<Output = Result<Option<TenantSecrets>, BoxError>> + Send;
}

impl<'r, F, Fut> LookupFn<'r> for F
where
    F: FnOnce(Request<'r>) -> Fut,
    Fut: Future<Output = Result<Option<TenantSecrets>, BoxError>> + Send,
{
    type Future = Fut;
}

#[async_trait]
impl<F: for<'r> LookupFn<'r> + Clone + Send + Sync + 'static> SecretLookup for F {
    async fn lookup(&self, request: &Request<'_>) -> Result<Option<TenantSecrets>, BoxError> {
        self.clone()(*request).await
    }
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
