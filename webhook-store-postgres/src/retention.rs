use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, sleep};
use webhook_core::store::erase_with_follow_ups;
use webhook_core::store::{Erasure, Expired, InboxFilter, Retention, StoreError, Tenants};
use webhook_core::time::micros;
use webhook_core::{Attempt, Key, Tenant};

use crate::PostgresStore;
use crate::connection::Statement;
use crate::error::{after_parts, in_doubt, unavailable};
use crate::inbox::{next_part, next_sequence};
use crate::wire::{bigint, scalar};

const ERASE_RECEIVED: &str = "SELECT {schema}.erase_received($1, $2)";
const ERASE_MARKS: &str = "SELECT {schema}.erase_marks($1, 2000)";

const ERASE_PUBLISHED: &str = "SELECT {schema}.erase_published($1)";

const ERASE_PAYLOAD: &str = "
    UPDATE {schema}.outbox_events SET content_type = '', payload = ''
    WHERE key = $1 AND token IS NOT NULL RETURNING true";

const ERASE_RESPONSE: &str = "
    UPDATE {schema}.outbox_attempts SET response_body = $3 WHERE delivery = $1 AND id = (
        SELECT id FROM {schema}.outbox_attempts WHERE delivery = $1 ORDER BY id LIMIT 1 OFFSET $2)
    RETURNING true";

/// Finds the next published events to erase. Their deliveries are removed with them, so it stops at
/// the event that brings those to 2,000.
const FIND_PUBLISHED: &str = "
    SELECT ARRAY(
        SELECT sequence FROM (
            SELECT sequence, sum(size) OVER (ORDER BY sequence) - size AS before FROM (
                SELECT sequence, cardinality(deliveries) AS size FROM {schema}.outbox_events
                WHERE tenant = $1 AND ($2 IS NULL OR key = $2) AND sequence > $3
                ORDER BY sequence LIMIT $4) next
        ) sized WHERE before < 2000 ORDER BY sequence)";

const MOST_PUBLISHED: usize = 200;

const DELETE_ENDPOINTS: &str = "
    DELETE FROM {schema}.endpoints WHERE id = ANY (ARRAY(
        SELECT id FROM {schema}.endpoints WHERE tenant = $1 ORDER BY id LIMIT 1000 FOR UPDATE))
    RETURNING true";

/// A dispatcher removes the lanes of deleted endpoints, but their tenant's name must not wait for it.
const BLANK_LANES: &str = "
    UPDATE {schema}.outbox_lanes SET tenant = '' WHERE endpoint_id = ANY (ARRAY(
        SELECT endpoint_id FROM {schema}.outbox_lanes lane
        WHERE tenant = $1 AND tenant <> ''
            AND NOT EXISTS (SELECT FROM {schema}.endpoints WHERE id = lane.endpoint_id)
        ORDER BY endpoint_id LIMIT 1000 FOR UPDATE))
    RETURNING true";

const DELETE_RECORDS: &str = "
    DELETE FROM {schema}.records WHERE name = ANY (ARRAY(
        SELECT name FROM {schema}.records WHERE tenant = $1 ORDER BY name LIMIT 1000 FOR UPDATE))
    RETURNING true";

/// How long erasure waits for an event that stays locked, and how often it looks.
const LONGEST_LOCK: Duration = Duration::from_secs(15);
const LOCK_POLL: Duration = Duration::from_millis(20);

#[async_trait]
impl Retention for PostgresStore {
    async fn prune(&self, expired: &Expired, limit: usize) -> Result<u64, StoreError> {
        let statement = |_| self.pruning(expired, bigint(limit));
        loop {
            if let Some(pruned) = scalar::<Option<i64>>(&self.shared.general.run(statement).await?)?
            {
                return Ok(pruned.unsigned_abs());
            }
        }
    }

    async fn erase(&self, erasure: &Erasure) -> Result<u64, StoreError> {
        match erasure {
            Erasure::Received(tenant, key) => {
                let erase_one =
                    |tenant, key| async move { self.erase_received(&tenant, Some(key)).await };
                erase_with_follow_ups(self, tenant, *key, erase_one).await
            }
            Erasure::Published(tenant, id) => {
                self.erase_published(tenant, Some(Key::published(tenant, id))).await
            }
            Erasure::Payload(tenant, id) => {
                let key = Key::published(tenant, id);
                let erase = |_| self.statement(ERASE_PAYLOAD).bind(*key.as_bytes());
                Ok(self.shared.general.run(erase).await.map_err(in_doubt)?.len() as u64)
            }
            Erasure::Response { delivery, earlier_attempts } => {
                let erase = |_| {
                    (self.statement(ERASE_RESPONSE).bind(delivery))
                        .bind(bigint(*earlier_attempts))
                        .bind(Attempt::ERASED_BODY)
                };
                Ok(self.shared.general.run(erase).await.map_err(in_doubt)?.len() as u64)
            }
            Erasure::Tenant(tenant) => {
                // Endpoints go first, so that no new delivery or notice can come of them.
                for sql in [DELETE_ENDPOINTS, BLANK_LANES, DELETE_RECORDS] {
                    let part = |_| self.statement(sql).bind(tenant.as_str());
                    while !self.shared.general.run(part).await.map_err(in_doubt)?.is_empty() {}
                }
                let received = self.erase_received(tenant, None).await.map_err(in_doubt)?;
                self.erase_marks(tenant).await.map_err(in_doubt)?;
                Ok(received + self.erase_published(tenant, None).await.map_err(in_doubt)?)
            }
        }
    }
}

