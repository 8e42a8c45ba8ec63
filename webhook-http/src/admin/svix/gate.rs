//! What a request passes before its route.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::{Method, Uri};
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
    let (mut head, body) = request.into_parts();
    let key = if head.method == Method::POST { key_of(&head.headers)? } else { None };
    let Some(key) = key.map(<[u8]>::to_vec) else {
        return Ok(next.run(Request::from_parts(head, body)).await);
    };
    let (caller, uri) = (caller_of(&head.extensions)?, head.uri.clone());
    let body = body::read(Request::from_parts(head.clone(), body), MAX_JSON).await?;
    let work = move |caller| {
        head.extensions.insert(caller);
        next.run(Request::from_parts(head, body.into()))
    };
    run_once(caller, (&uri, &key), work).await
}

/// As in Svix, a key belongs to the path with its query, and the bodies are not compared.
pub(super) async fn run_once<Work: Future<Output = Response> + Send + 'static>(
    caller: Caller,
    (uri, key): (&Uri, &[u8]),
    work: impl FnOnce(Caller) -> Work + Send + 'static,
) -> Answer {
    let route = format!("svix {}?{}", uri.path(), uri.query().unwrap_or_default());
    Ok(caller.once((&route, key), Key::custom([key]), work).await?)
}
