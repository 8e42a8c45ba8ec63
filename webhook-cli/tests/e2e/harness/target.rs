use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use webhook_kit::{Bytes, Request, Secret, providers};

use super::eventually;

/// An application, or a customer's endpoint, that records its calls.
pub(crate) struct Target {
    url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    release: CancellationToken,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Call {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name} header")).to_str().unwrap()
    }

    pub(crate) fn event_id(&self) -> &str {
        self.header("webhook-event-id")
    }

    pub(crate) fn is_signed_with(&self, secret: &str) -> bool {
        let verifier = providers::standard([Secret::new(secret)]).unwrap();
        verifier.verify(&Request::new(&self.headers, &self.body), SystemTime::now()).is_ok()
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Reply {
    Status(u16),
    /// A failure with `webhook-delivery: abort-message`.
    Abort,
    /// A 429 with `Retry-After: 1`.
    Limited,
    /// A 200, but only after [`Target::release`].
    Held,
}

impl Target {
    /// A target that answers 200.
    pub(crate) async fn start() -> Self {
        Self::replying(&[]).await
    }

    /// A target that gives these replies in turn, and then 200.
    pub(crate) async fn replying(replies: &'static [Reply]) -> Self {
        Self::new(replies, Reply::Status(200)).await
    }

    pub(crate) async fn always(reply: Reply) -> Self {
        Self::new(&[], reply).await
    }

    async fn new(replies: &'static [Reply], afterwards: Reply) -> Self {
        let (calls, release) = (Arc::new(Mutex::new(Vec::new())), CancellationToken::new());
        let (record, released) = (Arc::clone(&calls), release.clone());
        let handler = async move |headers, body| {
            let reply = {
                let mut calls = record.lock().unwrap();
                calls.push(Call { headers, body });
                replies.get(calls.len() - 1).copied().unwrap_or(afterwards)
            };
            match reply {
                Reply::Status(status) => {
                    (StatusCode::from_u16(status).unwrap(), "noted").into_response()
                }
                Reply::Abort => (StatusCode::BAD_REQUEST, [("webhook-delivery", "abort-message")])
                    .into_response(),
                Reply::Limited => {
                    (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response()
                }
                Reply::Held => {
                    released.cancelled().await;
                    StatusCode::OK.into_response()
                }
            }
        };
        let routes = Router::new().fallback(handler).layer(DefaultBodyLimit::disable());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/events", listener.local_addr().unwrap());
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, calls, release, _server: AbortOnDropHandle::new(server) }
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    pub(crate) fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    /// Waits for at least this many calls, and answers with all so far.
    pub(crate) async fn wait_for(&self, count: usize) -> Vec<Call> {
        let enough = async || Some(self.calls()).filter(|calls| calls.len() >= count);
        eventually(&format!("{count} calls"), enough).await
    }

    pub(crate) fn release(&self) {
        self.release.cancel();
    }
}
