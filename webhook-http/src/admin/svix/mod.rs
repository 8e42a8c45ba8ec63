//! Svix's HTTP API, as a translation onto the operations. It keeps nothing of its own: an application
//! is a tenant with a profile, and a message is a published event.

mod access;
mod applications;
mod attempt_id;
mod attempts;
mod call;
mod credentials;
mod deliveries;
mod endpoints;
mod error;
mod event_types;
mod gate;
mod lists;
mod messages;
mod publish;
mod recovery;
mod routes;

use std::sync::Arc;

use axum::Router;

use super::operations::Backend;
use super::{Authorizer, PortalAddress};

/// The API that Svix's SDKs call, on the same records as the [`AdminApi`](crate::AdminApi). Unlike
/// that, it gives endpoints' secrets to whoever may change them.
///
/// ```
/// # use webhook_core::Secret;
/// # use webhook_http::{BearerToken, SvixApi};
/// # let (store, token) = (webhook_testkit::MemoryStore::new(), Secret::new("very long and random"));
/// let svix = SvixApi::new(store, BearerToken::new(&token)?);
/// let app: axum::Router = axum::Router::new().nest("/api/v1", svix.router());
/// # Ok::<(), webhook_core::SecretError>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("SvixApi {{ .. }}")]
#[must_use]
pub struct SvixApi {
    backend: Backend,
    authorizer: Arc<dyn Authorizer>,
}

impl SvixApi {
    /// The API of this store, for the callers that the authoriser lets in, and for portal links'
    /// tokens. To seal secrets, give it a [`Backend::sending`].
    pub fn new(store: impl Into<Backend>, authorizer: impl Authorizer) -> Self {
        Self { backend: store.into(), authorizer: Arc::new(authorizer) }
    }

    /// Where the URLs of `app-portal-access` lead. Without it they are empty, and only tokens work.
    pub fn portal(self, address: &PortalAddress) -> Self {
        Self { backend: self.backend.with_portal(address), ..self }
    }

    /// The routes, to nest under `/api/v1`.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        routes::router((self.authorizer, self.backend))
    }
}
