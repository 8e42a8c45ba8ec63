use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, sleep};
use webhook_core::store::{Erasure, Expired, InboxFilter, Retention, StoreError, Tenants};
use webhook_core::time::micros;
use webhook_core::{Key, SourceName, Tenant};

use crate::PostgresStore;
use crate::error::{after_parts, in_doubt, unavailable};
use crate::inbox::{next_part, next_sequence};
use crate::wire::{bigint, scalar};

const ERASE_RECEIVED: &str = "SELECT {schema}.inbox_erase($1)";

const ERASE_PUBLISHED: &str = "SELECT {schema}.outbox_erase($1)";

/// A part is small, because each event can have many deliveries.
const FIND_PUBLISHED: &str = "
    SELECT ARRAY(
        SELECT sequence FROM {schema}.outbox_events
        WHERE tenant = $1 AND ($2 IS NULL OR key = $2) AND sequence > $3
        ORDER BY sequence LIMIT 200)";

const DELETE_ENDPOINTS: &str = "
    DELETE FROM {schema}.endpoints WHERE id = ANY (ARRAY(
        SELECT id FROM {schema}.endpoints WHERE tenant = $1 ORDER BY id FOR UPDATE))";

/// How long erasure waits for an event that stays locked, and how often it looks.
const LONGEST_LOCK: Duration = Duration::from_secs(15);
const LOCK_POLL: Duration = Duration::from_millis(20);

#[async_trait]
impl Retention for PostgresStore {
    async fn prune(&self, expired: &Expired, limit: usize) -> Result<u64, StoreError> {
        let Some((sql, source, age)) = pruning(expired) else { return Ok(0) };
        let statement = |_| {
            let mut statement = self.statement(sql);
            if let Some(source) = source {
                statement = statement.bind(source.as_str());
            }
            if let Some(age) = age {
                statement = statement.bind(micros(age));
            }
            statement.bind(bigint(limit))
        };
        loop {
            if let Some(pruned) = scalar::<Option<i64>>(&self.shared.general.run(statement).await?)?
            {
                return Ok(pruned.unsigned_abs());
            }
        }
    }

    async fn erase(&self, erasure: &Erasure) -> Result<u64, StoreError> {
        match erasure {
            Erasure::Received(tenant, key) => self.erase_received(tenant, Some(*key)).await,
            Erasure::Published(tenant, id) => {
                self.erase_published(tenant, Some(Key::published(tenant, id))).await
            }
            Erasure::Tenant(tenant) => {
                // Endpoints go first, so that no new delivery or notice can come of them.
                let statement = |_| self.statement(DELETE_ENDPOINTS).bind(tenant.as_str());
                self.shared.general.run(statement).await?;
                let received = self.erase_received(tenant, None).await.map_err(in_doubt)?;
                Ok(received + self.erase_published(tenant, None).await.map_err(in_doubt)?)
            }
        }
    }
}

/// The statement, with the arguments that come before the limit.
fn pruning(expired: &Expired) -> Option<(&'static str, Option<&SourceName>, Option<Duration>)> {
    Some(match *expired {
        Expired::Payloads { ref source, age } => {
            ("SELECT {schema}.inbox_prune_payloads($1, $2, $3)", Some(source), Some(age))
        }
        Expired::Events { ref source, age } => {
            ("SELECT {schema}.inbox_prune_events($1, $2, $3)", Some(source), Some(age))
        }
        Expired::Claims => ("SELECT {schema}.dedup_prune($1)", None, None),
        Expired::Published { age } => ("SELECT {schema}.outbox_prune($1, $2)", None, Some(age)),
        Expired::Tallies { age } => ("SELECT {schema}.tallies_prune($1, $2)", None, Some(age)),
        _ => return None,
    })
}

impl PostgresStore {
    async fn erase_received(&self, tenant: &Tenant, key: Option<Key>) -> Result<u64, StoreError> {
        let mut filter = InboxFilter::new(Tenants::One(tenant.clone()));
        filter.key = key;
        let (mut above, below, mut erased) = (i64::MIN, next_sequence(self).await?, 0);
        let mut last_progress = Instant::now();
        loop {
            let part = next_part(self, &filter, above, below).await.map_err(after_parts(erased))?;
            let Some(&last) = part.last() else { return Ok(erased) };
            let rows =
                self.shared.general.run(|_| self.statement(ERASE_RECEIVED).bind(&part)).await;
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
        let (mut above, mut erased) = (i64::MIN, 0);
        loop {
            let find = |_| {
                (self.statement(FIND_PUBLISHED).persistent(false))
                    .bind(tenant.as_str())
                    .bind(key.map(|key| *key.as_bytes()))
                    .bind(above)
            };
            let part: Vec<i64> =
                scalar(&self.shared.general.run(find).await.map_err(after_parts(erased))?)?;
            let Some(&last) = part.last() else { return Ok(erased) };
            let rows =
                self.shared.general.run(|_| self.statement(ERASE_PUBLISHED).bind(&part)).await;
            erased += scalar::<i64>(&rows.map_err(after_parts(erased))?)?.unsigned_abs();
            above = last;
        }
    }
}
