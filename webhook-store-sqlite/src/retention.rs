use std::time::Duration;

use async_trait::async_trait;
use webhook_core::store::{
    Erasure, Expired, Retention, StoreError, StoreErrorKind, erase_with_follow_ups,
};
use webhook_core::time::micros;

use crate::SqliteStore;
use crate::inbox::retention::{self as received, Extent};
use crate::outbox::retention as published;
use crate::sql::integer;
use crate::writer::Write;

const PRUNE_CLAIMS: &str = "
    DELETE FROM webhook_dedup_keys WHERE key IN (
        SELECT key FROM webhook_dedup_keys INDEXED BY webhook_dedup_keys_expiry
        WHERE ends_at <= $1 LIMIT $2)";

const PRUNE_RECORDS: &str = "
    DELETE FROM webhook_records WHERE rowid IN (
        SELECT rowid FROM webhook_records WHERE expires_at <= $1 LIMIT $2)";

const PRUNE_TALLIES: &str = "
    DELETE FROM webhook_activity WHERE (subject, start, writer) IN (
        SELECT subject, start, writer FROM webhook_activity INDEXED BY webhook_activity_age
        WHERE start <= $1 LIMIT $2)";

#[async_trait]
impl Retention for SqliteStore {
    async fn prune(&self, expired: &Expired, limit: usize) -> Result<u64, StoreError> {
        let mut limit = integer(limit);
        loop {
            match self.write(async |write| prune(write, expired, limit).await).await {
                // The log needs as much room as is removed, which a full disk may have for fewer.
                Err(error) if error.kind() == StoreErrorKind::Full && limit > 1 => {
                    self.empty_log().await?;
                    limit = (limit / 4).max(1);
                }
                pruned => return pruned,
            }
        }
    }

    async fn erase(&self, erasure: &Erasure) -> Result<u64, StoreError> {
        let count = match erasure {
            Erasure::Tenant(tenant) => {
                // Endpoints go first, so that nothing more is sent and no new notice is filed.
                self.erase_endpoints(tenant).await?;
                self.erase_records(tenant).await?;
                let received = self.erase_received(tenant, None).await?;
                self.erase_marks(tenant).await?;
                received + self.erase_published(tenant, None).await?
            }
            Erasure::Received(tenant, key) => {
                let erase_one =
                    |tenant, key| async move { self.erase_received(&tenant, Some(key)).await };
                erase_with_follow_ups(self, tenant, *key, erase_one).await?
            }
            Erasure::Published(tenant, id) => self.erase_published(tenant, Some(id)).await?,
            Erasure::Payload(tenant, id) => self.erase_payload(tenant, id).await?,
            Erasure::Response { delivery, earlier_attempts } => {
                self.erase_response(*delivery, *earlier_attempts).await?
            }
        };
        self.empty_log().await?;
        Ok(count)
    }
}

async fn prune(write: &mut Write<'_>, expired: &Expired, limit: i64) -> sqlx::Result<u64> {
    let now = write.now();
    let ago = |age: &Duration| now - micros(*age);
    let extent = |keeps_keys: &bool| if *keeps_keys { Extent::AllButKey } else { Extent::Event };
    let (sql, cutoff) = match expired {
        Expired::Payloads { source, age } => {
            return received::prune(write, Extent::Payload, source, ago(age), limit).await;
        }
        Expired::Events { source, age, keeps_keys } => {
            return received::prune(write, extent(keeps_keys), source, ago(age), limit).await;
        }
        Expired::Dead { source, age, keeps_keys } => {
            return received::prune_dead(write, extent(keeps_keys), source, ago(age), limit).await;
        }
        Expired::Published { age } => return published::prune(write, ago(age), limit).await,
        Expired::Claims => (PRUNE_CLAIMS, now),
        Expired::Records => (PRUNE_RECORDS, now),
        Expired::Tallies { age } => (PRUNE_TALLIES, ago(age)),
    };
    Ok(sqlx::query(sql).bind(cutoff).bind(limit).execute(&mut **write).await?.rows_affected())
}
