use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};
use webhook_core::store::{CallFigure, DeliveryFilter, EndpointFigures, Page, StoreError};
use webhook_core::{
    Attempt, AttemptDetails, Delivery, DeliveryState, EndpointId, EventId, EventType, Tenant,
};

use crate::PostgresStore;
use crate::error::{after_parts, failed_write, not_done};
use crate::wire::{bigint, optional_time, scalar, size, time, unix_micros};

/// One row for each attempt, or one for a delivery that has none. Weighing a body does not read it.
const LIST: &str = "
    SELECT page.*, e.*, a.* FROM (
        SELECT *, sum(bytes) OVER (ORDER BY sequence DESC) - bytes AS bytes_before
        FROM {schema}.outbox_find($1, $2, $3, $4, $5, $6) found, LATERAL (
            SELECT coalesce(sum($7 + octet_length(response_body) + coalesce(octet_length(details), 0)), 0),
                   count(*)
            FROM {schema}.outbox_attempts WHERE delivery = found.sequence) weighed (bytes, attempts)
    ) page
    CROSS JOIN LATERAL (
        SELECT event_id, event_type FROM {schema}.outbox_events WHERE sequence = event LIMIT 1) e
    LEFT JOIN LATERAL (
        SELECT id, started_at, duration_micros, status, error, details,
               CASE WHEN row_number() OVER (ORDER BY id DESC) <= $9 THEN response_body ELSE '' END
                   AS response_body
        FROM {schema}.outbox_attempts WHERE delivery = page.sequence
        ORDER BY id DESC LIMIT $10) a ON true
    WHERE bytes_before < $8
    ORDER BY sequence DESC, id";

const FIGURES: &str = "SELECT * FROM {schema}.outbox_figures($1, $2, $3, $4)";

const RESEND: &str = "SELECT {schema}.outbox_resend($1, $2)";

const REPLAY: &str = "SELECT changed, resume_after
    FROM {schema}.outbox_replay_deliveries(
        $1, {schema}.unix_time($2), coalesce({schema}.unix_time($4), 'infinity'), $3, 1000)";

pub(super) async fn list(
    store: &PostgresStore,
    filter: &DeliveryFilter,
    page: Page,
) -> Result<Vec<Delivery>, StoreError> {
    let DeliveryFilter { tenants, endpoint_id, event_id, state } = filter;
    let statement = |_| {
        (store.statement(LIST).persistent(false))
            .bind(page.below())
            .bind(bigint(page.limit()))
            .bind(tenants.one().map(Tenant::as_str))
            .bind(endpoint_id.as_ref().map(EndpointId::as_str))
            .bind(event_id.as_ref().map(EventId::as_str))
            .bind(state.map(DeliveryState::as_str))
            .bind(bigint(Delivery::BYTES_OF_AN_ATTEMPT))
            .bind(bigint(Delivery::BYTES_ON_A_PAGE))
            .bind(bigint(Delivery::LISTED_BODIES))
            .bind(bigint(Delivery::LISTED_ATTEMPTS))
    };
    deliveries(&store.shared.general.run(statement).await?).map_err(not_done)
}

fn deliveries(rows: &[PgRow]) -> sqlx::Result<Vec<Delivery>> {
    let mut deliveries = Vec::<Delivery>::new();
    for row in rows {
        let sequence: i64 = row.try_get("sequence")?;
        let known = deliveries.pop_if(|last| last.sequence == sequence);
        let mut delivery = known.map_or_else(|| delivery(row), Ok)?;
        delivery.attempts.extend(attempt(row)?);
        deliveries.push(delivery);
    }
    Ok(deliveries)
}

