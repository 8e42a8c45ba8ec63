use std::collections::HashMap;
use std::sync::Arc;

use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqliteConnection, SqlitePool};
use webhook_core::store::{
    DeliveryLeaseRequest, DueEndpoint, DueRequest, Lease, LeasedDelivery, Token,
};
use webhook_core::time::micros;
use webhook_core::{Bytes, Endpoint, EndpointId, EventId, EventType, PublishedEvent};

use super::{endpoint_rows, skip};
use crate::sql::{integer, json_array};
use crate::writer::{Write, now};

const DUE_ENDPOINTS: &str = "
    SELECT h.endpoint_id, e.failing_since IS NOT NULL, (
        SELECT count(*) FROM (
            SELECT 1 FROM webhook_outbox_queue INDEXED BY webhook_outbox_queue_due
            WHERE endpoint_id = h.endpoint_id AND due_at <= $1 LIMIT $4))
    FROM (
        SELECT endpoint_id FROM webhook_outbox_heads INDEXED BY webhook_outbox_heads_due
        WHERE due_at <= $1 AND endpoint_id > $2 ORDER BY endpoint_id LIMIT $3) h
    LEFT JOIN webhook_endpoints e ON e.id = h.endpoint_id
    ORDER BY h.endpoint_id";

/// The due deliveries of the endpoints `$1`. SQLite's `LIMIT` cannot depend on the row, so this
/// reads up to the largest quota for every endpoint, and [`choose`] applies each one's own.
const DUE: &str = "
    SELECT q.sequence, q.endpoint_id, q.step, d.event, d.event_type, length(e.body) AS size
    FROM json_each($1) endpoint
    CROSS JOIN webhook_outbox_queue q NOT INDEXED
    CROSS JOIN webhook_outbox_deliveries d ON d.sequence = q.sequence
    CROSS JOIN webhook_outbox_events e ON e.sequence = d.event
    WHERE q.sequence IN (
        SELECT sequence FROM webhook_outbox_queue INDEXED BY webhook_outbox_queue_due
        WHERE endpoint_id = endpoint.value AND due_at <= $2 ORDER BY due_at, sequence LIMIT $3)
    ORDER BY endpoint.key, q.due_at, q.sequence";

const HELD: &str = "
    SELECT q.sequence, q.endpoint_id, q.step, d.event, d.event_type, 0 AS size
    FROM webhook_outbox_queue q INDEXED BY webhook_outbox_queue_running
    CROSS JOIN webhook_outbox_deliveries d ON d.sequence = q.sequence
    WHERE q.running AND q.token = $1 AND q.due_at > $2 ORDER BY q.sequence";

const START: &str = "
    UPDATE webhook_outbox_queue SET running = TRUE, token = $2, due_at = $3
    WHERE sequence IN (SELECT value FROM json_each($1))";

const EVENTS: &str = "
    SELECT sequence, event_id, content_type, body FROM webhook_outbox_events
    WHERE sequence IN (SELECT value FROM json_each($1))";

type Endpoints = HashMap<EndpointId, Endpoint>;

struct Queued {
    sequence: i64,
    endpoint: EndpointId,
    step: u32,
    event: i64,
    event_type: EventType,
    size: u32,
}

fn queued(row: SqliteRow) -> sqlx::Result<Queued> {
    Ok(Queued {
        sequence: row.try_get("sequence")?,
        endpoint: EndpointId::from_stored(row.try_get("endpoint_id")?),
        step: row.try_get("step")?,
        event: row.try_get("event")?,
        event_type: EventType::from_stored(row.try_get("event_type")?),
        size: row.try_get("size")?,
    })
}

pub(super) async fn due_endpoints(
    readers: &SqlitePool,
    request: &DueRequest,
) -> sqlx::Result<Vec<DueEndpoint>> {
    let DueRequest { after, limit, count_up_to } = request;
    let rows: Vec<(String, bool, u32)> = sqlx::query_as(DUE_ENDPOINTS)
        .bind(now())
        .bind(after.as_ref().map_or("", EndpointId::as_str))
        .bind(integer(*limit))
        .bind(integer(*count_up_to))
        .fetch_all(readers)
        .await?;
    let found = rows.into_iter().map(|(id, is_failing, due)| {
        DueEndpoint::new(EndpointId::from_stored(&id), due as usize, is_failing)
    });
    Ok(found.collect())
}

