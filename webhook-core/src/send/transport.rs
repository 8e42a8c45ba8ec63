use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;

use super::PublishedEvent;
use crate::headers::header_name;
use crate::{BoxError, ConfigError, Secret};

/// Makes the calls that a dispatcher asks for.
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// Signs and sends the event once, with no retry and no redirect, within the call's timeout.
    ///
    /// Any status is a [`Reply`], even if its body was cut short. An error means that no status
    /// came. Its text is shown to the endpoint's owner, so it must not quote the URL.
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError>;
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl<T: Transport + ?Sized> Transport for Arc<T> {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        (**self).send(call).await
    }
}

/// One attempt to deliver an event.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The endpoint's whole URL, credentials included.
    pub url: &'a str,
    /// The event.
    pub event: &'a PublishedEvent,
    /// The endpoint's secrets, newest first. Each that is live signs.
    pub secrets: &'a [Secret],
    /// The endpoint's own headers.
    pub headers: &'a [CustomHeader],
    /// The time to sign.
    pub time: SystemTime,
    /// How long the whole call may take.
    pub timeout: Duration,
}

impl<'a> Call<'a> {
    /// A call with no custom headers.
    pub fn new(
        url: &'a str,
        event: &'a PublishedEvent,
        secrets: &'a [Secret],
        time: SystemTime,
        timeout: Duration,
    ) -> Self {
        Self { url, event, secrets, headers: &[], time, timeout }
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("event", self.event).finish_non_exhaustive()
    }
}

/// An endpoint's answer.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The status.
    pub status: u16,
    /// The start of the body, up to [`Attempt::MAX_RESPONSE_BODY`](crate::Attempt).
    pub body: Bytes,
    /// The `Retry-After` header.
    pub retry_after: Option<String>,
}

impl Reply {
    /// An answer with no `Retry-After`.
    pub fn new(status: u16, body: impl Into<Bytes>) -> Self {
        Self { status, body: body.into(), retry_after: None }
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("status", &self.status).finish_non_exhaustive()
    }
}

/// A header that an endpoint's owner adds to every call. Its value is treated as a secret.
#[derive(Debug, Clone)]
pub struct CustomHeader {
    name: String,
    value: Secret,
}

impl CustomHeader {
    const LONGEST_NAME: usize = 128;
    const LONGEST_VALUE: usize = 4096;
    /// Headers that sign, describe or frame the request.
    const RESERVED: [&str; 16] = [
        "webhook-id",
        "webhook-timestamp",
        "webhook-signature",
        "webhook-event-type",
        "content-type",
        "content-length",
        "content-encoding",
        "transfer-encoding",
        "host",
        "connection",
        "keep-alive",
        "proxy-connection",
        "expect",
        "te",
        "trailer",
        "upgrade",
    ];

    /// Checks the name and the value. The value is printable ASCII, at most 4 KiB.
    pub fn new(name: &str, value: &str) -> Result<Self, ConfigError> {
        let name = Self::check_name(name)?;
        let refuse = |cause| Err(ConfigError::new(format!("the value of header {name} {cause}")));
        if value.contains(['\r', '\n']) {
            return refuse("has a line break");
        } else if !value.bytes().all(|b| b == b'\t' || (b' '..=b'~').contains(&b)) {
            return refuse("must be printable ASCII");
        } else if value.len() > Self::LONGEST_VALUE {
            return refuse("is over 4 KiB");
        }
        Ok(Self { name, value: Secret::new(value) })
    }

    /// Puts a name in lower case, unless it is invalid or the request needs that header itself.
    pub fn check_name(name: &str) -> Result<String, ConfigError> {
        if name.len() > Self::LONGEST_NAME {
            return Err(ConfigError::new("a header's name is at most 128 bytes"));
        }
        let name = header_name(name)?;
        if Self::RESERVED.contains(&&*name) {
            return Err(ConfigError::new(format!("the header {name} is set by the sender")));
        }
        Ok(name)
    }

    /// The name, in lower case.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value.
    pub fn value(&self) -> &Secret {
        &self.value
    }
}