fn delivery(row: &PgRow) -> sqlx::Result<Delivery> {
    let mut delivery = Delivery::new(
        row.try_get("sequence")?,
        Tenant::from_stored(row.try_get("tenant")?),
        EndpointId::from_stored(row.try_get("endpoint_id")?),
        EventId::from_stored(row.try_get("event_id")?),
        EventType::from_stored(row.try_get("event_type")?),
        time(row.try_get_unchecked("published_at")?),
    );
    delivery.state = DeliveryState::from_name(row.try_get("state")?).unwrap_or(delivery.state);
    delivery.earlier_attempts = size(row, "attempts")?.saturating_sub(Delivery::LISTED_ATTEMPTS);
    delivery.next_attempt_at = optional_time(row, "next_attempt_at")?;
    Ok(delivery)
}

fn attempt(row: &PgRow) -> sqlx::Result<Option<Attempt>> {
    let Some(started_at) = optional_time(row, "started_at")? else { return Ok(None) };
    let duration = Duration::from_micros(row.try_get::<i64, _>("duration_micros")?.unsigned_abs());
    let mut attempt = Attempt::new(started_at, duration);
    attempt.status = row.try_get::<Option<i32>, _>("status")?.and_then(|n| n.try_into().ok());
    attempt.response_body = row.try_get::<Vec<u8>, _>("response_body")?.into();
    let error: Option<&[u8]> = row.try_get("error")?;
    attempt.error = error.map(|error| String::from_utf8_lossy(error).into_owned());
    attempt.details = AttemptDetails::from_stored(row.try_get("details")?);
    Ok(Some(attempt))
}

pub(super) async fn figures(
    store: &PostgresStore,
    id: &EndpointId,
) -> Result<EndpointFigures, StoreError> {
    let statement = |_| {
        (store.statement(FIGURES).bind(id.as_str()))
            .bind(bigint(EndpointFigures::MOST_MISSED))
            .bind(bigint(EndpointFigures::DELIVERIES))
            .bind(bigint(EndpointFigures::ATTEMPTS))
    };
    read_figures(&store.shared.general.run(statement).await?).map_err(not_done)
}

fn read_figures(rows: &[PgRow]) -> sqlx::Result<EndpointFigures> {
    let (last, calls) = rows.split_last().ok_or(sqlx::Error::RowNotFound)?;
    let call = |row: &PgRow| {
        Ok(CallFigure {
            started_at: time(row.try_get_unchecked("began")?),
            duration: Duration::from_micros(row.try_get::<i64, _>("micros")?.unsigned_abs()),
            has_succeeded: row.try_get("has_succeeded")?,
        })
    };
    Ok(EndpointFigures {
        missed: last.try_get::<i64, _>("missed")?.unsigned_abs(),
        calls: calls.iter().map(call).collect::<sqlx::Result<_>>()?,
    })
}

pub(super) async fn resend(
    store: &PostgresStore,
    endpoint: &EndpointId,
    event: &EventId,
) -> Result<bool, StoreError> {
    let statement = |_| store.statement(RESEND).bind(endpoint.as_str()).bind(event.as_str());
    scalar(&store.shared.general.run(statement).await?)
}

pub(super) async fn replay(
    store: &PostgresStore,
    endpoint: &EndpointId,
    since: Option<SystemTime>,
    until: Option<SystemTime>,
) -> Result<u64, StoreError> {
    let since = unix_micros(since.unwrap_or(UNIX_EPOCH));
    let (mut resume_after, mut replayed) = (Some(i64::MIN), 0);
    while let Some(after) = resume_after {
        let statement = |_| {
            store
                .statement(REPLAY)
                .bind(endpoint.as_str())
                .bind(since)
                .bind(after)
                .bind(until.map(unix_micros))
        };
        let rows = store.shared.general.run(statement).await.map_err(after_parts(replayed))?;
        let part = rows.first().ok_or(sqlx::Error::RowNotFound).and_then(FromRow::from_row);
        let (changed, last): (i64, Option<i64>) = part.map_err(failed_write)?;
        replayed += changed.unsigned_abs();
        resume_after = last;
    }
    Ok(replayed)
}
