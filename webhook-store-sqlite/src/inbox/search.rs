//! Finds the events that pass a filter. This module chooses the index itself, since SQLite has no
//! statistics to choose by, and a wrong choice would read the page of every payload.
//!
//! Most searches read the catalog, a narrow copy of the columns that lists filter by. Triggers fill
//! it 256 events at a time, so the newest events are read from the events table instead.

use std::time::SystemTime;

use sqlx::{AssertSqlSafe, QueryBuilder, Sqlite, SqliteConnection, SqlitePool};
use webhook_core::store::{EventState, InboxFilter};
use webhook_core::time::to_unix_micros;

use crate::parts::PART_ROWS;
use crate::sql::integer;
use crate::writer::now;

/// With several filters, the index of the one with the fewest matches is used. Matches are counted
/// only up to this, so that choosing stays cheap.
const MANY: i64 = 20_000;

/// How many sequences a search by time reaches past the sample that it found. An accept reads the
/// clock before it has the write lock, so events just before a sample can have later times than the
/// sample has.
const MARGIN: i64 = 1024;

const LAST_IN_CATALOG: &str = "(SELECT coalesce(max(sequence), 0) FROM webhook_inbox_catalog)";

/// Every 1,024th event, with its time. Times rise with sequences, so these are enough to turn a
/// time into a sequence.
const SAMPLES: &str =
    "webhook_inbox_catalog INDEXED BY webhook_inbox_catalog_samples WHERE sequence % 1024 = 0";

/// The index of event ids is sorted within blocks of 1,024 sequences, which keeps inserts on its
/// newest pages. So a search looks the id up in each block that has events.
const BY_EVENT_ID: &str = "
    webhook_inbox_catalog e INDEXED BY webhook_inbox_catalog_id WHERE e.sequence / 1024 IN (
        WITH RECURSIVE blocks (block) AS (
            SELECT max(sequence) / 1024 FROM webhook_inbox_catalog
            UNION ALL
            SELECT (
                SELECT sequence / 1024 FROM webhook_inbox_catalog INDEXED BY webhook_inbox_catalog_id
                WHERE sequence / 1024 < block ORDER BY sequence / 1024 DESC LIMIT 1)
            FROM blocks WHERE block IS NOT NULL)
        SELECT block FROM blocks)";

/// The sequence numbers to search, and from which end.
#[derive(Clone, Copy)]
pub(super) enum Span {
    NewestBelow(i64),
    OldestBetween(i64, i64),
}

#[derive(Clone, Copy)]
enum Way<'a> {
    Key,
    /// Reads the events that are not in the catalog yet. The ways below read the catalog.
    Newest,
    EventId,
    /// Reads it all, when there is nothing to filter by but time.
    All,
    /// Reads the events that have this value in a column with an index of its name.
    Column(&'static str, Value<'a>),
    /// Reads the events in the state, and looks each up in its source's index.
    State(EventState),
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Text(&'a str),
    Blob(&'a [u8]),
}

pub(super) struct Search<'a> {
    filter: &'a InboxFilter,
    way: Way<'a>,
    /// Every match has a higher sequence number than this.
    floor: i64,
    /// Every match has a lower one than this.
    ceiling: i64,
}

impl<'a> Search<'a> {
    pub(super) async fn plan(
        connection: &mut SqliteConnection,
        filter: &'a InboxFilter,
    ) -> sqlx::Result<Self> {
        let floor = match filter.since {
            Some(since) => last_sample_before(connection, since).await? - MARGIN,
            None => 0,
        };
        let ceiling = match filter.until {
            Some(until) => first_sample_after(connection, until).await?.saturating_add(MARGIN),
            None => i64::MAX,
        };
        let way = match &ways(filter)[..] {
            _ if filter.key.is_some() => Way::Key,
            _ if filter.event_id.is_some() => Way::EventId,
            [] => Way::All,
            [only] => *only,
            several => shortest(connection, several).await?,
        };
        Ok(Self { filter, way, floor, ceiling })
    }

    /// Adds a `SELECT` of the events' sequence numbers.
    pub(super) fn push(&self, query: &mut QueryBuilder<Sqlite>, span: Span, limit: u64) {
        if let Way::Key = self.way {
            return self.push_way(query, Way::Key, span, limit);
        }
        query.push("SELECT * FROM (");
        self.push_way(query, Way::Newest, span, limit);
        query.push(") UNION ALL SELECT * FROM (");
        self.push_way(query, self.way, span, limit);
        query.push(")");
        span.push_order(query, limit);
    }

