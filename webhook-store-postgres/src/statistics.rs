use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::store::{Backlog, Counts, StoreError, Summary, Tally, Token};

use crate::PostgresStore;
use crate::error::not_done;
use crate::wire::{bigint, column, count, optional_time, time, unix_micros};

/// The lowest sequence in a queue is its oldest record. `ORDER BY sequence` makes each count read
/// an index and not the table, because a queue that has drained keeps its empty pages, and a scan
/// would read them all.
const SUMMARY: &str = "
    SELECT clock_timestamp() AS moment,
        (SELECT count(*) FROM (
            SELECT FROM {schema}.inbox_queue ORDER BY sequence LIMIT $1) counted) AS events,
        (SELECT received_at FROM {schema}.inbox_events
            WHERE sequence = (SELECT min(sequence) FROM {schema}.inbox_queue)) AS oldest_event,
        (SELECT count(*) FROM (
            SELECT FROM {schema}.outbox_queue ORDER BY sequence LIMIT $1) counted) AS deliveries,
        (SELECT published_at FROM {schema}.outbox_queue ORDER BY sequence LIMIT 1
        ) AS oldest_delivery,
        (SELECT count(*) FROM (
            SELECT FROM {schema}.inbox_outcomes WHERE state = 'dead'
            ORDER BY sequence LIMIT $1) counted) AS dead,
        (SELECT count(*) FROM (
            SELECT FROM {schema}.endpoints WHERE disabled_at IS NULL AND failing_since IS NOT NULL
            LIMIT $1) counted) AS failing,
        (SELECT count(*) FROM (
            SELECT FROM {schema}.endpoints WHERE disabled_at IS NOT NULL LIMIT $1) counted
        ) AS disabled";

const SAVE_TALLIES: &str = "
    INSERT INTO {schema}.tallies (writer, start, accepted, duplicate, refused, delivered, failed)
    SELECT $1, {schema}.unix_time(start), accepted, duplicate, refused, delivered, failed
    FROM unnest($2, $3, $4, $5, $6, $7) t (start, accepted, duplicate, refused, delivered, failed)
    ON CONFLICT (start, writer) DO UPDATE
    SET accepted = excluded.accepted, duplicate = excluded.duplicate, refused = excluded.refused,
        delivered = excluded.delivered, failed = excluded.failed";

const READ_TALLIES: &str = "
    SELECT floor(extract(epoch FROM start - {schema}.unix_time($1)))::bigint / $2 * $2 AS seconds,
        least(sum(accepted), $3)::bigint AS accepted,
        least(sum(duplicate), $3)::bigint AS duplicate,
        least(sum(refused), $3)::bigint AS refused,
        least(sum(delivered), $3)::bigint AS delivered,
        least(sum(failed), $3)::bigint AS failed
    FROM {schema}.tallies WHERE start >= {schema}.unix_time($1) GROUP BY 1 ORDER BY 1";

fn read_summary(row: &PgRow) -> sqlx::Result<Summary> {
    let now = time(row.try_get_unchecked("moment")?);
    let backlog = |pending, oldest| -> sqlx::Result<_> {
        Ok(Backlog {
            pending: count(row, pending)?,
            oldest: optional_time(row, oldest)?
                .map(|at| now.duration_since(at).unwrap_or_default()),
        })
    };
    Ok(Summary {
        inbox: backlog("events", "oldest_event")?,
        outbox: backlog("deliveries", "oldest_delivery")?,
        dead_events: count(row, "dead")?,
        failing_endpoints: count(row, "failing")?,
        disabled_endpoints: count(row, "disabled")?,
    })
}

fn tally(row: &PgRow, since: SystemTime) -> sqlx::Result<Tally> {
    Ok(Tally::new(
        since + Duration::from_secs(count(row, "seconds")?),
        Counts {
            accepted: count(row, "accepted")?,
            duplicate: count(row, "duplicate")?,
            refused: count(row, "refused")?,
            delivered: count(row, "delivered")?,
            failed: count(row, "failed")?,
        },
    ))
}

pub(crate) async fn summary(store: &PostgresStore, up_to: u64) -> Result<Summary, StoreError> {
    let statement = |_| store.statement(SUMMARY).persistent(false).bind(bigint(up_to));
    let rows = store.shared.general.run(statement).await?;
    rows.first().ok_or(sqlx::Error::RowNotFound).and_then(read_summary).map_err(not_done)
}

pub(crate) async fn save_tallies(
    store: &PostgresStore,
    writer: Token,
    tallies: &[Tally],
) -> Result<(), StoreError> {
    // One statement cannot write a row twice, so the last tally of each start counts.
    let by_start = tallies.iter().map(|tally| (unix_micros(tally.start), tally.counts));
    let rows = Vec::from_iter(BTreeMap::from_iter(by_start));
    let statement = |_| {
        (store.statement(SAVE_TALLIES))
            .bind(writer.as_bytes())
            .bind(column(&rows, |(start, _)| *start))
            .bind(column(&rows, |(_, counts)| bigint(counts.accepted)))
            .bind(column(&rows, |(_, counts)| bigint(counts.duplicate)))
            .bind(column(&rows, |(_, counts)| bigint(counts.refused)))
            .bind(column(&rows, |(_, counts)| bigint(counts.delivered)))
            .bind(column(&rows, |(_, counts)| bigint(counts.failed)))
    };
    store.shared.general.run(statement).await.map(drop)
}

pub(crate) async fn read_tallies(
    store: &PostgresStore,
    since: SystemTime,
    width: Duration,
) -> Result<Vec<Tally>, StoreError> {
    let statement = |_| {
        (store.statement(READ_TALLIES).persistent(false))
            .bind(unix_micros(since))
            .bind(bigint(width.as_secs().max(1)))
            .bind(i64::MAX)
    };
    let rows = store.shared.general.run(statement).await?;
    rows.iter().map(|row| tally(row, since)).collect::<sqlx::Result<_>>().map_err(not_done)
}
