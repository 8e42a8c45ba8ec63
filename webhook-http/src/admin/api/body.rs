//! Request bodies, bounded in size and time.

use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, Request};
use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::parameters::from_fields;
use super::problem::Problem;

/// What `curl -d` calls any body.
pub(super) const FORM: &str = "application/x-www-form-urlencoded";
/// Room for an endpoint with all the event types and headers that it may have.
pub(crate) const MAX_JSON: usize = 256 << 10;
const TIMEOUT: Duration = Duration::from_secs(10);

/// The content type in lower case, without its parameters.
pub(super) fn media_type(headers: &HeaderMap) -> Option<String> {
    let value = String::from_utf8_lossy(headers.get(CONTENT_TYPE)?.as_bytes());
    value.split(';').next().map(|name| name.trim().to_ascii_lowercase()).filter(|n| !n.is_empty())
}

pub(crate) async fn read(request: Request, limit: usize) -> Result<Bytes, Problem> {
    let mut encodings = request.headers().get_all(CONTENT_ENCODING).iter();
    if encodings.any(|value| !value.as_bytes().eq_ignore_ascii_case(b"identity")) {
        let cause = "send the body with no Content-Encoding";
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause));
    }
    let too_large = || {
        let cause = format!("the body is over the limit of {limit} bytes");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, cause)
    };
    if request.body().size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(TIMEOUT, Limited::new(request.into_body(), limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Problem::bad_request(format!("the body was cut short: {error}"))),
        Err(_) => {
            let cause = format!("the body did not arrive within {TIMEOUT:?}");
            Err(Problem::new(StatusCode::REQUEST_TIMEOUT, cause))
        }
    }
}

/// A body that is a JSON object.
pub(super) struct Object<T>(pub(super) T);

/// An [`Object`] that may be left out or null, which is the same as `{}`.
pub(super) struct OptionalObject<T>(pub(super) T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Object<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let missing = || Problem::bad_request("this call needs a JSON object as its body");
        from_fields(fields(request).await?.ok_or_else(missing)?).map(Self).map_err(Problem::invalid)
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for OptionalObject<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        from_fields(fields(request).await?.unwrap_or_default()).map(Self).map_err(Problem::invalid)
    }
}

async fn fields(request: Request) -> Result<Option<Map<String, Value>>, Problem> {
    // A tenant or a filter that was ignored would make the call change the wrong records.
    if request.uri().query().is_some_and(|query| !query.is_empty()) {
        return Err(Problem::bad_request("this call takes its fields as JSON, not in the query"));
    }
    let media_type = media_type(request.headers());
    let body = read(request, MAX_JSON).await?;
    let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii();
    if matches!(text, b"" | b"null") {
        return Ok(None);
    }
    let is_json =
        |name: String| ["application/json", FORM].contains(&&*name) || name.ends_with("+json");
    if !media_type.is_none_or(is_json) {
        let cause = "send the body as application/json";
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause));
    }
    match serde_json::from_slice(text) {
        Ok(Value::Object(fields)) => Ok(Some(fields)),
        Ok(_) => Err(Problem::invalid("the body must be a JSON object")),
        Err(error) => Err(Problem::bad_request(format!("the body is not valid JSON: {error}"))),
    }
}
