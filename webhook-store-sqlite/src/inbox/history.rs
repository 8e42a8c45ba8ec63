use webhook_core::store::{EventState, InboxFilter, StoreError, Tenants};
use webhook_core::time::to_unix_micros;
use webhook_core::{Bytes, Key, Tenant};

use super::{list, search};
use crate::SqliteStore;
use crate::sql::json_array;
use crate::writer::Write;

const PAYLOAD: &str = "
    SELECT body FROM webhook_inbox_events
    WHERE key = $1 AND ($2 IS NULL OR tenant = $2) AND body IS NOT NULL";

const NEXT_SEQUENCE: &str = "SELECT coalesce(max(sequence), 0) + 1 FROM webhook_inbox_events";

// `REPLAY`, `DISMISS` and `RETRY` take the events' sequences as `$1`, the present time as `$2`, the
// state that the events must be in as `$3`, and the time by which they must have been settled as
// `$4`. The events were found outside the transaction, so those two are checked again. The rows
// that the last statement changes are the count that is reported.

pub(super) const REPLAY: [&str; 2] = [
    "INSERT INTO webhook_inbox_reruns (sequence, replayed_from, replayed_at)
    SELECT o.sequence, o.state, $2 FROM json_each($1) found
    CROSS JOIN webhook_inbox_outcomes o NOT INDEXED ON o.sequence = found.value
    WHERE o.state = $3 AND (o.state = 'dead' OR o.has_spare_payload) AND o.finished_at <= $4;

    INSERT INTO webhook_inbox_queue
        (sequence, source, due_at, payload_size, object, attempts, attempts_before_replay, token)
    -- `attempts_before_replay` is what puts an event in the line of replays, so it is -1 for none.
    SELECT o.sequence, o.source, $2, length(e.body), e.object, o.attempts,
        coalesce(nullif(o.attempts, 0), -1), o.token
    FROM json_each($1) found
    CROSS JOIN webhook_inbox_reruns r ON r.sequence = found.value
    CROSS JOIN webhook_inbox_outcomes o NOT INDEXED ON o.sequence = found.value
    CROSS JOIN webhook_inbox_events e NOT INDEXED ON e.sequence = found.value",
    "DELETE FROM webhook_inbox_outcomes WHERE sequence IN (
        SELECT q.sequence FROM json_each($1) found
        CROSS JOIN webhook_inbox_queue q ON q.sequence = found.value)",
];

pub(super) const DISMISS: [&str; 1] = ["
    UPDATE webhook_inbox_outcomes NOT INDEXED
    SET state = 'dismissed', has_spare_payload = TRUE, finished_at = $2
    WHERE sequence IN (SELECT value FROM json_each($1)) AND state = $3 AND state = 'dead'
        AND finished_at <= $4"];

pub(super) const RETRY: [&str; 2] = [
    "INSERT INTO webhook_inbox_reruns (sequence, extra_attempts)
    SELECT q.sequence, min(1, q.attempts - max(q.attempts_before_replay, 0)) FROM json_each($1) found
    CROSS JOIN webhook_inbox_queue q ON q.sequence = found.value
    WHERE $3 = 'pending' AND NOT q.running AND q.due_at > $2 AND NOT EXISTS (
        SELECT 1 FROM webhook_inbox_failures WHERE sequence = q.sequence AND failed_at > $4)
    ON CONFLICT (sequence) DO UPDATE SET extra_attempts = min(extra_attempts + 1, (
         SELECT attempts - max(attempts_before_replay, 0) FROM webhook_inbox_queue
         WHERE sequence = excluded.sequence))",
    "UPDATE webhook_inbox_queue AS q NOT INDEXED SET due_at = $2
    WHERE sequence IN (SELECT value FROM json_each($1))
        AND $3 = 'pending' AND NOT running AND due_at > $2 AND NOT EXISTS (
            SELECT 1 FROM webhook_inbox_failures WHERE sequence = q.sequence AND failed_at > $4)",
];

pub(super) async fn payload(
    store: &SqliteStore,
    tenants: &Tenants,
    key: Key,
) -> Result<Option<Bytes>, StoreError> {
    let query = sqlx::query_scalar(PAYLOAD)
        .bind(&key.as_bytes()[..])
        .bind(tenants.one().map(Tenant::as_str));
    let payload: Option<Vec<u8>> = store.read(query.fetch_optional(&store.shared.readers)).await?;
    Ok(payload.map(Bytes::from))
}

/// Changes the events that pass the filter, a part at a time, and counts them.
pub(super) async fn change_all(
    store: &SqliteStore,
    statements: &[&'static str],
    filter: &InboxFilter,
) -> Result<u64, StoreError> {
    let readers = &store.shared.readers;
    let end = store.read(sqlx::query_scalar(NEXT_SEQUENCE).fetch_one(readers)).await?;
    // Each part checks the time itself, so that no one search steps over all the pruned events.
    let searched = &InboxFilter { settled_by: None, ..filter.clone() };
    let (mut place, mut changed) = (0, 0);
    loop {
        let found = store.read(search::oldest_between(readers, searched, place, end)).await?;
        let Some(&last) = found.last() else { return Ok(changed) };
        place = last;
        changed +=
            store.write(async |write| change(write, statements, found, filter).await).await?;
    }
}

async fn change(
    write: &mut Write<'_>,
    statements: &[&'static str],
    found: Vec<i64>,
    filter: &InboxFilter,
) -> sqlx::Result<u64> {
    let (found, mut count) = (json_array(found), 0);
    for &sql in statements {
        let statement = (sqlx::query(sql).bind(&found).bind(write.now()))
            .bind(filter.state.map(EventState::as_str))
            .bind(filter.settled_by.map_or(i64::MAX, to_unix_micros));
        count = statement.execute(&mut **write).await?.rows_affected();
    }
    Ok(count)
}

pub(super) async fn count_events(
    store: &SqliteStore,
    filter: &InboxFilter,
    up_to: u64,
) -> Result<u64, StoreError> {
    store.read(list::count(&store.shared.readers, filter, up_to)).await
}
