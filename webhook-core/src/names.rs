use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use crate::{ConfigError, Key};

macro_rules! text_like {
    ($name:ident) => {
        impl $name {
            /// The value as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }

            /// Restores what a store saved from [`Self::as_str`], without checking it again.
            pub fn from_stored(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl TryFrom<&str> for $name {
            type Error = ConfigError;

            fn try_from(text: &str) -> Result<Self, ConfigError> {
                Self::new(text)
            }
        }

        impl TryFrom<String> for $name {
            type Error = ConfigError;

            fn try_from(text: String) -> Result<Self, ConfigError> {
                Self::new(&text)
            }
        }
    };
}

/// The customer that a record belongs to. Single-tenant services only ever use the default one,
/// whose name is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tenant(Arc<str>);
text_like!(Tenant);

impl Tenant {
    /// A tenant's name: 1 to 255 bytes with no control characters.
    pub fn new(name: &str) -> Result<Self, ConfigError> {
        if !(1..=255).contains(&name.len()) || name.chars().any(char::is_control) {
            return Err(ConfigError::new(
                "a tenant's name must be 1 to 255 bytes with no control characters",
            ));
        }
        Ok(Self(name.into()))
    }

    /// Its name, unless it is the default tenant.
    pub fn name(&self) -> Option<&str> {
        (!self.is_default()).then(|| self.as_str())
    }

    /// Whether this is the tenant of records that name none.
    pub fn is_default(&self) -> bool {
        self.0.is_empty()
    }
}

/// The name of a [`Source`](crate::Source). It is part of every key, so a renamed source takes
/// old events for new ones.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceName(Arc<str>);
text_like!(SourceName);

impl SourceName {
    /// The source of the notices that the library puts in the inbox, such as
    /// [`EndpointDisabled`](crate::EndpointDisabled). Handle it like any other.
    pub const NOTICES: &str = "_notices";

    /// Stands for every name that no source has, where refused requests are counted.
    pub const UNKNOWN: &str = "_unknown";

    /// The route that stands for its source's own target. Its events are forwarded under their
    /// parents' ids, so a target sees the same ids before and after its source gains routes.
    pub const MAIN_ROUTE: &str = "main";

    /// A source's name: 1 to 64 ASCII letters, digits, `_` or `-`. A route's is its source's, a dot
    /// and its own, such as `pay.billing`.
    pub fn new(name: &str) -> Result<Self, ConfigError> {
        let (source, route) = name.split_once('.').map_or((name, None), |(a, b)| (a, Some(b)));
        let source = Self::plain(source)?;
        route.map_or(Ok(source.clone()), |route| source.with_route(route))
    }

    /// [`SourceName::new`] for a name that is not a route's.
    pub fn plain(name: &str) -> Result<Self, ConfigError> {
        plain_name("a source's name", name, 64).map(Self)
    }

    /// The name under which this source's route has its events.
    pub fn with_route(&self, route: &str) -> Result<Self, ConfigError> {
        let route = plain_name("a route's name", route, 64)?;
        Ok(Self(format!("{}.{route}", self.without_route()).into()))
    }

    /// The route's own name, if this is a route.
    pub fn route(&self) -> Option<&str> {
        self.0.split_once('.').map(|(_, route)| route)
    }

    /// The source that a route belongs to. Any other name stays as it is.
    #[must_use]
    pub fn without_route(&self) -> Self {
        self.0.split_once('.').map_or_else(|| self.clone(), |(source, _)| Self(source.into()))
    }
}

/// Our name for one HTTP request, as answered in `x-request-id`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RequestId(Arc<str>);
text_like!(RequestId);

impl RequestId {
    /// A request id: 1 to 128 ASCII letters, digits, `_` or `-`. No two requests may share one.
    pub fn new(id: &str) -> Result<Self, ConfigError> {
        plain_name("a request id", id, 128).map(Self)
    }
}

/// The id of an endpoint that events are sent to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EndpointId(Arc<str>);
text_like!(EndpointId);

impl EndpointId {
    /// An endpoint's id: 1 to 64 ASCII letters, digits, `_` or `-`.
    pub fn new(id: &str) -> Result<Self, ConfigError> {
        plain_name("an endpoint's id", id, 64).map(Self)
    }
}

/// The id of a published event, sent as `webhook-id`. It is unique within its tenant.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(Arc<str>);
text_like!(EventId);

impl EventId {
    /// An event's id: 1 to 128 ASCII letters, digits, `_` or `-`.
    pub fn new(id: &str) -> Result<Self, ConfigError> {
        plain_name("an event's id", id, 128).map(Self)
    }
}

/// An id that is derived from a received event, such as `event.effect_key("paid")`, is the same
/// when that event is retried or replayed.
impl From<Key> for EventId {
    fn from(key: Key) -> Self {
        Self(key.to_string().into())
    }
}

/// The type of a published event, which endpoints subscribe to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventType(Arc<str>);
text_like!(EventType);

impl EventType {
    const TEST: &str = "webhook.test";

    /// A type such as `order.paid`: 1 to 255 bytes with no white space or control characters.
    pub fn new(name: &str) -> Result<Self, ConfigError> {
        let is_invisible = |c: char| c.is_control() || c.is_whitespace();
        if !(1..=255).contains(&name.len()) || name.contains(is_invisible) {
            return Err(ConfigError::new(format!(
                "an event type must be 1 to 255 bytes with no white space or control \
                 characters, not {:?}",
                crate::Text::from(name)
            )));
        }
        Ok(Self(name.into()))
    }

    /// `webhook.test`. It gets one attempt, even on a disabled endpoint, and never changes the
    /// endpoint's health.
    pub fn test() -> Self {
        Self(Self::TEST.into())
    }

    /// Whether this is [`EventType::test`].
    pub fn is_test(&self) -> bool {
        &*self.0 == Self::TEST
    }
}

/// A part of a tenant's events, such as one project's, which an endpoint can choose.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Channel(Arc<str>);
text_like!(Channel);

impl Channel {
    /// A channel's name: 1 to 128 ASCII letters, digits or any of `_-.:/+@`.
    pub fn new(name: &str) -> Result<Self, ConfigError> {
        let is_allowed = |b: u8| b.is_ascii_alphanumeric() || b"_-.:/+@".contains(&b);
        if (1..=128).contains(&name.len()) && name.bytes().all(is_allowed) {
            return Ok(Self(name.into()));
        }
        Err(ConfigError::new(format!(
            "a channel must be 1 to 128 ASCII letters, digits or any of _-.:/+@, not {:?}",
            crate::Text::from(name)
        )))
    }

    /// The channels of these names, sorted and each once. There may be up to `most`.
    pub fn list(
        names: impl IntoIterator<Item = impl AsRef<str>>,
        most: usize,
    ) -> Result<Vec<Self>, ConfigError> {
        let all = names.into_iter().map(|name| Self::new(name.as_ref().trim()));
        let all = all.collect::<Result<BTreeSet<_>, _>>()?;
        if all.len() > most {
            return Err(ConfigError::new(format!("give at most {most} channels")));
        }
        Ok(all.into_iter().collect())
    }
}

pub(crate) fn plain_name(what: &str, text: &str, longest: usize) -> Result<Arc<str>, ConfigError> {
    let is_plain = |b: u8| b.is_ascii_alphanumeric() || b == b'_' || b == b'-';
    if (1..=longest).contains(&text.len()) && text.bytes().all(is_plain) {
        return Ok(text.into());
    }
    Err(ConfigError::new(format!(
        "{what} must be 1 to {longest} ASCII letters, digits, `_` or `-`, not {:?}",
        crate::Text::from(text)
    )))
}
