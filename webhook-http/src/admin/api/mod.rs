mod actions;
mod body;
mod deliveries;
mod document;
mod endpoints;
mod erasure;
mod gate;
mod inbox;
mod inbox_actions;
mod parameters;
mod problem;
mod publish;
mod routes;
mod shapes;
mod values;

use std::fmt;
use std::sync::Arc;

use axum::{Json, Router};
use http::StatusCode;
use webhook_core::store::Outbox;
use webhook_retry::{Endpoints, Publisher};

use self::problem::Problem;
use self::publish::Publish;
use super::{AdminStore, Authorizer};

/// The JSON API for endpoints, published events, their deliveries, and the inbox. It describes
/// itself at `openapi.json`.
///
/// ```
/// # use webhook_core::Secret;
/// # use webhook_http::{AdminApi, BearerToken};
/// # let (store, token) = (webhook_testkit::MemoryStore::new(), Secret::new("very long and random"));
/// let api = AdminApi::new(store, BearerToken::new(&token)?);
/// let app: axum::Router = axum::Router::new().nest("/admin", api.router());
/// # Ok::<(), webhook_core::SecretError>(())
/// ```
#[must_use]
pub struct AdminApi {
    store: Arc<dyn AdminStore>,
    authorizer: Arc<dyn Authorizer>,
    endpoints: Endpoints,
    publisher: Box<dyn Publish>,
    metrics: Option<Box<dyn Fn() -> String + Send + Sync>>,
}

impl AdminApi {
    /// The API of this store, for the callers that the authoriser lets in.
    pub fn new(store: impl AdminStore, authorizer: impl Authorizer) -> Self {
        let store = Arc::new(store);
        Self {
            authorizer: Arc::new(authorizer),
            endpoints: Endpoints::new(Arc::clone(&store)),
            publisher: Box::new(Publisher::new(Arc::clone(&store))),
            metrics: None,
            store,
        }
    }

    /// Manages endpoints with these settings, such as sealing keys and allowed networks. They
    /// must be on the same store. The default has no key, so it cannot create, edit or rotate.
    pub fn endpoints(self, endpoints: Endpoints) -> Self {
        Self { endpoints, ..self }
    }

    /// Publishes through this publisher, with its limit on payloads. It must be on the same store.
    pub fn publisher(self, publisher: Publisher<impl Outbox>) -> Self {
        Self { publisher: Box::new(publisher), ..self }
    }

    /// Adds `GET /metrics` for operators, which answers with the Prometheus text that `render`
    /// returns, and declares it in the OpenAPI document.
    pub fn metrics(self, render: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self { metrics: Some(Box::new(render)), ..self }
    }

    /// The routes, to serve or to nest under any path.
    ///
    /// The router answers unknown paths itself, so it cannot be merged with another that has a
    /// fallback.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        routes::router(self)
    }
}

impl fmt::Debug for AdminApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AdminApi").field("endpoints", &self.endpoints).finish_non_exhaustive()
    }
}

type Api = Arc<AdminApi>;
type Answer<T> = Result<Json<T>, Problem>;
type Accepted<T> = Result<(StatusCode, Json<T>), Problem>;

fn accepted<T>(body: T) -> (StatusCode, Json<T>) {
    (StatusCode::ACCEPTED, Json(body))
}
