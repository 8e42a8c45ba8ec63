//! Keeps each endpoint's row in `webhook_outbox_lanes` in step with its queue.

use std::collections::{BTreeSet, HashMap};
use std::time::SystemTime;

use serde_json::{Value, json};
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqliteConnection};
use webhook_core::store::{Line, Opening, Standing, Turn};
use webhook_core::time::{from_unix_micros, to_unix_micros};
use webhook_core::{EndpointId, RateLimit};

use crate::sql::{for_rows, json_array};
use crate::writer::now;

/// Reads the lanes `$1`, but for the open ones if `$2` is set.
///
/// The three joins find the contenders of an ordered endpoint. Its head is the pinned delivery,
/// unless that has no token on its first step, and so has finished and been replayed since. Otherwise
/// it is the one that was published first. But a replay keeps its sequence, so if that one is a
/// replay, only the due times tell the order.
const READ: &str = "
    SELECT wanted.value AS id, e.tenant, e.failing_since, e.ordered, e.rate_limit,
        l.opens_at, l.is_open, l.is_behind, l.spent_until, l.head,
        (SELECT min(due_at) FROM webhook_outbox_queue WHERE endpoint_id = wanted.value) AS first_due,
        running.due_at AS running_due, running.sequence AS running,
        test.due_at AS test_due, test.sequence AS test,
        first.due_at AS first_in_line_due, first.sequence AS first_in_line
    FROM json_each($1) wanted
    LEFT JOIN webhook_outbox_lanes l ON l.endpoint_id = wanted.value
    LEFT JOIN webhook_endpoints e ON e.id = wanted.value
    LEFT JOIN webhook_outbox_queue running ON running.sequence = iif(e.ordered, (
        SELECT sequence FROM webhook_outbox_queue INDEXED BY webhook_outbox_queue_calls
        WHERE endpoint_id = e.id AND running ORDER BY due_at DESC LIMIT 1), NULL)
    LEFT JOIN webhook_outbox_queue test ON test.sequence = iif(e.ordered, (
        SELECT q.sequence FROM webhook_outbox_deliveries d INDEXED BY webhook_outbox_deliveries_tests
        CROSS JOIN webhook_outbox_queue q ON q.sequence = d.sequence
        WHERE d.endpoint_id = e.id AND event_type = 'webhook.test' AND state = 'pending'
        ORDER BY q.due_at, q.sequence LIMIT 1), NULL)
    LEFT JOIN webhook_outbox_queue first ON first.sequence = iif(e.ordered, coalesce(
        (SELECT sequence FROM webhook_outbox_queue
         WHERE sequence = l.head AND (token IS NOT NULL OR step > 1)),
        (SELECT iif(q.token IS NULL AND step = 1 AND due_at <> published_at, NULL, q.sequence)
         FROM webhook_outbox_deliveries d INDEXED BY webhook_outbox_deliveries_endpoint
         CROSS JOIN webhook_outbox_queue q ON q.sequence = d.sequence
         WHERE d.endpoint_id = e.id AND state = 'pending' AND event_type <> 'webhook.test'
         ORDER BY d.sequence LIMIT 1),
        (SELECT q.sequence FROM webhook_outbox_queue q INDEXED BY webhook_outbox_queue_due
         CROSS JOIN webhook_outbox_deliveries d ON d.sequence = q.sequence
         WHERE q.endpoint_id = e.id AND event_type <> 'webhook.test'
         ORDER BY q.due_at, q.sequence LIMIT 1)), NULL)
    WHERE NOT ($2 AND l.is_open IS TRUE)";

const SAVE: &str = "
    REPLACE INTO webhook_outbox_lanes (
        endpoint_id, tenant, opens_at, is_open, standing, is_behind, is_throttled, spent_until, head)
    SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5,
        value ->> 6, value ->> 7, value ->> 8
    FROM json_each($1)";

const REMOVE: &str =
    "DELETE FROM webhook_outbox_lanes WHERE endpoint_id IN (SELECT value FROM json_each($1))";

/// An endpoint's lane, and the state of its queue.
pub(super) struct Lane {
    id: EndpointId,
    /// `None` if the endpoint was deleted.
    tenant: Option<String>,
    is_failing: bool,
    pub(super) is_ordered: bool,
    rate_limit: Option<RateLimit>,
    open_since: Option<SystemTime>,
    is_behind: bool,
    spent_until: Option<SystemTime>,
    head: Option<i64>,
    first_due: Option<SystemTime>,
    /// The only delivery that it may get next, if it is ordered.
    pub(super) next_in_order: Option<Turn>,
}

/// What a lease has taken from one lane.
#[derive(Clone, Copy, Default)]
pub(super) struct Served {
    pub(super) calls: usize,
    /// The last of them that was no test event.
    pub(super) last: Option<i64>,
}

