//! `Idempotency-Key`, which every POST takes.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method};
use webhook_core::Key;

use super::body::{self, MAX_JSON};
use super::problem::Problem;
use crate::admin::operations::Caller;

pub(super) const HEADER: &str = "Idempotency-Key";
pub(super) const LONGEST_KEY: usize = 256;

/// Runs the route for this caller, unless the request repeats one that has succeeded.
pub(super) async fn run(caller: Caller, request: Request, next: Next) -> Result<Response, Problem> {
    let proceed = |mut request: Request, caller| {
        request.extensions_mut().insert(caller);
        next.run(request)
    };
    let key = if request.method() == Method::POST { key_of(request.headers())? } else { None };
    let Some(key) = key.map(<[u8]>::to_vec) else { return Ok(proceed(request, caller).await) };
    let (head, body) = request.into_parts();
    let payloads = caller.operator().and_then(|operator| operator.max_payload()).ok();
    let limit = payloads.filter(|_| head.uri.path() == "/events").unwrap_or(MAX_JSON);
    let body = body::read(Request::from_parts(head.clone(), body), limit).await?;
    let (route, query) = (head.uri.path().to_owned(), head.uri.query().unwrap_or_default());
    let content_type = head.headers.get(CONTENT_TYPE).map_or(&b""[..], |value| value.as_bytes());
    let digest = Key::custom([query.as_bytes(), content_type, &body]);
    let work = move |caller| proceed(Request::from_parts(head, body.into()), caller);
    Ok(caller.once((&route, &key), digest, work).await?)
}

pub(crate) fn key_of(headers: &HeaderMap) -> Result<Option<&[u8]>, Problem> {
    let mut keys = headers.get_all(HEADER).iter();
    match (keys.next(), keys.next()) {
        (None, _) => Ok(None),
        (Some(key), None) if (1..=LONGEST_KEY).contains(&key.len()) => Ok(Some(key.as_bytes())),
        _ => Err(Problem::bad_request(format!("give one {HEADER}, of 1 to {LONGEST_KEY} bytes"))),
    }
}
