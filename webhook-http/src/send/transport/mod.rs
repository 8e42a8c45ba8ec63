mod builder;
mod failure;
mod keep_alive;
mod lookups;
mod request;
mod resolver;

use std::net::IpAddr;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use http::header::{CONNECTION, RETRY_AFTER};
use http::{HeaderName, HeaderValue};
use reqwest::Client;
use tokio::time::{Instant, timeout_at};
use url::{Host, Url};
use webhook_core::time::LONGEST_WAIT;
use webhook_core::{
    Attempt, AttemptDetails, BoxError, Call, ConfigError, Provider, Reply, Transport, async_trait,
};

pub use self::builder::HttpTransportBuilder;
use self::failure::Failure;
use self::keep_alive::KeepAlive;
use super::client::read_body;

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
    clients: RwLock<Clients>,
    keep_alive: KeepAlive,
    provider: Provider,
    event_id_header: Option<HeaderName>,
    header_prefixes: Vec<String>,
}

/// One client for each scheme, because the address policy differs by scheme and a resolver is not
/// told which it serves.
struct Clients {
    https: Client,
    http: Client,
    idle_per_origin: usize,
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

    fn clients(&self) -> RwLockReadGuard<'_, Clients> {
        self.0.clients.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The client for the URL's scheme. An address in the URL never reaches the resolver, so it
    /// is checked here.
    fn client_for(&self, url: &Url) -> Result<Client, Failure> {
        let clients = self.clients();
        let (client, is_https) = match url.scheme() {
            "https" => (clients.https.clone(), true),
            "http" => (clients.http.clone(), false),
            _ => return Err(Failure::Url),
        };
        let address = match url.host().ok_or(Failure::Url)? {
            Host::Domain(_) => return Ok(client),
            Host::Ipv4(address) => IpAddr::from(address),
            Host::Ipv6(address) => IpAddr::from(address),
        };
        self.0.settings.addresses.check_address(address, is_https).map_err(Failure::NotAllowed)?;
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
        let place = self.0.keep_alive.admit(url.origin(), self.clients().idle_per_origin);
        if place.is_none() {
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

    /// A client's pool cannot be resized, so clients with too small a pool are replaced.
    async fn prepare(&self, calls_per_endpoint: usize) -> Result<(), ConfigError> {
        let Shared { settings, clients, .. } = &*self.0;
        let mut clients = clients.write().unwrap_or_else(PoisonError::into_inner);
        if settings.idle_per_origin.is_none() && clients.idle_per_origin < calls_per_endpoint {
            *clients = settings.clients(calls_per_endpoint)?;
        }
        Ok(())
    }
}
