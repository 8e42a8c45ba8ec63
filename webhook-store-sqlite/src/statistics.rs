use std::time::{Duration, SystemTime};

use serde_json::json;
use sqlx::Row;
use sqlx::sqlite::SqliteRow;
use webhook_core::store::{Backlog, Counts, StoreError, Summary, Tally, Token};
use webhook_core::time::{micros, to_unix_micros};

use crate::SqliteStore;
use crate::sql::{integer, json_array};
use crate::writer::now;

/// Sequence numbers rise with time, so the first in a queue is its oldest.
const SUMMARY: &str = "
    SELECT
        (SELECT count(*) FROM (SELECT 1 FROM webhook_inbox_queue LIMIT $1)) AS inbox,
        (SELECT received_at FROM webhook_inbox_events
         WHERE sequence = (SELECT min(sequence) FROM webhook_inbox_queue)) AS inbox_since,
        (SELECT count(*) FROM (SELECT 1 FROM webhook_outbox_queue LIMIT $1)) AS outbox,
        (SELECT published_at FROM webhook_outbox_deliveries
         WHERE sequence = (SELECT min(sequence) FROM webhook_outbox_queue)) AS outbox_since,
        (SELECT count(*) FROM (
            SELECT 1 FROM webhook_inbox_outcomes INDEXED BY webhook_inbox_outcomes_state
            WHERE state = 'dead' LIMIT $1)) AS dead,
        (SELECT count(*) FROM (
            SELECT 1 FROM webhook_endpoints INDEXED BY webhook_endpoints_failing
            WHERE failing_since IS NOT NULL AND disabled_at IS NULL LIMIT $1)) AS failing,
        (SELECT count(*) FROM (
            SELECT 1 FROM webhook_endpoints INDEXED BY webhook_endpoints_disabled
            WHERE disabled_at IS NOT NULL LIMIT $1)) AS disabled";

const SAVE_TALLIES: &str = "
    REPLACE INTO webhook_tallies (writer, start, accepted, duplicate, refused, delivered, failed)
    SELECT $2, value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5
    FROM json_each($1)";

/// Unlike `sum`, `total` does not fail when it overflows.
const READ_TALLIES: &str = "
    SELECT (start - $1) / $2 * $2 AS offset_micros, CAST(total(accepted) AS INTEGER),
        CAST(total(duplicate) AS INTEGER), CAST(total(refused) AS INTEGER),
        CAST(total(delivered) AS INTEGER), CAST(total(failed) AS INTEGER)
    FROM webhook_tallies WHERE start >= $1 GROUP BY 1 ORDER BY 1";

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
    let rows = json_array(tallies.iter().map(|Tally { start, counts: c, .. }| {
        let [accepted, duplicate, refused, delivered, failed] =
            [c.accepted, c.duplicate, c.refused, c.delivered, c.failed].map(integer);
        json!([to_unix_micros(*start), accepted, duplicate, refused, delivered, failed])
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
    since: SystemTime,
    width: Duration,
) -> Result<Vec<Tally>, StoreError> {
    let width = Duration::from_secs(width.as_secs().max(1));
    let query = sqlx::query_as(READ_TALLIES).bind(to_unix_micros(since)).bind(micros(width));
    let rows = store.read(query.fetch_all(&store.shared.readers)).await?;
    let tally = |(offset, accepted, duplicate, refused, delivered, failed)| {
        let counts = Counts { accepted, duplicate, refused, delivered, failed };
        Tally::new(since + Duration::from_micros(offset), counts)
    };
    Ok(rows.into_iter().map(tally).collect())
}
