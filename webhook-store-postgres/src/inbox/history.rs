use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::store::{EventState, InboxEntry, InboxFilter, Page, StoreError, Tenants};
use webhook_core::{Bytes, Key, SourceName, Tenant, Text};

use super::rows;
use crate::PostgresStore;
use crate::connection::Statement;
use crate::error::{after_parts, not_done};
use crate::wire::{bigint, optional_time, scalar, unix_micros};

/// How many events one transaction replays, dismisses or erases.
const PART: i64 = 500;

/// Puts a search in front of `$sql`, which reads the [`Search`]'s sequences from the table `found`.
macro_rules! with_found {
    ($sql:literal) => {
        concat!(
            "WITH found (sequence) AS MATERIALIZED (SELECT * FROM {schema}.inbox_find(
                $1, $2, $3, $4, $5, $6, {schema}.unix_time($7), {schema}.unix_time($8),
                {schema}.unix_time($9), $10, $11, $12, $13)) ",
            $sql
        )
    };
}

const LIST: &str = with_found!(
    "SELECT sequence, key, received_at, tenant, source, request_id, event_time, event_id,
        delivery_id, event_type, content_type, headers, query, payload IS NOT NULL AS has_payload,
        object IS NOT NULL AND version IS NULL AS lacks_version,
        o.state, o.finished_at, q.next_attempt_at, q.parked,
        coalesce(o.attempts, q.attempts) AS attempts, failures.*
    FROM (SELECT sequence AS wanted FROM found) page
    CROSS JOIN LATERAL (SELECT * FROM {schema}.inbox_events WHERE sequence = wanted LIMIT 1) e
    LEFT JOIN LATERAL (
        SELECT attempts, parked,
            CASE WHEN NOT running OR due_at <= clock_timestamp() THEN due_at END AS next_attempt_at
        FROM {schema}.inbox_queue WHERE sequence = wanted LIMIT 1) q ON true
    LEFT JOIN LATERAL (
        SELECT state, attempts, finished_at FROM {schema}.inbox_outcomes
        WHERE sequence = wanted LIMIT 1
    ) o ON true
    CROSS JOIN LATERAL (
        SELECT array_agg(attempt ORDER BY id) AS failed_attempts,
            array_agg(failed_at ORDER BY id) AS failure_times,
            array_agg(error ORDER BY id) AS failure_errors
        FROM {schema}.inbox_failures WHERE sequence = wanted) failures
    ORDER BY sequence DESC"
);

const COUNT: &str = with_found!("SELECT count(*) FROM found");

const SEQUENCES: &str = with_found!("SELECT ARRAY(SELECT sequence FROM found)");

const PAYLOAD: &str = "
    SELECT (
        SELECT payload FROM {schema}.inbox_events WHERE key = $1 AND coalesce(tenant = $2, true))";

const NEXT_SEQUENCE: &str = "SELECT coalesce(max(sequence), 0) + 1 FROM {schema}.inbox_events";

pub(super) const REPLAY: &str = "SELECT {schema}.inbox_replay($1, $2, {schema}.unix_time($3))";
pub(super) const DISMISS: &str = "SELECT {schema}.inbox_dismiss($1, $2, {schema}.unix_time($3))";
pub(super) const RETRY: &str = "SELECT {schema}.inbox_retry($1, $2, {schema}.unix_time($3))";

/// Some of the events that pass a filter, with sequences between two bounds.
struct Search<'a> {
    filter: &'a InboxFilter,
    above: i64,
    below: i64,
    limit: i64,
    oldest_first: bool,
}

impl<'a> Search<'a> {
    fn newest(filter: &'a InboxFilter, below: i64, limit: i64) -> Self {
        Self { filter, above: i64::MIN, below, limit, oldest_first: false }
    }

    async fn run(
        &self,
        store: &PostgresStore,
        sql: &'static str,
    ) -> Result<Vec<PgRow>, StoreError> {
        // It is not cached, because a plan that was made for empty tables would scan them.
        store.shared.general.run(|_| self.bind(store.statement(sql).persistent(false))).await
    }

