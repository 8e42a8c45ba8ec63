//! The admin listener: the API, the dashboard and the metrics.

use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::middleware::map_request;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router};
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use webhook_kit::{Authorizer, BearerToken, Housekeeper, Secret, Webhooks};

use super::metrics;
use super::wiring::SqlStore;
use crate::config::AdminSettings;
use crate::listener::{ConnectionLimits, Listener};

/// A scrape goes ahead with the last gauges if the store takes longer to count.
const GAUGE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Admin {
    listener: Listener,
    token: Secret,
    metrics: PrometheusHandle,
    routes: Router,
}

impl Admin {
    /// Takes the port and starts to record. Until [`Admin::manage`], it has metrics alone.
    pub(super) fn bind(settings: AdminSettings, limits: ConnectionLimits) -> anyhow::Result<Self> {
        let AdminSettings { address, token } = settings;
        let listener = address.bind(limits).map_err(|invalid| invalid.within("admin"))?;
        let metrics = metrics::install()?;
        let routes = metrics_alone(BearerToken::new(&token)?, metrics.clone());
        Ok(Self { listener, token, metrics, routes })
    }

    /// Adds the API and the dashboard, which need a SQL store.
    pub(super) fn manage(&mut self, webhooks: &Webhooks<SqlStore>) -> anyhow::Result<()> {
        let (bearer, metrics) = (BearerToken::new(&self.token)?, self.metrics.clone());
        let api: Router =
            webhooks.admin_api(bearer.clone()).metrics(move || metrics.render()).router();
        let housekeeper = webhooks.housekeeper().clone();
        let fresh = move |request| refresh_gauges(request, bearer.clone(), housekeeper.clone());
        let dashboard: Router = webhooks.dashboard_with_sign_in(&self.token)?.router();
        self.routes = Router::new()
            .route("/", get(Redirect::to("/ui")))
            .nest_service("/ui", dashboard)
            .fallback_service(api.layer(map_request(fresh)));
        Ok(())
    }

    pub(super) fn url(&self) -> String {
        self.listener.url()
    }

    /// Serves until `stop`, and then until the open requests are answered.
    pub(super) async fn run(self, stop: &CancellationToken) {
        let upkeep = stop.run_until_cancelled(metrics::keep_up(&self.metrics));
        tokio::join!(self.listener.serve(self.routes, stop.clone()), upkeep);
    }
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

fn metrics_alone(bearer: BearerToken, metrics: PrometheusHandle) -> Router {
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
