//! Fetches providers' keys over HTTPS.

mod cache;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method};
use tokio::time::Instant;
use tracing::Instrument;
use url::Url;
use webhook_core::{BoxError, ConfigError, Fetch, Key, KeyResolver, Secret, async_trait};

use self::cache::{Cache, Cause, FRESH_FOR, KEPT_FOR, Turn};
use super::client::{self, Client, Connector, Proxy, Trust};

/// Half of the shortest deadline among the providers whose keys are fetched.
const TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_DOCUMENT: usize = 64 << 10;

/// Fetches and keeps the keys of PayPal, Amazon SNS, Google Pub/Sub and Plaid.
///
/// Requests that wait for the same key share one call, and calls for unknown keys are rationed for
/// each host. It follows no redirect, and ignores proxy variables. Clones share what is kept.
#[derive(Clone, derive_more::Debug)]
#[debug("HttpKeyResolver")]
pub struct HttpKeyResolver {
    client: Client,
    cache: Arc<Mutex<Cache>>,
}

/// The settings of an [`HttpKeyResolver`].
#[derive(Clone, Default)]
#[must_use]
pub struct HttpKeyResolverBuilder {
    /// Its URL can hold a password.
    proxy: Option<Secret>,
    root_bundles: Vec<Vec<u8>>,
}

impl std::fmt::Debug for HttpKeyResolverBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // A PEM file can hold a private key beside its certificates.
        f.debug_struct("HttpKeyResolverBuilder").field("proxy", &self.proxy).finish_non_exhaustive()
    }
}

impl HttpKeyResolverBuilder {
    /// Makes every call through this HTTP proxy, which then resolves the hosts' names.
    pub fn proxy(self, url: &str) -> Self {
        Self { proxy: Some(Secret::new(url)), ..self }
    }

    /// Trusts the certificate authorities in this PEM text, besides the system's.
    pub fn root_certificates(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.root_bundles.push(pem.as_ref().to_vec());
        self
    }

    /// Checks the settings, and loads the system's root certificates.
    pub fn build(self) -> Result<HttpKeyResolver, ConfigError> {
        let (trust, proxy) = (Trust::new(&self.root_bundles)?, self.proxy.as_ref().map(Proxy::new));
        let client = Client::new(Connector::new(Some(trust), None, proxy.transpose()?), 1);
        Ok(HttpKeyResolver { client, cache: Arc::default() })
    }
}

impl HttpKeyResolver {
    /// A resolver that calls the providers directly. It calls nobody until a request needs a key.
    pub fn new() -> Result<Self, ConfigError> {
        Self::builder().build()
    }

    /// Starts on a resolver with a proxy, or with further certificate authorities.
    pub fn builder() -> HttpKeyResolverBuilder {
        HttpKeyResolverBuilder::default()
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn obtain(&self, fetch: &Fetch, cause: Cause) -> Result<Bytes, BoxError> {
        // A URL's query can hold a token, so only the host is ever named.
        let host = fetch.url().split('/').nth(2).unwrap_or_default();
        let id = Key::custom([fetch.url(), fetch.json().map_or("", Secret::expose)]);
        let held = |span| {
            let document = self.cache().document(id, span, Instant::now());
            document.filter(|document| fetch.holds_key(document))
        };
        if let Some(document) = held(FRESH_FOR) {
            return Ok(document);
        }
        let turn = self.cache().turn(id, host, cause, Instant::now());
        let mut call = match turn {
            Turn::Call(ended) => {
                let call = ended.subscribe();
                let (resolver, fetch, host) = (self.clone(), fetch.clone(), host.to_owned());
                // A task of its own, so that the first waiter's hang-up fails none of the others.
                let work = async move {
                    let outcome = resolver.call(&fetch).await;
                    if let Err(cause) = &outcome {
                        tracing::warn!(host, cause, "a call to a provider failed");
                    }
                    resolver.cache().record(id, outcome, Instant::now());
                    drop(ended);
                };
                tokio::spawn(work.in_current_span());
                Some(call)
            }
            Turn::Join(call) => Some(call),
            Turn::TooSoon => None,
            Turn::Rationed => {
                return Err(format!("{host}: too many requests have named unknown keys").into());
            }
        };
        // While the provider is down, a key that is held must not cost each request a timeout.
        let is_down = self.cache().failure(id).is_some();
        if let Some(call) = call.as_mut().filter(|_| !is_down || held(KEPT_FOR).is_none()) {
            // Nothing is ever sent: the channel closes when the call ends.
            let _ = call.changed().await;
        }
        held(KEPT_FOR).ok_or_else(|| {
            let failure = self.cache().failure(id);
            let cause = failure.as_deref().unwrap_or("it does not list the request's key");
            format!("{host}: {cause}").into()
        })
    }

    async fn call(&self, fetch: &Fetch) -> Result<Bytes, String> {
        let deadline = Instant::now() + TIMEOUT;
        let url = Url::parse(fetch.url()).ok().filter(|url| url.scheme() == "https");
        let url = url.ok_or("its URL is not a valid https URL")?;
        let (method, headers, body) = match fetch.json() {
            Some(json) => {
                let is_json = (CONTENT_TYPE, HeaderValue::from_static("application/json"));
                (Method::POST, HeaderMap::from_iter([is_json]), json.expose().to_owned().into())
            }
            None => (Method::GET, HeaderMap::new(), Bytes::new()),
        };
        let response = self.client.call(method, &url, headers, body, TIMEOUT).await;
        let mut response = response.map_err(|failure| failure.to_string())?;
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()));
        }
        let body = client::read_body(&mut response, LARGEST_DOCUMENT, deadline).await;
        if !body.is_whole {
            return Err("its answer was cut short, too slow or too long".into());
        }
        fetch.validate(&body.bytes).map_err(|cause| format!("its answer is of no use: {cause}"))?;
        Ok(body.bytes)
    }
}

#[async_trait]
impl KeyResolver for HttpKeyResolver {
    async fn resolve(&self, fetch: &Fetch) -> Result<Bytes, BoxError> {
        self.obtain(fetch, Cause::Anyone).await
    }

    /// The answer is kept as a key would be, so that copies of the request cause no further calls.
    async fn confirm(&self, fetch: &Fetch) -> Result<(), BoxError> {
        self.obtain(fetch, Cause::Provider).await?;
        tracing::info!("a subscription was confirmed");
        Ok(())
    }
}