impl Lane {
    fn from_row(row: &SqliteRow, now: SystemTime) -> sqlx::Result<Self> {
        let number = |name: &str| row.try_get::<Option<i64>, _>(name);
        let time = |name: &str| number(name).map(|at| at.map(from_unix_micros));
        let flag = |name: &str| number(name).map(|it| it.is_some_and(|it| it != 0));
        let turn = |due, sequence| -> sqlx::Result<_> { Ok(time(due)?.zip(number(sequence)?)) };
        let (running, test) = (turn("running_due", "running")?, turn("test_due", "test")?);
        let first_in_line = turn("first_in_line_due", "first_in_line")?;
        let is_open = flag("is_open")?;
        Ok(Self {
            id: EndpointId::from_stored(row.try_get("id")?),
            tenant: row.try_get("tenant")?,
            is_failing: time("failing_since")?.is_some(),
            is_ordered: flag("ordered")?,
            rate_limit: number("rate_limit")?.and_then(|it| RateLimit::per_second(it).ok()),
            open_since: time("opens_at")?.filter(|_| is_open),
            is_behind: flag("is_behind")?,
            spent_until: time("spent_until")?,
            head: number("head")?,
            first_due: time("first_due")?,
            next_in_order: Line::next_in_order(running, test, first_in_line, now),
        })
    }

    /// How many calls its rate limit allows now.
    pub(super) fn allowance(&self, now: SystemTime) -> usize {
        self.rate_limit.map_or(usize::MAX, |rate| rate.allowance(self.spent_until, now))
    }

    /// Sends it to the back of its tenant's turns.
    fn note_served(&mut self, served: Served, now: SystemTime) {
        (self.is_behind, self.open_since) = (true, Some(now));
        if let Some(rate) = self.rate_limit {
            self.spent_until = Some(rate.spend(self.spent_until, now, served.calls));
        }
        self.head = served.last.filter(|_| self.is_ordered).or(self.head);
    }

    fn to_row(&self, now: SystemTime) -> Value {
        let Self { is_failing, is_ordered, rate_limit, spent_until, .. } = *self;
        let is_behind = self.is_behind && self.first_due.is_some_and(|due| due <= now);
        let next_due = if is_ordered { self.next_in_order.map(|it| it.0) } else { self.first_due };
        let opening = next_due.map(|next_due| {
            Line { next_due, is_behind, is_failing, is_ordered, rate_limit, spent_until }
                .opening(now)
        });
        let is_open = opening.is_some_and(|it| it.at <= now);
        let opens_at = self.open_since.filter(|_| is_open).or(opening.map(|it| it.at));
        json!([
            self.id.as_str(),
            self.tenant.as_deref().unwrap_or_default(),
            opens_at.map(to_unix_micros),
            is_open,
            opening.map_or(Standing::Fresh, |Opening { standing, .. }| standing) as u8,
            is_behind,
            opening.is_some_and(|it| it.is_throttled),
            spent_until.map(to_unix_micros),
            self.head,
        ])
    }
}

/// The lanes of these endpoints. The list is a JSON array.
pub(super) async fn read(
    connection: &mut SqliteConnection,
    ids: &str,
    only_closed: bool,
    now: SystemTime,
) -> sqlx::Result<HashMap<EndpointId, Lane>> {
    let rows = sqlx::query(READ).bind(ids).bind(only_closed).fetch_all(connection).await?;
    rows.iter().map(|row| Lane::from_row(row, now).map(|lane| (lane.id.clone(), lane))).collect()
}

/// Why lanes are reviewed.
pub(super) enum Cause<'a> {
    /// They have more deliveries, which changes nothing for one that is open.
    MoreWork,
    /// Their endpoints or their deliveries have changed, or their time has come.
    Change,
    /// A lease at this time has taken from them.
    Lease(&'a HashMap<EndpointId, Served>, SystemTime),
}

/// Works out afresh how these endpoints' lanes stand.
pub(super) async fn review(
    connection: &mut SqliteConnection,
    ids: BTreeSet<&str>,
    cause: Cause<'_>,
) -> sqlx::Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let (ids, now) = (json_array(ids), from_unix_micros(now()));
    let (mut saved, mut removed) = (Vec::new(), Vec::new());
    for (id, mut lane) in read(connection, &ids, matches!(cause, Cause::MoreWork), now).await? {
        if let Cause::Lease(served, at) = cause {
            lane.note_served(served.get(&id).copied().unwrap_or_default(), at);
        }
        match (&lane.tenant, lane.first_due) {
            (None, None) => removed.push(id.to_string()),
            _ => saved.push(lane.to_row(now)),
        }
    }
    for_rows(connection, SAVE, saved, 0).await?;
    for_rows(connection, REMOVE, removed, 0).await.map(drop)
}
