use std::collections::BTreeMap;
use std::time::SystemTime;

use async_trait::async_trait;
use webhook_core::Tenant;
use webhook_core::store::{RecordChange, Records, StoreError};

use super::{MemoryStore, later};

pub(super) struct Expiring {
    value: String,
    pub(super) expires_at: SystemTime,
    pub(super) tenant: Option<Tenant>,
}

#[async_trait]
impl Records for MemoryStore {
    async fn records(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError> {
        Ok(self.atomically(|state, now| {
            let named = state.records.iter().filter(|(name, _)| name.starts_with(prefix));
            let live = named.filter(|(_, record)| now < record.expires_at);
            live.map(|(name, record)| (name.clone(), record.value.clone())).collect()
        }))
    }

    async fn change_records(
        &self,
        changes: &[RecordChange],
    ) -> Result<Vec<Option<String>>, StoreError> {
        Ok(self.atomically(|state, now| {
            let change = |RecordChange { name, expected, value, lifetime, tenant }| {
                let live = state.records.get(&name).filter(|record| now < record.expires_at);
                let standing = live.map(|record| record.value.clone());
                if standing != expected {
                    return standing;
                }
                state.records.remove(&name);
                let (value, expires_at) = (value?, later(now, lifetime));
                state.records.insert(name, Expiring { value: value.clone(), expires_at, tenant });
                Some(value)
            };
            changes.iter().cloned().map(change).collect()
        }))
    }
}
