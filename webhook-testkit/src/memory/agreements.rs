use std::collections::BTreeMap;

use async_trait::async_trait;
use webhook_core::store::{Agreements, StoreError};

use super::MemoryStore;

#[async_trait]
impl Agreements for MemoryStore {
    async fn agreements(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError> {
        let mut all = self.atomically(|state, _| state.agreements.clone());
        all.retain(|name, _| name.starts_with(prefix));
        Ok(all)
    }

    async fn agree(
        &self,
        name: &str,
        expected: Option<&str>,
        value: Option<&str>,
    ) -> Result<Option<String>, StoreError> {
        Ok(self.atomically(|state, _| {
            let all = &mut state.agreements;
            if all.get(name).map(String::as_str) == expected {
                all.remove(name);
                all.extend(value.map(|value| (name.to_owned(), value.to_owned())));
            }
            all.get(name).cloned()
        }))
    }
}
