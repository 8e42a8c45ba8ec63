use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use axum::Router;
use axum::body::Body;
use http::request::{Builder, Parts};
use http::{HeaderMap, Request};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tower::ServiceExt;
use webhook_core::store::Inbox;
use webhook_core::{
    BoxError, Bytes, Call, CustomHeader, DeliveryPolicy, HandlerError, PublishedEvent, Reply,
    RetryPolicy, Secret, Tenant, Transport, async_trait,
};
use webhook_http::{Access, AdminApi, Authorizer, Backend, BearerToken, PortalAddress, SvixApi};
use webhook_retry::{Dispatcher, Endpoints, Publisher, Worker};
use webhook_testkit::{FaultyStore, ManualClock, MemoryStore, TestEvent};

pub(crate) const TOKEN: &str = "tulip-42-tulip-42";
pub(crate) const READ_KEY: &str = "reads-and-only-reads";
pub(crate) const PUBLISH_KEY: &str = "only-publishes-events";
pub(crate) const URL: &str = "https://shop.example/hooks";
/// Where the clock starts.
pub(crate) const START: &str = "2030-01-01T00:00:00Z";
pub(crate) const MINUTE: Duration = Duration::from_secs(60);

pub(crate) type Store = FaultyStore<MemoryStore>;

/// The API on a store of its own, with Svix's at `/api/v1`, and one of its callers.
#[derive(Clone)]
pub(crate) struct Admin {
    pub(crate) clock: ManualClock,
    pub(crate) store: Store,
    pub(crate) router: Router,
    credentials: (&'static str, String),
}

pub(crate) fn clock() -> ManualClock {
    ManualClock::starting_at(UNIX_EPOCH + Duration::from_secs(1_893_456_000))
}

/// The token makes an operator, the keys have their scopes, and the cookie `tenant=NAME` makes a customer.
async fn token_or_cookie(request: Parts) -> Result<Option<Access>, BoxError> {
    match request.headers.get("cookie").and_then(|c| c.to_str().ok()?.strip_prefix("tenant=")) {
        Some(name) => Ok(Some(Access::Customer(Tenant::new(name)?))),
        None => {
            let keys = BearerToken::new(&Secret::new(TOKEN))?
                .with_key(&Secret::new(READ_KEY), Access::Reader)?
                .with_key(&Secret::new(PUBLISH_KEY), Access::Publisher)?;
            keys.authorize(&request).await
        }
    }
}

impl Admin {
    pub(crate) fn new() -> Self {
        Self::with(|api, _| api)
    }

    pub(crate) fn with(settings: impl FnOnce(AdminApi, &Store) -> AdminApi) -> Self {
        let clock = clock();
        let store = FaultyStore::new(MemoryStore::with_clock(clock.clone()));
        let endpoints = Endpoints::new(store.clone()).clock(clock.clone());
        let backend =
            Backend::from(store.clone()).sending(endpoints, Publisher::new(store.clone()));
        let portal = PortalAddress::new("https://hooks.example/portal").unwrap();
        let api = AdminApi::new(backend.clone(), token_or_cookie)
            .portal(&portal)
            .metrics(|| "webhook_up 1\n".to_owned());
        let svix = SvixApi::new(backend, token_or_cookie).portal(&portal);
        let router = settings(api, &store).router().nest("/api/v1", svix.router());
        Self { clock, store, router, credentials: ("authorization", format!("Bearer {TOKEN}")) }
    }

    pub(crate) fn customer(&self, tenant: &str) -> Self {
        self.sending("cookie", &format!("tenant={tenant}"))
    }

    pub(crate) fn bearing(&self, token: &str) -> Self {
        self.sending("authorization", &format!("Bearer {token}"))
    }

    /// The holder of a new portal link of this tenant.
    pub(crate) async fn linked(&self, tenant: &str, terms: Value) -> Self {
        let link =
            self.call_with(&format!("POST /tenants/{tenant}/portal-links"), terms).await.json(201);
        self.bearing(link["token"].as_str().unwrap())
    }

    /// A caller who has this header for credentials.
    pub(crate) fn sending(&self, name: &'static str, value: &str) -> Self {
        Self { credentials: (name, value.to_owned()), ..self.clone() }
    }

    /// `line` is a method and a path, as in `GET /webhooks`.
    pub(crate) fn request(&self, line: &str) -> Builder {
        let ((method, path), (name, value)) = (line.split_once(' ').unwrap(), &self.credentials);
        Request::builder().method(method).uri(path).header(*name, value)
    }

    pub(crate) async fn send(&self, request: Builder, body: impl Into<Body>) -> Answer {
        let request = request.body(body.into()).unwrap();
        let line = format!("{} {}", request.method(), request.uri());
        let (head, body) = self.router.clone().oneshot(request).await.unwrap().into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        Answer { line, status: head.status.as_u16(), headers: head.headers, body }
    }

