//! What a listener serves, which can be replaced while it runs.

use std::sync::{Arc, PoisonError, RwLock};

use axum::Router;
use tokio_rustls::TlsAcceptor;

/// Each new connection gets the present certificate, and each request the present routes, also on
/// a connection that is already open. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Face(Arc<RwLock<(Router, Option<TlsAcceptor>)>>);

impl Face {
    pub(crate) fn show(&self, routes: Router, tls: Option<TlsAcceptor>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = (routes, tls);
    }

    pub(super) fn routes(&self) -> Router {
        self.0.read().unwrap_or_else(PoisonError::into_inner).0.clone()
    }

    pub(super) fn tls(&self) -> Option<TlsAcceptor> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).1.clone()
    }
}
