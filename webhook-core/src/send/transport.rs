use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;

use super::{AttemptDetails, CustomHeader, PublishedEvent};
use crate::{BoxError, ConfigError, EndpointId, Secret, TraceContext};

/// Makes the calls that a dispatcher asks for.
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// Signs and sends the event once, with no retry and no redirect, within the call's timeout.
    ///
    /// Any status is a [`Reply`], even if its body was cut short. An error means that no status
    /// came. Its text is shown to the endpoint's owner, so it must not quote the URL. It costs the
    /// delivery an attempt, unless it is a [`Postpone`].
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError>;

    /// The headers by which this call would name and sign its event, with secrets masked. They are
    /// kept with the attempt.
    fn shown_headers(&self, call: &Call<'_>) -> Vec<(String, String)> {
        let prefix = AttemptDetails::STANDARD_PREFIX;
        AttemptDetails::signed_headers(prefix, &call.event.id, call.time).into()
    }

    /// Gets ready for this many calls at once to one endpoint, for example by sizing a pool of
    /// connections. A dispatcher calls it each time it starts, and does not start if it fails.
    async fn prepare(&self, _calls_per_endpoint: usize) -> Result<(), ConfigError> {
        Ok(())
    }
}

/// The error of a [`Transport`] that made no call because this process lacks something, such as a
/// socket. The endpoint is not to blame, so the delivery waits 5 s and is not charged an attempt.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Postpone(BoxError);

impl Postpone {
    /// A postponement for this cause, which the dispatcher logs.
    pub fn new(cause: impl Into<BoxError>) -> Self {
        Self(cause.into())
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
    /// The endpoint's id. A dispatcher always gives it.
    pub endpoint_id: Option<&'a EndpointId>,
    /// The trace that this attempt is a part of.
    pub trace: Option<&'a TraceContext>,
}

impl<'a> Call<'a> {
    /// A call with no custom headers, endpoint id or trace.
    pub fn new(
        url: &'a str,
        event: &'a PublishedEvent,
        secrets: &'a [Secret],
        time: SystemTime,
        timeout: Duration,
    ) -> Self {
        Self { url, event, secrets, headers: &[], time, timeout, endpoint_id: None, trace: None }
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("event", self.event).finish_non_exhaustive()
    }
}

/// What an endpoint replied to a [`Call`].
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The status.
    pub status: u16,
    /// The start of the body, up to [`Attempt::MAX_RESPONSE_BODY`](crate::Attempt).
    pub body: Bytes,
    /// The `Retry-After` header.
    pub retry_after: Option<String>,
    /// The few headers that are worth keeping with the attempt, such as `location`.
    pub headers: Vec<(String, String)>,
}

impl Reply {
    /// A reply with no headers.
    pub fn new(status: u16, body: impl Into<Bytes>) -> Self {
        Self { status, body: body.into(), retry_after: None, headers: Vec::new() }
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("status", &self.status).finish_non_exhaustive()
    }
}

#[async_trait]
impl<T: Transport + ?Sized> Transport for Arc<T> {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        (**self).send(call).await
    }

    fn shown_headers(&self, call: &Call<'_>) -> Vec<(String, String)> {
        (**self).shown_headers(call)
    }

    async fn prepare(&self, calls_per_endpoint: usize) -> Result<(), ConfigError> {
        (**self).prepare(calls_per_endpoint).await
    }
}

#[async_trait]
impl<T: Transport + ?Sized> Transport for Box<T> {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        (**self).send(call).await
    }

    fn shown_headers(&self, call: &Call<'_>) -> Vec<(String, String)> {
        (**self).shown_headers(call)
    }

    async fn prepare(&self, calls_per_endpoint: usize) -> Result<(), ConfigError> {
        (**self).prepare(calls_per_endpoint).await
    }
}
