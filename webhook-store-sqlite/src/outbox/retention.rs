//! Prunes and erases published events, with their deliveries.

use sqlx::{QueryBuilder, Sqlite};
use webhook_core::store::StoreError;
use webhook_core::{EventId, Key, Tenant};

use crate::SqliteStore;
use crate::parts::{PART_ROWS, one_part};
use crate::sql::{for_rows, integer};
use crate::writer::Write;

/// Estimates the bytes that removing an event overwrites, for [`one_part`]: its payload, and one
/// page of 4,096 bytes for each delivery with its attempts.
const WEIGH: &str = "
    SELECT e.sequence, coalesce(length(e.body), 0)
        + 4096 * (SELECT count(*) FROM webhook_outbox_deliveries WHERE event = e.sequence)";

const REMOVE_DELIVERIES: &str = "
    DELETE FROM webhook_outbox_catalog WHERE event IN (SELECT value FROM json_each($1));

    DELETE FROM webhook_outbox_attempts WHERE delivery IN (
        SELECT d.sequence FROM json_each($1) chosen
        CROSS JOIN webhook_outbox_deliveries d ON d.event = chosen.value);

    DELETE FROM webhook_outbox_queue WHERE sequence IN (
        SELECT d.sequence FROM json_each($1) chosen
        CROSS JOIN webhook_outbox_deliveries d ON d.event = chosen.value);

    DELETE FROM webhook_outbox_deliveries WHERE event IN (SELECT value FROM json_each($1))";

const REMOVE_EVENTS: &str = "
    DELETE FROM webhook_outbox_progress WHERE event IN (SELECT value FROM json_each($1));
    DELETE FROM webhook_outbox_events WHERE sequence IN (SELECT value FROM json_each($1))";

const ERASE_EVENTS: &str = "
    UPDATE webhook_outbox_progress SET pending = 0, finished_at = $2
    WHERE event IN (SELECT value FROM json_each($1)) AND pending > 0;

    UPDATE webhook_outbox_events
    SET token = NULL, tenant = NULL, event_id = NULL, content_type = NULL, body = NULL
    WHERE sequence IN (SELECT value FROM json_each($1))";

pub(crate) async fn prune(write: &mut Write<'_>, cutoff: i64, limit: i64) -> sqlx::Result<u64> {
    let mut expired = QueryBuilder::new(WEIGH);
    expired.push(
        " FROM webhook_outbox_progress p INDEXED BY webhook_outbox_progress_age
          CROSS JOIN webhook_outbox_events e ON e.sequence = p.event
          WHERE p.pending = 0 AND p.finished_at <= ",
    );
    expired.push_bind(cutoff).push(" LIMIT ").push_bind(limit);
    remove(write, expired, REMOVE_EVENTS).await
}

impl SqliteStore {
    pub(crate) async fn erase_endpoints(&self, tenant: &Tenant) -> Result<(), StoreError> {
        self.write(async |write| {
            let statement = sqlx::query("DELETE FROM webhook_endpoints WHERE tenant = $1");
            statement.bind(tenant.as_str()).execute(&mut **write).await.map(drop)
        })
        .await
    }

    /// Erases the tenant's published event that has this id, or else all of them.
    pub(crate) async fn erase_published(
        &self,
        tenant: &Tenant,
        id: Option<&EventId>,
    ) -> Result<u64, StoreError> {
        let mut count = 0;
        loop {
            let part =
                self.write(async |write| remove(write, not_erased(tenant, id), ERASE_EVENTS).await);
            match part.await? {
                0 => return Ok(count),
                erased => count += erased,
            }
        }
    }
}

fn not_erased(tenant: &Tenant, id: Option<&EventId>) -> QueryBuilder<Sqlite> {
    let mut query = QueryBuilder::new(WEIGH);
    query.push(" FROM webhook_outbox_events e WHERE e.tenant = ").push_bind(tenant.as_str());
    if let Some(id) = id {
        query.push(" AND e.key = ").push_bind(&Key::published(tenant, id).as_bytes()[..]);
    }
    query.push(" LIMIT ").push_bind(integer(PART_ROWS));
    query
}

/// Removes the deliveries of the events that `query` weighs, and runs `then` on those events.
async fn remove(
    write: &mut Write<'_>,
    mut query: QueryBuilder<Sqlite>,
    then: &'static str,
) -> sqlx::Result<u64> {
    let events = one_part(query.build_query_as().fetch_all(&mut **write).await?);
    let (count, now) = (events.len() as u64, write.now());
    for_rows(write, REMOVE_DELIVERIES, events.clone(), now).await?;
    for_rows(write, then, events, now).await?;
    Ok(count)
}
