use std::collections::BTreeSet;
use std::sync::{Arc, RwLock};

use http::HeaderName;
use http::header::AUTHORIZATION;
use webhook_core::{AttemptDetails, ConfigError, CustomHeader, Secret};
use webhook_retry::AddressPolicy;
use webhook_verify::providers::catalogue;

use super::keep_alive::KeepAlive;
use super::{HttpTransport, Shared};
use crate::send::client::{Client, Connector, Proxy, Trust};

const DEFAULT_IDLE_PER_ORIGIN: usize = 16;

/// The settings of an [`HttpTransport`]. They are checked when it is built.
///
/// ```
/// # use webhook_http::HttpTransport;
/// # use webhook_retry::AddressPolicy;
/// let transport = HttpTransport::builder()
///     .addresses(AddressPolicy::default().allow("10.1.0.0/16")?)
///     .event_id_header("X-Acme-Event-Id")
///     .build()?;
/// # Ok::<(), webhook_core::ConfigError>(())
/// ```
#[derive(Clone, Default, derive_more::Debug)]
#[must_use]
pub struct HttpTransportBuilder {
    addresses: AddressPolicy,
    event_id_header: Option<String>,
    header_prefixes: Option<Vec<String>>,
    pub(super) sends_trace_context: bool,
    // A PEM file can hold a private key beside its certificates.
    #[debug(skip)]
    root_bundles: Vec<Vec<u8>>,
    /// Its URL can hold a password.
    proxy: Option<Secret>,
    pub(super) idle_per_origin: Option<usize>,
}

impl HttpTransportBuilder {
    /// Which addresses may be dialled. [`Endpoints`](webhook_retry::Endpoints) needs the same
    /// policy.
    pub fn addresses(self, policy: AddressPolicy) -> Self {
        Self { addresses: policy, ..self }
    }

    /// Sends the event's id in this header as well as in `webhook-id`.
    pub fn event_id_header(self, name: &str) -> Self {
        Self { event_id_header: Some(name.to_owned()), ..self }
    }

    /// Sends `-id`, `-timestamp` and `-signature` under each of these prefixes, at most four, for
    /// receivers that know them by another name, such as `svix`. The default is `["webhook"]`.
    pub fn header_prefixes(self, prefixes: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let prefixes = prefixes.into_iter().map(|it| it.as_ref().trim().to_ascii_lowercase());
        Self { header_prefixes: Some(prefixes.collect()), ..self }
    }

    /// Sends `traceparent` and `tracestate` to endpoints. It is off by default, since that shows
    /// your traces' ids to their owners.
    pub fn send_trace_context(self, is_on: bool) -> Self {
        Self { sends_trace_context: is_on, ..self }
    }

    /// Trusts the certificate authorities in this PEM text, besides the system's. It may also be an
    /// endpoint's own self-signed certificate.
    pub fn root_certificates(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.root_bundles.push(pem.as_ref().to_vec());
        self
    }

    /// Makes every call through this HTTP proxy, such as `http://user:password@10.0.0.5:3128`, so that
    /// customers see its address. Names are still resolved and checked here, and the proxy is asked to
    /// `CONNECT` to the address that passed.
    pub fn proxy(self, url: &str) -> Self {
        Self { proxy: Some(Secret::new(url)), ..self }
    }

    /// Fixes how many idle connections are kept to one origin. Otherwise that is the dispatcher's
    /// `concurrency_per_endpoint`, and at least 16.
    pub fn idle_per_origin(self, connections: usize) -> Self {
        Self { idle_per_origin: Some(connections), ..self }
    }

    /// Checks the settings, and loads the system's root certificates.
    pub fn build(self) -> Result<HttpTransport, ConfigError> {
        let event_id_header = self.event_id_header.as_deref().map(header_name).transpose()?;
        let standard = [AttemptDetails::STANDARD_PREFIX.to_owned()];
        let header_prefixes = prefixes(self.header_prefixes.as_deref().unwrap_or(&standard))?;
        let (trust, proxy) = (Trust::new(&self.root_bundles)?, self.proxy.as_ref().map(Proxy::new));
        let connector =
            Connector::new(Some(trust), Some(self.addresses.clone()), proxy.transpose()?);
        let idle = self.idle_per_origin.unwrap_or(DEFAULT_IDLE_PER_ORIGIN);
        Ok(HttpTransport(Arc::new(Shared {
            settings: self,
            client: RwLock::new((Client::new(connector.clone(), idle), idle)),
            connector,
            keep_alive: KeepAlive::default(),
            provider: catalogue::standard(),
            event_id_header,
            header_prefixes,
        })))
    }
}

fn header_name(name: &str) -> Result<HeaderName, ConfigError> {
    let name = HeaderName::try_from(CustomHeader::check_name(name)?)
        .map_err(|cause| ConfigError::new(cause.to_string()))?;
    if name == AUTHORIZATION {
        return Err(ConfigError::new("the header authorization is for an endpoint's credentials"));
    }
    Ok(name)
}

fn prefixes(given: &[String]) -> Result<Vec<String>, ConfigError> {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_prefix = |text: &String| text.len() <= 64 && text.split('-').all(is_word);
    let distinct = BTreeSet::from_iter(given);
    if (1..=4).contains(&distinct.len()) && given.iter().all(is_prefix) {
        return Ok(distinct.into_iter().cloned().collect());
    }
    Err(ConfigError::new(
        "give 1 to 4 header prefixes, each of letters and digits with `-` only between them, such as \"svix\"",
    ))
}
