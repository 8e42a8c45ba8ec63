mod actions;
pub(super) mod body;
mod deliveries;
mod document;
mod endpoints;
mod erasure;
mod event_types;
mod events;
pub(super) mod gate;
pub(super) mod idempotency;
mod inbox;
mod parameters;
pub(super) mod problem;
mod publish;
mod routes;
mod shapes;
mod sources;
mod tenants;
pub(super) mod values;

use std::sync::Arc;

use axum::Router;
use webhook_core::store::Outbox;
use webhook_retry::{Endpoints, Publisher};

use super::operations::Backend;
use super::{Authorizer, PortalAddress};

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
#[derive(derive_more::Debug)]
#[debug("AdminApi {{ .. }}")]
#[must_use]
pub struct AdminApi {
    backend: Backend,
    authorizer: Arc<dyn Authorizer>,
    metrics: Option<routes::Metrics>,
}

impl AdminApi {
    /// The API of this store, for the callers that the authoriser lets in, and for portal links' tokens.
    pub fn new(store: impl Into<Backend>, authorizer: impl Authorizer) -> Self {
        Self { backend: store.into(), authorizer: Arc::new(authorizer), metrics: None }
    }

    /// Manages endpoints with these settings, such as sealing keys and allowed networks. They
    /// must be on the same store. The default has no key, so it cannot create, edit or rotate.
    pub fn endpoints(self, endpoints: Endpoints) -> Self {
        Self { backend: self.backend.with_endpoints(endpoints), ..self }
    }

    /// Publishes through this publisher, with its limit on payloads. It must be on the same store.
    pub fn publisher(self, publisher: Publisher<impl Outbox>) -> Self {
        Self { backend: self.backend.with_publisher(publisher), ..self }
    }

    /// Lets operators make links to the portal that [`PortalLinks`](crate::PortalLinks) serves here.
    pub fn portal(self, address: &PortalAddress) -> Self {
        Self { backend: self.backend.with_portal(address), ..self }
    }

    /// Adds `GET /metrics` for operators, which answers with the Prometheus text that `render`
    /// returns, and declares it in the OpenAPI document.
    pub fn metrics(self, render: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self { metrics: Some(Arc::new(render)), ..self }
    }

    /// The routes, to serve or to nest under any path.
    ///
    /// The router answers unknown paths itself, so it cannot be merged with another that has a
    /// fallback.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        routes::router((self.authorizer, self.backend), self.metrics)
    }
}
