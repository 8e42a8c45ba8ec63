use std::collections::BTreeMap;

use async_trait::async_trait;
use sqlx::FromRow;
use webhook_core::store::{Agreements, StoreError};

use crate::PostgresStore;
use crate::error::not_done;
use crate::wire::scalar;

const READ: &str = "SELECT name, value FROM {schema}.agreements WHERE starts_with(name, $1)";
const AGREE: &str = "SELECT {schema}.agree($1, $2, $3)";

#[async_trait]
impl Agreements for PostgresStore {
    async fn agreements(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError> {
        let rows = self.shared.general.run(|_| self.statement(READ).bind(prefix)).await?;
        rows.iter().map(FromRow::from_row).collect::<sqlx::Result<_>>().map_err(not_done)
    }

    async fn agree(
        &self,
        name: &str,
        expected: Option<&str>,
        value: Option<&str>,
    ) -> Result<Option<String>, StoreError> {
        let statement = |_| self.statement(AGREE).bind(name).bind(expected).bind(value);
        scalar(&self.shared.general.run(statement).await?)
    }
}
