use std::time::SystemTime;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use http_body_util::Full;
use webhook_core::time::parse_retry_after;
use webhook_core::{Answer, HandlerError};

/// An [`Answer`] with all its headers. It converts into an [`http::Response`], and its parts are plain types
/// for frameworks that have a response of their own.
#[derive(Clone, derive_more::Debug)]
#[must_use]
pub struct HttpAnswer {
    pub(crate) status: StatusCode,
    #[debug(skip)]
    headers: Vec<(HeaderName, HeaderValue)>,
    // It can hold a handshake's MAC, or whatever a target answered.
    #[debug(skip)]
    body: Bytes,
}

impl HttpAnswer {
    pub(crate) fn new(status: StatusCode, body: Bytes) -> Self {
        Self { status, headers: Vec::new(), body }
    }

    /// Sets a header. A value that HTTP does not allow is left out.
    pub(crate) fn with(mut self, name: HeaderName, value: impl TryInto<HeaderValue>) -> Self {
        self.headers.retain(|(other, _)| *other != name);
        self.headers.extend(value.try_into().ok().map(|value| (name, value)));
        self
    }

    /// The status code.
    pub fn status(&self) -> u16 {
        self.status.as_u16()
    }

    /// Each header's name, in lower case, and value.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()))
    }

    /// The body.
    pub fn body(&self) -> &Bytes {
        &self.body
    }
}

impl From<Answer> for HttpAnswer {
    fn from(answer: Answer) -> Self {
        let status = StatusCode::from_u16(answer.status());
        let bare =
            Self::new(status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), answer.body().clone());
        match answer.content_type() {
            // A handshake echoes a stranger's text, which no browser may take for a page.
            Some(text) if text.starts_with("text/plain") => {
                bare.with(CONTENT_TYPE, text).with(X_CONTENT_TYPE_OPTIONS, "nosniff")
            }
            Some(content_type) => bare.with(CONTENT_TYPE, content_type),
            None => bare,
        }
    }
}

impl From<HttpAnswer> for Response<Full<Bytes>> {
    fn from(answer: HttpAnswer) -> Self {
        let mut response = Response::new(Full::new(answer.body));
        *response.status_mut() = answer.status;
        response.headers_mut().extend(answer.headers);
        response
    }
}

/// What an HTTP handler's answer means for its event. `who` names the handler in the error.
pub(crate) fn judge(
    who: &str,
    status: StatusCode,
    headers: &HeaderMap,
) -> Result<(), HandlerError> {
    if status.is_success() {
        return Ok(());
    }
    let aborts =
        |value: &HeaderValue| value.as_bytes().trim_ascii().eq_ignore_ascii_case(b"abort-message");
    let cause = format!("{who} answered {}", status.as_u16());
    if headers.get_all("webhook-delivery").iter().any(aborts) {
        return Err(HandlerError::reject(format!("{cause} with abort-message")));
    }
    let retry_after = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok());
    Err(match retry_after.and_then(|value| parse_retry_after(value, SystemTime::now())) {
        Some(wait) if status == StatusCode::TOO_MANY_REQUESTS => {
            HandlerError::postpone(wait, cause)
        }
        Some(wait) => HandlerError::retry_not_before(wait, cause),
        None => cause.into(),
    })
}
