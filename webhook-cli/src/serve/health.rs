//! `GET /healthz`.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use webhook_kit::store::Store;

const PING_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) fn routes(store: Arc<dyn Store>) -> Router {
    let probe = Probe { store, last: Mutex::default() };
    Router::new().route("/healthz", get(answer)).with_state(Arc::new(probe))
}

async fn answer(State(probe): State<Arc<Probe>>) -> (StatusCode, &'static str) {
    match probe.is_reachable().await {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the store cannot be reached\n"),
    }
}

/// Anyone can ask, so requests that arrive together share one ping.
struct Probe {
    store: Arc<dyn Store>,
    last: Mutex<Option<Ping>>,
}

struct Ping {
    ended_at: Instant,
    succeeded: bool,
}

impl Probe {
    async fn is_reachable(&self) -> bool {
        let asked_at = Instant::now();
        let mut last = self.last.lock().await;
        if let Some(ping) = last.as_ref().filter(|ping| ping.ended_at > asked_at) {
            return ping.succeeded;
        }
        let succeeded = self.ping().await;
        *last = Some(Ping { ended_at: Instant::now(), succeeded });
        succeeded
    }

    async fn ping(&self) -> bool {
        match timeout(PING_TIMEOUT, self.store.ping()).await {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => tracing::warn!(%error, "the health check failed"),
            Err(_) => tracing::warn!("the health check timed out"),
        }
        false
    }
}
