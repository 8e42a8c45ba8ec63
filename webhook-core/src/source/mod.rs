mod lookup;
mod reader;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use self::lookup::{SecretLookup, TenantSecrets};
use self::reader::{Identity, Reader};
use crate::headers::header_name;
use crate::{
    Answer, Arrival, BoxError, ConfigError, Field, Order, Provider, ReplayWindow, Request,
    RequestId, Secret, SourceName, Tenant, Verifier, VerifyError,
};

/// Headers that carry credentials for any provider.
const CREDENTIAL_HEADERS: [&str; 3] = ["authorization", "proxy-authorization", "cookie"];

/// One place that webhooks come from: a name, a provider's rules, and the secrets.
#[derive(Clone)]
pub struct Source {
    reader: Reader,
    secrets: Secrets,
    max_body: usize,
    retention: Duration,
    public_url: Option<Arc<str>>,
    verify_token: Option<Secret>,
}

#[derive(Clone)]
enum Secrets {
    Fixed(Verifier, Tenant),
    LookedUp(Arc<dyn SecretLookup>, ReplayWindow),
}

/// What an authentic request turned out to be.
#[derive(Debug)]
pub enum Reception {
    /// Events to store or handle: one, or several from a provider that sends batches.
    Events(Vec<Arrival>),
    /// The provider is testing the endpoint. Send this answer and store nothing.
    Handshake(Answer),
}

/// Why a source refused a request.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The provider does not use this method.
    #[error("the provider does not use this method")]
    Method,
    /// The provider does not send this media type.
    #[error("the provider does not send this media type")]
    MediaType,
    /// The body is compressed.
    #[error("a Content-Encoding is not supported")]
    Encoding,
    /// The body is over the source's limit.
    #[error("the body is over the limit of {limit} bytes")]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// The signature or its time was refused.
    #[error(transparent)]
    Unverified(#[from] VerifyError),
    /// The [`SecretLookup`] knows no secrets for this request.
    #[error("no secrets are known for this request")]
    UnknownSender,
    /// The [`SecretLookup`] failed, or gave secrets that cannot be used.
    #[error("the secrets could not be looked up: {0}")]
    LookupFailed(BoxError),
}

impl Refusal {
    /// The HTTP status to answer with.
    pub fn status(&self) -> u16 {
        match self {
            Self::Method => 405,
            Self::MediaType | Self::Encoding => 415,
            Self::TooLarge { .. } => 413,
            Self::Unverified(_) | Self::UnknownSender => 401,
            Self::LookupFailed(_) => 503,
        }
    }
}

impl Source {
    /// A source whose secrets are known in advance.
    pub fn new(name: &str, verifier: Verifier) -> Result<Self, ConfigError> {
        let provider = verifier.provider().clone();
        Self::with_secrets(name, provider, Secrets::Fixed(verifier, Tenant::default()))
    }

    /// A source that looks up the tenant and its secrets for each request.
    pub fn with_lookup(
        name: &str,
        provider: Provider,
        lookup: impl SecretLookup,
    ) -> Result<Self, ConfigError> {
        let secrets = Secrets::LookedUp(Arc::new(lookup), provider.window());
        Self::with_secrets(name, provider, secrets)
    }

    fn with_secrets(name: &str, provider: Provider, secrets: Secrets) -> Result<Self, ConfigError> {
        Ok(Self {
            max_body: provider.max_body(),
            retention: provider.retention(),
            reader: Reader::new(SourceName::new(name)?, provider),
            secrets,
            public_url: None,
            verify_token: None,
        })
    }

    /// Files every event under this tenant. With a lookup, the lookup names the tenant instead.
    #[must_use]
    pub fn tenant(mut self, tenant: Tenant) -> Self {
        if let Secrets::Fixed(_, fixed) = &mut self.secrets {
            *fixed = tenant;
        }
        self
    }

    /// Replaces the provider's default replay window.
    #[must_use]
    pub fn window(mut self, window: ReplayWindow) -> Self {
        self.secrets = match self.secrets {
            Secrets::Fixed(verifier, tenant) => Secrets::Fixed(verifier.window(window), tenant),
            Secrets::LookedUp(lookup, _) => Secrets::LookedUp(lookup, window),
        };
        self
    }

    /// Replaces the provider's default limit on a body, in bytes.
    #[must_use]
    pub fn max_body(mut self, bytes: usize) -> Self {
        self.max_body = bytes;
        self
    }

    /// Replaces the provider's default for how long a finished event is known as a duplicate.
    #[must_use]
    pub fn retention(mut self, retention: Duration) -> Self {
        self.retention = retention;
        self
    }

    /// Takes the event's id from this header, and from the provider's usual place without it.
    ///
    /// The signature seldom covers such a header, so it absorbs retries but not deliberate
    /// replays within the window.
    pub fn id_header(mut self, name: &str) -> Result<Self, ConfigError> {
        let header = Field::header(self.storable_header(name)?);
        self.reader.identify_by(Identity::Id(header))?;
        Ok(self)
    }

