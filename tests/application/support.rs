use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;
use tokio::net::TcpListener;
use webhook_kit::testkit::{SignedRequest, TestRequest};
use webhook_kit::{AddressPolicy, SealingKeys, Secret, Sending, Source, providers};

pub(crate) fn stripe(secrets: &[&str]) -> Source {
    Source::new("stripe", providers::stripe(secrets.iter().copied().map(Secret::new)).unwrap())
        .unwrap()
}

pub(crate) fn payment(id: &str) -> TestRequest {
    TestRequest::new(format!(r#"{{"id": "{id}", "type": "invoice.paid"}}"#)).url("/in/stripe")
}

pub(crate) fn signed(request: TestRequest, secret: &str) -> SignedRequest {
    request.sign(&*providers::catalogue::stripe().signer([Secret::new(secret)]).unwrap()).unwrap()
}

pub(crate) fn sending_with(key: &str) -> Sending {
    let keys = SealingKeys::new([Secret::new(format!("{}A=", key.repeat(42)))]).unwrap();
    Sending::new(keys).addresses(AddressPolicy::default().allow("127.0.0.1").unwrap())
}

/// A server's URL, and the headers of the calls that it has had.
pub(crate) async fn target() -> (String, Arc<Mutex<Vec<HeaderMap>>>) {
    let (listener, calls) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (url, seen) = (format!("http://{}/", listener.local_addr().unwrap()), Arc::clone(&calls));
    let record = async move |headers: HeaderMap| seen.lock().unwrap().push(headers);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(record)).into_future());
    (url, calls)
}

/// Makes this the thread's subscriber, until the answer is dropped.
///
/// While only one subscriber exists, `tracing` asks whichever thread first reaches a span whether
/// anyone wants it, and remembers another test's "no". With a second, it asks all of them.
pub(crate) fn observe(subscriber: impl tracing::Subscriber + Send + Sync) -> impl Sized {
    let second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    (tracing::subscriber::set_default(subscriber), second)
}
