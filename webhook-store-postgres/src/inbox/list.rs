use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::store::{EventState, InboxEntry, InboxFilter, Page, StoreError};
use webhook_core::time::to_unix_micros;
use webhook_core::{SourceName, Tenant, Text};

use super::rows;
use crate::PostgresStore;
use crate::error::not_done;

/// It is planned anew for each call, so the conditions that are not set cost nothing.
const LIST: &str = "
    SELECT page.*, failures.* FROM (
        SELECT sequence, key, received_at, tenant, e.source, request_id, event_time, event_id,
            delivery_id, event_type, content_type, headers, query,
            o.state, coalesce(o.attempts, q.attempts) AS attempts
        FROM {schema}.inbox_events e
        LEFT JOIN {schema}.inbox_queue q USING (sequence)
        LEFT JOIN {schema}.inbox_outcomes o USING (sequence)
        WHERE sequence < $1
            AND ($3 IS NULL OR tenant = $3)
            AND ($4 IS NULL OR key = $4)
            AND ($5 IS NULL OR e.source = $5)
            AND ($6 IS NULL OR event_id = $6)
            AND ($7 IS NULL OR event_type = $7)
            AND ($8 IS NULL OR received_at >= timestamptz 'epoch' + {schema}.microseconds($8))
            AND ($9 IS NULL OR CASE $9 WHEN 'pending' THEN q.attempts >= 0 ELSE o.state = $9 END)
        ORDER BY sequence DESC LIMIT $2
    ) page, LATERAL (
        SELECT array_agg(attempt ORDER BY id) AS failed_attempts,
            array_agg(failed_at ORDER BY id) AS failure_times,
            array_agg(error ORDER BY id) AS failure_errors
        FROM {schema}.inbox_failures WHERE sequence = page.sequence
    ) failures
    ORDER BY sequence DESC";

/// Postgres refuses some of the times that Rust can hold. No event is outside 1970 to 9999.
const YEAR_10000: i64 = 253_402_300_800_000_000;

pub(super) async fn list(
    store: &PostgresStore,
    filter: &InboxFilter,
    page: Page,
) -> Result<Vec<InboxEntry>, StoreError> {
    let statement = |_| {
        (store.statement(LIST).persistent(false))
            .bind(page.below())
            .bind(page.limit() as i64)
            .bind(filter.tenants.one().map(Tenant::as_str))
            .bind(filter.key.map(|key| *key.as_bytes()))
            .bind(filter.source.as_ref().map(SourceName::as_str))
            .bind(filter.event_id.as_ref().map(Text::as_bytes))
            .bind(filter.event_type.as_ref().map(Text::as_bytes))
            .bind(filter.since.map(|since| to_unix_micros(since).clamp(0, YEAR_10000)))
            .bind(filter.state.map(EventState::as_str))
    };
    let rows = store.shared.general.run(statement).await?;
    rows.iter().map(entry).collect::<sqlx::Result<_>>().map_err(not_done)
}

fn entry(row: &PgRow) -> sqlx::Result<InboxEntry> {
    let mut entry = rows::entry(row)?;
    if let Some(state) = row.try_get::<Option<&str>, _>("state")?.and_then(EventState::from_name) {
        entry.state = state;
    }
    Ok(entry)
}