impl PostgresStore {
    fn pruning(&self, expired: &Expired, limit: i64) -> Statement<'static> {
        let older_than = |sql, age: &Duration| self.statement(sql).bind(micros(*age)).bind(limit);
        match expired {
            Expired::Payloads { source, age } => {
                older_than("SELECT {schema}.prune_payloads($3, $1, $2)", age).bind(source.as_str())
            }
            Expired::Events { source, age, keeps_keys } => {
                older_than("SELECT {schema}.prune_events($3, $1, $2, $4)", age)
                    .bind(source.as_str())
                    .bind(keeps_keys)
            }
            Expired::Dead { source, age, keeps_keys } => {
                older_than("SELECT {schema}.prune_dead($3, $1, $2, $4)", age)
                    .bind(source.as_str())
                    .bind(keeps_keys)
            }
            Expired::Claims => self.statement("SELECT {schema}.prune_claims($1)").bind(limit),
            Expired::Records => self.statement("SELECT {schema}.prune_records($1)").bind(limit),
            Expired::Published { age } => {
                older_than("SELECT {schema}.prune_published($1, $2)", age)
            }
            Expired::Tallies { age } => older_than("SELECT {schema}.prune_tallies($1, $2)", age),
        }
    }

    async fn erase_marks(&self, tenant: &Tenant) -> Result<(), StoreError> {
        let statement = |_| self.statement(ERASE_MARKS).bind(tenant.as_str());
        while scalar::<bool>(&self.shared.general.run(statement).await?)? {}
        Ok(())
    }

    async fn erase_received(&self, tenant: &Tenant, key: Option<Key>) -> Result<u64, StoreError> {
        let mut filter = InboxFilter::new(Tenants::One(tenant.clone()));
        filter.key = key;
        let (mut above, mut below, mut erased) = (i64::MIN, next_sequence(self).await?, 0);
        let (mut last_progress, mut erased_before) = (Instant::now(), 0);
        loop {
            let part = next_part(self, &filter, above, below).await.map_err(after_parts(erased))?;
            let Some(&last) = part.last() else {
                if erased == erased_before {
                    return Ok(erased);
                }
                // Events that finished meanwhile may have left follow-ups beyond the bound.
                below = next_sequence(self).await.map_err(after_parts(erased))?;
                erased_before = erased;
                continue;
            };
            let statement = |_| self.statement(ERASE_RECEIVED).bind(&part).bind(key.is_none());
            let rows = self.shared.general.run(statement).await;
            let done: Vec<i64> = scalar(&rows.map_err(after_parts(erased))?)?;
            erased += done.len() as u64;
            above = part.iter().find(|one| !done.contains(one)).map_or(last, |locked| locked - 1);

            if !done.is_empty() {
                last_progress = Instant::now();
            } else if last_progress.elapsed() < LONGEST_LOCK {
                sleep(LOCK_POLL).await;
            } else {
                let error = unavailable(format!("an event stayed locked for {LONGEST_LOCK:?}"));
                return Err(after_parts(erased)(error));
            }
        }
    }

    async fn erase_published(&self, tenant: &Tenant, key: Option<Key>) -> Result<u64, StoreError> {
        let (mut above, mut erased, mut most) = (i64::MIN, 0, MOST_PUBLISHED);
        loop {
            let find = |_| {
                (self.statement(FIND_PUBLISHED).persistent(false))
                    .bind(tenant.as_str())
                    .bind(key.map(|key| *key.as_bytes()))
                    .bind(above)
                    .bind(bigint(most))
            };
            let part: Vec<i64> =
                scalar(&self.shared.general.run(find).await.map_err(after_parts(erased))?)?;
            let Some(&last) = part.last() else { return Ok(erased) };
            let rows =
                self.shared.general.run(|_| self.statement(ERASE_PUBLISHED).bind(&part)).await;
            erased += scalar::<i64>(&rows.map_err(after_parts(erased))?)?.unsigned_abs();
            above = last;
            // Weighing an event reads its list of deliveries, so it weighs few more than will fit.
            most = MOST_PUBLISHED.min(2 * part.len());
        }
    }
}
