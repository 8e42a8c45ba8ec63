use std::collections::BTreeMap;

use async_trait::async_trait;

use super::{Store, StoreError};

/// What the processes that share a store must agree on, such as a retention that one of them was
/// given. They are few, short and seldom written.
#[async_trait]
pub trait Agreements: Store {
    /// The values of the names that start with `prefix`.
    async fn agreements(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError>;

    /// Gives `name` this value, or removes it, if its value is still `expected`. Either way it
    /// answers with the value that stands afterwards.
    async fn agree(
        &self,
        name: &str,
        expected: Option<&str>,
        value: Option<&str>,
    ) -> Result<Option<String>, StoreError>;
}
