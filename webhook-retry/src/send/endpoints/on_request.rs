//! The calls that a person asks for: tests, resends and replays.

use std::time::SystemTime;

use serde_json::json;
use webhook_core::store::Tenants;
use webhook_core::{ConfigError, EndpointId, EventId, EventType, NewEvent, Text};

use super::Endpoints;
use crate::new_id;
use crate::send::SendError;
use crate::send::publisher::{publication, publish_alone};

impl Endpoints {
    /// Sends it a [`webhook.test`](EventType::test) event, even if it is disabled.
    pub async fn send_test(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
    ) -> Result<EventId, SendError> {
        self.send_test_with_id(tenants, id, &EventId::from_stored(&new_id("msg")), None).await
    }

    /// [`Endpoints::send_test`] with the catalogue's example of this type as the payload.
    pub async fn send_example(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        event_type: &str,
    ) -> Result<EventId, SendError> {
        self.send_test_with_id(tenants, id, &EventId::from_stored(&new_id("msg")), Some(event_type))
            .await
    }

    /// Either of those under this id, so that a repeat sends nothing more.
    pub async fn send_test_with_id(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        event_id: &EventId,
        example_of: Option<&str>,
    ) -> Result<EventId, SendError> {
        let test = EventType::test();
        let payload = match example_of.map(str::trim).filter(|name| *name != test.as_str()) {
            Some(name) => self.example(name).await?,
            None => {
                json!({ "type": test.as_str(), "data": { "endpoint_id": id.as_str() } }).to_string()
            }
        };
        self.send_test_with_payload(tenants, id, event_id, payload).await
    }

    /// [`Endpoints::send_test_with_id`] with a payload of your own, as JSON text.
    pub async fn send_test_with_payload(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        event_id: &EventId,
        payload: String,
    ) -> Result<EventId, SendError> {
        let endpoint = self.unless_locked(tenants, id).await?;
        let event = NewEvent::new(EventType::test().as_str(), payload).tenant(endpoint.tenant);
        let mut test = publication(event.id(event_id.as_str()))?;
        test.only_to = Some(endpoint.id);
        publish_alone(&*self.store, std::slice::from_ref(&test)).await?;
        Ok(test.event.id)
    }

    async fn example(&self, name: &str) -> Result<String, SendError> {
        let refuse = |cause| {
            ConfigError::new(format!("the event type {:?} {cause}", Text::from(name))).into()
        };
        match self.catalogue.get(name).await? {
            None => Err(refuse("is not in the catalogue")),
            Some(known) if known.is_archived => Err(refuse("is archived")),
            Some(known) => known.example.ok_or_else(|| refuse("has no example")),
        }
    }

    /// Sends it one of its events once more, whatever has become of that, and even if the endpoint is
    /// disabled. Success makes the delivery delivered, unless an attempt is running, and failure changes
    /// nothing.
    pub async fn resend(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        event: &EventId,
    ) -> Result<(), SendError> {
        self.unless_locked(tenants, id).await?;
        if !self.store.resend_delivery(id, event).await? {
            return Err(SendError::NoDelivery);
        }
        self.store.outbox_signal().raise();
        Ok(())
    }

    /// Starts its failed and skipped deliveries again, tries the waiting ones now at no cost to their
    /// schedules, and answers how many changed. It leaves test events, and those published before
    /// `since`.
    pub async fn replay(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        since: Option<SystemTime>,
    ) -> Result<u64, SendError> {
        self.replay_between(tenants, id, since, None).await
    }

    /// [`Endpoints::replay`], which also leaves those published at `until` or later.
    pub async fn replay_between(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        since: Option<SystemTime>,
        until: Option<SystemTime>,
    ) -> Result<u64, SendError> {
        if !self.stored(tenants, id).await?.health.is_enabled() {
            return Err(SendError::Disabled);
        }
        let replayed = self.store.replay_deliveries(id, since, until).await?;
        self.store.outbox_signal().raise();
        Ok(replayed)
    }
}
