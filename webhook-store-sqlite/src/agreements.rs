use std::collections::BTreeMap;

use async_trait::async_trait;
use webhook_core::store::{Agreements, StoreError};

use crate::SqliteStore;

const READ: &str =
    "SELECT name, value FROM webhook_agreements WHERE substr(name, 1, length($1)) = $1";

/// It takes the name, the expected value and the new one.
const AGREE: &str = "
    DELETE FROM webhook_agreements WHERE name = $1 AND value = $2 AND $3 IS NULL;
    UPDATE webhook_agreements SET value = $3 WHERE name = $1 AND value = $2;
    INSERT INTO webhook_agreements SELECT $1, $3 WHERE $2 IS NULL AND $3 IS NOT NULL
    ON CONFLICT DO NOTHING";

const STANDING: &str = "SELECT value FROM webhook_agreements WHERE name = $1";

#[async_trait]
impl Agreements for SqliteStore {
    async fn agreements(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError> {
        let query = sqlx::query_as(READ).bind(prefix);
        Ok(self.read(query.fetch_all(&self.shared.readers)).await?.into_iter().collect())
    }

    async fn agree(
        &self,
        name: &str,
        expected: Option<&str>,
        value: Option<&str>,
    ) -> Result<Option<String>, StoreError> {
        self.write(async |write| {
            sqlx::query(AGREE).bind(name).bind(expected).bind(value).execute(&mut **write).await?;
            sqlx::query_scalar(STANDING).bind(name).fetch_optional(&mut **write).await
        })
        .await
    }
}
