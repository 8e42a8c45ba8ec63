//! Prunes and erases published events, with their deliveries.

use sqlx::{QueryBuilder, Sqlite};
use webhook_core::store::StoreError;
use webhook_core::{Attempt, EventId, Key, Tenant};

use super::lanes::{self, Cause};
use crate::SqliteStore;
use crate::parts::{PART_ROWS, one_part};
use crate::sql::{for_rows, integer, json_array};
use crate::writer::Write;

/// Estimates the bytes that removing an event overwrites, for [`one_part`]: its payload, and two
/// pages for each delivery with its attempts. So a part has about 2,000 deliveries.
const WEIGH: &str = "
    SELECT e.sequence, coalesce(length(e.body), 0)
        + 8192 * (SELECT count(*) FROM webhook_outbox_deliveries WHERE event = e.sequence)";

const WITH_PENDING: &str = "
    SELECT DISTINCT d.endpoint_id FROM json_each($1) chosen
    CROSS JOIN webhook_outbox_deliveries d INDEXED BY webhook_outbox_deliveries_event
        ON d.event = chosen.value
    WHERE d.state = 'pending'";

const DELETE_ENDPOINTS: &str = "
    DELETE FROM webhook_endpoints WHERE id IN (
        SELECT id FROM webhook_endpoints WHERE tenant = $1 LIMIT $2)
    RETURNING id";

const REMOVE_DELIVERIES: &str = "
    DELETE FROM webhook_outbox_catalog WHERE event IN (SELECT value FROM json_each($1));

    DELETE FROM webhook_outbox_channels WHERE event IN (SELECT value FROM json_each($1));
    DELETE FROM webhook_outbox_attempt_details WHERE attempt IN (
        SELECT a.id FROM json_each($1) chosen
        CROSS JOIN webhook_outbox_deliveries d ON d.event = chosen.value
        CROSS JOIN webhook_outbox_attempts a ON a.delivery = d.sequence);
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

const ERASE_PAYLOAD: &str = "UPDATE webhook_outbox_events SET content_type = '', body = x'' WHERE key = $1 AND token NOT NULL";

const ERASE_RESPONSE: &str = "
    UPDATE webhook_outbox_attempts SET response_body = $3 WHERE id = (
        SELECT id FROM webhook_outbox_attempts WHERE delivery = $1 ORDER BY id LIMIT 1 OFFSET $2)";

pub(crate) async fn prune(write: &mut Write<'_>, cutoff: i64, limit: i64) -> sqlx::Result<u64> {
    let expired = || {
        let mut query = QueryBuilder::new(WEIGH);
        query.push(
            " FROM webhook_outbox_progress p INDEXED BY webhook_outbox_progress_age
              CROSS JOIN webhook_outbox_events e ON e.sequence = p.event
              WHERE p.pending = 0 AND p.finished_at <= ",
        );
        query.push_bind(cutoff);
        query
    };
    remove(write, expired, limit, REMOVE_EVENTS).await
}

impl SqliteStore {
    pub(crate) async fn erase_endpoints(&self, tenant: &Tenant) -> Result<(), StoreError> {
        while self.write(async |write| delete_some_endpoints(write, tenant).await).await? {}
        Ok(())
    }

    pub(crate) async fn erase_payload(
        &self,
        tenant: &Tenant,
        id: &EventId,
    ) -> Result<u64, StoreError> {
        let erase = sqlx::query(ERASE_PAYLOAD).bind(Key::published(tenant, id).as_bytes().to_vec());
        Ok(self.write(async |write| erase.execute(&mut **write).await).await?.rows_affected())
    }

    pub(crate) async fn erase_response(
        &self,
        delivery: i64,
        earlier: usize,
    ) -> Result<u64, StoreError> {
        let erase = sqlx::query(ERASE_RESPONSE).bind(delivery).bind(integer(earlier));
        let erase = erase.bind(Attempt::ERASED_BODY);
        Ok(self.write(async |write| erase.execute(&mut **write).await).await?.rows_affected())
    }

    /// Erases the tenant's published event that has this id, or else all of them.
    pub(crate) async fn erase_published(
        &self,
        tenant: &Tenant,
        id: Option<&EventId>,
    ) -> Result<u64, StoreError> {
        let mut count = 0;
        loop {
            let part = self.write(async |write| {
                remove(write, || not_erased(tenant, id), integer(PART_ROWS), ERASE_EVENTS).await
            });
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
    query
}

/// Answers whether it found any.
async fn delete_some_endpoints(write: &mut Write<'_>, tenant: &Tenant) -> sqlx::Result<bool> {
    let statement = sqlx::query_scalar(DELETE_ENDPOINTS).bind(tenant.as_str());
    let ids: Vec<String> = statement.bind(integer(PART_ROWS)).fetch_all(&mut **write).await?;
    lanes::review(write, ids.iter().map(String::as_str).collect(), Cause::Change).await?;
    Ok(!ids.is_empty())
}

/// Removes the deliveries of one part of the events that `query` weighs, at most `limit`, and runs
/// `then` on those events.
async fn remove(
    write: &mut Write<'_>,
    query: impl Fn() -> QueryBuilder<Sqlite>,
    limit: i64,
    then: &'static str,
) -> sqlx::Result<u64> {
    // Weighing an event counts its deliveries, so it weighs few more than will fit.
    let mut most = limit.min(4);
    let events = loop {
        let mut query = query();
        let query = query.push(" LIMIT ").push_bind(most).build_query_as();
        let events = one_part(query.fetch_all(&mut **write).await?);
        if integer(events.len()) < most || most == limit {
            break events;
        }
        most = limit.min(most.saturating_mul(8));
    };
    let (count, now) = (events.len() as u64, write.now());
    let query = sqlx::query_scalar(WITH_PENDING).bind(json_array(events.clone()));
    let endpoints: Vec<String> = query.fetch_all(&mut **write).await?;
    for_rows(write, REMOVE_DELIVERIES, events.clone(), now).await?;
    for_rows(write, then, events, now).await?;
    lanes::review(write, endpoints.iter().map(String::as_str).collect(), Cause::Change).await?;
    Ok(count)
}
