//! The application that the demo's server forwards to.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use webhook_kit::Bytes;

/// The type of the event whose first calls fail, and how many do.
pub(super) const FLAKY_TYPE: &str = "invoice.sent";
const FAILURES: usize = 2;

#[derive(Clone)]
pub(super) struct Call {
    event_id: String,
    pub(super) body: Bytes,
    pub(super) status: StatusCode,
}

type Calls = Arc<Mutex<Vec<Call>>>;

pub(super) struct Application {
    pub(super) url: String,
    calls: Calls,
    _server: AbortOnDropHandle<io::Result<()>>,
}

impl Application {
    pub(super) async fn start() -> io::Result<Self> {
        let (listener, calls) = (TcpListener::bind("127.0.0.1:0").await?, Calls::default());
        let url = format!("http://{}/events", listener.local_addr()?);
        let routes = Router::new().route("/events", post(handle)).with_state(calls.clone());
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, calls, _server: AbortOnDropHandle::new(server) })
    }

    pub(super) fn calls_for(&self, event_id: &str) -> Vec<Call> {
        let calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
        calls.iter().filter(|call| call.event_id == event_id).cloned().collect()
    }
}

async fn handle(State(calls): State<Calls>, headers: HeaderMap, body: Bytes) -> StatusCode {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let event_id = header("webhook-event-id").to_owned();
    let mut calls = calls.lock().unwrap_or_else(PoisonError::into_inner);
    let earlier = calls.iter().filter(|call| call.event_id == event_id).count();
    let fails = header("webhook-event-type") == FLAKY_TYPE && earlier < FAILURES;
    let status = if fails { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::OK };
    calls.push(Call { event_id, body, status });
    status
}
