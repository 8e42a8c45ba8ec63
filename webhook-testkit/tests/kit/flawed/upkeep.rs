use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use webhook_core::store::{
    Agreements, Erasure, Expired, InboxFilter, InboxHistory, Retention, Statistics, StoreError,
    Summary, Tally, Token,
};
use webhook_core::{SourceName, Tenant, async_trait};
use webhook_testkit::conformance::Fixture;

use super::{Flaw, Flawed};

impl Flawed {
    fn filter(&self, given: &InboxFilter) -> InboxFilter {
        let mut filter = given.clone();
        filter.tenants = self.tenants(&given.tenants);
        filter
    }
}

#[async_trait]
impl InboxHistory for Flawed {
    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.model.store().dismiss_events(&self.filter(filter)).await
    }

    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError> {
        self.model.store().count_events(&self.filter(filter), up_to).await
    }

    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.model.store().replay_events(&self.filter(filter)).await
    }
}

#[async_trait]
impl Agreements for Flawed {
    async fn agreements(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError> {
        self.model.store().agreements(prefix).await
    }

    async fn agree(
        &self,
        name: &str,
        expected: Option<&str>,
        value: Option<&str>,
    ) -> Result<Option<String>, StoreError> {
        self.model.store().agree(name, expected, value).await
    }
}

#[async_trait]
impl Retention for Flawed {
    async fn prune(&self, expired: &Expired, limit: usize) -> Result<u64, StoreError> {
        let model = self.model.store();
        match expired.clone() {
            Expired::Payloads { source, age } if self.has(Flaw::KeysGoWithPayloads) => {
                model.prune(&Expired::Events { source, age, keeps_keys: false }, limit).await
            }
            Expired::Events { .. } if self.has(Flaw::PrunesUnfinishedWork) => {
                model.erase(&Erasure::Tenant(Tenant::default())).await?;
                model.prune(expired, limit).await
            }
            _ => model.prune(expired, limit).await,
        }
    }

    async fn erase(&self, erasure: &Erasure) -> Result<u64, StoreError> {
        let erased = self.model.store().erase(erasure).await?;
        if self.has(Flaw::ErasureTakesTheKey) {
            let (source, age) = (SourceName::from_stored("alpha"), Duration::ZERO);
            self.prune(&Expired::Events { source, age, keeps_keys: false }, usize::MAX).await?;
            self.prune(&Expired::Published { age }, usize::MAX).await?;
        }
        Ok(erased)
    }
}

#[async_trait]
impl Statistics for Flawed {
    async fn summary(&self, up_to: u64) -> Result<Summary, StoreError> {
        self.model.store().summary(up_to).await
    }

    async fn save_tallies(&self, writer: Token, tallies: &[Tally]) -> Result<(), StoreError> {
        let stranger = Token::random();
        let writer = if self.has(Flaw::RepeatedTalliesAddUp) { stranger } else { writer };
        self.model.store().save_tallies(writer, tallies).await
    }

    async fn read_tallies(
        &self,
        since: SystemTime,
        by: Duration,
    ) -> Result<Vec<Tally>, StoreError> {
        self.model.store().read_tallies(since, by).await
    }
}
