//! A loopback server that stands in for someone else's, and remembers its calls.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::Response;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use webhook_kit::Bytes;

#[derive(Clone)]
pub(super) struct Call {
    pub(super) uri: Uri,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
}

impl Call {
    pub(super) fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    fn repeats(&self, other: &Self) -> bool {
        self.uri == other.uri && self.header("webhook-id") == other.header("webhook-id")
    }
}

pub(super) struct StandIn {
    pub(super) url: String,
    calls: Arc<Mutex<Vec<(Call, StatusCode)>>>,
    _server: AbortOnDropHandle<io::Result<()>>,
}

impl StandIn {
    /// `answer` is told how often the same event has come to the same path before.
    pub(super) async fn start(answer: fn(&Call, usize) -> Response) -> io::Result<Self> {
        let calls = Arc::new(Mutex::new(Vec::<(Call, StatusCode)>::new()));
        let record = Arc::clone(&calls);
        let handle = async move |uri, headers, body| {
            let call = Call { uri, headers, body };
            let mut calls = record.lock().unwrap_or_else(PoisonError::into_inner);
            let response = answer(&call, calls.iter().filter(|(c, _)| call.repeats(c)).count());
            calls.push((call, response.status()));
            response
        };
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let server = axum::serve(listener, Router::new().fallback(handle)).into_future();
        Ok(Self { url, calls, _server: AbortOnDropHandle::new(tokio::spawn(server)) })
    }

    /// The calls whose header has this value, each with the status that it got.
    pub(super) fn calls_with(&self, header: &str, value: &str) -> Vec<(Call, StatusCode)> {
        let calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
        calls.iter().filter(|(call, _)| call.header(header) == value).cloned().collect()
    }
}