    fn push_way(&self, query: &mut QueryBuilder<Sqlite>, way: Way<'_>, span: Span, limit: u64) {
        let (sequence, from) = match way {
            Way::Key => ("e.sequence", "webhook_inbox_events e WHERE TRUE".to_owned()),
            Way::Newest => {
                ("e.sequence", "webhook_inbox_events e NOT INDEXED WHERE TRUE".to_owned())
            }
            Way::EventId => ("e.sequence", BY_EVENT_ID.to_owned()),
            Way::All => ("e.sequence", "webhook_inbox_catalog e NOT INDEXED WHERE TRUE".to_owned()),
            Way::Column(column, _) => ("e.sequence", format!("{} WHERE TRUE", sorted_by(column))),
            Way::State(state) => {
                let (rows, events) = (rows_in(state), sorted_by("source"));
                // The `+` keeps SQLite from applying the bounds on `s.sequence` to `e.sequence` as
                // well. It would then scan that whole range for each row, instead of looking up one
                // entry.
                let join = "e.source = s.source AND e.sequence = +s.sequence";
                ("s.sequence", format!("{rows} CROSS JOIN {events} WHERE {join}"))
            }
        };
        let (above, below) = span.bounds(self.floor, self.ceiling);
        query
            .push(format_args!("SELECT {sequence} FROM {from} AND {sequence} < "))
            .push_bind(below);
        query.push(format_args!(" AND {sequence} > "));
        match way {
            // The two lower bounds are merged with `max`. Given both, SQLite would start its scan
            // at one of them, and that might be the lower.
            Way::Newest => {
                query.push(format_args!("max({LAST_IN_CATALOG}, ")).push_bind(above).push(")")
            }
            _ => query.push_bind(above),
        };
        push_conditions(query, self.filter);
        match (way, self.filter.state) {
            (Way::State(_), _) => {
                if let Some(source) = &self.filter.source {
                    query.push(" AND s.source = ").push_bind(source.as_str());
                }
            }
            (_, Some(state)) => {
                let rows = rows_in(state);
                query.push(format_args!(
                    " AND EXISTS (SELECT 1 FROM {rows} WHERE s.sequence = e.sequence)"
                ));
            }
            (_, None) => {}
        }
        span.push_order(query, limit);
    }
}

impl Span {
    fn bounds(self, floor: i64, ceiling: i64) -> (i64, i64) {
        match self {
            Self::NewestBelow(below) => (floor, below.min(ceiling)),
            Self::OldestBetween(above, below) => (above.max(floor), below.min(ceiling)),
        }
    }

    fn push_order(self, query: &mut QueryBuilder<Sqlite>, limit: u64) {
        query.push(match self {
            Self::NewestBelow(_) => " ORDER BY 1 DESC LIMIT ",
            Self::OldestBetween(..) => " ORDER BY 1 LIMIT ",
        });
        query.push_bind(integer(limit));
    }
}

/// The indexes that could serve the filter. Among equals the earlier is better: a column's index
/// holds the other columns too, and a state's holds the source.
fn ways(filter: &InboxFilter) -> Vec<Way<'_>> {
    let ways = [
        filter.event_type.as_ref().map(|it| Way::Column("event_type", Value::Blob(it.as_bytes()))),
        filter.tenants.one().map(|it| Way::Column("tenant", Value::Text(it.as_str()))),
        filter.state.map(Way::State),
        filter.source.as_ref().map(|it| Way::Column("source", Value::Text(it.as_str()))),
    ];
    ways.into_iter().flatten().collect()
}

async fn shortest<'a>(
    connection: &mut SqliteConnection,
    ways: &[Way<'a>],
) -> sqlx::Result<Way<'a>> {
    let (mut best, mut fewest) = (ways[0], MANY);
    for &way in ways {
        let mut query = QueryBuilder::new("SELECT count(*) FROM (SELECT 1 FROM ");
        match way {
            Way::State(state) => query.push(rows_in(state)),
            Way::Column(column, value) => {
                query.push(format_args!("{} WHERE e.{column} = ", sorted_by(column)));
                match value {
                    Value::Text(text) => query.push_bind(text),
                    Value::Blob(bytes) => query.push_bind(bytes),
                }
            }
            Way::Key | Way::Newest | Way::EventId | Way::All => continue,
        };
        query.push(" LIMIT ").push_bind(fewest).push(")");
        let count: i64 = query.build_query_scalar().fetch_one(&mut *connection).await?;
        if count < fewest {
            (best, fewest) = (way, count);
        }
    }
    Ok(best)
}

