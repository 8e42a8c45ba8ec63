//! The table of routes.

use axum::extract::State;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, delete, get, post};
use axum::{Json, Router};
use http::StatusCode;
use serde_json::json;

use super::error::Error;
use super::{
    access, applications, attempts, credentials, deliveries, endpoints, event_types, gate,
    messages, publish, recovery,
};
use crate::admin::api::gate::Gate;
use crate::admin::operations::Backend;

pub(super) fn router<S>(gate: Gate) -> Router<S> {
    let backend = gate.1.clone();
    let lacking = async || {
        Error::new(StatusCode::NOT_IMPLEMENTED, "this server lacks this part of Svix's API")
    };
    let publishing = [("/app/{app}/msg", get(messages::list).post(publish::create))];
    let open = [("/health", get(health)), ("/health/ping", get(StatusCode::NO_CONTENT))];
    let guarded = add(Router::new(), table()).route_layer(from_fn(gate::once));
    let guarded = add(guarded, publishing)
        .fallback(lacking)
        .method_not_allowed_fallback(lacking)
        .layer(from_fn_with_state(gate, gate::admit));
    add(guarded, open).with_state(backend)
}

type Route = (&'static str, MethodRouter<Backend>);

/// Svix takes every path with a slash at its end too.
fn add(router: Router<Backend>, routes: impl IntoIterator<Item = Route>) -> Router<Backend> {
    routes.into_iter().fold(router, |router, (path, methods)| {
        router.route(&format!("{path}/"), methods.clone()).route(path, methods)
    })
}

#[rustfmt::skip]
fn table() -> Vec<Route> {
    use {applications as app, credentials as secrets, endpoints as ep, event_types as types};
    vec![
        ("/app", get(app::list).post(app::create)),
        ("/app/{app}", get(app::get).put(app::put).patch(app::patch).delete(app::delete)),
        ("/app/{app}/endpoint", get(ep::list).post(ep::create)),
        ("/app/{app}/endpoint/{ep}", get(ep::get).put(ep::put).patch(ep::patch).delete(ep::delete)),
        ("/app/{app}/endpoint/{ep}/secret", get(secrets::get_secret)),
        ("/app/{app}/endpoint/{ep}/secret/rotate", post(secrets::rotate)),
        ("/app/{app}/endpoint/{ep}/headers",
            get(secrets::get_headers).put(secrets::put_headers).patch(secrets::patch_headers)),
        ("/app/{app}/endpoint/{ep}/stats", get(recovery::stats)),
        ("/app/{app}/endpoint/{ep}/recover", post(recovery::recover)),
        ("/app/{app}/endpoint/{ep}/send-example", post(recovery::send_example)),
        ("/app/{app}/endpoint/{ep}/msg", get(deliveries::of_endpoint)),
        ("/app/{app}/msg/{msg}", get(messages::get)),
        ("/app/{app}/msg/{msg}/content", delete(messages::expunge)),
        ("/app/{app}/msg/{msg}/endpoint", get(deliveries::of_message)),
        ("/app/{app}/msg/{msg}/endpoint/{ep}/resend", post(recovery::resend)),
        ("/app/{app}/msg/{msg}/attempt/{attempt}", get(attempts::get)),
        ("/app/{app}/msg/{msg}/attempt/{attempt}/content", delete(attempts::expunge)),
        ("/app/{app}/attempt/endpoint/{ep}", get(attempts::of_endpoint)),
        ("/app/{app}/attempt/msg/{msg}", get(attempts::of_message)),
        ("/event-type", get(types::list).post(types::create)),
        ("/event-type/{name}", get(types::get).put(types::put).patch(types::patch).delete(types::delete)),
        ("/auth/app-portal-access/{app}", post(access::grant)),
        ("/auth/app/{app}/expire-all", post(access::expire_all)),
    ]
}

/// The store is the queue and the cache too.
async fn health(State(backend): State<Backend>) -> impl IntoResponse {
    let (status, part) = match backend.is_reachable().await {
        true => (StatusCode::OK, json!({ "status": "ok" })),
        false => (StatusCode::INTERNAL_SERVER_ERROR, json!({ "status": "error" })),
    };
    (status, Json(json!({ "database": part, "queue": part, "cache": part })))
}
