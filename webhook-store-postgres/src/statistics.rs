use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::store::{Backlog, StoreError, Subject, Summary, Tally, Token};
use webhook_core::time::from_unix_micros;

use crate::PostgresStore;
use crate::error::not_done;
use crate::wire::{bigint, column, count, optional_time, scalar, time, unix_micros};

/// Of the records that were not replayed, the one with the lowest sequence has waited longest.
/// `ORDER BY sequence` makes each count follow an index, because a queue that has drained keeps its
/// empty pages, and a scan would read them all.
const SUMMARY: &str = "
    WITH inbox AS (
        SELECT count(*) AS events, min(replayed_at) AS first_replay,
            min(sequence) FILTER (WHERE replayed_at IS NULL) AS first_live
        FROM (SELECT sequence, replayed_at FROM {schema}.inbox_queue ORDER BY sequence LIMIT $1) q
    ), outbox AS (
        SELECT count(*) AS deliveries, min(since) AS oldest_delivery FROM (
            SELECT coalesce(replayed_at, published_at) AS since FROM {schema}.outbox_queue
            ORDER BY sequence LIMIT $1) q
    )
    SELECT clock_timestamp() AS moment, events, deliveries, oldest_delivery,
        least(first_replay, (
            SELECT received_at FROM {schema}.inbox_events WHERE sequence = first_live
        )) AS oldest_event,
        (SELECT count(*) FROM (
            SELECT FROM {schema}.inbox_outcomes WHERE state = 'dead'
            ORDER BY sequence LIMIT $1) counted) AS dead,
        (SELECT count(*) FROM (
            SELECT FROM {schema}.endpoints WHERE disabled_at IS NULL AND failing_since IS NOT NULL
            LIMIT $1) counted) AS failing,
        (SELECT count(*) FROM (
            SELECT FROM {schema}.endpoints WHERE disabled_at IS NOT NULL LIMIT $1) counted
        ) AS disabled
    FROM inbox, outbox";

const SAVE_TALLIES: &str = "
    INSERT INTO {schema}.activity (
        writer, start, subject, accepted, duplicate, refused, delivered, failed, handled, retried, dead)
    SELECT $1, {schema}.unix_time(unnest($2)), unnest($3), unnest($4), unnest($5), unnest($6),
        unnest($7), unnest($8), unnest($9), unnest($10), unnest($11)
    ON CONFLICT (subject, start, writer) DO UPDATE SET
        accepted = excluded.accepted, duplicate = excluded.duplicate, refused = excluded.refused,
        delivered = excluded.delivered, failed = excluded.failed, handled = excluded.handled,
        retried = excluded.retried, dead = excluded.dead";

const READ_TALLIES: &str = "
    SELECT floor(extract(epoch FROM start - {schema}.unix_time($1)))::bigint / $2 * $2 AS seconds,
        subject, ARRAY[
            least(sum(accepted), $3), least(sum(duplicate), $3), least(sum(refused), $3),
            least(sum(delivered), $3), least(sum(failed), $3), least(sum(handled), $3),
            least(sum(retried), $3), least(sum(dead), $3)]::bigint[] AS counts
    FROM {schema}.activity WHERE start >= {schema}.unix_time($1) AND ($4 IS NULL OR subject = $4)
    GROUP BY 1, 2 ORDER BY 1, 2";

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

fn tally(row: &PgRow, since: SystemTime) -> sqlx::Result<Option<Tally>> {
    let start = since + Duration::from_secs(count(row, "seconds")?);
    let counts = row.try_get::<[i64; 8], _>("counts")?.map(i64::unsigned_abs).into();
    Ok(Subject::from_stored(row.try_get("subject")?).map(|subject| Tally {
        subject,
        start,
        counts,
    }))
}

pub(crate) async fn now(store: &PostgresStore) -> Result<SystemTime, StoreError> {
    let statement = |_| store.statement("SELECT (extract(epoch FROM now()) * 1000000)::bigint");
    scalar(&store.shared.general.run(statement).await?).map(from_unix_micros)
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
    // One statement cannot write a row twice, so the last tally of each subject and start counts.
    let row = |it: &Tally| ((unix_micros(it.start), it.subject.to_stored()), it.counts.into());
    let rows: Vec<(_, [u64; 8])> = Vec::from_iter(BTreeMap::from_iter(tallies.iter().map(row)));
    let statement = |_| {
        let statement = (store.statement(SAVE_TALLIES))
            .bind(writer.as_bytes())
            .bind(column(&rows, |((start, _), _)| *start))
            .bind(column(&rows, |((_, subject), _)| subject.as_str()));
        (0..8).fold(statement, |it, index| {
            it.bind(column(&rows, |(_, counts)| bigint(counts[index])))
        })
    };
    store.shared.general.run(statement).await.map(drop)
}

pub(crate) async fn read_tallies(
    store: &PostgresStore,
    subject: Option<&Subject>,
    since: SystemTime,
    width: Duration,
) -> Result<Vec<Tally>, StoreError> {
    let statement = |_| {
        (store.statement(READ_TALLIES).persistent(false))
            .bind(unix_micros(since))
            .bind(bigint(width.as_secs().max(1)))
            .bind(i64::MAX)
            .bind(subject.map(Subject::to_stored))
    };
    let rows = store.shared.general.run(statement).await?;
    let tallies = rows.iter().filter_map(|row| tally(row, since).transpose());
    tallies.collect::<sqlx::Result<_>>().map_err(not_done)
}
