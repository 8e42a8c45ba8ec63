//! Which sources have due events, which are paused, and how much of their rate limits is spent.

use std::time::SystemTime;

use sqlx::SqliteConnection;
use webhook_core::SourceName;
use webhook_core::store::{Due, DueSource, MANY, Quota, SourceLine, SourceState, StoreError};
use webhook_core::time::{from_unix_micros, to_unix_micros};

use crate::SqliteStore;
use crate::sql::integer;
use crate::writer::{Write, now};

/// It jumps through the index from one source to the next, so neither a backlog nor an idle source
/// costs anything. Each source has two lines there, its live events and its replayed ones.
const DUE: &str = "
    WITH RECURSIVE pending (name) AS (
        SELECT ''
        UNION ALL
        SELECT (
            SELECT source FROM webhook_inbox_queue INDEXED BY webhook_inbox_queue_line
            WHERE NOT parked AND source > pending.name ORDER BY source LIMIT 1)
        FROM pending WHERE name IS NOT NULL
    ), lines (is_replay) AS (VALUES (0), (1))
    SELECT pending.name, state.allowed_at,
        (SELECT min((
            SELECT due_at FROM webhook_inbox_queue INDEXED BY webhook_inbox_queue_line
            WHERE NOT parked AND source = pending.name AND (attempts_before_replay <> 0) = is_replay
            ORDER BY due_at LIMIT 1)) FROM lines),
        (SELECT count(*) FROM (
            SELECT 1 FROM webhook_inbox_queue INDEXED BY webhook_inbox_queue_line
            WHERE NOT parked AND source = pending.name AND (attempts_before_replay <> 0) IN (0, 1)
                AND due_at <= $1 LIMIT $2))
    FROM pending LEFT JOIN webhook_inbox_sources state ON state.name = pending.name
    WHERE pending.name <> '' AND state.paused IS NOT TRUE AND NOT EXISTS (
        -- A route waits for its source, whose name stands before the dot.
        SELECT 1 FROM webhook_inbox_sources
        WHERE name = substr(pending.name, 1, instr(pending.name, '.') - 1) AND paused)";

const SET_PAUSED: &str = "
    INSERT INTO webhook_inbox_sources (name, paused) VALUES ($1, $2)
    ON CONFLICT (name) DO UPDATE SET paused = excluded.paused";

/// It jumps through two indexes from one source to the next. A source that has parked events also
/// has one that is not.
const STATES: &str = "
    WITH RECURSIVE with_pending (name) AS (
        SELECT ''
        UNION ALL
        SELECT (
            SELECT source FROM webhook_inbox_queue INDEXED BY webhook_inbox_queue_line
            WHERE NOT parked AND source > with_pending.name ORDER BY source LIMIT 1)
        FROM with_pending WHERE name IS NOT NULL
    ), with_dead (name) AS (
        SELECT ''
        UNION ALL
        SELECT (
            SELECT source FROM webhook_inbox_outcomes INDEXED BY webhook_inbox_outcomes_dead
            WHERE state = 'dead' AND source > with_dead.name ORDER BY source LIMIT 1)
        FROM with_dead WHERE name IS NOT NULL
    ), stopped AS MATERIALIZED (
        SELECT name FROM webhook_inbox_sources WHERE paused
    )
    SELECT name, name IN stopped,
        min($2, (
            SELECT count(*) FROM (
                SELECT 1 FROM webhook_inbox_queue INDEXED BY webhook_inbox_queue_parked
                WHERE parked AND source = name LIMIT $2)) + (
            SELECT count(*) FROM (
                SELECT 1 FROM webhook_inbox_queue INDEXED BY webhook_inbox_queue_line
                WHERE NOT parked AND source = name LIMIT $2))),
        (SELECT count(*) FROM (
            SELECT 1 FROM webhook_inbox_queue INDEXED BY webhook_inbox_queue_line
            WHERE NOT parked AND source = name AND (attempts_before_replay <> 0) IN (0, 1)
                AND due_at > $1 AND NOT running LIMIT $2)),
        (SELECT count(*) FROM (
            SELECT 1 FROM webhook_inbox_outcomes INDEXED BY webhook_inbox_outcomes_dead
            WHERE state = 'dead' AND source = name LIMIT $2))
    FROM (SELECT * FROM with_pending UNION SELECT * FROM with_dead UNION SELECT * FROM stopped)
    WHERE name <> '' ORDER BY name";

