mod builder;
mod failure;
mod keep_alive;
mod lookups;
mod request;
mod resolver;

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use http::header::{CONNECTION, RETRY_AFTER};
use http::{HeaderName, HeaderValue};
use reqwest::Client;
use tokio::time::{Instant, timeout_at};
use url::{Host, Url};
use webhook_core::time::LONGEST_WAIT;
use webhook_core::{Attempt, BoxError, Call, ConfigError, Provider, Reply, Transport, async_trait};
use webhook_retry::AddressPolicy;

pub use self::builder::HttpTransportBuilder;
use self::failure::Failure;
use self::keep_alive::KeepAlive;
use super::client::read_body;

/// Posts a [`Dispatcher`](webhook_retry::Dispatcher)'s deliveries, signed as Standard Webhooks.
///
/// It dials only addresses that its [`AddressPolicy`] allows, follows no redirect, and ignores
/// proxy variables. Clones share their connections.
#[derive(Clone)]
pub struct HttpTransport(Arc<Shared>);

struct Shared {
    // A resolver is not told the scheme, and the policy differs by it.
    https: Client,
    http: Client,
    addresses: AddressPolicy,
    keep_alive: KeepAlive,
    provider: Provider,
    event_id_header: Option<HeaderName>,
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

    /// The client for the URL's scheme. An address in the URL never reaches the resolver, so it
    /// is checked here.
    fn client_for(&self, url: &Url) -> Result<&Client, Failure> {
        let (client, is_https) = match url.scheme() {
            "https" => (&self.0.https, true),
            "http" => (&self.0.http, false),
            _ => return Err(Failure::Url),
        };
        let address = match url.host().ok_or(Failure::Url)? {
            Host::Domain(_) => return Ok(client),
            Host::Ipv4(address) => IpAddr::from(address),
            Host::Ipv6(address) => IpAddr::from(address),
        };
        self.0.addresses.check_address(address, is_https).map_err(Failure::NotAllowed)?;
        Ok(client)
    }
}

#[async_trait]
impl Transport for HttpTransport {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        let deadline = Instant::now() + call.timeout.min(LONGEST_WAIT);
        let mut url = Url::parse(call.url).map_err(|_| Failure::Url)?;
        let client = self.client_for(&url)?;
        let mut headers = request::headers(&self.0, call)?;
        request::move_credentials(&mut url, &mut headers)?;
        if !self.0.keep_alive.admits(url.origin(), deadline) {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }

        let sending = client.post(url).headers(headers).body(call.event.payload.clone()).send();
        let answer = timeout_at(deadline, sending).await;
        let answer = answer.map_err(|_| Failure::Timeout(call.timeout))?;
        let mut response = answer.map_err(|error| Failure::from(error).for_dispatcher())?;

        let body = read_body(&mut response, Attempt::MAX_RESPONSE_BODY, deadline).await;
        let mut reply = Reply::new(response.status().as_u16(), body.bytes);
        let retry_after = response.headers().get(RETRY_AFTER);
        reply.retry_after = retry_after.and_then(|value| value.to_str().ok()).map(str::to_owned);
        Ok(reply)
    }
}

impl fmt::Debug for HttpTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpTransport")
            .field("addresses", &self.0.addresses)
            .field("event_id_header", &self.0.event_id_header)
            .finish_non_exhaustive()
    }
}
