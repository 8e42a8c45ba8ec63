use std::time::Duration;

use sqlx::sqlite::SqliteRow;
use sqlx::{QueryBuilder, Row, Sqlite, SqlitePool};
use webhook_core::store::{DeliveryFilter, Page};
use webhook_core::time::from_unix_micros;
use webhook_core::{
    Attempt, AttemptDetails, Delivery, DeliveryState, EndpointId, EventId, EventType, Tenant,
};

use crate::sql::{integer, json_array};

const DELIVERIES: &str = "
    SELECT d.sequence, d.tenant, d.endpoint_id, d.event_type, d.published_at, d.state, e.event_id,
        iif(q.running, NULL, q.due_at) AS next_attempt_at
    FROM webhook_outbox_deliveries d NOT INDEXED
    CROSS JOIN webhook_outbox_events e ON e.sequence = d.event
    LEFT JOIN webhook_outbox_queue q ON q.sequence = d.sequence
    WHERE d.sequence IN (";

/// Weighing a body does not read it.
const WEIGH: &str = "
    SELECT count(a.id),
           coalesce(sum($2 + length(response_body) + coalesce(length(CAST(details AS BLOB)), 0)), 0)
    FROM json_each($1) wanted
    LEFT JOIN webhook_outbox_attempts a INDEXED BY webhook_outbox_attempts_delivery
        ON a.delivery = wanted.value
    LEFT JOIN webhook_outbox_attempt_details ON attempt = a.id
    GROUP BY wanted.key ORDER BY wanted.key";

const ATTEMPTS: &str = "
    SELECT wanted.key AS place, a.started_at, a.duration_micros, a.status, a.error, details,
           iif(a.id > coalesce((
               SELECT id FROM webhook_outbox_attempts WHERE delivery = wanted.value
               ORDER BY id DESC LIMIT 1 OFFSET $2), 0), a.response_body, x'') AS response_body
    FROM json_each($1) wanted
    CROSS JOIN webhook_outbox_attempts a INDEXED BY webhook_outbox_attempts_delivery
    LEFT JOIN webhook_outbox_attempt_details ON attempt = a.id
    WHERE a.delivery = wanted.value AND a.id > coalesce((
        SELECT id FROM webhook_outbox_attempts WHERE delivery = wanted.value
        ORDER BY id DESC LIMIT 1 OFFSET $3), 0)";

const STATES: [DeliveryState; 4] = [
    DeliveryState::Pending,
    DeliveryState::Delivered,
    DeliveryState::Failed,
    DeliveryState::Skipped,
];

pub(super) async fn list(
    readers: &SqlitePool,
    filter: &DeliveryFilter,
    page: Page,
) -> sqlx::Result<Vec<Delivery>> {
    let mut query = QueryBuilder::new(DELIVERIES);
    push_newest(&mut query, filter, page.below(), page.limit());
    query.push(") ORDER BY d.sequence DESC");

    // One snapshot, so that the attempts agree with the states.
    let mut snapshot = readers.begin().await?;
    let mut deliveries = query.build().try_map(delivery).fetch_all(&mut *snapshot).await?;
    let sequences = |all: &[Delivery]| json_array(all.iter().map(|delivery| delivery.sequence));
    let weigh = sqlx::query_as(WEIGH).bind(sequences(&deliveries));
    let weights: Vec<(u32, i64)> =
        weigh.bind(integer(Delivery::BYTES_OF_AN_ATTEMPT)).fetch_all(&mut *snapshot).await?;
    let bytes_before =
        weights.iter().scan(0, |sum, (_, bytes)| Some(std::mem::replace(sum, *sum + bytes)));
    deliveries
        .truncate(bytes_before.take_while(|&it| it < integer(Delivery::BYTES_ON_A_PAGE)).count());

    for (delivery, (count, _)) in deliveries.iter_mut().zip(weights) {
        delivery.earlier_attempts = (count as usize).saturating_sub(Delivery::LISTED_ATTEMPTS);
    }
    let query = sqlx::query(ATTEMPTS)
        .bind(sequences(&deliveries))
        .bind(integer(Delivery::LISTED_BODIES))
        .bind(integer(Delivery::LISTED_ATTEMPTS));
    for (place, attempt) in query.try_map(attempt).fetch_all(&mut *snapshot).await? {
        if let Some(delivery) = deliveries.get_mut(usize::from(place)) {
            delivery.attempts.push(attempt);
        }
    }
    Ok(deliveries)
}

/// Selects the sequences of the newest deliveries that pass the filter.
///
/// The indexes are sorted by sequence only within one state. So each state is searched by itself
/// and the results are merged, which avoids sorting all the matches.
pub(super) fn push_newest(
    query: &mut QueryBuilder<Sqlite>,
    filter: &DeliveryFilter,
    below: i64,
    most: usize,
) {
    let states = STATES.into_iter().filter(|state| filter.state.is_none_or(|only| only == *state));
    for (place, state) in states.enumerate() {
        query.push(if place == 0 { "" } else { " UNION ALL " });
        push_search(query, filter, state, below);
    }
    query.push(" ORDER BY 1 DESC LIMIT ").push_bind(integer(most));
}

fn push_search(
    query: &mut QueryBuilder<Sqlite>,
    filter: &DeliveryFilter,
    state: DeliveryState,
    below: i64,
) {
    let DeliveryFilter { tenants, endpoint_id, event_id, state: _ } = filter;
    let index = match (event_id, endpoint_id, tenants.one()) {
        (Some(_), ..) => "event",
        (_, Some(_), _) => "endpoint",
        (.., Some(_)) => "tenant",
        _ => "state",
    };
    query.push(format_args!(
        "SELECT sequence FROM webhook_outbox_deliveries d INDEXED BY webhook_outbox_deliveries_{index}
         WHERE state = '{}' AND sequence < ",
        state.as_str()
    ));
    query.push_bind(below);
    if state == DeliveryState::Pending {
        query.push(" AND (SELECT resend_of FROM webhook_outbox_manual m WHERE m.sequence = d.sequence) IS NULL");
    }
    if let Some(tenant) = tenants.one() {
        query.push(" AND tenant = ").push_bind(tenant.as_str());
    }
    if let Some(id) = endpoint_id {
        query.push(" AND endpoint_id = ").push_bind(id.as_str());
    }
    if let Some(id) = event_id {
        query.push(" AND event IN (SELECT sequence FROM webhook_outbox_events WHERE event_id = ");
        query.push_bind(id.as_str()).push(")");
    }
}

fn delivery(row: SqliteRow) -> sqlx::Result<Delivery> {
    let mut delivery = Delivery::new(
        row.try_get("sequence")?,
        Tenant::from_stored(row.try_get("tenant")?),
        EndpointId::from_stored(row.try_get("endpoint_id")?),
        EventId::from_stored(row.try_get("event_id")?),
        EventType::from_stored(row.try_get("event_type")?),
        from_unix_micros(row.try_get("published_at")?),
    );
    delivery.state = DeliveryState::from_name(row.try_get("state")?).unwrap_or(delivery.state);
    delivery.next_attempt_at =
        row.try_get::<Option<i64>, _>("next_attempt_at")?.map(from_unix_micros);
    Ok(delivery)
}

/// An attempt, with its delivery's place on the page. The index yields them oldest first.
fn attempt(row: SqliteRow) -> sqlx::Result<(u16, Attempt)> {
    let started_at = from_unix_micros(row.try_get("started_at")?);
    let mut attempt =
        Attempt::new(started_at, Duration::from_micros(row.try_get("duration_micros")?));
    attempt.status = row.try_get("status")?;
    attempt.error = row.try_get("error")?;
    attempt.response_body = row.try_get::<Vec<u8>, _>("response_body")?.into();
    attempt.details = AttemptDetails::from_stored(row.try_get("details")?);
    Ok((row.try_get("place")?, attempt))
}
