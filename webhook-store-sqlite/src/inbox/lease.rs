use std::collections::HashSet;

use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Row, SqliteConnection};
use webhook_core::store::{EventState, Lease, LeaseRequest, LeasedEvent, Token};
use webhook_core::time::{from_unix_micros, micros};
use webhook_core::{Event, Failure, Position, SourceName, Verdict, Version};

use super::marks::{self, Versioned};
use super::order;
use super::rows::{ENTRY_COLUMNS, entries, key};
use super::sources::Allowance;
use crate::parts::PART_ROWS;
use crate::sql::{integer, json_array};
use crate::writer::Write;

/// The next `$6` due events of the source `$1`, live or replayed as `$2` says, after the due time
/// `$4` and the sequence `$5`. Beside each is the event to run for it, if any. For a free object that
/// is its earliest unparked one, which may be in the other line. For a held object it is the holder
/// itself, whose lease has then expired.
const CANDIDATES: &str = "
    SELECT q.due_at, q.sequence, q.object IS NOT NULL, wanted.sequence, wanted.payload_size
    FROM webhook_inbox_queue q INDEXED BY webhook_inbox_queue_line
    LEFT JOIN webhook_inbox_objects o ON o.object = q.object
    LEFT JOIN webhook_inbox_queue wanted ON wanted.sequence = CASE
        WHEN q.object IS NULL OR o.holder = q.sequence THEN q.sequence
        WHEN o.holder IS NULL THEN (
            SELECT sequence FROM webhook_inbox_queue INDEXED BY webhook_inbox_queue_object
            WHERE object = q.object AND parked = FALSE ORDER BY due_at, sequence LIMIT 1) END
    WHERE q.source = $1 AND (q.attempts_before_replay <> 0) = $2 AND NOT q.parked
        AND q.due_at <= $3 AND (q.due_at, q.sequence) > ($4, $5)
    ORDER BY q.due_at, q.sequence LIMIT $6";

/// Leases the events `$1`. One that is due and still `running` has an expired lease, which is first
/// recorded as a failed attempt.
const START_ATTEMPTS: &str = "
    INSERT INTO webhook_inbox_failures (sequence, attempt, failed_at, error)
    SELECT sequence, attempts, $2, $3 FROM webhook_inbox_queue NOT INDEXED
    WHERE sequence IN (SELECT value FROM json_each($1)) AND running;

    UPDATE webhook_inbox_queue SET running = TRUE, token = $4, due_at = $5, attempts = attempts + 1
    WHERE sequence IN (SELECT value FROM json_each($1))";

type Candidate = (i64, i64, bool, Option<i64>, Option<u32>);

pub(super) async fn lease(
    write: &mut Write<'_>,
    request: &LeaseRequest,
) -> sqlx::Result<Vec<LeasedEvent>> {
    let &LeaseRequest { token, is_repeat, quotas: _, max_bytes: _, duration: _ } = request;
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

async fn take_due(write: &mut Write<'_>, request: &LeaseRequest) -> sqlx::Result<Vec<i64>> {
    let mut batch = Batch { request, sequences: Vec::new(), bytes: 0, parks_left: PART_ROWS };
    for quota in &request.quotas {
        let (allowance, before) = (Allowance::read(write, quota).await?, batch.sequences.len());
        for replays in [false, true] {
            let full_at = before.saturating_add(allowance.events);
            batch.take_line(write, &quota.source, replays, full_at).await?;
        }
        allowance.spend(write, batch.sequences.len() - before).await?;
    }
    Ok(batch.sequences)
}

/// The events that one request has taken so far.
struct Batch<'a> {
    request: &'a LeaseRequest,
    sequences: Vec<i64>,
    bytes: usize,
    parks_left: usize,
}

