//! `GET /healthz` and `GET /livez`.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use webhook_kit::store::Store;

const PING_TIMEOUT: Duration = Duration::from_secs(3);
/// Anyone can ask, so pings are at least this far apart.
const PAUSE: Duration = Duration::from_millis(100);

pub(super) fn routes(store: Arc<dyn Store>) -> Router {
    let probe = Arc::new(Probe { store, last: Mutex::default() });
    Router::new().route("/healthz", get(answer)).route("/livez", get("ok\n")).with_state(probe)
}

async fn answer(State(probe): State<Arc<Probe>>) -> (StatusCode, &'static str) {
    match probe.is_healthy().await {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the store takes no events; the log says why\n"),
    }
}

/// Requests that arrive together share one ping.
struct Probe {
    store: Arc<dyn Store>,
    last: Mutex<Option<Ping>>,
}

struct Ping {
    ended_at: Instant,
    failure: Option<String>,
}

impl Probe {
    async fn is_healthy(&self) -> bool {
        let asked_at = Instant::now();
        let mut last = self.last.lock().await;
        match &*last {
            Some(ping) if ping.ended_at > asked_at => return ping.failure.is_none(),
            Some(ping) => sleep_until(ping.ended_at + PAUSE).await,
            None => {}
        }
        let failure = match timeout(PING_TIMEOUT, self.store.ping()).await {
            Ok(pinged) => pinged.err().map(|error| error.to_string()),
            Err(_) => Some(format!("the store did not answer within {PING_TIMEOUT:?}")),
        };
        match (&failure, last.as_ref().and_then(|ping| ping.failure.as_ref())) {
            (Some(error), before) if before != Some(error) => {
                tracing::warn!(error, "the health check failed");
            }
            (None, Some(_)) => tracing::info!("the health check passes again"),
            _ => {}
        }
        last.insert(Ping { ended_at: Instant::now(), failure }).failure.is_none()
    }
}
