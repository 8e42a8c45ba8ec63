use sqlx::{QueryBuilder, Row, Sqlite, SqlitePool};
use webhook_core::store::{EventState, InboxEntry, InboxFilter, Page};
use webhook_core::time::to_unix_micros;

use super::rows::{ENTRY_COLUMNS, entries};

pub(super) async fn list(
    readers: &SqlitePool,
    filter: &InboxFilter,
    page: Page,
) -> sqlx::Result<Vec<InboxEntry>> {
    let mut query = QueryBuilder::new(format!(
        "SELECT {ENTRY_COLUMNS}, o.state, coalesce(o.attempts, q.attempts) AS attempts
         FROM webhook_inbox_events e
         LEFT JOIN webhook_inbox_queue q ON q.sequence = e.sequence
         LEFT JOIN webhook_inbox_outcomes o ON o.sequence = e.sequence
         WHERE e.sequence < "
    ));
    query.push_bind(page.below());
    push_conditions(&mut query, filter);
    query.push(" ORDER BY e.sequence DESC LIMIT ").push_bind(page.limit() as i64);

    // One snapshot, so that the failures agree with the attempts.
    let mut snapshot = readers.begin().await?;
    let rows = query.build().fetch_all(&mut *snapshot).await?;
    let mut entries = entries(&mut snapshot, &rows).await?;
    for (entry, row) in entries.iter_mut().zip(&rows) {
        let state: Option<&str> = row.try_get("state")?;
        entry.state = state.and_then(EventState::from_name).unwrap_or(EventState::Pending);
    }
    Ok(entries)
}

fn push_conditions(query: &mut QueryBuilder<Sqlite>, filter: &InboxFilter) {
    if let Some(tenant) = filter.tenants.one() {
        query.push(" AND e.tenant = ").push_bind(tenant.as_str());
    }
    if let Some(key) = &filter.key {
        query.push(" AND e.key = ").push_bind(&key.as_bytes()[..]);
    }
    if let Some(source) = &filter.source {
        query.push(" AND e.source = ").push_bind(source.as_str());
    }
    if let Some(id) = &filter.event_id {
        query.push(" AND e.event_id = ").push_bind(id.as_bytes());
    }
    if let Some(event_type) = &filter.event_type {
        query.push(" AND e.event_type = ").push_bind(event_type.as_bytes());
    }
    if let Some(since) = filter.since {
        query.push(" AND e.received_at >= ").push_bind(to_unix_micros(since));
    }
    match filter.state {
        None => query,
        Some(EventState::Pending) => query.push(" AND q.sequence IS NOT NULL"),
        Some(state) => query.push(" AND o.state = ").push_bind(state.as_str()),
    };
}
