use std::fmt;
use std::time::SystemTime;

use bytes::Bytes;

use super::{EndpointDetails, Health};
use crate::store::Token;
use crate::{Channel, EndpointId, Pattern, PublishedEvent, RateLimit, Tenant};

/// A customer's URL that events are sent to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Endpoint {
    /// The store's own number for it, which rises with creation.
    pub sequence: i64,
    /// Its id.
    pub id: EndpointId,
    /// Whose it is. This never changes.
    pub tenant: Tenant,
    /// What its owner chose.
    pub settings: EndpointSettings,
    /// How its deliveries have been going.
    pub health: Health,
    /// When it was created.
    pub created_at: SystemTime,
    /// Until when an old secret signs beside the present one. That is sealed, so only `Endpoints`
    /// tells it.
    pub overlap_ends_at: Option<SystemTime>,
}

impl Endpoint {
    /// A healthy endpoint.
    pub fn new(
        sequence: i64,
        id: EndpointId,
        tenant: Tenant,
        settings: EndpointSettings,
        created_at: SystemTime,
    ) -> Self {
        Self {
            sequence,
            id,
            tenant,
            settings,
            health: Health::default(),
            created_at,
            overlap_ends_at: None,
        }
    }

    /// Whether it has chosen the event's type, and one of its channels.
    pub fn subscribes_to(&self, event: &PublishedEvent) -> bool {
        let EndpointSettings { event_types, channels, .. } = &self.settings;
        let selects = |pattern: &Pattern| pattern.matches(event.event_type.as_str());
        (event_types.is_empty() || event_types.iter().any(selects))
            && (channels.is_empty()
                || event.details.channels.iter().any(|it| channels.contains(it)))
    }
}

/// The parts of an [`Endpoint`] that its owner chooses.
#[derive(Clone, PartialEq, Eq)]
pub struct EndpointSettings {
    /// The URL for showing. A store is given only its origin, since the path and the query can
    /// hold a token. `Endpoints` answers with the whole URL, its user and password masked, if it
    /// can open the credentials.
    pub url: String,
    /// The types that it subscribes to. None at all means every type.
    pub event_types: Vec<Pattern>,
    /// With any, it gets only the events that share one.
    pub channels: Vec<Channel>,
    /// Its owner's own name for it, which no other endpoint of its tenant has.
    pub uid: Option<String>,
    /// The most calls a second that it gets.
    pub rate_limit: Option<RateLimit>,
    /// Whether it gets one call at a time, in the order of publication.
    pub ordered: bool,
    /// Its description and whatever else needs no column of its own.
    pub details: EndpointDetails,
    /// The whole URL, the secrets and the custom headers.
    pub credentials: Credentials,
    /// Changes with every edit, so that concurrent edits cannot undo each other.
    pub revision: Token,
}

impl EndpointSettings {
    /// Settings with no channels, uid, rate limit, order or details.
    pub fn new(
        url: String,
        event_types: Vec<Pattern>,
        credentials: Credentials,
        revision: Token,
    ) -> Self {
        let details = EndpointDetails::default();
        Self {
            url,
            event_types,
            channels: Vec::new(),
            uid: None,
            rate_limit: None,
            ordered: false,
            details,
            credentials,
            revision,
        }
    }

    /// The URL's scheme, host and port, such as `https://example.com:8443`.
    pub fn origin(&self) -> String {
        Self::origin_of(&self.url)
    }

    /// The same for any URL that an endpoint has had.
    #[doc(hidden)]
    pub fn origin_of(url: &str) -> String {
        let Some((scheme, rest)) = url.split_once("://") else { return String::new() };
        // The URL was normalised when it was saved, so its credentials hold none of these.
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        format!("{scheme}://{}", authority.rsplit('@').next().unwrap_or_default())
    }
}

// The URL is left out: many receivers put a token in the path or the query.
impl fmt::Debug for EndpointSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EndpointSettings")
            .field("event_types", &self.event_types)
            .finish_non_exhaustive()
    }
}

/// An endpoint's confidential parts, as they were sealed. A store saves the bytes and never looks
/// inside.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials(Bytes);

impl Credentials {
    /// The form that a store saves. Keep it out of logs and errors.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Restores what a store saved from [`Self::as_bytes`].
    pub fn from_stored(bytes: impl Into<Bytes>) -> Self {
        Self(bytes.into())
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}
