use sqlx::{QueryBuilder, Row, SqlitePool};
use webhook_core::store::{EventState, InboxEntry, InboxFilter, Page};
use webhook_core::time::from_unix_micros;

use super::rows::{ENTRY_COLUMNS, entries};
use super::search::{Search, Span};
use crate::writer::now;

pub(super) async fn list(
    readers: &SqlitePool,
    filter: &InboxFilter,
    page: Page,
) -> sqlx::Result<Vec<InboxEntry>> {
    // One snapshot, so that the failures agree with the attempts.
    let mut snapshot = readers.begin().await?;
    let mut query = QueryBuilder::new(format!(
        "SELECT {ENTRY_COLUMNS}, o.state, coalesce(o.attempts, q.attempts) AS attempts,
            o.finished_at, q.due_at, q.running, q.parked
         FROM webhook_inbox_events e NOT INDEXED
         LEFT JOIN webhook_inbox_queue q ON q.sequence = e.sequence
         LEFT JOIN webhook_inbox_outcomes o ON o.sequence = e.sequence
         WHERE e.sequence IN ("
    ));
    let search = Search::plan(&mut snapshot, filter).await?;
    search.push(&mut query, Span::NewestBelow(page.below()), page.limit() as u64);
    let rows = query.push(") ORDER BY e.sequence DESC").build().fetch_all(&mut *snapshot).await?;
    let mut entries = entries(&mut snapshot, &rows).await?;
    for (entry, row) in entries.iter_mut().zip(&rows) {
        let state: Option<&str> = row.try_get("state")?;
        entry.state = state.and_then(EventState::from_name).unwrap_or(EventState::Pending);
        let is_set = |name| row.try_get::<Option<bool>, _>(name).map(|flag| flag == Some(true));
        let (due_at, is_running) = (row.try_get::<Option<i64>, _>("due_at")?, is_set("running")?);
        entry.next_attempt_at =
            due_at.filter(|&at| !is_running || at <= now()).map(from_unix_micros);
        entry.waits_for_object = is_set("parked")?;
        entry.finished_at = row.try_get::<Option<i64>, _>("finished_at")?.map(from_unix_micros);
    }
    Ok(entries)
}

pub(super) async fn count(
    readers: &SqlitePool,
    filter: &InboxFilter,
    up_to: u64,
) -> sqlx::Result<u64> {
    let mut reader = readers.acquire().await?;
    let mut query = QueryBuilder::new("SELECT count(*) FROM (");
    Search::plan(&mut reader, filter).await?.push(&mut query, Span::NewestBelow(i64::MAX), up_to);
    query.push(")").build_query_scalar().fetch_one(&mut *reader).await
}
