//! What an endpoint's owner asks for, and the checks on it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use url::Url;
use webhook_core::{
    ConfigError, CustomHeader, EndpointSettings, EventType, Key, RateLimit, Tenant,
};

use super::urls::{has_credentials, is_same_recipient, unmasked};
use crate::send::sealing::Confidential;
use crate::send::{AddressPolicy, EndpointField as Field, InvalidInput};

const MAX_EVENT_TYPES: usize = 256;
const MAX_HEADERS: usize = 32;
const MAX_DESCRIPTION_CHARACTERS: usize = 1_000;
const MAX_METADATA_ENTRIES: usize = 64;
const MAX_METADATA_BYTES: usize = 4_096;

/// An endpoint to create. It is checked when it is created.
#[derive(Debug, Clone)]
#[must_use]
pub struct NewEndpoint {
    pub(super) tenant: Result<Tenant, InvalidInput>,
    pub(super) change: EndpointChange,
    pub(super) key: Option<Key>,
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

    /// Derives its id from this key and its tenant. Creating it again then changes nothing, and
    /// gives the same endpoint with its present secret.
    pub fn idempotency_key(self, key: Key) -> Self {
        Self { key: Some(key), ..self }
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
        Self { tenant: Ok(Tenant::default()), change, key: None }
    }
}

/// An edit of an endpoint. What it does not set stays as it is.
#[derive(Clone, Default)]
#[must_use]
pub struct EndpointChange {
    url: Option<String>,
    event_types: Option<Result<Vec<EventType>, ConfigError>>,
    headers: Option<Result<Vec<CustomHeader>, ConfigError>>,
    rate_limit: Option<Option<u32>>,
    ordered: Option<bool>,
    description: Option<String>,
    metadata: Option<BTreeMap<String, String>>,
}

impl EndpointChange {
    /// Replaces the URL. Masked credentials, as they are shown, stand for the present ones.
    ///
    /// If the endpoint has custom headers, a move to another host or to plain HTTP must set
    /// [`headers`](Self::headers) too. Otherwise whoever may edit it could learn their values.
    pub fn url(self, url: &str) -> Self {
        Self { url: Some(url.to_owned()), ..self }
    }

    /// Subscribes to exactly these types, at most 256. None at all means every type.
    pub fn event_types(self, types: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let checked = types.into_iter().map(|name| subscription(name.as_ref().trim()));
        Self { event_types: Some(checked.collect()), ..self }
    }

    /// Sends exactly these custom headers with every call, at most 32.
    pub fn headers(
        self,
        headers: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        let checked = headers.into_iter().map(|(n, v)| CustomHeader::new(n.as_ref(), v.as_ref()));
        Self { headers: Some(checked.collect()), ..self }
    }

    /// Limits it to this many calls a second over all processes, from 1 to 100,000, or lifts the
    /// limit. Waiting for it costs no attempt.
    pub fn rate_limit(self, per_second: Option<u32>) -> Self {
        Self { rate_limit: Some(per_second), ..self }
    }

    /// Whether it gets one call at a time, in the order of publication. A delivery that fails then
    /// holds up the later ones until it is delivered or has used up its attempts.
    pub fn ordered(self, is_ordered: bool) -> Self {
        Self { ordered: Some(is_ordered), ..self }
    }

    /// Replaces what its owner says about it, at most 1,000 characters. It is stored in clear.
    pub fn description(self, text: &str) -> Self {
        Self { description: Some(text.trim().to_owned()), ..self }
    }

    /// Replaces its owner's names and values: at most 64, of 4 KiB in all. They are stored in
    /// clear, and never sent to the endpoint.
    pub fn metadata(
        self,
        entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let entries = entries.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { metadata: Some(entries.collect()), ..self }
    }