    /// Deduplicates on these fields together. An event that lacks one of them is known by its
    /// bytes instead, so that it is never taken for another.
    pub fn key_from(
        mut self,
        fields: impl IntoIterator<Item = Field>,
    ) -> Result<Self, ConfigError> {
        self.reader.identify_by(Identity::Parts(fields.into_iter().collect()))?;
        Ok(self)
    }

    /// Deduplicates on the event's bytes, whatever its id.
    pub fn key_from_payload(self) -> Result<Self, ConfigError> {
        self.key_from([])
    }

    /// Stores these headers with each event, besides those that the provider lists. Headers that
    /// hold credentials or signatures are refused.
    pub fn keep_headers(
        mut self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, ConfigError> {
        for name in names {
            self.reader.keep_header(self.storable_header(name.as_ref())?);
        }
        Ok(self)
    }

    /// Runs each object's events one at a time, and tells old versions from new ones.
    pub fn order(mut self, order: Order) -> Result<Self, ConfigError> {
        self.reader.order_by(order)?;
        Ok(self)
    }

    /// The URL that the provider calls, exactly as it was registered there. Providers that sign
    /// the URL need it, because a proxy changes what arrives.
    pub fn public_url(mut self, url: &str) -> Result<Self, ConfigError> {
        self.public_url = Some(url.trim().into());
        Ok(self)
    }

    /// The token that Meta's handshake must carry. It is one that you chose, not the app secret.
    #[must_use]
    pub fn verify_token(mut self, token: Secret) -> Self {
        self.verify_token = Some(token);
        self
    }

    /// Checks that the source has all that its provider needs. Receivers call it when built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        if self.provider().signs_url() && self.public_url.is_none() {
            return Err(ConfigError::new(format!(
                "{} signs the URL that it calls, so the source {} needs public_url",
                self.provider().name(),
                self.name()
            )));
        }
        Ok(())
    }

    /// The source's name.
    pub fn name(&self) -> &SourceName {
        self.reader.source()
    }

    /// The provider whose rules apply.
    pub fn provider(&self) -> &Provider {
        self.reader.provider()
    }

    /// The limit on a body, in bytes.
    pub fn body_limit(&self) -> usize {
        self.max_body
    }

    /// How long a finished event is known as a duplicate.
    pub fn key_retention(&self) -> Duration {
        self.retention
    }

    /// Whether the source orders its events.
    pub fn is_ordered(&self) -> bool {
        self.reader.is_ordered()
    }

    /// Checks the method, media type, encoding and size. It needs no body, so a server can
    /// refuse a request before reading one.
    pub fn screen(&self, request: &Request<'_>) -> Result<(), Refusal> {
        let provider = self.provider();
        if !provider.methods().contains(&request.method()) {
            return Err(Refusal::Method);
        }
        if request.header("content-type").is_some_and(|sent| !provider.takes(sent)) {
            return Err(Refusal::MediaType);
        }
        let encoding = request.header("content-encoding").unwrap_or_default();
        if !encoding.is_empty() && !encoding.eq_ignore_ascii_case(b"identity") {
            return Err(Refusal::Encoding);
        }
        let declared = request.header("content-length");
        let declared = declared.and_then(|text| std::str::from_utf8(text).ok()?.parse().ok());
        if declared.unwrap_or(0).max(request.body().len() as u64) > self.max_body as u64 {
            return Err(Refusal::TooLarge { limit: self.max_body });
        }
        Ok(())
    }

    /// Screens and verifies a request, and reads its events. It waits only for a lookup, and
    /// never refuses an authentic request for its content.
    pub async fn receive(
        &self,
        request: &Request<'_>,
        request_id: &RequestId,
        now: SystemTime,
    ) -> Result<Reception, Refusal> {
        self.screen(request)?;
        let looked_up;
        let (verifier, tenant) = match &self.secrets {
            Secrets::Fixed(verifier, tenant) => (verifier, tenant),
            Secrets::LookedUp(lookup, window) => {
                let found = lookup.lookup(request).await.map_err(Refusal::LookupFailed)?;
                let TenantSecrets { tenant, secrets } = found.ok_or(Refusal::UnknownSender)?;
                let verifier = self.provider().verifier(secrets);
                let verifier = verifier.map_err(|error| Refusal::LookupFailed(error.into()))?;
                looked_up = (verifier.window(*window), tenant);
                (&looked_up.0, &looked_up.1)
            }
        };
        let verified = verifier.verify(request, now)?;
        Ok(Reception::Events(vec![self.reader.read(&verified, tenant, request_id)]))
    }

    fn storable_header(&self, name: &str) -> Result<String, ConfigError> {
        let name = header_name(name)?;
        if CREDENTIAL_HEADERS.contains(&&*name) || self.provider().0.secret_headers.contains(&name)
        {
            return Err(ConfigError::new(format!(
                "the header {name} holds a credential or signature, which is never stored"
            )));
        }
        Ok(name)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("name", self.name())
            .field("provider", self.provider())
            .finish_non_exhaustive()
    }
}
