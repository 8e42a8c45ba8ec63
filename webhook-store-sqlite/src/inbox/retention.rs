//! Prunes and erases received events.
//!
//! SQLite merges emptied pages only after a delete. `SET sequence = sequence` turns an update into
//! a delete and an insert, so that the room of a removed payload is used again.

use webhook_core::store::{InboxFilter, StoreError, Tenants};
use webhook_core::time::{LONGEST_WAIT, micros};
use webhook_core::{Key, SourceName, Tenant};

use super::search;
use crate::SqliteStore;
use crate::parts::one_part;
use crate::sql::{for_rows, json_array};
use crate::writer::Write;

const EXPIRED: &str = "
    SELECT o.sequence, coalesce(length(e.body), 0)
    FROM webhook_inbox_outcomes o INDEXED BY webhook_inbox_outcomes_expiry
    CROSS JOIN webhook_inbox_events e NOT INDEXED ON e.sequence = o.sequence
    WHERE o.source = $1 AND o.has_spare_payload IN (TRUE, $2) AND o.finished_at <= $3
        AND o.state <> 'dead' LIMIT $4";

const DEAD: &str = "
    SELECT o.sequence, coalesce(length(e.body), 0)
    FROM webhook_inbox_outcomes o INDEXED BY webhook_inbox_outcomes_dead
    CROSS JOIN webhook_inbox_events e NOT INDEXED ON e.sequence = o.sequence
    WHERE o.source = $1 AND o.state = 'dead' AND o.finished_at <= $2 LIMIT $3";

const KEEP_KEYS: &str = "
    REPLACE INTO webhook_dedup_keys (key, done, ends_at)
    SELECT e.key, TRUE, $2 FROM json_each($1) chosen
    CROSS JOIN webhook_inbox_events e NOT INDEXED ON e.sequence = chosen.value";

const REMOVE_PAYLOADS: &str = "
    UPDATE webhook_inbox_events SET sequence = sequence, body = NULL, query = NULL
    WHERE sequence IN (SELECT value FROM json_each($1));

    UPDATE webhook_inbox_outcomes SET has_spare_payload = FALSE
    WHERE sequence IN (SELECT value FROM json_each($1))";

/// SQLite gives a new row the highest sequence in the table plus one, so deleting the newest event
/// would let its sequence be used again. That event is blanked instead: it keeps its row, with an
/// empty key that no search finds. A later call deletes the blank row, once it is no longer the
/// newest.
const REMOVE_EVENTS: &str = "
    DELETE FROM webhook_inbox_failures WHERE sequence IN (SELECT value FROM json_each($1));
    DELETE FROM webhook_inbox_outcomes WHERE sequence IN (SELECT value FROM json_each($1));
    DELETE FROM webhook_inbox_events WHERE sequence IN (
        SELECT value FROM json_each($1)
        UNION SELECT sequence FROM webhook_inbox_events WHERE key = x''
        EXCEPT SELECT max(sequence) FROM webhook_inbox_events);

    UPDATE webhook_inbox_events
    SET sequence = sequence, key = x'', tenant = NULL, request_id = '', object = NULL,
        version = NULL, event_time = NULL, event_id = NULL, delivery_id = NULL, event_type = NULL,
        content_type = NULL, headers = x'', query = NULL, body = NULL
    WHERE sequence IN (SELECT value FROM json_each($1))";

/// A mark of format 1 has no tenant, and is found only through the `object` of an event. [`ERASE`]
/// blanks that column, so this must run first.
const ERASE_OLD_MARKS: &str = "
    UPDATE webhook_inbox_objects SET mark_version = NULL, mark_event = NULL, mark_tied = FALSE
    WHERE mark_version IS NOT NULL AND object IN (
        SELECT e.object FROM json_each($1) erased
        CROSS JOIN webhook_inbox_events e NOT INDEXED ON e.sequence = erased.value)";

const STILL_OF_TENANT: &str = "
    SELECT e.sequence, coalesce(length(e.body), 0) FROM json_each($1) found
    CROSS JOIN webhook_inbox_events e NOT INDEXED ON e.sequence = found.value
    WHERE e.tenant = $2";

