//! Finds the events that pass a filter. The way is chosen here, since SQLite has no statistics to
//! choose by, and a wrong choice would read every payload's page.

use sqlx::{AssertSqlSafe, QueryBuilder, Sqlite, SqliteConnection, SqlitePool};
use webhook_core::store::{EventState, InboxFilter};
use webhook_core::time::to_unix_micros;

use crate::parts::PART_ROWS;
use crate::sql::integer;

/// Up to this many events in a state are quicker to look up one by one than the list is to read.
const FEW: i64 = 30_000;

const LIST: &str = "webhook_inbox_events e INDEXED BY webhook_inbox_events_list";
const SOURCE_LIST: &str = "webhook_inbox_events e INDEXED BY webhook_inbox_events_source";

/// The index of ids is sorted within blocks, so a search visits each block that has events.
const BY_EVENT_ID: &str = "
    webhook_inbox_events e INDEXED BY webhook_inbox_events_id WHERE e.sequence / 1024 IN (
        WITH RECURSIVE blocks (block) AS (
            SELECT max(sequence) / 1024 FROM webhook_inbox_events
            UNION ALL
            SELECT (
                SELECT sequence / 1024 FROM webhook_inbox_events INDEXED BY webhook_inbox_events_id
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
enum Way {
    Key,
    EventId,
    /// Reads the list, and looks up the state of each match.
    List,
    /// Reads the events in the state, and looks each up in the list.
    State(EventState),
    /// Reads both side by side.
    ListAndState(EventState),
}

pub(super) struct Search<'a> {
    filter: &'a InboxFilter,
    way: Way,
}

impl<'a> Search<'a> {
    pub(super) async fn plan(
        connection: &mut SqliteConnection,
        filter: &'a InboxFilter,
    ) -> sqlx::Result<Self> {
        let names_a_kind = filter.tenants.one().is_some() || filter.event_type.is_some();
        let way = match filter.state {
            _ if filter.key.is_some() => Way::Key,
            _ if filter.event_id.is_some() => Way::EventId,
            None => Way::List,
            Some(state) if !names_a_kind && filter.since.is_none() => Way::State(state),
            Some(state) if !is_common(connection, state).await? => Way::State(state),
            Some(_) if names_a_kind => Way::List,
            Some(state) => Way::ListAndState(state),
        };
        Ok(Self { filter, way })
    }

    /// Adds a `SELECT` of the events' sequence numbers.
    pub(super) fn push(&self, query: &mut QueryBuilder<Sqlite>, span: Span, limit: u64) {
        let list = if self.filter.source.is_some() { SOURCE_LIST } else { LIST };
        let (sequence, from) = match self.way {
            Way::Key => ("e.sequence", "webhook_inbox_events e WHERE TRUE".to_owned()),
            Way::EventId => ("e.sequence", BY_EVENT_ID.to_owned()),
            Way::List | Way::ListAndState(_) => ("e.sequence", format!("{list} WHERE TRUE")),
            Way::State(state) => {
                let rows = rows_in(state);
                ("s.sequence", format!("{rows} CROSS JOIN {list} WHERE e.sequence = s.sequence"))
            }
        };
        query.push(format_args!("SELECT {sequence} FROM {from} AND "));
        span.push_bounds(query, sequence);
        push_conditions(query, self.filter);
        match (self.way, self.filter.state) {
            (Way::ListAndState(state), _) => {
                query.push(format_args!(
                    " INTERSECT SELECT sequence FROM {} WHERE ",
                    rows_in(state)
                ));
                span.push_bounds(query, "sequence");
            }
            (Way::Key | Way::EventId | Way::List, Some(state)) => {
                let rows = rows_in(state);
                query.push(format_args!(
                    " AND EXISTS (SELECT 1 FROM {rows} WHERE s.sequence = e.sequence)"
                ));
            }
            (Way::State(_), _) => {
                if let Some(source) = &self.filter.source {
                    query.push(" AND s.source = ").push_bind(source.as_str());
                }
            }
            (_, None) => {}
        }
        query.push(match span {
            Span::NewestBelow(_) => " ORDER BY 1 DESC LIMIT ",
            Span::OldestBetween(..) => " ORDER BY 1 LIMIT ",
        });
        query.push_bind(integer(limit));
    }
}

impl Span {
    fn push_bounds(self, query: &mut QueryBuilder<Sqlite>, column: &str) {
        let (Self::NewestBelow(below) | Self::OldestBetween(_, below)) = self;
        query.push(format_args!("{column} < ")).push_bind(below);
        if let Self::OldestBetween(above, _) = self {
            query.push(format_args!(" AND {column} > ")).push_bind(above);
        }
    }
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

async fn is_common(connection: &mut SqliteConnection, state: EventState) -> sqlx::Result<bool> {
    let sql = format!("SELECT count(*) = $1 FROM (SELECT 1 FROM {} LIMIT $1)", rows_in(state));
    sqlx::query_scalar(AssertSqlSafe(sql)).bind(FEW).fetch_one(connection).await
}

/// SQLite tests them in this order, so those that few events pass come first.
fn push_conditions(query: &mut QueryBuilder<Sqlite>, filter: &InboxFilter) {
    if let Some(key) = &filter.key {
        query.push(" AND e.key = ").push_bind(&key.as_bytes()[..]);
    }
    if let Some(id) = &filter.event_id {
        query.push(" AND e.event_id = ").push_bind(id.as_bytes());
    }
    if let Some(event_type) = &filter.event_type {
        query.push(" AND e.event_type = ").push_bind(event_type.as_bytes());
    }
    if let Some(source) = &filter.source {
        query.push(" AND e.source = ").push_bind(source.as_str());
    }
    if let Some(tenant) = filter.tenants.one() {
        query.push(" AND e.tenant = ").push_bind(tenant.as_str());
    }
    if let Some(since) = filter.since {
        query.push(" AND e.received_at >= ").push_bind(to_unix_micros(since));
    }
    if filter.state.is_none() {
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