    pub(super) fn apply(
        &self,
        rules: &Rules,
        EndpointSettings { event_types, rate_limit, ordered, details, .. }: &mut EndpointSettings,
        confidential: &mut Confidential,
    ) -> Result<(), InvalidInput> {
        let at = |field: Field| move |cause| field.invalid(cause);
        if let Some(url) = &self.url {
            let url = rules.addresses.parse(url).map_err(at(Field::Url))?;
            let keeps_headers = self.headers.is_none() && !confidential.headers.is_empty();
            if keeps_headers && !is_same_recipient(&url, &confidential.url) {
                return Err(Field::Headers.invalid(ConfigError::new(
                    "saved headers may hold credentials, and do not follow the URL to another host \
                     or to plain http; give them again or remove them",
                )));
            }
            confidential.url = unmasked(url, &confidential.url).map_err(at(Field::Url))?.into();
        }
        if let Some(chosen) = self.event_types.clone() {
            let mut seen = BTreeSet::new();
            let chosen = chosen.map_err(at(Field::EventTypes))?;
            *event_types = chosen.into_iter().filter(|name| seen.insert(name.clone())).collect();
            at_most(MAX_EVENT_TYPES, event_types.len(), "event types")
                .map_err(at(Field::EventTypes))?;
        }
        if let Some(headers) = self.headers.clone() {
            confidential.headers = headers.map_err(at(Field::Headers))?;
            rules.check_headers(&confidential.headers).map_err(at(Field::Headers))?;
        }
        if let Some(calls) = self.rate_limit {
            *rate_limit =
                calls.map(RateLimit::per_second).transpose().map_err(at(Field::RateLimit))?;
        }
        *ordered = self.ordered.unwrap_or(*ordered);
        if let Some(text) = &self.description {
            at_most(MAX_DESCRIPTION_CHARACTERS, text.chars().count(), "characters of description")
                .map_err(at(Field::Description))?;
            details.description.clone_from(text);
        }
        if let Some(entries) = &self.metadata {
            let bytes = entries.iter().map(|(name, value)| name.len() + value.len()).sum();
            at_most(MAX_METADATA_ENTRIES, entries.len(), "entries of metadata")
                .and(at_most(MAX_METADATA_BYTES, bytes, "bytes of metadata"))
                .map_err(at(Field::Metadata))?;
            details.metadata.clone_from(entries);
        }
        let has_header = confidential.headers.iter().any(|h| h.name() == "authorization");
        if has_header && Url::parse(&confidential.url).is_ok_and(|url| has_credentials(&url)) {
            let cause = "give credentials in the URL or in an authorization header, not in both";
            return Err(Field::Url.invalid(ConfigError::new(cause)));
        }
        Ok(())
    }
}

impl fmt::Debug for EndpointChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EndpointChange")
            .field("event_types", &self.event_types)
            .field("headers", &self.headers)
            .finish_non_exhaustive()
    }
}

/// What the operator allows.
#[derive(Debug, Clone, Default)]
pub(super) struct Rules {
    pub(super) addresses: AddressPolicy,
    pub(super) reserved_headers: Vec<String>,
}

impl Rules {
    fn check_headers(&self, headers: &[CustomHeader]) -> Result<(), ConfigError> {
        at_most(MAX_HEADERS, headers.len(), "custom headers")?;
        let mut seen = BTreeSet::new();
        for name in headers.iter().map(CustomHeader::name) {
            if self.reserved_headers.iter().any(|reserved| reserved.eq_ignore_ascii_case(name)) {
                return Err(ConfigError::new(format!("the header {name} is set by the sender")));
            } else if !seen.insert(name) {
                return Err(ConfigError::new(format!("the header {name} is given twice")));
            }
        }
        Ok(())
    }
}

/// A pattern would match no event, and nobody would notice.
fn subscription(name: &str) -> Result<EventType, ConfigError> {
    if name.contains('*') {
        let cause = "event types are matched exactly, with no `*`; give none to get every event";
        return Err(ConfigError::new(cause));
    }
    EventType::new(name)
}

fn at_most(limit: usize, count: usize, what: &str) -> Result<(), ConfigError> {
    if count > limit {
        return Err(ConfigError::new(format!("an endpoint has at most {limit} {what}")));
    }
    Ok(())
}