/// The sequence of the last sample before `time`. If the clock has stepped back, older samples can
/// follow newer ones. So it stops at the first sample from `time` or later, and no match behind
/// that is missed.
async fn last_sample_before(
    connection: &mut SqliteConnection,
    time: SystemTime,
) -> sqlx::Result<i64> {
    let sql = format!(
        "SELECT coalesce(max(sequence), 0) FROM {SAMPLES} AND sequence < coalesce(
            (SELECT sequence FROM {SAMPLES} AND received_at >= $1 ORDER BY sequence LIMIT 1), $2)"
    );
    let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(to_unix_micros(time)).bind(i64::MAX);
    query.fetch_one(connection).await
}

/// The sequence of the sample that follows the last one before `time`, if there is one.
async fn first_sample_after(
    connection: &mut SqliteConnection,
    time: SystemTime,
) -> sqlx::Result<i64> {
    let sql = format!(
        "SELECT coalesce(min(sequence), $2) FROM {SAMPLES} AND sequence > (
            SELECT coalesce(max(sequence), 0) FROM {SAMPLES} AND received_at < $1)"
    );
    let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(to_unix_micros(time)).bind(i64::MAX);
    query.fetch_one(connection).await
}

fn sorted_by(column: &str) -> String {
    format!("webhook_inbox_catalog e INDEXED BY webhook_inbox_catalog_{column}")
}

/// The sequence numbers and sources of the events in this state, as a table called `s`.
fn rows_in(state: EventState) -> String {
    match state {
        EventState::Pending => "webhook_inbox_queue s".to_owned(),
        _ => format!(
            "(SELECT sequence, source
              FROM webhook_inbox_outcomes INDEXED BY webhook_inbox_outcomes_state WHERE state = '{}') s",
            state.as_str()
        ),
    }
}

/// Adds the filter's conditions. SQLite tests them in the order written, so those that few events
/// pass come first.
fn push_conditions(query: &mut QueryBuilder<Sqlite>, filter: &InboxFilter) {
    let InboxFilter { tenants, key, source, event_id, event_type, state, since, until, settled_by } =
        filter;
    if let Some(key) = key {
        query.push(" AND e.key = ").push_bind(&key.as_bytes()[..]);
    }
    if let Some(id) = event_id {
        query.push(" AND e.event_id = ").push_bind(id.as_bytes());
    }
    if let Some(event_type) = event_type {
        query.push(" AND e.event_type = ").push_bind(event_type.as_bytes());
    }
    if let Some(source) = source {
        query.push(" AND e.source = ").push_bind(source.as_str());
    }
    if let Some(tenant) = tenants.one() {
        query.push(" AND e.tenant = ").push_bind(tenant.as_str());
    }
    if let Some(since) = *since {
        query.push(" AND e.received_at >= ").push_bind(to_unix_micros(since));
    }
    if let Some(until) = *until {
        query.push(" AND e.received_at < ").push_bind(to_unix_micros(until));
    }
    if let Some(time) = settled_by.map(to_unix_micros) {
        query.push(
            " AND coalesce((SELECT (state = 'dead' OR has_spare_payload) AND finished_at <= ",
        );
        query.push_bind(time).push(
            " FROM webhook_inbox_outcomes WHERE sequence = e.sequence), (
            SELECT NOT running AND NOT EXISTS (
                SELECT 1 FROM webhook_inbox_failures WHERE sequence = e.sequence AND failed_at > ",
        );
        query.push_bind(time).push(") AND due_at > ").push_bind(now());
        query.push(" FROM webhook_inbox_queue WHERE sequence = e.sequence))");
    }
    if state.is_none() {
        // An erased event has no tenant, and is in none of the states.
        query.push(" AND e.tenant IS NOT NULL");
    }
}

/// The next events that pass the filter, oldest first and strictly between the two numbers.
pub(super) async fn oldest_between(
    readers: &SqlitePool,
    filter: &InboxFilter,
    above: i64,
    below: i64,
) -> sqlx::Result<Vec<i64>> {
    let mut reader = readers.acquire().await?;
    let mut query = QueryBuilder::new("");
    let search = Search::plan(&mut reader, filter).await?;
    search.push(&mut query, Span::OldestBetween(above, below), PART_ROWS as u64);
    query.build_query_scalar().fetch_all(&mut *reader).await
}
