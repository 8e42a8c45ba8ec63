//! What an operator does across tenants, apart from the inbox: publishing, erasing and counting.

use std::time::{Duration, SystemTime};

use webhook_core::store::{Accepted, Erasure, Subject, Summary, Tally};
use webhook_core::{EventId, NewEvent, Tenant};
use webhook_retry::Endpoints;

use super::caller::Operator;
use super::error::{OperationError, Result};

impl Operator {
    /// The most bytes that a published payload may have.
    pub(crate) fn max_payload(&self) -> Result<usize> {
        Ok(self.backend.publisher()?.get_max_payload())
    }

    /// Answers with the event's id, and whether the caller's own id had been published before.
    pub(crate) async fn publish(
        &self,
        event: NewEvent,
        tenant: Tenant,
        id: Option<String>,
    ) -> Result<(EventId, bool)> {
        self.act.concerns_event_of(&tenant);
        let (is_own, id) = (id.is_some(), id.unwrap_or_else(|| self.act.event_id().to_string()));
        let (id, answer) = self.backend.publisher()?.publish(event.tenant(tenant).id(id)).await?;
        Ok((id, is_own && answer == Accepted::Duplicate))
    }

    pub(crate) async fn erase_published(&self, tenant: Tenant, id: EventId) -> Result<u64> {
        match self.backend.store.erase(&Erasure::Published(tenant, id)).await? {
            0 => Err(OperationError::NotFound("the tenant has no such event")),
            erased => Ok(erased),
        }
    }

    pub(crate) async fn erase_tenant(&self, tenant: Tenant) -> Result<u64> {
        let directory = self.backend.endpoints().ok().map(Endpoints::directory);
        let named = match directory {
            Some(directory) => directory.get(&tenant).await?.map(|_| directory),
            None => None,
        };
        let erased = self.backend.store.erase(&Erasure::Tenant(tenant)).await?;
        if let Some(directory) = named {
            directory.outwait_memory().await;
        }
        Ok(erased)
    }

    /// Each count stops at `most`.
    pub(crate) async fn summary(&self, most: u64) -> Result<Summary> {
        Ok(self.backend.store.summary(most).await?)
    }

    /// The saved tallies, and after them those that this process has yet to save.
    pub(crate) async fn tallies(
        &self,
        subject: Subject,
        since: SystemTime,
        step: Duration,
    ) -> Result<Vec<Tally>> {
        let store = &self.backend.store;
        let mut tallies = store.read_tallies(Some(&subject), since, step).await?;
        let unsaved = store.activity().into_iter().flat_map(|activity| activity.peek().counts);
        let unsaved = unsaved.map(|((start, subject), counts)| Tally { subject, start, counts });
        tallies.extend(unsaved.filter(|tally| tally.subject == subject));
        Ok(tallies)
    }

    /// The present by the store's clock.
    pub(crate) async fn now(&self) -> Result<SystemTime> {
        Ok(self.backend.store.now().await?)
    }
}