/// Each erased event unparks the next one of its object, even if it was not the holder. It may have
/// been the only unparked event of a free object, and the others would then stay parked for ever.
const ERASE: &str = "
    UPDATE webhook_inbox_objects SET holder = NULL WHERE object IN (
        SELECT q.object FROM json_each($1) erased
        CROSS JOIN webhook_inbox_queue q ON q.sequence = erased.value
        CROSS JOIN webhook_inbox_objects o ON o.object = q.object AND o.holder = q.sequence);

    UPDATE webhook_inbox_outcomes SET state = 'erased', attempts = 0, token = NULL, has_spare_payload = FALSE
    WHERE sequence IN (SELECT value FROM json_each($1));

    INSERT INTO webhook_inbox_outcomes (sequence, source, state, attempts, finished_at, has_spare_payload)
    SELECT q.sequence, q.source, 'erased', 0, $2, FALSE
    FROM json_each($1) erased CROSS JOIN webhook_inbox_queue q ON q.sequence = erased.value;

    DELETE FROM webhook_inbox_queue WHERE sequence IN (SELECT value FROM json_each($1));
    DELETE FROM webhook_inbox_failures WHERE sequence IN (SELECT value FROM json_each($1));

    UPDATE webhook_inbox_queue SET parked = FALSE WHERE sequence IN (
        SELECT (
            SELECT sequence FROM webhook_inbox_queue INDEXED BY webhook_inbox_queue_object
            WHERE object = e.object AND parked = TRUE ORDER BY due_at, sequence LIMIT 1)
        FROM json_each($1) erased
        CROSS JOIN webhook_inbox_events e NOT INDEXED ON e.sequence = erased.value);

    UPDATE webhook_inbox_events
    SET sequence = sequence, tenant = NULL, request_id = '', object = NULL, version = NULL,
        event_time = NULL, event_id = NULL, delivery_id = NULL, event_type = NULL,
        content_type = NULL, headers = x'', query = NULL, body = NULL
    WHERE sequence IN (SELECT value FROM json_each($1))";

/// How much of an expired event is removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Payload,
    AllButKey,
    Event,
}

pub(crate) async fn prune(
    write: &mut Write<'_>,
    extent: Extent,
    source: &SourceName,
    cutoff: i64,
    limit: i64,
) -> sqlx::Result<u64> {
    let query = sqlx::query_as(EXPIRED).bind(source.as_str()).bind(extent == Extent::Payload);
    let expired = query.bind(cutoff).bind(limit).fetch_all(&mut **write).await?;
    remove(write, extent, one_part(expired)).await
}

pub(crate) async fn prune_dead(
    write: &mut Write<'_>,
    extent: Extent,
    source: &SourceName,
    cutoff: i64,
    limit: i64,
) -> sqlx::Result<u64> {
    let query = sqlx::query_as(DEAD).bind(source.as_str()).bind(cutoff).bind(limit);
    let expired = query.fetch_all(&mut **write).await?;
    remove(write, extent, one_part(expired)).await
}

async fn remove(write: &mut Write<'_>, extent: Extent, events: Vec<i64>) -> sqlx::Result<u64> {
    let statements: &[_] = match extent {
        Extent::Payload => &[REMOVE_PAYLOADS],
        Extent::AllButKey => &[KEEP_KEYS, REMOVE_EVENTS],
        Extent::Event => &[REMOVE_EVENTS],
    };
    let for_good = write.now() + micros(LONGEST_WAIT);
    for sql in statements {
        for_rows(write, sql, events.clone(), for_good).await?;
    }
    Ok(events.len() as u64)
}

impl SqliteStore {
    /// Erases the tenant's received event that has this key, or else all of them.
    pub(crate) async fn erase_received(
        &self,
        tenant: &Tenant,
        key: Option<Key>,
    ) -> Result<u64, StoreError> {
        let mut filter = InboxFilter::new(Tenants::One(tenant.clone()));
        filter.key = key;
        let (mut place, mut count) = (0, 0);
        loop {
            let finding = search::oldest_between(&self.shared.readers, &filter, place, i64::MAX);
            let found = self.read(finding).await?;
            let Some(&last_found) = found.last() else { return Ok(count) };
            let erased =
                self.write(async |write| erase(write, tenant, found, key.is_none()).await).await?;
            place = erased.last().copied().unwrap_or(last_found);
            count += erased.len() as u64;
        }
    }
}

/// Erases as many of the `found` events as fit in one transaction, and returns their sequences.
async fn erase(
    write: &mut Write<'_>,
    tenant: &Tenant,
    found: Vec<i64>,
    with_marks: bool,
) -> sqlx::Result<Vec<i64>> {
    let query = sqlx::query_as(STILL_OF_TENANT).bind(json_array(found)).bind(tenant.as_str());
    let (chosen, now) = (one_part(query.fetch_all(&mut **write).await?), write.now());
    if with_marks {
        for_rows(write, ERASE_OLD_MARKS, chosen.clone(), now).await?;
    }
    for_rows(write, ERASE, chosen.clone(), now).await?;
    Ok(chosen)
}
