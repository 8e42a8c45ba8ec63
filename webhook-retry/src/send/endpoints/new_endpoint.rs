use webhook_core::{ConfigError, EndpointId, Secret, Tenant};

use super::EndpointChange;
use crate::send::{EndpointField as Field, InvalidInput};

/// An endpoint to create. It is checked when it is created.
#[derive(Debug, Clone)]
#[must_use]
pub struct NewEndpoint {
    pub(super) tenant: Result<Tenant, InvalidInput>,
    pub(super) change: EndpointChange,
    pub(super) id: Option<EndpointId>,
    pub(super) secret: Option<Secret>,
}

impl NewEndpoint {
    /// An endpoint of the default tenant that gets every event. A user and password in the URL
    /// are sent as Basic authorisation, and kept like a secret.
    pub fn new(url: &str) -> Self {
        EndpointChange::default().url(url).into()
    }

    /// Makes it this tenant's.
    pub fn tenant(self, tenant: impl TryInto<Tenant, Error: Into<ConfigError>>) -> Self {
        Self {
            tenant: tenant.try_into().map_err(|cause| Field::Tenant.invalid(cause.into())),
            ..self
        }
    }

    /// Gives it this id. Creating it again then changes nothing, and gives the same endpoint with its
    /// present secret.
    pub fn id(self, id: EndpointId) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Signs with the `whsec_` secret that its owner has already, instead of a new one.
    pub fn secret(self, secret: Secret) -> Self {
        Self { secret: Some(secret), ..self }
    }

    /// See [`EndpointChange::uid`].
    pub fn uid(self, uid: &str) -> Self {
        Self { change: self.change.uid(Some(uid)), ..self }
    }

    /// See [`EndpointChange::channels`].
    pub fn channels(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { change: self.change.channels(names), ..self }
    }

    /// See [`EndpointChange::event_types`].
    pub fn event_types(self, types: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { change: self.change.event_types(types), ..self }
    }

    /// See [`EndpointChange::headers`].
    pub fn headers(
        self,
        headers: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        Self { change: self.change.headers(headers), ..self }
    }

    /// See [`EndpointChange::rate_limit`].
    pub fn rate_limit(self, per_second: u32) -> Self {
        Self { change: self.change.rate_limit(Some(per_second)), ..self }
    }

    /// See [`EndpointChange::ordered`].
    pub fn ordered(self, is_ordered: bool) -> Self {
        Self { change: self.change.ordered(is_ordered), ..self }
    }

    /// See [`EndpointChange::description`].
    pub fn description(self, text: &str) -> Self {
        Self { change: self.change.description(text), ..self }
    }

    /// See [`EndpointChange::metadata`].
    pub fn metadata(
        self,
        entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        Self { change: self.change.metadata(entries), ..self }
    }
}

/// An endpoint of the default tenant with all that the change sets, which must include the URL.
impl From<EndpointChange> for NewEndpoint {
    fn from(mut change: EndpointChange) -> Self {
        // A missing URL is then refused as an empty one.
        change.url.get_or_insert_default();
        Self { tenant: Ok(Tenant::default()), change, id: None, secret: None }
    }
}
