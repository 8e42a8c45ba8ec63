mod builder;
mod keep_alive;
mod request;

use std::sync::{Arc, PoisonError, RwLock};

use http::header::{CONNECTION, RETRY_AFTER};
use http::{HeaderName, HeaderValue, Method};
use tokio::time::Instant;
use url::Url;
use webhook_core::time::LONGEST_WAIT;
use webhook_core::{
    Attempt, AttemptDetails, BoxError, Call, ConfigError, Provider, Reply, Transport, async_trait,
};

pub use self::builder::HttpTransportBuilder;
use self::keep_alive::KeepAlive;
use super::client::{Client, Connector, Failure, read_body};

/// The headers of an answer that help to tell why it was given, or to find it in another's logs.
const TELLING: [&str; 8] = [
    "location",
    "retry-after",
    "www-authenticate",
    "allow",
    "content-type",
    "server",
    "x-request-id",
    "cf-ray",
];

/// Posts a [`Dispatcher`](webhook_retry::Dispatcher)'s deliveries, signed as Standard Webhooks.
///
/// It dials only addresses that its [`AddressPolicy`](webhook_retry::AddressPolicy) allows, follows
/// no redirect, and ignores proxy variables. Clones share their connections.
#[derive(Clone, derive_more::Debug)]
#[debug("HttpTransport({:?})", _0.settings)]
pub struct HttpTransport(Arc<Shared>);

struct Shared {
    settings: HttpTransportBuilder,
    connector: Connector,
    /// With the most idle connections that it keeps to one origin.
    client: RwLock<(Client, usize)>,
    keep_alive: KeepAlive,
    provider: Provider,
    event_id_header: Option<HeaderName>,
    header_prefixes: Vec<String>,
}

impl HttpTransport {
    /// A transport for HTTPS endpoints on public addresses. It fails if the system has no root
    /// certificates.
    pub fn new() -> Result<Self, ConfigError> {
        Self::builder().build()
    }

    /// Starts a transport with other settings.
    pub fn builder() -> HttpTransportBuilder {
        HttpTransportBuilder::default()
    }
}

#[async_trait]
impl Transport for HttpTransport {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        let timeout = call.timeout.min(LONGEST_WAIT);
        let deadline = Instant::now() + timeout;
        let url = Url::parse(call.url).map_err(|_| Failure::Url)?;
        let (client, idle) = self.0.client.read().unwrap_or_else(PoisonError::into_inner).clone();
        let mut headers = request::headers(&self.0, call)?;
        let place = self.0.keep_alive.admit(url.origin(), idle);
        if place.is_none() {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }

        let sending = client.call(Method::POST, &url, headers, call.event.payload.clone(), timeout);
        let mut response = sending.await.map_err(Failure::for_dispatcher)?;

        let body = read_body(&mut response, Attempt::MAX_RESPONSE_BODY, deadline).await;
        let mut reply = Reply::new(response.status().as_u16(), body.bytes);
        let retry_after = response.headers().get(RETRY_AFTER);
        reply.retry_after = retry_after.and_then(|value| value.to_str().ok()).map(str::to_owned);
        let telling = |name: &str| {
            let value = response.headers().get(name)?.as_bytes();
            Some((name.to_owned(), String::from_utf8_lossy(value).into_owned()))
        };
        reply.headers = TELLING.into_iter().filter_map(telling).collect();
        Ok(reply)
    }

    fn shown_headers(&self, call: &Call<'_>) -> Vec<(String, String)> {
        let (Shared { header_prefixes, event_id_header, .. }, id) = (&*self.0, &call.event.id);
        let signed =
            header_prefixes.iter().flat_map(|it| AttemptDetails::signed_headers(it, id, call.time));
        signed
            .chain(event_id_header.iter().map(|name| (name.to_string(), id.to_string())))
            .collect()
    }

    /// A client's pool cannot be resized, so one with too small a pool is replaced.
    async fn prepare(&self, calls_per_endpoint: usize) -> Result<(), ConfigError> {
        let Shared { settings, connector, client, .. } = &*self.0;
        let mut client = client.write().unwrap_or_else(PoisonError::into_inner);
        if settings.idle_per_origin.is_none() && client.1 < calls_per_endpoint {
            *client = (Client::new(connector.clone(), calls_per_endpoint), calls_per_endpoint);
        }
        Ok(())
    }
}