    fn bind<'q>(&self, statement: Statement<'q>) -> Statement<'q> {
        let InboxFilter {
            tenants,
            key,
            source,
            event_id,
            event_type,
            state,
            since,
            until,
            settled_by,
        } = self.filter;
        statement
            .bind(tenants.one().map(Tenant::as_str))
            .bind(key.map(|key| *key.as_bytes()))
            .bind(source.as_ref().map(SourceName::as_str))
            .bind(event_id.as_ref().map(Text::as_bytes))
            .bind(event_type.as_ref().map(Text::as_bytes))
            .bind(state.map(EventState::as_str))
            .bind(since.map(unix_micros))
            .bind(until.map(unix_micros))
            .bind(settled_by.map(unix_micros))
            .bind(self.above)
            .bind(self.below)
            .bind(self.limit)
            .bind(self.oldest_first)
    }
}

pub(super) async fn list(
    store: &PostgresStore,
    filter: &InboxFilter,
    page: Page,
) -> Result<Vec<InboxEntry>, StoreError> {
    let rows = Search::newest(filter, page.below(), bigint(page.limit())).run(store, LIST).await?;
    rows.iter().map(entry).collect::<sqlx::Result<_>>().map_err(not_done)
}

fn entry(row: &PgRow) -> sqlx::Result<InboxEntry> {
    let mut entry = rows::entry(row)?;
    entry.has_payload = row.try_get("has_payload")?;
    entry.lacks_version = row.try_get("lacks_version")?;
    entry.next_attempt_at = optional_time(row, "next_attempt_at")?;
    entry.waits_for_object = row.try_get::<Option<bool>, _>("parked")? == Some(true);
    entry.finished_at = optional_time(row, "finished_at")?;
    if let Some(state) = row.try_get::<Option<&str>, _>("state")?.and_then(EventState::from_name) {
        entry.state = state;
    }
    Ok(entry)
}

/// The sequences of the oldest [`PART`] events that pass the filter, between two bounds.
pub(crate) async fn next_part(
    store: &PostgresStore,
    filter: &InboxFilter,
    above: i64,
    below: i64,
) -> Result<Vec<i64>, StoreError> {
    let search = Search { filter, above, below, limit: PART, oldest_first: true };
    scalar(&search.run(store, SEQUENCES).await?)
}

/// A bound that leaves out the events that arrive from now on.
pub(crate) async fn next_sequence(store: &PostgresStore) -> Result<i64, StoreError> {
    scalar(&store.shared.general.run(|_| store.statement(NEXT_SEQUENCE).persistent(false)).await?)
}

pub(super) async fn payload(
    store: &PostgresStore,
    tenants: &Tenants,
    key: Key,
) -> Result<Option<Bytes>, StoreError> {
    let tenant = tenants.one().map(Tenant::as_str);
    let statement =
        |_| store.statement(PAYLOAD).persistent(false).bind(key.as_bytes()).bind(tenant);
    let payload: Option<Vec<u8>> = scalar(&store.shared.general.run(statement).await?)?;
    Ok(payload.map(Bytes::from))
}

/// Runs `sql` on the events that pass the filter, a part at a time, and adds up its counts.
pub(super) async fn change_all(
    store: &PostgresStore,
    sql: &'static str,
    filter: &InboxFilter,
) -> Result<u64, StoreError> {
    let (state, settled_by) =
        (filter.state.map(EventState::as_str), filter.settled_by.map(unix_micros));
    // Each part checks the time itself, so that no one search steps over all the pruned events.
    let filter = &InboxFilter { settled_by: None, ..filter.clone() };
    let (mut above, below, mut changed) = (i64::MIN, next_sequence(store).await?, 0);
    loop {
        let part = next_part(store, filter, above, below).await.map_err(after_parts(changed))?;
        let Some(&last) = part.last() else { return Ok(changed) };
        let statement = |_| store.statement(sql).bind(&part).bind(state).bind(settled_by);
        let rows = store.shared.general.run(statement).await.map_err(after_parts(changed))?;
        changed += scalar::<i64>(&rows)?.unsigned_abs();
        above = last;
    }
}

pub(super) async fn count_events(
    store: &PostgresStore,
    filter: &InboxFilter,
    up_to: u64,
) -> Result<u64, StoreError> {
    let rows = Search::newest(filter, i64::MAX, bigint(up_to)).run(store, COUNT).await?;
    scalar(&rows).map(i64::unsigned_abs)
}
