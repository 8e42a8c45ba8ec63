use std::collections::BTreeMap;
use std::time::Duration;

use webhook_core::store::{Erasure, Expired, RecordChange, Records, Retention, StoreError};
use webhook_core::{SourceName, Tenant, async_trait};
use webhook_testkit::conformance::Fixture;

use super::{Flaw, Flawed};

#[async_trait]
impl Records for Flawed {
    async fn records(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError> {
        self.model.store().records(prefix).await
    }

    async fn change_records(
        &self,
        all: &[RecordChange],
    ) -> Result<Vec<Option<String>>, StoreError> {
        self.model.store().change_records(all).await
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
