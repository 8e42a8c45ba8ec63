use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqliteConnection};
use webhook_core::store::{DeliveryLeaseRequest, Lease, LeasedDelivery, Occasion, Token};
use webhook_core::time::{from_unix_micros, micros};
use webhook_core::{Bytes, Endpoint, EndpointId, EventDetails, EventId, EventType, PublishedEvent};

use super::lanes::{self, Cause, Served};
use super::{endpoint_rows, skip};
use crate::parts::PART_ROWS;
use crate::sql::{integer, json_array};
use crate::writer::Write;

/// The deliveries to look at. A row of `$1` is an endpoint and, if it is ordered, the one delivery
/// that it may get. SQLite's `LIMIT` cannot depend on the row, so this reads up to the largest quota
/// for each of the others, and [`choose`] applies each one's own.
const DUE: &str = "
    SELECT q.sequence, q.endpoint_id, q.step, d.event, d.event_type, length(e.body) AS size, m.hurried_by,
           (SELECT event_type FROM webhook_outbox_deliveries WHERE sequence = m.resend_of) AS resent_type
    FROM json_each($1) lane
    CROSS JOIN webhook_outbox_queue q NOT INDEXED
    CROSS JOIN webhook_outbox_deliveries d ON d.sequence = q.sequence
    CROSS JOIN webhook_outbox_events e ON e.sequence = d.event
    LEFT JOIN webhook_outbox_manual m ON m.sequence = q.sequence
    WHERE q.sequence IN (
        SELECT lane.value ->> 1 WHERE lane.value ->> 1 IS NOT NULL
        UNION ALL
        SELECT * FROM (
            SELECT sequence FROM webhook_outbox_queue INDEXED BY webhook_outbox_queue_due
            WHERE endpoint_id = iif(lane.value ->> 1 IS NULL, lane.value ->> 0, NULL) AND due_at <= $2
            ORDER BY due_at, sequence LIMIT $3))
    ORDER BY lane.key, q.due_at, q.sequence";

const HELD: &str = "
    SELECT q.sequence, q.endpoint_id, q.step, d.event, d.event_type, 0 AS size, m.hurried_by,
           (SELECT event_type FROM webhook_outbox_deliveries WHERE sequence = m.resend_of) AS resent_type
    FROM webhook_outbox_queue q INDEXED BY webhook_outbox_queue_calls
    CROSS JOIN webhook_outbox_deliveries d ON d.sequence = q.sequence
    LEFT JOIN webhook_outbox_manual m ON m.sequence = q.sequence
    WHERE q.endpoint_id IN (SELECT value FROM json_each($3))
        AND q.running AND q.token = $1 AND q.due_at > $2
    ORDER BY q.sequence";

const START: &str = "
    UPDATE webhook_outbox_queue SET running = TRUE, token = $2, due_at = $3
    WHERE sequence IN (SELECT value FROM json_each($1))";

const EVENTS: &str = "
    SELECT sequence, event_id, content_type, body, details
    FROM webhook_outbox_events LEFT JOIN webhook_outbox_catalog ON event = sequence
    WHERE sequence IN (SELECT value FROM json_each($1))";

type EventRow = (i64, String, String, Vec<u8>, Option<String>);

type Endpoints = HashMap<EndpointId, Endpoint>;

struct Queued {
    sequence: i64,
    endpoint: EndpointId,
    step: u32,
    event: i64,
    event_type: EventType,
    size: u32,
    hurried_by: Option<i64>,
    /// The event's true type, if this is a resend.
    resent_type: Option<EventType>,
}

fn queued(row: SqliteRow) -> sqlx::Result<Queued> {
    Ok(Queued {
        sequence: row.try_get("sequence")?,
        endpoint: EndpointId::from_stored(row.try_get("endpoint_id")?),
        step: row.try_get("step")?,
        event: row.try_get("event")?,
        event_type: EventType::from_stored(row.try_get("event_type")?),
        size: row.try_get("size")?,
        hurried_by: row.try_get("hurried_by")?,
        resent_type: row.try_get::<Option<&str>, _>("resent_type")?.map(EventType::from_stored),
    })
}