    pub(crate) async fn call(&self, line: &str) -> Answer {
        self.send(self.request(line), "").await
    }

    pub(crate) async fn call_with(&self, line: &str, body: Value) -> Answer {
        let request = self.request(line).header("content-type", "application/json");
        self.send(request, body.to_string()).await
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}")).await.json(200)
    }

    /// One field of each item on a list's first page.
    pub(crate) async fn column(&self, path: &str, field: &str) -> Vec<Value> {
        column(&self.get(path).await, field)
    }

    /// Creates an endpoint at [`URL`] with these further fields, and answers with its path.
    pub(crate) async fn endpoint(&self, mut fields: Value) -> String {
        fields.as_object_mut().unwrap().entry("url").or_insert(URL.into());
        let created = self.call_with("POST /webhooks", fields).await.json(201);
        format!("/webhooks/{}", created["id"].as_str().unwrap())
    }

    /// Publishes an `order.paid`, with these further parameters.
    pub(crate) async fn publish(&self, query: &str) {
        self.call_with(&format!("POST /events?type=order.paid&{query}"), json!({})).await.json(202);
    }

    /// Answers every due call in this way, and returns those calls. A delivery has two attempts, a
    /// minute apart, and two failed deliveries disable an endpoint.
    pub(crate) async fn dispatch(&self, reply: Result<Reply, &'static str>) -> Vec<Sent> {
        let transport = Arc::new(Recorder { reply, sent: Mutex::default() });
        let policy = DeliveryPolicy::default().retry(RetryPolicy::schedule([MINUTE]));
        let dispatcher = Dispatcher::new(self.store.clone(), Arc::clone(&transport))
            .policy(policy.disable_after(2))
            .clock(self.clock.clone())
            .concurrency_per_endpoint(1);
        dispatcher.run_until_idle().await.unwrap();
        std::mem::take(&mut transport.sent.lock().unwrap())
    }

    pub(crate) async fn deliver(&self) -> Vec<Sent> {
        self.dispatch(Ok(Reply::new(200, ""))).await
    }

    /// Fails both attempts of every due delivery.
    pub(crate) async fn exhaust(&self) {
        self.dispatch(Ok(Reply::new(500, ""))).await;
        self.clock.advance(MINUTE);
        self.dispatch(Ok(Reply::new(500, ""))).await;
    }

    /// Puts an event in the inbox, and answers with its path.
    pub(crate) async fn receive(&self, event: TestEvent) -> String {
        let arrival = event.arrival();
        let path = format!("/inbox/{}", arrival.envelope.key);
        self.store.accept(&[arrival]).await.unwrap();
        path
    }

    /// Handles the due events of the source `crm`, rejects those of the type `bad`, and fails `slow`.
    pub(crate) async fn work(&self) {
        let worker =
            Worker::new(self.store.clone()).on("crm", async |event| match event.event_type() {
                Some("bad") => Err(HandlerError::reject("no such order")),
                Some("slow") => Err("timed out".into()),
                _ => Ok(()),
            });
        worker.run_until_idle().await.unwrap();
    }
}

pub(crate) fn column(page: &Value, field: &str) -> Vec<Value> {
    page["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// The id at the end of a path.
pub(crate) fn id_in(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

pub(crate) struct Answer {
    line: String,
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Answer {
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub(crate) fn json(&self, status: u16) -> Value {
        self.parse(status, "application/json")
    }

    /// Asserts that this is a problem document whose detail names the cause.
    #[track_caller]
    pub(crate) fn refused(&self, status: u16, cause: &str) {
        let problem = self.parse(status, "application/problem+json");
        assert_eq!((&problem["status"], &problem["type"]), (&json!(status), &json!("about:blank")));
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{}: {problem}", self.line);
    }

    #[track_caller]
    fn parse(&self, status: u16, media_type: &str) -> Value {
        assert_eq!(self.status, status, "{}: {}", self.line, self.text());
        assert_eq!(self.headers["content-type"], media_type, "{}", self.line);
        serde_json::from_slice(&self.body).unwrap()
    }
}

/// What a transport was asked to send.
pub(crate) struct Sent {
    pub(crate) url: String,
    pub(crate) event: PublishedEvent,
    pub(crate) live_secrets: Vec<String>,
    pub(crate) headers: Vec<String>,
}

struct Recorder {
    reply: Result<Reply, &'static str>,
    sent: Mutex<Vec<Sent>>,
}

#[async_trait]
impl Transport for Recorder {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        let live = call.secrets.iter().filter(|s| s.expiry().is_none_or(|end| end > call.time));
        let line =
            |header: &CustomHeader| format!("{}: {}", header.name(), header.value().expose());
        self.sent.lock().unwrap().push(Sent {
            url: call.url.to_owned(),
            event: call.event.clone(),
            live_secrets: live.map(|secret| secret.expose().to_owned()).collect(),
            headers: call.headers.iter().map(line).collect(),
        });
        Ok(self.reply.clone()?)
    }
}
