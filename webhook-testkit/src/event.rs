use std::time::SystemTime;

use webhook_core::{
    Arrival, Bytes, Envelope, Event, Key, Position, RequestId, SourceName, Tenant, Text, Version,
};

use crate::unique_number;

/// Builds an event: an [`Arrival`] for a store, or an [`Event`] for a handler.
///
/// Its keys are those that a source makes from the same ids. A name that is not allowed panics.
///
/// ```
/// let event = webhook_testkit::TestEvent::new("stripe", "evt_1")
///     .event_type("invoice.paid")
///     .payload(r#"{"amount": 1200}"#)
///     .event();
/// assert_eq!(event.event_type(), Some("invoice.paid"));
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct TestEvent {
    /// Its key and position are set last, because they depend on the tenant.
    arrival: Arrival,
    id: Text,
    request_id: Option<RequestId>,
    object: Option<(Text, Option<Version>)>,
}

impl TestEvent {
    /// An event of the default tenant, whose payload is the JSON `{}`.
    pub fn new(source: &str, id: impl Into<Text>) -> Self {
        let (tenant, id) = (Tenant::default(), id.into());
        let source = SourceName::new(source).expect("a valid source name");
        let key = Key::event(&tenant, &source, id.as_bytes());
        let mut envelope = Envelope::new(key, tenant, source, RequestId::from_stored("unset"));
        envelope.event_id = Some(id.clone());
        envelope.content_type = Some("application/json".into());
        Self { arrival: Arrival::new(envelope, "{}".into()), id, request_id: None, object: None }
    }

    /// Sets the tenant.
    pub fn tenant(mut self, name: &str) -> Self {
        self.arrival.envelope.tenant = Tenant::new(name).expect("a valid tenant name");
        self
    }

    /// Sets the provider's name for this kind of event.
    pub fn event_type(mut self, name: impl Into<Text>) -> Self {
        self.arrival.envelope.event_type = Some(name.into());
        self
    }

    /// Sets the bytes.
    pub fn payload(mut self, payload: impl Into<Bytes>) -> Self {
        self.arrival.payload = payload.into();
        self
    }

    /// Adds a kept header.
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.arrival.envelope.headers.insert(name, value.as_ref()).expect("a valid header name");
        self
    }

    /// Names the object that the event is about, and the version that it carries.
    pub fn object(mut self, id: impl Into<Text>, version: Option<Version>) -> Self {
        self.object = Some((id.into(), version));
        self
    }

    /// Sets the request id. Without one, each arrival comes from a new request.
    pub fn request_id(mut self, id: &str) -> Self {
        self.request_id = Some(RequestId::new(id).expect("a valid request id"));
        self
    }

    /// The event on its way into a store. A second call makes a duplicate of the first.
    pub fn arrival(&self) -> Arrival {
        let mut arrival = self.arrival.clone();
        let Envelope { key, tenant, source, request_id, .. } = &mut arrival.envelope;
        *key = Key::event(tenant, source, self.id.as_bytes());
        *request_id = (self.request_id.clone())
            .unwrap_or_else(|| RequestId::from_stored(&format!("test-{}", unique_number())));
        arrival.position = self.object.as_ref().map(|(object, version)| {
            Position::new(Key::object(tenant, source, object.as_bytes()), *version)
        });
        arrival
    }

    /// The event as a handler gets it on the first attempt. It is unordered until
    /// [`Event::with_verdict`] says otherwise.
    pub fn event(&self) -> Event {
        let arrival = self.arrival();
        Event::new(arrival.envelope, arrival.payload, SystemTime::now())
    }
}
