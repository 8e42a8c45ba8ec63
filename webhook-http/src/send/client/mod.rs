//! The HTTP/1.1 client behind every outgoing call. It makes one call to the URL that it is given,
//! and takes the answer as it comes: it follows no redirect, unpacks nothing and reads no variable.
//!
//! It is hyper's own, with our connector. reqwest would let a proxy resolve names past the address
//! guard, and gives no access to its sockets.

mod connector;
mod failure;
mod guard;
mod lookups;
mod proxy;
mod socket;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::percent_decode_str;
use tokio::time::{Instant, timeout_at};
use url::{Position, Url};

pub(super) use self::connector::Connector;
pub(super) use self::failure::Failure;
pub(super) use self::proxy::Proxy;
pub(super) use self::tls::Trust;

/// Node.js and Apache close an idle connection after 5 s. A call that crossed that would fail.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

const AGENT: &str = concat!("webhook-kit/", env!("CARGO_PKG_VERSION"));

pub(super) type Response = http::Response<hyper::body::Incoming>;

/// Clones share their connections.
#[derive(Clone)]
pub(super) struct Client(Arc<legacy::Client<Connector, Full<Bytes>>>);

impl Client {
    pub(super) fn new(connector: Connector, idle_per_origin: usize) -> Self {
        let client = legacy::Client::builder(TokioExecutor::new())
            // Otherwise one sloppy header would turn a 200 into a failure.
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true)
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(idle_per_origin)
            .build(connector);
        Self(Arc::new(client))
    }

    /// Waits for the answer's status and headers. A user and password in the URL are sent as Basic
    /// authorisation.
    pub(super) async fn call(
        &self,
        method: Method,
        url: &Url,
        mut headers: HeaderMap,
        body: Bytes,
        timeout: Duration,
    ) -> Result<Response, Failure> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Failure::Url);
        }
        headers.extend(basic_authorization(url).map(|value| (AUTHORIZATION, value)));
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        let target =
            format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]);
        let request = Request::builder().method(method).uri(target).body(Full::new(body));
        let mut request = request.map_err(|_| Failure::Url)?;
        *request.headers_mut() = headers;
        let answer = tokio::time::timeout(timeout, self.0.request(request)).await;
        Ok(answer.map_err(|_| Failure::Timeout(timeout))??)
    }
}

fn basic_authorization(url: &Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
    let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// The start of an answer's body.
pub(super) struct Excerpt {
    pub(super) bytes: Bytes,
    pub(super) is_whole: bool,
}

/// Reads a body until its end, an error, `limit` bytes or the deadline. It does not wait to see
/// what follows the limit, so only a shorter body is whole.
pub(super) async fn read_body(response: &mut Response, limit: usize, deadline: Instant) -> Excerpt {
    let mut bytes = Vec::new();
    let is_whole = loop {
        match timeout_at(deadline, response.body_mut().frame()).await {
            Ok(None) => break true,
            Ok(Some(Ok(frame))) => {
                let (chunk, room) = (frame.into_data().unwrap_or_default(), limit - bytes.len());
                bytes.extend_from_slice(&chunk[..chunk.len().min(room)]);
                if chunk.len() >= room {
                    break false;
                }
            }
            Ok(Some(Err(_))) | Err(_) => break false,
        }
    };
    Excerpt { bytes: bytes.into(), is_whole }
}
