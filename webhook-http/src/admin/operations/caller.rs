//! What the operations work on, and on whose behalf.

use std::sync::Arc;

use webhook_core::store::{Accepted, Outbox, Tenants};
use webhook_core::{EventId, NewEvent, async_trait};
use webhook_retry::{Endpoints, Publisher};

use super::error::{OperationError, Result};
use crate::admin::{Access, AdminStore};

/// A store, with the settings that it is managed by. Clones are cheap.
#[derive(Clone)]
pub(crate) struct Backend {
    pub(super) store: Arc<dyn AdminStore>,
    pub(super) endpoints: Arc<Endpoints>,
    pub(super) publisher: Arc<dyn Publish>,
}

impl Backend {
    pub(crate) fn new(store: impl AdminStore) -> Self {
        let store = Arc::new(store);
        Self {
            endpoints: Arc::new(Endpoints::new(Arc::clone(&store))),
            publisher: Arc::new(Publisher::new(Arc::clone(&store))),
            store,
        }
    }

    pub(crate) fn with_endpoints(self, endpoints: Endpoints) -> Self {
        Self { endpoints: Arc::new(endpoints), ..self }
    }

    pub(crate) fn with_publisher(self, publisher: Publisher<impl Outbox>) -> Self {
        Self { publisher: Arc::new(publisher), ..self }
    }

    pub(crate) fn caller(&self, access: Access) -> Caller {
        Caller { backend: self.clone(), access }
    }
}

/// Whoever was let in, be it a customer or an operator.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(super) backend: Backend,
    pub(super) access: Access,
}

/// A caller who may see and change everything. Only [`Caller::operator`] makes one.
pub(crate) struct Operator(pub(super) Backend);

impl Caller {
    pub(crate) fn is_operator(&self) -> bool {
        self.access.is_operator()
    }

    pub(crate) fn operator(&self) -> Result<Operator> {
        let operator = self.is_operator().then(|| Operator(self.backend.clone()));
        operator.ok_or(OperationError::Forbidden("only an operator can do this"))
    }

    /// Narrows a request for all tenants to the caller's, and refuses one for someone else's.
    pub(super) fn confine(&self, wanted: Tenants) -> Result<Tenants> {
        let allowed = self.access.tenants();
        match wanted.one() {
            None => Ok(allowed),
            Some(tenant) if allowed.includes(tenant) => Ok(wanted),
            Some(_) => {
                Err(OperationError::Forbidden("a customer can name no tenant but their own"))
            }
        }
    }
}

/// A [`Publisher`] of any store.
#[async_trait]
pub(super) trait Publish: Send + Sync {
    fn get_max_payload(&self) -> usize;

    async fn publish(&self, event: NewEvent) -> Result<(EventId, Accepted)>;
}

#[async_trait]
impl<S: Outbox> Publish for Publisher<S> {
    fn get_max_payload(&self) -> usize {
        Publisher::get_max_payload(self)
    }

    async fn publish(&self, event: NewEvent) -> Result<(EventId, Accepted)> {
        Ok(self.publish_and_tell(event).await?)
    }
}
