use std::fmt;

use bytes::Bytes;
use serde::Serialize;

use crate::{
    Channel, ConfigError, EventDetails, EventId, EventType, JsonError, Key, Receipt, Tenant,
    TraceContext,
};

const MAX_CHANNELS: usize = 16;

/// An event to publish. Its names are checked when it is published.
#[derive(Clone)]
#[must_use]
pub struct NewEvent {
    event_type: Result<EventType, ConfigError>,
    tenant: Result<Tenant, ConfigError>,
    id: Option<Result<EventId, ConfigError>>,
    content_type: String,
    payload: Bytes,
    details: EventDetails,
    channels: Vec<String>,
}

impl NewEvent {
    /// An event whose payload is these exact bytes, labelled `application/json`.
    pub fn new(event_type: &str, payload: impl Into<Bytes>) -> Self {
        Self {
            event_type: EventType::new(event_type),
            tenant: Ok(Tenant::default()),
            id: None,
            content_type: "application/json".to_owned(),
            payload: payload.into(),
            details: EventDetails::default(),
            channels: Vec::new(),
        }
    }

    /// An event whose payload is this value as JSON, with nothing added around it. It is
    /// serialised once, so every attempt carries the same bytes.
    pub fn json(event_type: &str, value: &(impl Serialize + ?Sized)) -> Result<Self, JsonError> {
        Ok(Self::new(event_type, serde_json::to_vec(value).map_err(JsonError::new)?))
    }

    /// Sends it to this tenant's endpoints, instead of the default tenant's.
    pub fn tenant(self, tenant: impl TryInto<Tenant, Error: Into<ConfigError>>) -> Self {
        Self { tenant: tenant.try_into().map_err(Into::into), ..self }
    }

    /// Gives it your own id. Publishing an id again within a tenant changes nothing, and with
    /// another type it is an error.
    pub fn id(self, id: impl TryInto<EventId, Error: Into<ConfigError>>) -> Self {
        Self { id: Some(id.try_into().map_err(Into::into)), ..self }
    }

    /// Puts it in a [channel](Channel) too. An event has at most 16.
    pub fn channel(mut self, name: &str) -> Self {
        self.channels.push(name.to_owned());
        self
    }

    /// Labels the payload with another media type.
    pub fn content_type(self, content_type: &str) -> Self {
        Self { content_type: content_type.trim().to_owned(), ..self }
    }

    /// Puts its deliveries in this trace, instead of that of the work which publishes it.
    pub fn trace(mut self, trace: TraceContext) -> Self {
        self.details.trace = Some(trace);
        self
    }

    /// Keeps with it what an API has told its publisher.
    #[doc(hidden)]
    pub fn receipt(mut self, receipt: Receipt) -> Self {
        self.details.receipt = Some(Box::new(receipt));
        self
    }

    /// Checks the names, and asks `new_id` for an id if the event has none.
    #[doc(hidden)]
    pub fn check(self, new_id: impl FnOnce() -> EventId) -> Result<PublishedEvent, ConfigError> {
        let is_printable = self.content_type.bytes().all(|b| (b' '..=b'~').contains(&b));
        if !is_printable || !(1..=255).contains(&self.content_type.len()) {
            return Err(ConfigError::new("a content type must be 1 to 255 printable ASCII bytes"));
        }
        let id = self.id.unwrap_or_else(|| Ok(new_id()))?;
        let Self { tenant, event_type, content_type, payload, mut details, channels, .. } = self;
        details.channels = Channel::list(channels, MAX_CHANNELS)?;
        let event = PublishedEvent::new(tenant?, id, event_type?, content_type, payload);
        Ok(PublishedEvent { details, ..event })
    }
}

impl fmt::Debug for NewEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewEvent")
            .field("event_type", &self.event_type)
            .field("tenant", &self.tenant)
            .field("id", &self.id)
            .field("payload_len", &self.payload.len())
            .finish_non_exhaustive()
    }
}

/// An event as the outbox keeps it.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PublishedEvent {
    /// Whose endpoints get it.
    pub tenant: Tenant,
    /// Its id.
    pub id: EventId,
    /// Its type.
    pub event_type: EventType,
    /// The payload's media type.
    pub content_type: String,
    /// Its bytes.
    pub payload: Bytes,
    /// The rest.
    pub details: EventDetails,
}

impl PublishedEvent {
    /// An event as a store saved it.
    pub fn new(
        tenant: Tenant,
        id: EventId,
        event_type: EventType,
        content_type: String,
        payload: Bytes,
    ) -> Self {
        Self { tenant, id, event_type, content_type, payload, details: EventDetails::default() }
    }

    /// Whether it still has its payload. Once that is [erased](crate::store::Erasure::Payload), its
    /// deliveries are skipped.
    pub fn has_payload(&self) -> bool {
        !self.content_type.is_empty()
    }

    /// The digest of its tenant and id, which a store keeps unique.
    pub fn key(&self) -> Key {
        Key::published(&self.tenant, &self.id)
    }
}

impl fmt::Debug for PublishedEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PublishedEvent")
            .field("tenant", &self.tenant)
            .field("id", &self.id)
            .field("event_type", &self.event_type)
            .field("payload_len", &self.payload.len())
            .finish_non_exhaustive()
    }
}
