//! `Idempotency-Key`, which every POST takes.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use http::Method;
use http::header::CONTENT_TYPE;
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
    let keys = Vec::from_iter(request.headers().get_all(HEADER).iter().cloned());
    let key = match &keys[..] {
        _ if keys.is_empty() || request.method() != Method::POST => {
            return Ok(proceed(request, caller).await);
        }
        [key] if (1..=LONGEST_KEY).contains(&key.len()) => key,
        _ => {
            return Err(Problem::bad_request(format!(
                "give one {HEADER}, of 1 to {LONGEST_KEY} bytes"
            )));
        }
    };
    let (head, body) = request.into_parts();
    let payloads = caller.operator().and_then(|operator| operator.max_payload()).ok();
    let limit = payloads.filter(|_| head.uri.path() == "/events").unwrap_or(MAX_JSON);
    let body = body::read(Request::from_parts(head.clone(), body), limit).await?;
    let (route, query) = (head.uri.path().to_owned(), head.uri.query().unwrap_or_default());
    let content_type = head.headers.get(CONTENT_TYPE).map_or(&b""[..], |value| value.as_bytes());
    let digest = Key::custom([query.as_bytes(), content_type, &body]);
    let work = move |caller| proceed(Request::from_parts(head, body.into()), caller);
    Ok(caller.once((&route, key.as_bytes()), digest, work).await?)
}
