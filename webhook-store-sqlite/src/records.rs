use std::collections::BTreeMap;

use async_trait::async_trait;
use webhook_core::Tenant;
use webhook_core::store::{RecordChange, RecordPage, Records, StoreError};
use webhook_core::time::micros;

use crate::SqliteStore;
use crate::parts::PART_ROWS;
use crate::sql::integer;
use crate::writer::{Write, now};

/// Names are ASCII, so every name with the prefix sorts before the prefix and the last ASCII
/// character.
const READ: &str = "
    SELECT name, value FROM webhook_records
    WHERE name >= $1 AND name < $1 || char(127) AND +expires_at > $2";

const ASCENDING: &str = "
    SELECT name, value FROM webhook_records WHERE name > $1 AND name < $2 AND +expires_at > $3
    ORDER BY name LIMIT $4";

const DESCENDING: &str = "
    SELECT name, value FROM webhook_records WHERE name > $1 AND name < $2 AND +expires_at > $3
    ORDER BY name DESC LIMIT $4";

/// It takes the name, the expected value, the new one, the present time, the lifetime and the tenant.
const CHANGE: &str = "
    DELETE FROM webhook_records WHERE name = $1 AND (expires_at <= $4 OR value = $2 AND $3 IS NULL);
    UPDATE webhook_records SET value = $3, expires_at = $4 + $5, tenant = $6
    WHERE name = $1 AND value = $2;
    INSERT INTO webhook_records (name, value, expires_at, tenant)
    SELECT $1, $3, $4 + $5, $6 WHERE $2 IS NULL AND $3 IS NOT NULL ON CONFLICT DO NOTHING";

const STANDING: &str = "SELECT value FROM webhook_records WHERE name = $1";

const ERASE: &str = "
    DELETE FROM webhook_records WHERE rowid IN (
        SELECT rowid FROM webhook_records WHERE tenant = $1 LIMIT $2)";

#[async_trait]
impl Records for SqliteStore {
    async fn records(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError> {
        let query = sqlx::query_as(READ).bind(prefix).bind(now());
        Ok(self.read(query.fetch_all(&self.shared.readers)).await?.into_iter().collect())
    }

    async fn records_page(&self, page: &RecordPage) -> Result<Vec<(String, String)>, StoreError> {
        let (above, below) = page.bounds();
        let query = sqlx::query_as(if page.is_descending { DESCENDING } else { ASCENDING });
        let query = query.bind(above).bind(below).bind(now()).bind(integer(page.limit));
        self.read(query.fetch_all(&self.shared.readers)).await
    }

    async fn change_records(
        &self,
        changes: &[RecordChange],
    ) -> Result<Vec<Option<String>>, StoreError> {
        self.write(async |write| change(write, changes).await).await
    }
}

async fn change(
    write: &mut Write<'_>,
    changes: &[RecordChange],
) -> sqlx::Result<Vec<Option<String>>> {
    let mut standing = Vec::new();
    for RecordChange { name, expected, value, lifetime, tenant } in changes {
        let statement = sqlx::query(CHANGE).bind(name).bind(expected).bind(value).bind(write.now());
        let statement = statement.bind(micros(*lifetime)).bind(tenant.as_ref().map(Tenant::as_str));
        statement.execute(&mut **write).await?;
        standing.push(sqlx::query_scalar(STANDING).bind(name).fetch_optional(&mut **write).await?);
    }
    Ok(standing)
}

impl SqliteStore {
    pub(crate) async fn erase_records(&self, tenant: &Tenant) -> Result<(), StoreError> {
        loop {
            let part = sqlx::query(ERASE).bind(tenant.as_str()).bind(integer(PART_ROWS));
            if self.write(async |write| part.execute(&mut **write).await).await?.rows_affected()
                == 0
            {
                return Ok(());
            }
        }
    }
}