pub(super) async fn lease(
    write: &mut Write<'_>,
    request: &DeliveryLeaseRequest,
) -> sqlx::Result<Vec<LeasedDelivery>> {
    let DeliveryLeaseRequest { token, quotas, max_bytes, duration, is_repeat } = request;
    let ids = json_array(quotas.iter().map(|(id, _)| id.as_str()));
    let endpoints = endpoint_rows::by_ids(write, ids.clone()).await?;
    let (token, now) = (&token.as_bytes()[..], write.now());
    if *is_repeat {
        let query = sqlx::query(HELD).bind(token).bind(now).bind(&ids).try_map(queued);
        let mut held = query.fetch_all(&mut **write).await?;
        held.retain(|delivery| endpoints.contains_key(&delivery.endpoint));
        if !held.is_empty() {
            return load(write, held, endpoints, request.token).await;
        }
    }

    let at = from_unix_micros(now);
    let lanes = lanes::read(write, &ids, false, at).await?;
    let (mut rows, mut allowed) = (Vec::new(), HashMap::new());
    for (id, quota, lane) in quotas.iter().filter_map(|(id, n)| Some((id, *n, lanes.get(id)?))) {
        let next = lane.next_in_order.filter(|(due, _)| *due <= at).map(|(_, sequence)| sequence);
        if next.is_some() || !lane.is_ordered {
            rows.push(json!([id.as_str(), next]));
            allowed.insert(id.clone(), quota.min(lane.allowance(at)));
        }
    }
    let largest_quota = allowed.values().copied().max().unwrap_or(0);
    let query = sqlx::query(DUE).bind(json_array(rows)).bind(now).bind(integer(largest_quota));
    let due = query.try_map(queued).fetch_all(&mut **write).await?;
    let (taken, refused) = choose(due, allowed, *max_bytes, &endpoints);
    skip::skip(write, refused.iter().map(|delivery| delivery.sequence).collect()).await?;
    // Automatic disabling skips only the first part of a large backlog, so this skips some more.
    if let Some(delivery) = refused.first() {
        skip::part(write, &delivery.endpoint, PART_ROWS).await?;
    }

    let mut served = HashMap::<_, Served>::new();
    for Queued { endpoint, event_type, sequence, .. } in &taken {
        let own = served.entry(endpoint.clone()).or_default();
        own.calls += 1;
        own.last = Some(*sequence).filter(|_| !event_type.is_test());
    }
    let sequences = json_array(taken.iter().map(|delivery| delivery.sequence));
    let start = sqlx::query(START).bind(sequences).bind(token).bind(now + micros(*duration));
    start.execute(&mut **write).await?;
    // The endpoints that the limit in bytes kept from being served keep their turns.
    let is_cut_short = taken.iter().map(|it| it.size as usize).sum::<usize>() >= *max_bytes;
    let reached =
        quotas.iter().map(|(id, _)| id).filter(|id| !is_cut_short || served.contains_key(id));
    let reached = reached.chain(refused.iter().map(|delivery| &delivery.endpoint));
    lanes::review(write, reached.map(EndpointId::as_str).collect(), Cause::Lease(&served, at))
        .await?;
    load(write, taken, endpoints, request.token).await
}

/// The deliveries to lease, and those to skip.
fn choose(
    due: Vec<Queued>,
    mut quotas: HashMap<EndpointId, usize>,
    max_bytes: usize,
    endpoints: &Endpoints,
) -> (Vec<Queued>, Vec<Queued>) {
    let (mut taken, mut refused, mut bytes) = (Vec::new(), Vec::new(), 0_usize);
    for delivery in due {
        if !taken.is_empty() && bytes >= max_bytes {
            break;
        }
        let Some(quota @ 1..) = quotas.get_mut(&delivery.endpoint) else { continue };
        *quota -= 1;
        if endpoint_rows::admits(endpoints.get(&delivery.endpoint), &delivery.event_type) {
            bytes = bytes.saturating_add(delivery.size as usize);
            taken.push(delivery);
        } else {
            refused.push(delivery);
        }
    }
    (taken, refused)
}

/// Reads each event once, however many endpoints get it.
async fn load(
    connection: &mut SqliteConnection,
    deliveries: Vec<Queued>,
    endpoints: Endpoints,
    token: Token,
) -> sqlx::Result<Vec<LeasedDelivery>> {
    let query = sqlx::query_as(EVENTS).bind(json_array(deliveries.iter().map(|d| d.event)));
    let rows: Vec<EventRow> = query.fetch_all(connection).await?;
    let mut events = HashMap::new();
    for (sequence, id, content_type, payload, details) in rows {
        let (id, details) =
            (EventId::from_stored(&id), EventDetails::from_stored(details.as_deref()));
        events.insert(sequence, (id, content_type, Bytes::from(payload), details));
    }
    let endpoints: HashMap<_, _> = endpoints.into_iter().map(|(id, e)| (id, Arc::new(e))).collect();
    let leased = deliveries.into_iter().filter_map(|delivery| {
        let endpoint = Arc::clone(endpoints.get(&delivery.endpoint)?);
        let (id, content_type, payload, details) = events.get(&delivery.event)?.clone();
        let tenant = endpoint.tenant.clone();
        let occasion = Occasion::from_stored(delivery.resent_type.is_some(), delivery.hurried_by);
        let event_type = delivery.resent_type.unwrap_or(delivery.event_type);
        let mut event = PublishedEvent::new(tenant, id, event_type, content_type, payload);
        event.details = details;
        let lease = Lease::new(delivery.sequence, token);
        Some(LeasedDelivery { lease, endpoint, event, step: delivery.step, occasion })
    });
    Ok(leased.collect())
}
