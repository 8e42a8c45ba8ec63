use std::time::{Duration, SystemTime};

use serde_json::json;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Row};
use webhook_core::store::{Backlog, StoreError, Subject, Summary, Tally, Token};
use webhook_core::time::{micros, to_unix_micros};

use crate::SqliteStore;
use crate::sql::{integer, json_array};
use crate::writer::now;

/// Of the events that were not replayed, the one with the lowest sequence has waited longest. A
/// pending delivery's row last changed when it was published or replayed.
const SUMMARY: &str = "
    WITH events AS (
        SELECT count(*) AS inbox, min(replayed_at) AS first_replay,
            min(sequence) FILTER (WHERE replayed_at IS NULL) AS first_live
        FROM (SELECT sequence FROM webhook_inbox_queue ORDER BY sequence LIMIT $1)
        LEFT JOIN webhook_inbox_reruns USING (sequence)
    ), deliveries AS (
        SELECT count(*) AS outbox, min(changed_at) AS outbox_since
        FROM (SELECT sequence FROM webhook_outbox_queue ORDER BY sequence LIMIT $1)
        CROSS JOIN webhook_outbox_deliveries USING (sequence)
    )
    SELECT inbox, outbox, outbox_since,
        (SELECT min(since) FROM (
            SELECT received_at AS since FROM webhook_inbox_events WHERE sequence = first_live
            UNION ALL SELECT first_replay)) AS inbox_since,
        (SELECT count(*) FROM (
            SELECT 1 FROM webhook_inbox_outcomes INDEXED BY webhook_inbox_outcomes_state
            WHERE state = 'dead' LIMIT $1)) AS dead,
        (SELECT count(*) FROM (
            SELECT 1 FROM webhook_endpoints INDEXED BY webhook_endpoints_failing
            WHERE failing_since IS NOT NULL AND disabled_at IS NULL LIMIT $1)) AS failing,
        (SELECT count(*) FROM (
            SELECT 1 FROM webhook_endpoints INDEXED BY webhook_endpoints_disabled
            WHERE disabled_at IS NOT NULL LIMIT $1)) AS disabled
    FROM events, deliveries";

const SAVE_TALLIES: &str = "
    REPLACE INTO webhook_activity (
        writer, subject, start, accepted, duplicate, refused, delivered, failed, handled, retried, dead)
    SELECT $2, value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5,
        value ->> 6, value ->> 7, value ->> 8, value ->> 9
    FROM json_each($1)";

/// Unlike `sum`, `total` does not fail when it overflows.
const READ_TALLIES: &str = "
    SELECT (start - $1) / $2 * $2, subject, total(accepted), total(duplicate), total(refused),
        total(delivered), total(failed), total(handled), total(retried), total(dead)
    FROM webhook_activity";

fn read_summary(row: &SqliteRow) -> sqlx::Result<Summary> {
    let now = now();
    let backlog = |count, since| -> sqlx::Result<Backlog> {
        let age = |since: i64| Duration::from_micros((now - since).try_into().unwrap_or(0));
        Ok(Backlog {
            pending: row.try_get(count)?,
            oldest: row.try_get::<Option<i64>, _>(since)?.map(age),
        })
    };
    Ok(Summary {
        inbox: backlog("inbox", "inbox_since")?,
        outbox: backlog("outbox", "outbox_since")?,
        dead_events: row.try_get("dead")?,
        failing_endpoints: row.try_get("failing")?,
        disabled_endpoints: row.try_get("disabled")?,
    })
}

pub(crate) async fn summary(store: &SqliteStore, up_to: u64) -> Result<Summary, StoreError> {
    let query = sqlx::query(SUMMARY).bind(integer(up_to)).try_map(|row| read_summary(&row));
    store.read(query.fetch_one(&store.shared.readers)).await
}

pub(crate) async fn save_tallies(
    store: &SqliteStore,
    writer: Token,
    tallies: &[Tally],
) -> Result<(), StoreError> {
    let rows = json_array(tallies.iter().map(|Tally { subject, start, counts }| {
        let names = [json!(subject.to_stored()), json!(to_unix_micros(*start))];
        Vec::from_iter(
            names.into_iter().chain(<[u64; 8]>::from(*counts).map(|n| integer(n).into())),
        )
    }));
    store
        .write(async |write| {
            let statement = sqlx::query(SAVE_TALLIES).bind(rows).bind(&writer.as_bytes()[..]);
            statement.execute(&mut **write).await.map(drop)
        })
        .await
}

pub(crate) async fn read_tallies(
    store: &SqliteStore,
    subject: Option<&Subject>,
    since: SystemTime,
    width: Duration,
) -> Result<Vec<Tally>, StoreError> {
    let width = Duration::from_secs(width.as_secs().max(1));
    let chosen = if subject.is_some() {
        "WHERE subject = $3 AND"
    } else {
        "INDEXED BY webhook_activity_age WHERE"
    };
    let sql = format!("{READ_TALLIES} {chosen} start >= $1 GROUP BY 1, 2 ORDER BY 1, 2");
    let query = sqlx::query(AssertSqlSafe(sql)).bind(to_unix_micros(since)).bind(micros(width));
    let query = query.bind(subject.map(Subject::to_stored)).try_map(|row: SqliteRow| {
        let mut counts = [0; 8];
        for (count, index) in counts.iter_mut().zip(2..) {
            *count = row.try_get::<f64, _>(index)? as u64;
        }
        let (start, counts) = (since + Duration::from_micros(row.try_get(0)?), counts.into());
        Ok(Subject::from_stored(row.try_get(1)?).map(|subject| Tally { subject, start, counts }))
    });
    Ok(store.read(query.fetch_all(&store.shared.readers)).await?.into_iter().flatten().collect())
}
