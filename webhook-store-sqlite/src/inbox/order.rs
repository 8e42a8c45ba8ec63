//! Runs an object's events one at a time. The running event holds the object, and its other due
//! events are parked: left out of the index that leases read, until the object is free.

use sqlx::SqliteConnection;

use crate::sql::integer;
use crate::writer::Write;

const HOLD: &str = "
    INSERT INTO webhook_inbox_objects (object, holder)
    SELECT object, sequence FROM webhook_inbox_queue NOT INDEXED
    WHERE sequence IN (SELECT value FROM json_each($1)) AND object IS NOT NULL
    ON CONFLICT (object) DO UPDATE SET holder = excluded.holder";

const PARK: &str = "
    UPDATE webhook_inbox_queue SET parked = TRUE WHERE sequence IN (
        SELECT sequence FROM webhook_inbox_queue INDEXED BY webhook_inbox_queue_object
        WHERE object IS NOT NULL AND parked = FALSE AND due_at <= $2 AND NOT running AND object IN (
            SELECT o.object FROM json_each($1) seen
            CROSS JOIN webhook_inbox_queue q ON q.sequence = seen.value
            CROSS JOIN webhook_inbox_objects o ON o.object = q.object
            WHERE o.holder IS NOT NULL)
        ORDER BY object, parked, due_at, sequence LIMIT $3)";

const FREE_AND_UNPARK: &str = "
    UPDATE webhook_inbox_objects SET holder = NULL WHERE object IN (
        SELECT q.object FROM json_each($1) holder
        CROSS JOIN webhook_inbox_queue q ON q.sequence = holder.value);

    UPDATE webhook_inbox_queue SET parked = FALSE WHERE sequence IN (
        SELECT (
            SELECT sequence FROM webhook_inbox_queue INDEXED BY webhook_inbox_queue_object
            WHERE object = q.object AND parked = TRUE ORDER BY due_at, sequence LIMIT 1)
        FROM json_each($1) holder
        CROSS JOIN webhook_inbox_queue q ON q.sequence = holder.value)";

/// Makes each `taken` event the holder of its object. Then it parks up to `most` of the waiting,
/// due events of the held objects that `seen` events belong to, and answers how many.
pub(super) async fn hold_and_park(
    write: &mut Write<'_>,
    taken: &str,
    seen: &str,
    most: usize,
) -> sqlx::Result<usize> {
    sqlx::query(HOLD).bind(taken).execute(&mut **write).await?;
    let park = sqlx::query(PARK).bind(seen).bind(write.now()).bind(integer(most));
    Ok(park.execute(&mut **write).await?.rows_affected().try_into().unwrap_or(most))
}

/// Frees the objects that these queued events hold, and puts the next event of each back in line.
pub(super) async fn free_and_unpark(
    connection: &mut SqliteConnection,
    holders: &str,
) -> sqlx::Result<()> {
    sqlx::query(FREE_AND_UNPARK).bind(holders).execute(connection).await.map(drop)
}
