use std::collections::HashSet;

use sqlx::{AssertSqlSafe, Row, SqliteConnection};
use webhook_core::store::{EventState, Lease, LeaseRequest, LeasedEvent, Token};
use webhook_core::time::micros;
use webhook_core::{Event, Failure, SourceName, Verdict, Version};

use super::marks::{self, Versioned};
use super::order;
use super::rows::{ENTRY_COLUMNS, entries, key};
use crate::sql::{integer, json_array};
use crate::writer::Write;

/// The next `$5` due events of the sources `$1`, after the due time `$3` and the sequence `$4`.
/// Each source gets an index scan of its own, which ends at the limit or at the first event that is
/// not due, so future retries are never read.
const CANDIDATES: &str = "
    SELECT q.due_at, q.sequence, q.payload_size, q.object, o.holder
    FROM (SELECT DISTINCT value FROM json_each($1)) source
    CROSS JOIN webhook_inbox_queue q
    LEFT JOIN webhook_inbox_objects o ON o.object = q.object
    WHERE q.sequence IN (
        SELECT sequence FROM webhook_inbox_queue INDEXED BY webhook_inbox_queue_due
        WHERE source = source.value AND NOT parked
            AND due_at <= $2 AND (due_at, sequence) > ($3, $4)
        ORDER BY due_at, sequence LIMIT $5)
    ORDER BY q.due_at, q.sequence LIMIT $5";

/// Leases the events `$1`. One that is due and still `running` has an expired lease, which is first
/// recorded as a failed attempt.
const START_ATTEMPTS: &str = "
    INSERT INTO webhook_inbox_failures (sequence, attempt, failed_at, error)
    SELECT sequence, attempts, $2, $3 FROM webhook_inbox_queue NOT INDEXED
    WHERE sequence IN (SELECT value FROM json_each($1)) AND running;

    UPDATE webhook_inbox_queue SET running = TRUE, token = $4, due_at = $5, attempts = attempts + 1
    WHERE sequence IN (SELECT value FROM json_each($1))";

type Candidate = (i64, i64, u32, Option<Vec<u8>>, Option<i64>);

pub(super) async fn lease(
    write: &mut Write<'_>,
    request: &LeaseRequest,
) -> sqlx::Result<Vec<LeasedEvent>> {
    let &LeaseRequest { token, is_repeat, sources: _, limit: _, max_bytes: _, duration: _ } =
        request;
    let mut sequences = if is_repeat { held_by(write, token).await? } else { Vec::new() };
    if sequences.is_empty() {
        sequences = take_due(write, request).await?;
    }
    if sequences.is_empty() {
        return Ok(Vec::new());
    }
    load(write, &sequences, token).await
}

async fn held_by(write: &mut Write<'_>, token: Token) -> sqlx::Result<Vec<i64>> {
    let query = sqlx::query_scalar(
        "SELECT sequence FROM webhook_inbox_queue
         WHERE running AND token = $1 AND due_at > $2 ORDER BY sequence",
    );
    query.bind(&token.as_bytes()[..]).bind(write.now()).fetch_all(&mut **write).await
}

/// Reads the queue in order of due time, as many candidates in each round as there is room for.
/// Another round is needed only when some could not run because their object is busy. Those are
/// parked, so that no later lease reads them until the object is free.
async fn take_due(write: &mut Write<'_>, request: &LeaseRequest) -> sqlx::Result<Vec<i64>> {
    let sources = json_array(request.sources.iter().map(SourceName::as_str));
    let mut batch = Batch { request, sequences: Vec::new(), bytes: 0 };
    let mut place = (i64::MIN, i64::MIN);
    while batch.room() > 0 {
        let (room, taken_before) = (batch.room(), batch.sequences.len());
        let query = sqlx::query_as(CANDIDATES).bind(&sources).bind(write.now());
        let query = query.bind(place.0).bind(place.1).bind(integer(room));
        let candidates: Vec<Candidate> = query.fetch_all(&mut **write).await?;
        let Some(&(due_at, sequence, ..)) = candidates.last() else { break };
        place = (due_at, sequence);

        batch.add_runnable(&candidates);
        let taken = json_array(batch.sequences[taken_before..].iter().copied());
        start_attempts(write, &taken, request).await?;
        if candidates.iter().any(|(.., object, _)| object.is_some()) {
            let seen = json_array(candidates.iter().map(|&(_, sequence, ..)| sequence));
            order::hold_and_park(write, &taken, &seen).await?;
        }
        if candidates.len() < room {
            break;
        }
    }
    Ok(batch.sequences)
}

