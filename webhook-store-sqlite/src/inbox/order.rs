//! Objects: who holds them, who waits for them, and their marks.

use sqlx::sqlite::SqliteRow;
use sqlx::{QueryBuilder, Row, SqliteConnection};
use webhook_core::{Key, Mark, Verdict, Version};

use super::rows;
use crate::sql::ROWS_PER_STATEMENT;
use crate::writer::Write;

const HOLD_AND_PARK: &str = "
    INSERT INTO webhook_inbox_objects (object, holder)
    SELECT object, sequence FROM webhook_inbox_queue NOT INDEXED
    WHERE sequence IN (SELECT value FROM json_each($1)) AND object IS NOT NULL
    ON CONFLICT (object) DO UPDATE SET holder = excluded.holder;

    UPDATE webhook_inbox_queue INDEXED BY webhook_inbox_queue_object SET parked = TRUE
    WHERE object IS NOT NULL AND parked = FALSE AND due_at <= $3 AND NOT running AND object IN (
        SELECT o.object FROM json_each($2) seen
        CROSS JOIN webhook_inbox_queue q ON q.sequence = seen.value
        CROSS JOIN webhook_inbox_objects o ON o.object = q.object
        WHERE o.holder IS NOT NULL)";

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

/// Gives the `taken` events their objects. Then, for each busy object among the `seen` events,
/// parks its whole due backlog.
pub(super) async fn hold_and_park(
    write: &mut Write<'_>,
    taken: &str,
    seen: &str,
) -> sqlx::Result<()> {
    let statement = sqlx::query(HOLD_AND_PARK).bind(taken).bind(seen).bind(write.now());
    statement.execute(&mut **write).await.map(drop)
}

/// Frees the objects that these queued events hold, and puts the next event of each back in line.
pub(super) async fn free_and_unpark(
    connection: &mut SqliteConnection,
    holders: &str,
) -> sqlx::Result<()> {
    sqlx::query(FREE_AND_UNPARK).bind(holders).execute(connection).await.map(drop)
}

/// Judges a leased event. If its object's mark moves, adds the two to `moved`.
pub(super) fn judge(
    event: Key,
    row: &SqliteRow,
    moved: &mut Vec<(Key, Mark)>,
) -> sqlx::Result<Verdict> {
    let version = |name| {
        row.try_get::<Option<&[u8]>, _>(name).map(|bytes| bytes.and_then(Version::from_stored))
    };
    let mut before = None;
    if let Some(version) = version("mark_version")? {
        let event = rows::key(row.try_get("mark_event")?)?;
        before = Some(Mark::new(version, event, row.try_get("mark_tied")?));
    }
    let mut after = before;
    let verdict = Verdict::judge(event, version("version")?, &mut after);
    if let Some(mark) = after.filter(|_| after != before) {
        moved.push((rows::key(row.try_get("object")?)?, mark));
    }
    Ok(verdict)
}

pub(super) async fn save_marks(
    connection: &mut SqliteConnection,
    marks: &[(Key, Mark)],
) -> sqlx::Result<()> {
    for chunk in marks.chunks(ROWS_PER_STATEMENT) {
        let mut statement = QueryBuilder::new(
            "INSERT INTO webhook_inbox_objects (object, mark_version, mark_event, mark_tied) ",
        );
        statement.push_values(chunk, |mut row, (object, mark)| {
            row.push_bind(&object.as_bytes()[..])
                .push_bind(mark.version.to_bytes())
                .push_bind(&mark.event.as_bytes()[..])
                .push_bind(mark.tied);
        });
        statement.push(
            " ON CONFLICT (object) DO UPDATE SET mark_version = excluded.mark_version,
                mark_event = excluded.mark_event, mark_tied = excluded.mark_tied",
        );
        statement.build().execute(&mut *connection).await?;
    }
    Ok(())
}
