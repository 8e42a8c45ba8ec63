#![deny(clippy::missing_trait_methods)]

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use webhook_core::store::{
    Erasure, Expired, InboxFilter, InboxHistory, Retention, Statistics, StoreError, Summary, Tally,
    Tenants, Token,
};
use webhook_core::{Bytes, Key};

use super::{FaultyStore, Operation};

#[async_trait]
impl<S: InboxHistory> InboxHistory for FaultyStore<S> {
    async fn event_payload(
        &self,
        tenants: &Tenants,
        key: Key,
    ) -> Result<Option<Bytes>, StoreError> {
        let call = || self.inner().event_payload(tenants, key);
        self.disturb(Operation::EventPayload, 1, call).await
    }

    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError> {
        let call = || self.inner().count_events(filter, up_to);
        self.disturb(Operation::CountEvents, 1, call).await
    }

    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        let call = || self.inner().replay_events(filter);
        self.disturb(Operation::ReplayEvents, 1, call).await
    }
}

#[async_trait]
impl<S: Retention> Retention for FaultyStore<S> {
    async fn prune(&self, expired: &Expired, limit: usize) -> Result<u64, StoreError> {
        let call = || self.inner().prune(expired, limit);
        self.disturb(Operation::Prune, limit, call).await
    }

    async fn erase(&self, erasure: &Erasure) -> Result<u64, StoreError> {
        let call = || self.inner().erase(erasure);
        self.disturb(Operation::Erase, 1, call).await
    }
}

#[async_trait]
impl<S: Statistics> Statistics for FaultyStore<S> {
    async fn summary(&self, up_to: u64) -> Result<Summary, StoreError> {
        let call = || self.inner().summary(up_to);
        self.disturb(Operation::Summary, 1, call).await
    }

    async fn save_tallies(&self, writer: Token, tallies: &[Tally]) -> Result<(), StoreError> {
        let call = || self.inner().save_tallies(writer, tallies);
        self.disturb(Operation::SaveTallies, tallies.len(), call).await
    }

    async fn read_tallies(
        &self,
        since: SystemTime,
        width: Duration,
    ) -> Result<Vec<Tally>, StoreError> {
        let call = || self.inner().read_tallies(since, width);
        self.disturb(Operation::ReadTallies, 1, call).await
    }
}
