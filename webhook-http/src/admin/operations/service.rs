//! What an operator does across tenants, apart from the inbox: publishing, erasing and counting.

use std::time::{Duration, SystemTime};

use webhook_core::store::{Accepted, Erasure, Summary, Tally};
use webhook_core::{EventId, NewEvent, Tenant};

use super::caller::Operator;
use super::error::{OperationError, Result};

impl Operator {
    /// The most bytes that a published payload may have.
    pub(crate) fn max_payload(&self) -> Result<usize> {
        Ok(self.0.publisher()?.get_max_payload())
    }

    pub(crate) async fn publish(&self, event: NewEvent) -> Result<(EventId, Accepted)> {
        self.0.publisher()?.publish(event).await
    }

    pub(crate) async fn erase_published(&self, tenant: Tenant, id: EventId) -> Result<u64> {
        match self.0.store.erase(&Erasure::Published(tenant, id)).await? {
            0 => Err(OperationError::NotFound("the tenant has no such event")),
            erased => Ok(erased),
        }
    }

    pub(crate) async fn erase_tenant(&self, tenant: Tenant) -> Result<u64> {
        Ok(self.0.store.erase(&Erasure::Tenant(tenant)).await?)
    }

    /// Each count stops at `most`.
    pub(crate) async fn summary(&self, most: u64) -> Result<Summary> {
        Ok(self.0.store.summary(most).await?)
    }

    pub(crate) async fn tallies(&self, since: SystemTime, step: Duration) -> Result<Vec<Tally>> {
        Ok(self.0.store.read_tallies(since, step).await?)
    }
}
