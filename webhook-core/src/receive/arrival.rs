use std::fmt;
use std::time::SystemTime;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::payload::parse_json;
use crate::{
    FormerKey, JsonError, KeptHeaders, Key, Position, Proof, RequestId, SourceName, Tenant, Text,
};
use crate::{SecretId, TraceContext};

/// All that is kept about a received event, except its payload.
#[derive(Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Envelope {
    /// Our id for the event, the same for every copy of it and in every process.
    pub key: Key,
    /// The customer that it belongs to.
    pub tenant: Tenant,
    /// Where it came from.
    pub source: SourceName,
    /// The request that first brought it.
    pub request_id: RequestId,
    /// The provider's id for the event.
    pub event_id: Option<Text>,
    /// The provider's id for that delivery.
    pub delivery_id: Option<Text>,
    /// The provider's name for this kind of event.
    pub event_type: Option<Text>,
    /// When it happened according to the provider, to the microsecond, from 1970 to 9999. For a
    /// provider whose events state no time, it is the time that the first request signed.
    #[serde(default, deserialize_with = "crate::serialized::event_time")]
    pub event_time: Option<SystemTime>,
    /// The payload's `Content-Type`.
    pub content_type: Option<Text>,
    /// The raw query, if the provider signed it or sent no body beside it.
    pub query: Option<Text>,
    /// The headers that the provider or the source lists.
    pub headers: KeptHeaders,
}

impl Envelope {
    /// An envelope with none of the optional fields.
    pub fn new(key: Key, tenant: Tenant, source: SourceName, request_id: RequestId) -> Self {
        Self {
            key,
            tenant,
            source,
            request_id,
            event_id: None,
            delivery_id: None,
            event_type: None,
            event_time: None,
            content_type: None,
            query: None,
            headers: KeptHeaders::default(),
        }
    }

    /// Why the payload is not one event, if it is a batch that could not be split. A worker makes
    /// such an event dead with this reason, and a handler gets it only if someone replays it.
    pub fn defect(&self) -> Option<&str> {
        self.headers.noted("defect")
    }

    pub(crate) fn note_defect(&mut self, defect: &str) {
        self.headers.note("defect", defect);
    }

    /// Which secret matched, if the source had several: its place among them, from 1, and its id.
    pub fn matched_secret(&self) -> Option<(usize, SecretId)> {
        let (number, id) = self.headers.noted("secret")?.split_once(' ')?;
        Some((number.parse().ok()?, SecretId(u16::from_str_radix(id, 16).ok()?)))
    }

    pub(crate) fn note_secret(&mut self, number: usize, id: SecretId) {
        self.headers.note("secret", &format!("{number} {id}"));
    }

    /// The event that left this one as a [follow-up](crate::FollowUp), or to a route.
    pub fn parent(&self) -> Option<Key> {
        self.headers.noted("parent")?.parse().ok()
    }

    /// The trace of the request or the handler that stored it.
    pub fn trace(&self) -> Option<TraceContext> {
        self.headers.noted("trace")?.to_owned().try_into().ok()
    }

    /// Stores this trace with it, unless it has one.
    pub fn set_trace(&mut self, trace: TraceContext) {
        if self.headers.noted("trace").is_none() {
            self.headers.note("trace", &String::from(trace));
        }
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, payload: &[u8]) -> Result<T, JsonError> {
        parse_json(self.content_type.as_ref().map(Text::as_bytes), payload)
    }
}

// The query is left out: for some providers it is the payload.
impl fmt::Debug for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Envelope")
            .field("key", &self.key)
            .field("tenant", &self.tenant)
            .field("source", &self.source)
            .field("request_id", &self.request_id)
            .field("event_id", &self.event_id)
            .field("delivery_id", &self.delivery_id)
            .field("event_type", &self.event_type)
            .field("event_time", &self.event_time)
            .field("content_type", &self.content_type)
            .field("headers", &self.headers)
            .finish_non_exhaustive()
    }
}

/// A verified event on its way into a store.
#[derive(Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Arrival {
    /// What is known about it.
    pub envelope: Envelope,
    /// Its bytes.
    #[serde(with = "crate::serialized::bytes")]
    pub payload: Bytes,
    /// Its object and version, if the source orders its events.
    pub position: Option<Position>,
    /// Its key in format 1, if that was another.
    ///
    /// It holds a closure, so serde leaves it out. The key alone could make a store take a new
    /// event for an old one. Without it, a copy of an event from format 1 can count as new.
    #[serde(skip)]
    pub former_key: Option<FormerKey>,
    /// What was signed, if that could otherwise be sent again under another id.
    pub proof: Option<Proof>,
}

impl Arrival {
    /// An event that belongs to no object.
    pub fn new(envelope: Envelope, payload: Bytes) -> Self {
        Self { envelope, payload, position: None, former_key: None, proof: None }
    }

    /// Parses the payload's JSON: the body, or the `payload` field of a form.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, JsonError> {
        self.envelope.parse(&self.payload)
    }
}

impl fmt::Debug for Arrival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arrival")
            .field("envelope", &self.envelope)
            .field("payload_len", &self.payload.len())
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}
