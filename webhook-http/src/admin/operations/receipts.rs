//! Publishing once for an idempotency key, at the cost of a plain publish.
//!
//! Svix's SDKs put a key on every call, and a record for each would take two more commits. So the
//! event's id is made from the key, and the store's own check of ids finds a repeat.

use std::time::{SystemTime, UNIX_EPOCH};

use webhook_core::store::{Accepted, Page, PublishedEntry, PublishedFilter, Tenants};
use webhook_core::{EventId, Key, NewEvent, Receipt, Tenant};

use super::caller::Operator;
use super::error::{OperationError, Result};
use super::once::KEPT_FOR;

pub(crate) enum Publishing {
    New(EventId, Receipt),
    /// The same request has published this.
    Repeated(PublishedEntry),
    /// Another request has published this uid.
    UidTaken,
    /// Nothing was published: the key's event is too old to make this a repeat, or was erased.
    KeySpent,
}

/// The id of the tenant's event that has this uid. Two tenants' endpoints can be one server, which
/// must not take the second event for a copy.
pub(crate) fn id_for_uid(tenant: &Tenant, uid: &str) -> EventId {
    id_from(Key::custom(["event uid", tenant.as_str(), uid]))
}

fn id_from(key: Key) -> EventId {
    EventId::from_stored(&format!("msg_{}", hex::encode(&key.as_bytes()[..16])))
}

impl Operator {
    pub(crate) async fn publish_with_receipt(
        &self,
        event: NewEvent,
        tenant: &Tenant,
        uid: Option<&str>,
        key: Option<&[u8]>,
    ) -> Result<Publishing> {
        self.act.concerns_event_of(tenant);
        let request =
            key.map(|key| Key::custom([b"event request", tenant.as_str().as_bytes(), key]));
        let id = (uid.map(|uid| id_for_uid(tenant, uid)).or(request.map(id_from)))
            .unwrap_or_else(|| self.act.event_id());
        let millis = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let receipt = Receipt {
            millis: millis.try_into().unwrap_or(u64::MAX),
            uid: uid.map(str::to_owned),
            request: request.filter(|_| uid.is_some()),
        };
        let event = event.tenant(tenant.clone()).id(id.clone()).receipt(receipt.clone());
        match self.backend.publisher()?.publish(event).await {
            Ok((id, Accepted::Stored)) => return Ok(Publishing::New(id, receipt)),
            // The conflict is that the first event had another type.
            Ok(_) | Err(OperationError::Conflict(_)) => {}
            Err(error) => return Err(error),
        }

        let filter =
            PublishedFilter { id: Some(id), ..PublishedFilter::new(Tenants::One(tenant.clone())) };
        let first = self.backend.endpoints()?.events(&filter, Page::first(1)).await?.pop();
        let now = self.backend.store.now().await?;
        let is_same_request = |first: &PublishedEntry| {
            let its_request = first.details.receipt.as_ref().and_then(|it| it.request);
            uid.is_none() || request.is_some() && its_request == request
        };
        Ok(match first.filter(|it| now < it.published_at + KEPT_FOR && is_same_request(it)) {
            Some(first) => Publishing::Repeated(first),
            None if uid.is_some() => Publishing::UidTaken,
            None => Publishing::KeySpent,
        })
    }
}
