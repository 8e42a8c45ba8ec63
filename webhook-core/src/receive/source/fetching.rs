//! What a source does where its provider's keys are fetched.

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;

use super::{Refusal, Secrets, Source};
use crate::{ConfigError, Fetch, KeyResolver, Request, Trust, Verifier};

impl Source {
    /// Fetches the provider's keys through this resolver. Sources can share one, and its cache.
    #[must_use]
    pub fn key_resolver(mut self, resolver: impl KeyResolver) -> Self {
        self.key_resolver = Some(Arc::new(resolver));
        self
    }

    /// The fetched key that [`Source::receive`] checks this request with, for a diagnosis.
    #[doc(hidden)]
    pub async fn fetch_key(
        &self,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Result<Option<Bytes>, Refusal> {
        match &self.secrets {
            Secrets::Fixed(verifier, _) => self.resolve(verifier, request, now).await,
            Secrets::LookedUp(..) => Ok(None),
        }
    }

    pub(super) async fn resolve(
        &self,
        verifier: &Verifier,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Result<Option<Bytes>, Refusal> {
        let Some(fetch) = verifier.key_fetch(request, now)? else { return Ok(None) };
        self.resolver()?.resolve(&fetch).await.map(Some).map_err(Refusal::FetchFailed)
    }

    pub(super) async fn confirm(&self, fetch: Option<Fetch>) -> Result<(), Refusal> {
        let Some(fetch) = fetch else { return Ok(()) };
        self.resolver()?.confirm(&fetch).await.map_err(Refusal::FetchFailed)
    }

    fn resolver(&self) -> Result<&dyn KeyResolver, Refusal> {
        let missing = || Refusal::FetchFailed("the source has no key_resolver".into());
        self.key_resolver.as_deref().ok_or_else(missing)
    }

    pub(super) fn validate_trust(&self) -> Result<(), ConfigError> {
        let (provider, source) = (self.provider().name(), self.name());
        let trust = self.provider().trust();
        // The lookup names a tenant from an unverified request, and no secret would confirm it.
        if trust != Trust::Secret && matches!(self.secrets, Secrets::LookedUp(..)) {
            return Err(ConfigError::new(format!(
                "{provider} signs with keys of its own, so the lookup of the source {source} cannot \
                 tell tenants apart; give each tenant a source"
            )));
        }
        if trust.is_fetched() && self.key_resolver.is_none() {
            return Err(ConfigError::new(format!(
                "the keys of {provider} are fetched, so the source {source} needs a key_resolver, \
                 such as HttpKeyResolver::new()?"
            )));
        }
        Ok(())
    }
}
