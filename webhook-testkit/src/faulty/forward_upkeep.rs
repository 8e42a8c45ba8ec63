#![deny(clippy::missing_trait_methods)]

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use webhook_core::store::{
    Agreements, Erasure, Expired, InboxFilter, InboxHistory, Retention, Statistics, StoreError,
    Summary, Tally, Token,
};

use super::{FaultyStore, Operation};

#[async_trait]
impl<S: InboxHistory> InboxHistory for FaultyStore<S> {
    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        let call = || self.inner().dismiss_events(filter);
        self.disturb(Operation::DismissEvents, 1, call).await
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
impl<S: Agreements> Agreements for FaultyStore<S> {
    async fn agreements(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError> {
        self.disturb(Operation::Agreements, 1, || self.inner().agreements(prefix)).await
    }

    async fn agree(
        &self,
        name: &str,
        expected: Option<&str>,
        value: Option<&str>,
    ) -> Result<Option<String>, StoreError> {
        self.disturb(Operation::Agree, 1, || self.inner().agree(name, expected, value)).await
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