/// The events that one request has taken so far.
struct Batch<'a> {
    request: &'a LeaseRequest,
    sequences: Vec<i64>,
    bytes: usize,
}

impl Batch<'_> {
    fn room(&self) -> usize {
        let is_full = !self.sequences.is_empty() && self.bytes >= self.request.max_bytes;
        if is_full { 0 } else { self.request.limit - self.sequences.len() }
    }

    fn add_runnable(&mut self, candidates: &[Candidate]) {
        let mut objects_taken = HashSet::new();
        for (_, sequence, size, object, holder) in candidates {
            let can_run = match (object, holder) {
                (None, _) => true,
                (Some(_), Some(holder)) => holder == sequence,
                (Some(object), None) => objects_taken.insert(object),
            };
            if can_run && self.room() > 0 {
                self.sequences.push(*sequence);
                self.bytes = self.bytes.saturating_add(*size as usize);
            }
        }
    }
}

async fn start_attempts(
    write: &mut Write<'_>,
    sequences: &str,
    request: &LeaseRequest,
) -> sqlx::Result<()> {
    let statement = sqlx::query(START_ATTEMPTS)
        .bind(sequences)
        .bind(write.now())
        .bind(Failure::LEASE_EXPIRED)
        .bind(&request.token.as_bytes()[..])
        .bind(write.now() + micros(request.duration));
    statement.execute(&mut **write).await.map(drop)
}

/// Reads the leased events in the order given, and judges those that have a version.
async fn load(
    connection: &mut SqliteConnection,
    sequences: &[i64],
    token: Token,
) -> sqlx::Result<Vec<LeasedEvent>> {
    // CROSS JOIN fixes the order of the loops, so the payloads come out in order with no sort.
    let query = sqlx::query(AssertSqlSafe(format!(
        "SELECT {ENTRY_COLUMNS}, q.attempts, q.attempts - q.attempts_before_replay AS step,
             e.body, e.object, e.version,
            -- An event that format 1 replayed has no row in `r`. If its last attempt before the
            -- replay failed it was dead, and otherwise it is taken to have been done.
            coalesce(r.state, CASE WHEN q.attempts_before_replay = 0 THEN NULL WHEN EXISTS (
                SELECT 1 FROM webhook_inbox_failures
                WHERE sequence = q.sequence AND attempt = q.attempts_before_replay
            ) THEN 'dead' ELSE 'done' END) AS replayed_from
         FROM json_each($1) wanted
         CROSS JOIN webhook_inbox_queue q ON q.sequence = wanted.value
         CROSS JOIN webhook_inbox_events e ON e.sequence = wanted.value
         LEFT JOIN webhook_inbox_replays r ON r.sequence = wanted.value"
    )));
    let rows =
        query.bind(json_array(sequences.iter().copied())).fetch_all(&mut *connection).await?;
    let entries = entries(connection, &rows).await?;
    let mut versioned = Vec::new();
    for (entry, row) in entries.iter().zip(&rows) {
        if let Some(version) =
            row.try_get::<Option<&[u8]>, _>("version")?.and_then(Version::from_stored)
        {
            let (envelope, object) = (&entry.envelope, key(row.try_get("object")?)?);
            versioned.push(Versioned { sequence: entry.sequence, envelope, object, version });
        }
    }
    let verdicts = marks::judge(connection, &versioned).await?;

    let mut leased = Vec::with_capacity(rows.len());
    for (entry, row) in entries.into_iter().zip(rows) {
        let verdict = verdicts.get(&entry.sequence).copied().unwrap_or(Verdict::Unordered);
        let replayed_from: Option<&str> = row.try_get("replayed_from")?;
        let payload: Vec<u8> = row.try_get("body")?;
        let event = Event::new(entry.envelope, payload.into(), entry.received_at)
            .with_attempt(entry.attempts, entry.failures)
            .with_verdict(verdict)
            .with_replayed_from(replayed_from.and_then(EventState::from_name));
        let mut event = LeasedEvent::new(Lease::new(entry.sequence, token), event);
        event.step = row.try_get("step")?;
        event.has_former_version =
            row.try_get::<Option<&[u8]>, _>("version")?.is_some_and(Version::is_of_format_1);
        leased.push(event);
    }
    Ok(leased)
}
