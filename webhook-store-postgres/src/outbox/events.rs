//! The list of published events, and their payloads.

use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::store::{Page, PublishedEntry, PublishedFilter, StoreError};
use webhook_core::{Bytes, Channel, EventDetails, EventId, EventType, Key, Tenant};

use crate::PostgresStore;
use crate::error::not_done;
use crate::wire::{bigint, time, unix_micros};

const LIST: &str = "
    SELECT e.* FROM {schema}.outbox_find_events(
        $1, $2, $3, $4, $5, $6, {schema}.unix_time($7), {schema}.unix_time($8), $9) found
    CROSS JOIN LATERAL (
        SELECT sequence, tenant, event_id, event_type, content_type, details, published_at,
               deliveries <> '{}' AS is_taken
        FROM {schema}.outbox_events WHERE sequence = found AND token IS NOT NULL LIMIT 1) e
    ORDER BY sequence DESC";

const PAYLOAD: &str =
    "SELECT payload FROM {schema}.outbox_events WHERE key = $1 AND content_type <> ''";

pub(super) async fn list(
    store: &PostgresStore,
    filter: &PublishedFilter,
    page: Page,
) -> Result<Vec<PublishedEntry>, StoreError> {
    let PublishedFilter { tenants, id, event_type, channel, since, until, only_taken } = filter;
    let statement = |_| {
        (store.statement(LIST).persistent(false))
            .bind(page.below())
            .bind(bigint(page.limit()))
            .bind(tenants.one().map(Tenant::as_str))
            .bind(id.as_ref().map(EventId::as_str))
            .bind(event_type.as_ref().map(EventType::as_str))
            .bind(channel.as_ref().map(Channel::as_str))
            .bind(since.map(unix_micros))
            .bind(until.map(unix_micros))
            .bind(*only_taken)
    };
    let rows = store.shared.general.run(statement).await?;
    rows.iter().map(entry).collect::<sqlx::Result<_>>().map_err(not_done)
}

fn entry(row: &PgRow) -> sqlx::Result<PublishedEntry> {
    Ok(PublishedEntry {
        sequence: row.try_get("sequence")?,
        tenant: Tenant::from_stored(row.try_get("tenant")?),
        id: EventId::from_stored(row.try_get("event_id")?),
        event_type: Some(EventType::from_stored(row.try_get("event_type")?)),
        content_type: row.try_get("content_type")?,
        details: EventDetails::from_stored(row.try_get("details")?),
        published_at: time(row.try_get_unchecked("published_at")?),
        is_taken: row.try_get("is_taken")?,
    })
}

pub(super) async fn payload(
    store: &PostgresStore,
    tenant: &Tenant,
    id: &EventId,
) -> Result<Option<Bytes>, StoreError> {
    let statement =
        |_| store.statement(PAYLOAD).persistent(false).bind(*Key::published(tenant, id).as_bytes());
    let rows = store.shared.general.run(statement).await?;
    let payload = rows.first().map(|row| row.try_get::<Vec<u8>, _>(0)).transpose();
    Ok(payload.map_err(not_done)?.map(Bytes::from))
}
