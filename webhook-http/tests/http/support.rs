use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::body::Body;
use futures_util::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::BodyExt;
use tower::{Service, ServiceExt};
use webhook_core::store::{Inbox, InboxEntry, InboxFilter, Page, Tenants};
use webhook_core::{
    Answer, Authentic, BoxError, Bytes, Checker, Coverage, Event, Provider, ProviderBuilder,
    Scheme, Secret, SecretError, SecretLookup, Signer, Source, Tenant, TenantSecrets, VerifyError,
    async_trait,
};
use webhook_http::{Limits, Receiver};
use webhook_retry::Worker;
use webhook_testkit::{FaultyStore, MemoryStore, SignedRequest, TestRequest};
use webhook_verify::providers::catalogue;

pub(crate) const SECRET: &str = "whsec_dHVsaXAtNDItdHVsaXAtNDItdHVsaXAtNDI=";
pub(crate) const OTHER_SECRET: &str = "whsec_b3RoZXItNDItb3RoZXItNDItb3RoZXItNDI=";

pub(crate) type Store = FaultyStore<MemoryStore>;

pub(crate) fn store() -> Store {
    FaultyStore::new(MemoryStore::new())
}

pub(crate) fn source_of(name: &str, provider: &Provider) -> Source {
    Source::new(name, provider.verifier([Secret::new(SECRET)]).unwrap()).unwrap()
}

/// A Standard Webhooks source called `crm`.
pub(crate) fn crm() -> Source {
    source_of("crm", &catalogue::standard())
}

pub(crate) fn receiver(source: Source) -> (Receiver, Store) {
    let store = store();
    (Receiver::new(source, store.clone()).unwrap(), store)
}

pub(crate) fn limited(source: Source, limits: &Limits) -> (Receiver, Store) {
    let store = store();
    (Receiver::builder(store.clone()).source(source).limits(limits.clone()).build().unwrap(), store)
}

pub(crate) fn sign_as(provider: &Provider, secret: &str, request: TestRequest) -> SignedRequest {
    request.sign(&*provider.signer([Secret::new(secret)]).unwrap()).unwrap()
}

pub(crate) fn sign(request: TestRequest) -> SignedRequest {
    sign_as(&catalogue::standard(), SECRET, request)
}

/// A new event for [`crm`].
pub(crate) fn signed(body: impl Into<Bytes>) -> SignedRequest {
    sign(TestRequest::new(body).url("/crm"))
}

pub(crate) fn forged(body: impl Into<Bytes>) -> SignedRequest {
    sign_as(&catalogue::standard(), OTHER_SECRET, TestRequest::new(body).url("/crm"))
}

/// The request with its body in chunks of this size, and no declared length.
pub(crate) fn chunked(request: &SignedRequest, size: usize) -> Request<Body> {
    let chunks: Vec<_> = request.body().chunks(size).map(Bytes::copy_from_slice).collect();
    let chunks = stream::iter(chunks).map(Ok::<_, Infallible>);
    request.to_http().map(|_| Body::from_stream(chunks))
}

/// The request with a body that stops for ever after this many bytes.
pub(crate) fn stalled(request: &SignedRequest, bytes: usize) -> Request<Body> {
    let start = stream::iter([Ok::<_, Infallible>(Bytes::from(vec![b' '; bytes]))]);
    request.to_http().map(|_| Body::from_stream(start.chain(stream::pending())))
}

pub(crate) fn call<S, B, R>(
    service: &S,
    request: Request<B>,
) -> impl Future<Output = Response<Bytes>> + use<S, B, R>
where
    S: Service<Request<B>, Response = Response<R>, Error = Infallible> + Clone,
    R: http_body::Body<Error: std::fmt::Debug>,
{
    let service = service.clone();
    async move {
        let (head, body) = service.oneshot(request).await.unwrap().into_parts();
        assert_eq!(head.headers.get_all("x-request-id").iter().count(), 1);
        assert_eq!(head.status == 503, head.headers.contains_key("retry-after"));
        Response::from_parts(head, body.collect().await.unwrap().to_bytes())
    }
}

pub(crate) async fn status(receiver: &Receiver, request: &SignedRequest) -> u16 {
    call(receiver, request.to_http()).await.status().as_u16()
}

pub(crate) async fn entries(store: &Store) -> Vec<InboxEntry> {
    store.inner().list_events(&InboxFilter::new(Tenants::All), Page::first(500)).await.unwrap()
}

/// The events that a worker is given.
pub(crate) async fn handled(store: &Store, source: &str) -> Vec<Event> {
    let events = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&events);
    let worker = Worker::new(store.clone()).concurrency(1).on(source, async move |event| {
        seen.lock().unwrap().push(event);
        Ok(())
    });
    worker.run_until_idle().await.unwrap();
    events.lock().unwrap().clone()
}

pub(crate) async fn until(holds: impl Fn() -> bool) {
    let polling = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), polling).await.expect("it never held");
}

/// A provider whose requests carry the secret itself, and whose handshake is the body `ping`.
pub(crate) fn custom() -> ProviderBuilder {
    Provider::builder("custom", Token(String::new()), Coverage::NOTHING)
}

pub(crate) fn custom_request(path: &str, token: &str, body: &str) -> Request<String> {
    Request::post(path).header("x-token", token).body(body.to_owned()).unwrap()
}

struct Token(String);

impl Scheme for Token {
    fn checker(&self, secrets: &[Secret]) -> Result<Box<dyn Checker>, SecretError> {
        Ok(Box::new(Self(secrets[0].expose().to_owned())))
    }

    fn signer(&self, _: &[Secret]) -> Result<Box<dyn Signer>, SecretError> {
        Err(SecretError::new("set the x-token header instead"))
    }
}

impl Checker for Token {
    fn check(
        &self,
        request: &webhook_core::Request<'_>,
        _: SystemTime,
    ) -> Result<Authentic, VerifyError> {
        let matches = request.header("x-token") == Some(self.0.as_bytes());
        matches.then_some(Authentic::new(None)).ok_or(VerifyError::BadSignature)
    }

    fn handshake(&self, request: &webhook_core::Request<'_>, _: Authentic) -> Option<Answer> {
        (request.body() == b"ping").then(|| Answer::new(200, "text/plain", "pong"))
    }
}

/// A lookup that does what the request's query says, or takes it for a tenant's name.
pub(crate) struct ByQuery;

#[async_trait]
impl SecretLookup for ByQuery {
    async fn lookup(
        &self,
        request: &webhook_core::Request<'_>,
    ) -> Result<Option<TenantSecrets>, BoxError> {
        match request.query().unwrap() {
            "unknown" => Ok(None),
            "fail" => Err("the vault is down".into()),
            "hang" => std::future::pending().await,
            "panic" => panic!("a fault in the lookup"),
            tenant => Ok(Some(TenantSecrets::new(Tenant::new(tenant)?, [Secret::new(SECRET)]))),
        }
    }
}
