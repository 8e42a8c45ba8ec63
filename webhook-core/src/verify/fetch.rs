//! Keys that a provider publishes. A scheme says which call gets one, and a resolver makes it.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use crate::{BoxError, Secret};

type Test<T> = Arc<dyn Fn(&[u8]) -> T + Send + Sync>;

/// One HTTPS call to a provider. The scheme that asks for it has already checked its host.
#[derive(Clone)]
pub struct Fetch {
    url: String,
    json: Option<Secret>,
    validate: Test<Result<(), &'static str>>,
    holds_key: Test<bool>,
}

impl Fetch {
    /// A `GET` of this URL.
    pub fn get(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            json: None,
            validate: Arc::new(|_| Ok(())),
            holds_key: Arc::new(|_| true),
        }
    }

    /// A `POST` of this JSON, which may hold credentials.
    pub fn post(url: impl Into<String>, json: Secret) -> Self {
        Self { json: Some(json), ..Self::get(url) }
    }

    /// Sets the test that tells the document from an error page. Its error says what is wrong.
    #[must_use]
    pub fn validated_by(
        self,
        test: impl Fn(&[u8]) -> Result<(), &'static str> + Send + Sync + 'static,
    ) -> Self {
        Self { validate: Arc::new(test), ..self }
    }

    /// Sets the test for whether a valid document has the wanted key, where it lists several.
    #[must_use]
    pub fn wanting(self, test: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Self {
        Self { holds_key: Arc::new(test), ..self }
    }

    /// The URL. Its query may hold a token, so keep that out of logs.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The body, if the call is a `POST`.
    pub fn json(&self) -> Option<&Secret> {
        self.json.as_ref()
    }

    /// Says what is wrong with an answer that is not the document. Such an answer must not be kept.
    pub fn validate(&self, document: &[u8]) -> Result<(), &'static str> {
        (self.validate)(document)
    }

    /// Whether a valid document has the wanted key. One from before the provider added it does not.
    pub fn holds_key(&self, document: &[u8]) -> bool {
        (self.holds_key)(document)
    }
}

impl fmt::Debug for Fetch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fetch").field(&self.url.split('?').next().unwrap_or_default()).finish()
    }
}

/// Makes the calls that a [`Source`](crate::Source) needs where its provider's keys are fetched.
/// Every error is answered with 503, so that the provider tries again.
#[async_trait]
pub trait KeyResolver: Send + Sync + 'static {
    /// The document that this call returns. Anyone can cause a call, by a request that names a new
    /// key, so keep documents and bound the rate of the rest.
    async fn resolve(&self, fetch: &Fetch) -> Result<Bytes, BoxError>;

    /// Makes the call that confirms a subscription. Only an authentic request causes one.
    async fn confirm(&self, fetch: &Fetch) -> Result<(), BoxError>;
}

#[async_trait]
impl<R: KeyResolver + ?Sized> KeyResolver for Arc<R> {
    async fn resolve(&self, fetch: &Fetch) -> Result<Bytes, BoxError> {
        (**self).resolve(fetch).await
    }

    async fn confirm(&self, fetch: &Fetch) -> Result<(), BoxError> {
        (**self).confirm(fetch).await
    }
}

/// A resolver that has one document and calls nobody, for tests and for captured requests.
#[derive(Debug, Clone)]
pub struct FixedKey(Bytes);

impl FixedKey {
    /// Takes this for the provider's answer: a certificate in PEM, or the JSON of its keys.
    pub fn new(document: impl Into<Bytes>) -> Self {
        Self(document.into())
    }
}

#[async_trait]
impl KeyResolver for FixedKey {
    async fn resolve(&self, fetch: &Fetch) -> Result<Bytes, BoxError> {
        fetch.validate(&self.0).map_err(|lack| format!("the fixed key does not fit: {lack}"))?;
        Ok(self.0.clone())
    }

    async fn confirm(&self, _: &Fetch) -> Result<(), BoxError> {
        Err("a source with a fixed key makes no calls, so it cannot confirm a subscription".into())
    }
}
