//! What the operations work on, and on whose behalf.

use std::sync::Arc;

use webhook_core::store::{Accepted, Inbox, Outbox, Records, Retention, Tenants};
use webhook_core::{EndpointSettings, EventId, NewEvent, async_trait};
use webhook_retry::{Endpoints, Publisher};

use super::act::Act;
use super::error::{OperationError, Result};
use crate::admin::{Access, AdminStore, LinkTerms, PortalAddress};

/// What the admin API and the dashboard work on. Any [`AdminStore`] turns into one by itself, and
/// a store that does not send needs [`Backend::inbox_only`]. Clones are cheap.
#[derive(Clone, derive_more::Debug)]
#[debug("Backend {{ .. }}")]
pub struct Backend {
    pub(super) store: Arc<dyn Receiving>,
    endpoints: Option<Arc<Endpoints>>,
    publisher: Option<Arc<dyn Publish>>,
    /// Where portal links lead.
    pub(super) portal_url: Option<Arc<str>>,
}

pub(super) trait Receiving: Inbox + Retention {}

impl<S: Inbox + Retention> Receiving for S {}

const NO_SENDING: OperationError = OperationError::NotFound("this server sends no webhooks");

impl<S: AdminStore> From<S> for Backend {
    fn from(store: S) -> Self {
        let store = Arc::new(store);
        Self::inbox_only(Arc::clone(&store))
            .with_endpoints(Endpoints::new(Arc::clone(&store)))
            .with_publisher(Publisher::new(store))
    }
}

impl Backend {
    /// Offers received events alone. The routes for sending answer 404, and no page links to them.
    pub fn inbox_only(store: impl Inbox + Retention) -> Self {
        Self { store: Arc::new(store), endpoints: None, publisher: None, portal_url: None }
    }

    /// Offers sending too, with these settings. They must be on the same store.
    #[must_use]
    pub fn sending(self, endpoints: Endpoints, publisher: Publisher<impl Outbox>) -> Self {
        self.with_endpoints(endpoints).with_publisher(publisher)
    }

    pub(crate) fn with_endpoints(self, endpoints: Endpoints) -> Self {
        Self { endpoints: Some(Arc::new(endpoints)), ..self }
    }

    pub(crate) fn with_publisher(self, publisher: Publisher<impl Outbox>) -> Self {
        Self { publisher: Some(Arc::new(publisher)), ..self }
    }

    pub(crate) fn with_portal(self, address: &PortalAddress) -> Self {
        Self { portal_url: Some(address.url().into()), ..self }
    }

    pub(crate) fn sends(&self) -> bool {
        self.endpoints.is_some()
    }

    pub(super) fn endpoints(&self) -> Result<&Endpoints> {
        self.endpoints.as_deref().ok_or(NO_SENDING)
    }

    pub(super) fn publisher(&self) -> Result<&dyn Publish> {
        self.publisher.as_deref().ok_or(NO_SENDING)
    }

    pub(crate) fn caller(&self, access: Access) -> Caller {
        Caller { backend: self.clone(), access, act: Arc::default() }
    }

    /// Sessions are looked up before there is a caller.
    pub(crate) fn records(&self) -> &dyn Records {
        &*self.store
    }
}

/// Whoever was let in, be it a customer or an operator.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(super) backend: Backend,
    pub(super) access: Access,
    pub(super) act: Arc<Act>,
}

/// What a request is out to do. Each face's gate asks [`Caller::allow`] before any route runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intent {
    Read,
    Publish,
    Change,
}

/// A caller who is confined to no tenant. Only [`Caller::operator`] makes one.
pub(crate) struct Operator {
    pub(super) backend: Backend,
    pub(super) act: Arc<Act>,
}

impl Caller {
    /// Whether it is on the operators' side, whatever the scope of its key.
    pub(crate) fn is_operator(&self) -> bool {
        self.access.tenants() == Tenants::All
    }

    pub(crate) fn allow(&self, intent: Intent) -> Result<()> {
        let refusal = match &self.access {
            Access::Publisher if intent != Intent::Publish => "this key can only publish events",
            Access::Reader if intent != Intent::Read => {
                "this key can change nothing, and read no secret"
            }
            Access::Link(terms) if terms.grant.is_read_only && intent != Intent::Read => {
                "this link is read-only: it can change nothing, and read no secret"
            }
            _ => return Ok(()),
        };
        Err(OperationError::Forbidden(refusal))
    }

    /// What people call its tenant, if a link says so.
    pub(crate) fn tenant_name(&self) -> Option<&str> {
        self.link()?.grant.name.as_deref()
    }

    pub(super) fn link(&self) -> Option<&LinkTerms> {
        if let Access::Link(terms) = &self.access { Some(terms) } else { None }
    }

    /// Many receivers put a token in the path or the query, which a key that only reads must not get.
    pub(super) fn veil(&self, url: &mut String) {
        if self.access == Access::Reader {
            *url = EndpointSettings::origin_of(url);
        }
    }

    /// Who it is, as a page says it.
    pub(crate) fn account(&self) -> String {
        match self.access.tenants().one() {
            None => "Operator".to_owned(),
            Some(tenant) if tenant.is_default() => "Your account".to_owned(),
            Some(tenant) => format!("Account: {tenant}"),
        }
    }

    pub(crate) fn operator(&self) -> Result<Operator> {
        let operator = self
            .is_operator()
            .then(|| Operator { backend: self.backend.clone(), act: Arc::clone(&self.act) });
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