pub(super) async fn lease(
    write: &mut Write<'_>,
    request: &DeliveryLeaseRequest,
) -> sqlx::Result<Vec<LeasedDelivery>> {
    let DeliveryLeaseRequest { token, quotas, max_bytes: _, duration, is_repeat } = request;
    let ids = json_array(quotas.iter().map(|(id, _)| id.as_str()));
    let endpoints = endpoint_rows::by_ids(write, ids.clone()).await?;
    let (token, now) = (&token.as_bytes()[..], write.now());
    if *is_repeat {
        let query = sqlx::query(HELD).bind(token).bind(now).try_map(queued);
        let mut held = query.fetch_all(&mut **write).await?;
        held.retain(|delivery| endpoints.contains_key(&delivery.endpoint));
        if !held.is_empty() {
            return load(write, held, endpoints, request.token).await;
        }
    }

    let largest_quota = quotas.iter().map(|&(_, quota)| quota).max().unwrap_or(0);
    let query = sqlx::query(DUE).bind(ids).bind(now).bind(integer(largest_quota));
    let due = query.try_map(queued).fetch_all(&mut **write).await?;
    let (taken, skipped) = choose(due, request, &endpoints);
    skip::skip(write, skipped).await?;
    if taken.is_empty() {
        return Ok(Vec::new());
    }
    let sequences = json_array(taken.iter().map(|delivery| delivery.sequence));
    let start = sqlx::query(START).bind(sequences).bind(token).bind(now + micros(*duration));
    start.execute(&mut **write).await?;
    load(write, taken, endpoints, request.token).await
}

/// The deliveries to lease, and those to skip.
fn choose(
    due: Vec<Queued>,
    request: &DeliveryLeaseRequest,
    endpoints: &Endpoints,
) -> (Vec<Queued>, Vec<i64>) {
    let mut quotas: HashMap<_, _> = request.quotas.iter().cloned().collect();
    let (mut taken, mut skipped, mut bytes) = (Vec::new(), Vec::new(), 0_usize);
    for delivery in due {
        if !taken.is_empty() && bytes >= request.max_bytes {
            break;
        }
        let Some(quota @ 1..) = quotas.get_mut(&delivery.endpoint) else { continue };
        *quota -= 1;
        if endpoint_rows::admits(endpoints.get(&delivery.endpoint), &delivery.event_type) {
            bytes = bytes.saturating_add(delivery.size as usize);
            taken.push(delivery);
        } else {
            skipped.push(delivery.sequence);
        }
    }
    (taken, skipped)
}

/// Reads each event once, however many endpoints get it.
async fn load(
    connection: &mut SqliteConnection,
    deliveries: Vec<Queued>,
    endpoints: Endpoints,
    token: Token,
) -> sqlx::Result<Vec<LeasedDelivery>> {
    let query = sqlx::query_as(EVENTS).bind(json_array(deliveries.iter().map(|d| d.event)));
    let rows: Vec<(i64, String, String, Vec<u8>)> = query.fetch_all(connection).await?;
    let mut events = HashMap::new();
    for (sequence, id, content_type, payload) in rows {
        events.insert(sequence, (EventId::from_stored(&id), content_type, Bytes::from(payload)));
    }
    let endpoints: HashMap<_, _> = endpoints.into_iter().map(|(id, e)| (id, Arc::new(e))).collect();
    let leased = deliveries.into_iter().filter_map(|delivery| {
        let endpoint = Arc::clone(endpoints.get(&delivery.endpoint)?);
        let (id, content_type, payload) = events.get(&delivery.event)?.clone();
        let tenant = endpoint.tenant.clone();
        let event = PublishedEvent::new(tenant, id, delivery.event_type, content_type, payload);
        let lease = Lease::new(delivery.sequence, token);
        Some(LeasedDelivery::new(lease, endpoint, event, delivery.step))
    });
    Ok(leased.collect())
}
