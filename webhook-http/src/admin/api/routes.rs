//! The table of routes, from which both the router and the OpenAPI document come.

use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::{Extension, Json, Router, middleware};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use utoipa::OpenApi as _;
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::problem::Problem;
use super::{
    actions, deliveries, document, endpoints, erasure, event_types, events, gate, inbox, publish,
    sources, tenants,
};
use crate::admin::operations::Operator;

/// Renders the Prometheus text.
pub(super) type Metrics = Arc<dyn Fn() -> String + Send + Sync>;

pub(super) fn router<S>(gate: gate::Gate, metrics: Option<Metrics>) -> Router<S> {
    let mut routes = table();
    if metrics.is_some() {
        routes = routes.routes(routes!(get_metrics));
    }
    let (router, document) = routes.split_for_parts();
    router
        .fallback(async || Problem::not_found("there is no such route; see openapi.json"))
        .method_not_allowed_fallback(async || {
            let cause = "the route does not take this method; see the Allow header";
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, cause)
        })
        .layer(Extension(Arc::new(document::complete(document))))
        .layer(middleware::from_fn_with_state(gate, gate::admit))
        .with_state(metrics)
}

fn table() -> OpenApiRouter<Option<Metrics>> {
    OpenApiRouter::with_openapi(document::Base::openapi())
        .routes(routes!(endpoints::create_endpoint, endpoints::list_endpoints))
        .routes(routes!(
            endpoints::get_endpoint,
            endpoints::edit_endpoint,
            endpoints::delete_endpoint
        ))
        .routes(routes!(actions::enable_endpoint))
        .routes(routes!(actions::disable_endpoint))
        .routes(routes!(actions::rotate_secret))
        .routes(routes!(actions::send_test_event))
        .routes(routes!(actions::replay_deliveries))
        .routes(routes!(deliveries::list_endpoint_deliveries))
        .routes(routes!(deliveries::list_event_deliveries))
        .routes(routes!(actions::resend_event))
        .routes(routes!(deliveries::get_endpoint_stats))
        .routes(routes!(publish::publish_event, events::list_events))
        .routes(routes!(events::get_event, erasure::erase_published_event))
        .routes(routes!(events::get_event_payload))
        .routes(routes!(event_types::list_event_types))
        .routes(routes!(event_types::get_event_type, event_types::put_event_type))
        .routes(routes!(inbox::list_inbox))
        .routes(routes!(inbox::get_inbox_event, erasure::erase_inbox_event))
        .routes(routes!(inbox::get_inbox_payload))
        .routes(routes!(inbox::replay_inbox_event))
        .routes(routes!(inbox::replay_inbox))
        .routes(routes!(inbox::dismiss_inbox_event))
        .routes(routes!(inbox::dismiss_inbox))
        .routes(routes!(inbox::retry_inbox_event))
        .routes(routes!(inbox::retry_inbox))
        .routes(routes!(sources::list_sources))
        .routes(routes!(sources::pause_source))
        .routes(routes!(sources::resume_source))
        .routes(routes!(tenants::list_tenants))
        .routes(routes!(tenants::get_tenant, tenants::name_tenant, erasure::erase_tenant))
        .routes(routes!(tenants::create_portal_link, tenants::revoke_portal_links))
        .routes(routes!(get_openapi))
}

/// Get this document
#[utoipa::path(
    get, path = "/openapi.json", tag = "service",
    responses((status = 200, description = "OpenAPI 3.1.", body = Object)),
)]
async fn get_openapi(Extension(document): Extension<Arc<OpenApi>>) -> impl IntoResponse {
    Json(&*document).into_response()
}

/// Get the metrics
#[utoipa::path(
    get, path = "/metrics", tag = "service",
    responses((status = 200, description = "Prometheus text.", body = String)),
)]
async fn get_metrics(_: Operator, State(metrics): State<Option<Metrics>>) -> impl IntoResponse {
    let text = metrics.map(|render| render()).unwrap_or_default();
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}
