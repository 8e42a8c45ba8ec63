//! What every outgoing call shares: the client's settings, and reading a bounded answer.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{Client, ClientBuilder, Response, redirect, retry};
use tokio::time::{Instant, timeout_at};
use webhook_core::{ConfigError, HandlerError};

/// Node.js and Apache close an idle connection after 5 s. A call that crossed that would fail.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// A client that makes one call to the URL that it is given, and takes the answer as it comes.
pub(super) fn builder() -> ClientBuilder {
    Client::builder()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .no_proxy()
        // Another crate's features could switch these on.
        .no_gzip()
        .no_brotli()
        .no_zstd()
        .no_deflate()
        // Otherwise one sloppy header would turn a 200 into a failure.
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_ignore_invalid_headers_in_responses(true)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .connect_timeout(Duration::from_secs(10))
        .pool_max_idle_per_host(256)
        .user_agent(concat!("webhook-kit/", env!("CARGO_PKG_VERSION")))
}

pub(super) fn unbuildable(error: reqwest::Error) -> ConfigError {
    ConfigError::new(format!("cannot make an HTTP client: {}", HandlerError::from(error)))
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
        match timeout_at(deadline, response.chunk()).await {
            Ok(Ok(None)) => break true,
            Ok(Ok(Some(chunk))) => {
                let room = limit - bytes.len();
                bytes.extend_from_slice(&chunk[..chunk.len().min(room)]);
                if chunk.len() >= room {
                    break false;
                }
            }
            Ok(Err(_)) | Err(_) => break false,
        }
    };
    Excerpt { bytes: bytes.into(), is_whole }
}
