//! What a request passes before its route.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::Method;
use http::request::Parts;
use webhook_core::Key;

use super::call::caller_of;
use super::error::{Answer, Error};
use crate::admin::api::body::{self, MAX_JSON};
use crate::admin::api::gate::{Gate, INERT, identify};
use crate::admin::api::idempotency::key_of;
use crate::admin::operations::Caller;

pub(super) async fn admit(State(gate): State<Gate>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let segments = Vec::from_iter(head.uri.path().trim_end_matches('/').split('/').take(5));
    let response = match identify(&gate, &head, matches!(segments[..], ["", "app", _, "msg"])).await
    {
        Ok(caller) => {
            head.extensions.insert(caller);
            next.run(Request::from_parts(head, body)).await
        }
        Err(problem) => Error::from(problem).into_response(),
    };
    (INERT, response).into_response()
}

/// Runs the route, unless the request repeats one that has succeeded.
pub(super) async fn once(request: Request, next: Next) -> Answer {
    let (head, body) = request.into_parts();
    if head.method != Method::POST || key_of(&head.headers)?.is_none() {
        return Ok(next.run(Request::from_parts(head, body)).await);
    }
    let body = body::read(Request::from_parts(head.clone(), body), MAX_JSON).await?;
    let mut again = head.clone();
    let work = move |caller| {
        again.extensions.insert(caller);
        next.run(Request::from_parts(again, body.into()))
    };
    run_once(&head, work).await
}

/// As in Svix, a key belongs to the path with its query, and the bodies are not compared.
pub(super) async fn run_once<Work: Future<Output = Response> + Send + 'static>(
    head: &Parts,
    work: impl FnOnce(Caller) -> Work + Send + 'static,
) -> Answer {
    let route = format!("svix {}?{}", head.uri.path(), head.uri.query().unwrap_or_default());
    let key = key_of(&head.headers)?.unwrap_or_default();
    Ok(caller_of(head)?.once((&route, key), Key::custom([key]), work).await?)
}
