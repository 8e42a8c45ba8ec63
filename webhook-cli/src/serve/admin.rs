//! What the admin address serves: the APIs, the dashboard and the metrics. The portal is here too,
//! though the main address serves it.

use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::middleware::map_request;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any_service, get};
use axum::{Json, Router};
use tokio::time::timeout;
use webhook_kit::{Access, Authorizer, BearerToken, Housekeeper, Webhooks};

use super::metrics::Metrics;
use crate::config::{AdminSettings, Offers, PORTAL_PATH};

/// A scrape goes ahead with the last gauges if the store takes longer to count.
const GAUGE_TIMEOUT: Duration = Duration::from_secs(3);

/// The API and the dashboard need `webhooks`. Without, there are metrics alone.
pub(super) fn routes<S>(
    settings: &AdminSettings,
    offers: &Offers,
    metrics: &Metrics,
    webhooks: Option<&Webhooks<S>>,
) -> anyhow::Result<Router> {
    let (bearer, metrics) = (settings.keys.clone(), metrics.clone());
    let Some(webhooks) = webhooks else { return Ok(metrics_alone(bearer, metrics)) };
    let mut api = webhooks.admin_api(bearer.clone()).metrics(move || metrics.render());
    let mut svix = webhooks.svix_api(bearer.clone());
    if let Some(address) = &offers.portal {
        (api, svix) = (api.portal(address), svix.portal(address));
    }
    let housekeeper = webhooks.housekeeper().clone();
    let fresh = move |request| refresh_gauges(request, bearer.clone(), housekeeper.clone());
    let mut routes = Router::new().fallback_service(api.router::<()>().layer(map_request(fresh)));
    if offers.has_svix {
        // The SDKs call Ingest under a path of its own, and need the same 501 there.
        let svix = svix.router::<()>();
        routes = routes
            .route("/ingest/{*path}", any_service(svix.clone()))
            .nest_service("/api/v1", svix);
    }
    if let [first, others @ ..] = &settings.operators[..] {
        let dashboard = webhooks.dashboard_with_sign_in(first)?;
        let dashboard = others.iter().try_fold(dashboard, |it, token| it.sign_in_token(token))?;
        routes = routes
            .route("/", get(Redirect::to("/ui")))
            .nest_service("/ui", dashboard.router::<()>());
    }
    Ok(routes)
}

/// The customers' pages, if the configuration has a portal.
pub(super) fn portal<S>(offers: &Offers, webhooks: Option<&Webhooks<S>>) -> anyhow::Result<Router> {
    let Some((address, webhooks)) = offers.portal.clone().zip(webhooks) else {
        return Ok(Router::new());
    };
    Ok(Router::new()
        .nest_service(PORTAL_PATH, webhooks.portal_links(address)?.pages().router::<()>()))
}

async fn may_scrape(bearer: &BearerToken, request: &Parts) -> bool {
    matches!(bearer.authorize(request).await, Ok(Some(Access::Operator | Access::Reader)))
}

/// Counts the backlogs just before a scrape, unless a stranger asks.
async fn refresh_gauges(request: Request, bearer: BearerToken, keeper: Housekeeper) -> Request {
    let (parts, body) = request.into_parts();
    if parts.uri.path() == "/metrics" && may_scrape(&bearer, &parts).await {
        // A failure shows in the scrape itself, as `webhook_store_up 0`.
        let _ = timeout(GAUGE_TIMEOUT, keeper.set_gauges()).await;
    }
    Request::from_parts(parts, body)
}

fn metrics_alone(bearer: BearerToken, metrics: Metrics) -> Router {
    let scrape = async move |request: Parts| {
        if !may_scrape(&bearer, &request).await {
            let cause = "the request's credentials are missing or wrong";
            let challenge = [(WWW_AUTHENTICATE, "Bearer")];
            return (challenge, problem(StatusCode::UNAUTHORIZED, cause)).into_response();
        }
        ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.render())
            .into_response()
    };
    Router::new().route("/metrics", get(scrape)).fallback(async || {
        let cause = "on Redis there is only /metrics, until a source has mode = \"durable\"";
        problem(StatusCode::NOT_FOUND, cause)
    })
}

fn problem(status: StatusCode, detail: &str) -> Response {
    let (title, code) = (status.canonical_reason(), status.as_u16());
    let document = serde_json::json!({ "type": "about:blank", "title": title, "status": code, "detail": detail });
    (status, [(CONTENT_TYPE, "application/problem+json")], Json(document)).into_response()
}
