use std::sync::Arc;
use std::time::Duration;

use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::store::{
    DeliveryLeaseRequest, Due, DueEndpoint, DueRequest, Lease, LeasedDelivery, MANY, Occasion,
    Standing, StoreError, Token,
};
use webhook_core::time::micros;
use webhook_core::{EndpointId, EventDetails, EventId, EventType, PublishedEvent, Tenant};

use super::endpoints::{endpoint, select_endpoint};
use crate::PostgresStore;
use crate::error::{failed_write, in_doubt, not_done};
use crate::listener::Listener;
use crate::wire::{bigint, column, scalar, size};

const DUE_ENDPOINTS: &str = "SELECT * FROM {schema}.outbox_find_lanes($1, $2, $3, $4, $5, $6, $7)";

const LEASE: &str = "SELECT {schema}.outbox_lease_deliveries($1, $2, $3, $4, $5, $6)";

const READ_LEASED: &str = select_endpoint!(
    ", delivery, step, event_id, event_type, content_type, payload, event_details, hurried_by, is_resend
    FROM {schema}.outbox_read_leased($1, $2)"
);

pub(super) const EXTEND: &str =
    "SELECT applied_sequence, applied_token FROM {schema}.outbox_extend($1, $2, $3)";

pub(super) async fn due_endpoints(
    store: &PostgresStore,
    request: &DueRequest,
) -> Result<Due<DueEndpoint>, StoreError> {
    store.shared.listener.iter().for_each(Listener::start);
    let DueRequest { pages, full_endpoints } = request;
    let full = pages.iter().flat_map(|page| page.full_tenants.iter().map(move |it| (page, it)));
    let full = Vec::from_iter(full);
    let statement = |_| {
        (store.statement(DUE_ENDPOINTS))
            .bind(column(pages, |page| page.standing as i16))
            .bind(column(pages, |page| page.after.as_str()))
            .bind(column(pages, |page| bigint(page.limit)))
            .bind(column(&full, |(page, _)| page.standing as i16))
            .bind(column(&full, |(_, tenant)| tenant.as_str()))
            .bind(column(full_endpoints, EndpointId::as_str))
            .bind(bigint(MANY))
    };
    read_due(&store.shared.outbox.run(statement).await?).map_err(not_done)
}

fn read_due(rows: &[PgRow]) -> sqlx::Result<Due<DueEndpoint>> {
    let (rest, lanes) = rows.split_last().ok_or(sqlx::Error::RowNotFound)?;
    let lane = |row: &PgRow| {
        let standing = usize::from(row.try_get::<i16, _>("of_standing")?.unsigned_abs());
        Ok(DueEndpoint {
            id: EndpointId::from_stored(row.try_get("endpoint")?),
            tenant: Tenant::from_stored(row.try_get("of_tenant")?),
            standing: Standing::ALL.get(standing).copied().unwrap_or(Standing::Fresh),
            due: size(row, "due")?,
        })
    };
    let wait = rest.try_get::<Option<i64>, _>("wait")?;
    Ok(Due {
        lanes: lanes.iter().map(lane).collect::<sqlx::Result<_>>()?,
        wait: wait.map(|micros| Duration::from_micros(micros.try_into().unwrap_or(0))),
        is_incomplete: rest.try_get("is_incomplete")?,
    })
}

pub(super) async fn lease(
    store: &PostgresStore,
    request: &DeliveryLeaseRequest,
) -> Result<Vec<LeasedDelivery>, StoreError> {
    let DeliveryLeaseRequest { token, quotas, max_bytes, duration, is_repeat } = request;
    let statement = |is_retry: bool| {
        (store.statement(LEASE))
            .bind(token.as_bytes())
            .bind(column(quotas, |(id, _)| id.as_str()))
            .bind(column(quotas, |(_, quota)| bigint(*quota)))
            .bind(bigint(*max_bytes))
            .bind(micros(*duration))
            .bind(*is_repeat || is_retry)
    };
    let sequences: Vec<i64> = scalar(&store.shared.outbox.run(statement).await?)?;
    if sequences.is_empty() {
        return Ok(Vec::new());
    }
    let read = |_| store.statement(READ_LEASED).bind(token.as_bytes()).bind(&sequences);
    let rows = store.shared.outbox.run(read).await.map_err(in_doubt)?;
    let mut leased = Vec::with_capacity(rows.len());
    for row in rows {
        leased.push(leased_delivery(&row, *token, leased.last()).map_err(failed_write)?);
    }
    Ok(leased)
}

/// The rows of one endpoint are adjacent, so a delivery reuses the endpoint that was decoded for
/// the row `before`, if it is the same one.
fn leased_delivery(
    row: &PgRow,
    token: Token,
    before: Option<&LeasedDelivery>,
) -> sqlx::Result<LeasedDelivery> {
    let sequence: i64 = row.try_get("sequence")?;
    let endpoint = match before.filter(|before| before.endpoint.sequence == sequence) {
        Some(before) => Arc::clone(&before.endpoint),
        None => Arc::new(endpoint(row)?),
    };
    let mut event = PublishedEvent::new(
        endpoint.tenant.clone(),
        EventId::from_stored(row.try_get("event_id")?),
        EventType::from_stored(row.try_get("event_type")?),
        row.try_get("content_type")?,
        row.try_get::<Vec<u8>, _>("payload")?.into(),
    );
    event.details = EventDetails::from_stored(row.try_get("event_details")?);
    let step = row.try_get::<i32, _>("step")?.unsigned_abs();
    let occasion = Occasion::from_stored(row.try_get("is_resend")?, row.try_get("hurried_by")?);
    Ok(LeasedDelivery {
        lease: Lease::new(row.try_get("delivery")?, token),
        endpoint,
        event,
        step,
        occasion,
    })
}
