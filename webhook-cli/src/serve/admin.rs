//! What the admin address serves: the API, the dashboard and the metrics.

use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::middleware::map_request;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router};
use tokio::time::timeout;
use webhook_kit::{Authorizer, BearerToken, Housekeeper, Webhooks};

use super::metrics::Metrics;
use super::wiring::SqlStore;
use crate::config::AdminSettings;

/// A scrape goes ahead with the last gauges if the store takes longer to count.
const GAUGE_TIMEOUT: Duration = Duration::from_secs(3);

/// The API and the dashboard need `webhooks`. Without, there are metrics alone.
pub(super) fn routes(
    settings: &AdminSettings,
    metrics: &Metrics,
    webhooks: Option<&Webhooks<SqlStore>>,
) -> anyhow::Result<Router> {
    let (bearer, metrics) = (BearerToken::new(&settings.token)?, metrics.clone());
    let Some(webhooks) = webhooks else { return Ok(metrics_alone(bearer, metrics)) };
    let api: Router = webhooks.admin_api(bearer.clone()).metrics(move || metrics.render()).router();
    let housekeeper = webhooks.housekeeper().clone();
    let fresh = move |request| refresh_gauges(request, bearer.clone(), housekeeper.clone());
    let dashboard: Router = webhooks.dashboard_with_sign_in(&settings.token)?.router();
    Ok(Router::new()
        .route("/", get(Redirect::to("/ui")))
        .nest_service("/ui", dashboard)
        .fallback_service(api.layer(map_request(fresh))))
}

async fn is_operator(bearer: &BearerToken, request: &Parts) -> bool {
    matches!(bearer.authorize(request).await, Ok(Some(_)))
}

/// Counts the backlogs just before a scrape, unless a stranger asks.
async fn refresh_gauges(request: Request, bearer: BearerToken, keeper: Housekeeper) -> Request {
    let (parts, body) = request.into_parts();
    if parts.uri.path() == "/metrics" && is_operator(&bearer, &parts).await {
        // A failure shows in the scrape itself, as `webhook_store_up 0`.
        let _ = timeout(GAUGE_TIMEOUT, keeper.set_gauges()).await;
    }
    Request::from_parts(parts, body)
}

fn metrics_alone(bearer: BearerToken, metrics: Metrics) -> Router {
    let scrape = async move |request: Parts| {
        if !is_operator(&bearer, &request).await {
            let cause = "the request's credentials are missing or wrong";
            let challenge = [(WWW_AUTHENTICATE, "Bearer")];
            return (challenge, problem(StatusCode::UNAUTHORIZED, cause)).into_response();
        }
        ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.render())
            .into_response()
    };
    Router::new().route("/metrics", get(scrape)).fallback(async || {
        let cause = "on Redis there is only /metrics; the API and dashboard need a SQL store";
        problem(StatusCode::NOT_FOUND, cause)
    })
}

fn problem(status: StatusCode, detail: &str) -> Response {
    let (title, code) = (status.canonical_reason(), status.as_u16());
    let document = serde_json::json!({ "type": "about:blank", "title": title, "status": code, "detail": detail });
    (status, [(CONTENT_TYPE, "application/problem+json")], Json(document)).into_response()
}
