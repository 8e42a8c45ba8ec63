use std::collections::{BTreeMap, BTreeSet};

use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::store::{Lease, LeaseRequest, LeasedEvent, StoreError, Token};
use webhook_core::time::micros;
use webhook_core::{Event, Failure, Key, Mark, SourceName, Verdict, Version};

use super::rows;
use crate::PostgresStore;
use crate::error::{failed_write, in_doubt};
use crate::wire::{bigint, column, scalar};

const LEASE: &str = "SELECT {schema}.inbox_lease($1, $2, $3, $4, $5, $6, $7)";

/// It names its columns, so that a later migration can add more.
const READ_LEASED: &str = "
    SELECT sequence, key, received_at, tenant, source, request_id, event_time, event_id,
        delivery_id, event_type, content_type, headers, query, payload, attempts, step,
        failed_attempts, failure_times, failure_errors, object, version, mark_version, mark_event,
        mark_tied
    FROM {schema}.inbox_read_leased($1, $2)";

const SAVE_MARKS: &str = "SELECT FROM {schema}.inbox_save_marks($1, $2, $3, $4, $5)";

pub(super) async fn lease(
    store: &PostgresStore,
    request: &LeaseRequest,
) -> Result<Vec<LeasedEvent>, StoreError> {
    let sources: BTreeSet<_> = request.sources.iter().map(SourceName::as_str).collect();
    let sources = Vec::from_iter(sources);
    let statement = |is_repeat: bool| {
        (store.statement(LEASE))
            .bind(request.token.as_bytes())
            .bind(&sources)
            .bind(bigint(request.limit))
            .bind(bigint(request.max_bytes))
            .bind(micros(request.duration))
            .bind(Failure::LEASE_EXPIRED.as_bytes())
            .bind(request.is_repeat || is_repeat)
    };
    let sequences: Vec<i64> = scalar(&store.shared.inbox.run(statement).await?)?;
    if sequences.is_empty() {
        return Ok(Vec::new());
    }
    let read = |_| store.statement(READ_LEASED).bind(request.token.as_bytes()).bind(&sequences);
    let rows = store.shared.inbox.run(read).await.map_err(in_doubt)?;

    let mut moved = BTreeMap::new();
    let leased = rows.into_iter().map(|row| leased_event(&row, request.token, &mut moved));
    let leased = leased.collect::<sqlx::Result<_>>().map_err(failed_write)?;
    // If this is lost, no handler has seen the events. They keep their objects, so they get the
    // same verdicts when they are leased again.
    save_marks(store, request.token, moved).await.map_err(in_doubt)?;
    Ok(leased)
}

fn leased_event(
    row: &PgRow,
    token: Token,
    moved: &mut BTreeMap<Key, Mark>,
) -> sqlx::Result<LeasedEvent> {
    let entry = rows::entry(row)?;
    let verdict = judge(entry.envelope.key, row, moved)?;
    let payload: Vec<u8> = row.try_get("payload")?;
    let event = Event::new(entry.envelope, payload.into(), entry.received_at);
    let event = event.with_attempt(entry.attempts, entry.failures).with_verdict(verdict);
    let mut leased = LeasedEvent::new(Lease::new(entry.sequence, token), event);
    leased.step = row.try_get::<i32, _>("step")?.unsigned_abs();
    Ok(leased)
}

/// Judges a leased event. If its object's mark moves, adds the two to `moved`.
fn judge(event: Key, row: &PgRow, moved: &mut BTreeMap<Key, Mark>) -> sqlx::Result<Verdict> {
    let version = |name| -> sqlx::Result<_> {
        Ok(row.try_get::<Option<&[u8]>, _>(name)?.and_then(Version::from_stored))
    };
    let before = match version("mark_version")? {
        Some(at) => Some(Mark::new(at, rows::key(row, "mark_event")?, row.try_get("mark_tied")?)),
        None => None,
    };
    let mut after = before;
    let verdict = Verdict::judge(event, version("version")?, &mut after);
    if let Some(mark) = after.filter(|_| after != before) {
        moved.insert(rows::key(row, "object")?, mark);
    }
    Ok(verdict)
}

async fn save_marks(
    store: &PostgresStore,
    token: Token,
    marks: BTreeMap<Key, Mark>,
) -> Result<(), StoreError> {
    if marks.is_empty() {
        return Ok(());
    }
    let marks = Vec::from_iter(marks);
    let statement = |_| {
        (store.statement(SAVE_MARKS))
            .bind(token.as_bytes())
            .bind(column(&marks, |(object, _)| &object.as_bytes()[..]))
            .bind(column(&marks, |(_, mark)| mark.version.to_bytes()))
            .bind(column(&marks, |(_, mark)| &mark.event.as_bytes()[..]))
            .bind(column(&marks, |(_, mark)| mark.tied))
    };
    store.shared.inbox.run(statement).await.map(drop)
}