impl Batch<'_> {
    fn room(&self, full_at: usize) -> usize {
        let is_full = !self.sequences.is_empty() && self.bytes >= self.request.max_bytes;
        if is_full { 0 } else { full_at - self.sequences.len() }
    }

    /// Reads a line in order of due time, as many candidates in each round as there is room for.
    /// Another round is needed only when some could not run because their object is busy. Those are
    /// parked, so that no later lease reads them until the object is free.
    async fn take_line(
        &mut self,
        write: &mut Write<'_>,
        source: &SourceName,
        replays: bool,
        full_at: usize,
    ) -> sqlx::Result<()> {
        let mut place = (i64::MIN, i64::MIN);
        while let room @ 1.. = self.room(full_at) {
            let query = sqlx::query_as(CANDIDATES).bind(source.as_str()).bind(replays);
            let query = query.bind(write.now()).bind(place.0).bind(place.1).bind(integer(room));
            let candidates: Vec<Candidate> = query.fetch_all(&mut **write).await?;
            let Some(&(due_at, sequence, ..)) = candidates.last() else { break };
            place = (due_at, sequence);

            let (before, mut known) = (self.sequences.len(), HashSet::new());
            for (wanted, size) in candidates.iter().filter_map(|&(.., it, size)| it.zip(size)) {
                if self.room(full_at) > 0 && known.insert(wanted) {
                    self.sequences.push(wanted);
                    self.bytes = self.bytes.saturating_add(size as usize);
                }
            }
            let taken = json_array(self.sequences[before..].iter().copied());
            start_attempts(write, &taken, self.request).await?;
            if candidates.iter().any(|&(_, _, has_object, ..)| has_object) {
                let seen = json_array(candidates.iter().map(|&(_, sequence, ..)| sequence));
                self.parks_left -=
                    order::hold_and_park(write, &taken, &seen, self.parks_left).await?;
            }
            if candidates.len() < room || self.parks_left == 0 {
                break;
            }
        }
        Ok(())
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
        // A lease that ended now would leave its event due, for a later round to take again.
        .bind(write.now() + micros(request.duration).max(1));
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
        "SELECT {ENTRY_COLUMNS}, q.attempts, q.attempts - max(q.attempts_before_replay, 0) - coalesce(r.extra_attempts, 0) AS step,
           
             e.body, e.object, e.version, coalesce(r.replayed_at, e.received_at) AS waiting_since,
            -- An event that format 1 replayed has no state in `r`. If its last attempt before the
            -- replay failed it was dead, and otherwise it is taken to have been done.
            coalesce(r.replayed_from, CASE WHEN q.attempts_before_replay = 0 THEN NULL WHEN EXISTS (
                SELECT 1 FROM webhook_inbox_failures
                WHERE sequence = q.sequence AND attempt = q.attempts_before_replay
            ) THEN 'dead' ELSE 'done' END) AS replayed_from
         FROM json_each($1) wanted
         CROSS JOIN webhook_inbox_queue q ON q.sequence = wanted.value
         CROSS JOIN webhook_inbox_events e ON e.sequence = wanted.value
         LEFT JOIN webhook_inbox_reruns r ON r.sequence = wanted.value"
    )));
    let rows =
        query.bind(json_array(sequences.iter().copied())).fetch_all(&mut *connection).await?;
    let entries = entries(connection, &rows).await?;
    let positions = rows.iter().map(position).collect::<sqlx::Result<Vec<_>>>()?;
    let versioned =
        Vec::from_iter(entries.iter().zip(&positions).filter_map(|(entry, position)| {
            let (envelope, Position { object, version, .. }) = (&entry.envelope, (*position)?);
            Some(Versioned { sequence: entry.sequence, envelope, object, version: version? })
        }));
    let verdicts = marks::judge(connection, &versioned).await?;

    let mut leased = Vec::with_capacity(rows.len());
    for ((entry, row), position) in entries.into_iter().zip(rows).zip(positions) {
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
        event.position = position;
        event.waiting_since = from_unix_micros(row.try_get("waiting_since")?);
        leased.push(event);
    }
    Ok(leased)
}

fn position(row: &SqliteRow) -> sqlx::Result<Option<Position>> {
    let version = row.try_get::<Option<&[u8]>, _>("version")?.and_then(Version::from_stored);
    let object = row.try_get::<Option<&[u8]>, _>("object")?.map(key).transpose()?;
    Ok(object.map(|object| Position::new(object, version)))
}