/// `$2` is the source of the route `$1`, or else the same name.
const STATE: &str = "
    SELECT coalesce(max(paused), FALSE), max(iif(name = $1, spent_until, NULL))
    FROM webhook_inbox_sources WHERE name IN ($1, $2)";

const SPEND: &str = "
    INSERT INTO webhook_inbox_sources (name, spent_until, allowed_at) VALUES ($1, $2, $3)
    ON CONFLICT (name) DO UPDATE
    SET spent_until = excluded.spent_until, allowed_at = excluded.allowed_at";

pub(super) async fn due(store: &SqliteStore) -> Result<Due<DueSource>, StoreError> {
    let now = now();
    let query = sqlx::query_as(DUE).bind(now).bind(integer(MANY));
    let rows: Vec<(String, Option<i64>, i64, u8)> =
        store.read(query.fetch_all(&store.shared.quick_reader)).await?;
    let lines = rows.into_iter().map(|(name, allowed_at, next_due, due)| SourceLine {
        source: DueSource { name: SourceName::from_stored(&name), due: due.into() },
        next_due: from_unix_micros(next_due),
        allowed_at: allowed_at.map(from_unix_micros),
    });
    Ok(Due::of_sources(lines, from_unix_micros(now)))
}

pub(super) async fn set_paused(
    store: &SqliteStore,
    source: &SourceName,
    is_paused: bool,
) -> Result<(), StoreError> {
    let statement = sqlx::query(SET_PAUSED).bind(source.as_str()).bind(is_paused);
    store.write(async |write| statement.execute(&mut **write).await.map(drop)).await
}

pub(super) async fn states(
    store: &SqliteStore,
    up_to: u64,
) -> Result<Vec<SourceState>, StoreError> {
    let query = sqlx::query_as(STATES).bind(now()).bind(integer(up_to));
    let state = |(name, is_paused, pending, retrying, dead): (String, _, _, _, _)| SourceState {
        name: SourceName::from_stored(&name),
        is_paused,
        pending,
        retrying,
        dead,
    };
    Ok(store.read(query.fetch_all(&store.shared.readers)).await?.into_iter().map(state).collect())
}

/// One source's part of a lease.
pub(super) struct Allowance<'a> {
    quota: &'a Quota,
    /// How many events it may give.
    pub(super) events: usize,
    spent_until: Option<SystemTime>,
    now: SystemTime,
}

impl<'a> Allowance<'a> {
    pub(super) async fn read(write: &mut Write<'_>, quota: &'a Quota) -> sqlx::Result<Self> {
        let query = sqlx::query_as::<_, (bool, Option<i64>)>(STATE).bind(quota.source.as_str());
        let query = query.bind(quota.source.without_route().to_string());
        let (is_paused, spent_until) = query.fetch_one(&mut **write).await?;
        let (spent_until, now) = (spent_until.map(from_unix_micros), from_unix_micros(write.now()));
        let allowed = quota.rate_limit.map_or(usize::MAX, |rate| rate.allowance(spent_until, now));
        let events = if is_paused { 0 } else { allowed.min(quota.limit) };
        Ok(Self { quota, events, spent_until, now })
    }

    pub(super) async fn spend(
        self,
        connection: &mut SqliteConnection,
        events: usize,
    ) -> sqlx::Result<()> {
        let Some(rate) = self.quota.rate_limit else { return Ok(()) };
        let spent_until = rate.spend(self.spent_until, self.now, events);
        let statement = (sqlx::query(SPEND).bind(self.quota.source.as_str()))
            .bind(to_unix_micros(spent_until))
            .bind(to_unix_micros(rate.opens_at(spent_until)));
        statement.execute(connection).await.map(drop)
    }
}
