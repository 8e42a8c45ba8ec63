use std::collections::HashMap;

use serde_json::{Value, json};
use sqlx::SqliteConnection;
use webhook_core::store::{Ending, EventState, Fenced, Lease, Outcome, Settlement};
use webhook_core::time::micros;

use super::accept::insert_all;
use super::order;
use crate::sql::json_array;
use crate::writer::now;

const LAST_LEASES: &str = "
    SELECT q.sequence, q.token, q.running, q.object IS NOT NULL
    FROM json_each($1) wanted CROSS JOIN webhook_inbox_queue q ON q.sequence = wanted.value
    WHERE q.token IS NOT NULL
    UNION ALL
    SELECT o.sequence, o.token, FALSE, FALSE
    FROM json_each($1) wanted CROSS JOIN webhook_inbox_outcomes o ON o.sequence = wanted.value
    WHERE o.token IS NOT NULL";

const EXTEND: &str = "
    UPDATE webhook_inbox_queue SET due_at = $2 WHERE sequence IN (SELECT value FROM json_each($1))";

// Each of these three statements takes the present time and a JSON array of rows.

/// A row is the event's sequence number and the error.
const RECORD_FAILURES: &str = "
    INSERT INTO webhook_inbox_failures (sequence, attempt, failed_at, error)
    SELECT q.sequence, q.attempts, $1, value ->> 1
    FROM json_each($2) CROSS JOIN webhook_inbox_queue q ON q.sequence = value ->> 0";

/// A row is the event's sequence number, the attempts given back, and the wait.
const REQUEUE: &str = "
    UPDATE webhook_inbox_queue
    SET running = FALSE, attempts = attempts - (value ->> 1), due_at = $1 + (value ->> 2)
    FROM json_each($2) WHERE sequence = value ->> 0";

/// A row is the event's sequence number, the attempts given back, and the state.
const FINISH: &str = "
    INSERT INTO webhook_inbox_outcomes
        (sequence, source, state, attempts, token, finished_at, has_spare_payload)
    SELECT q.sequence, q.source, value ->> 2, q.attempts - (value ->> 1), q.token, $1,
        value ->> 2 <> 'dead'
    FROM json_each($2) CROSS JOIN webhook_inbox_queue q ON q.sequence = value ->> 0;

    DELETE FROM webhook_inbox_queue WHERE sequence IN (SELECT value ->> 0 FROM json_each($2))";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Running { has_object: bool },
    Settled,
    Lost,
}

impl Standing {
    fn is_running(self) -> bool {
        matches!(self, Self::Running { .. })
    }
}

pub(super) async fn extend(
    connection: &mut SqliteConnection,
    leases: &[Lease],
    until: i64,
) -> sqlx::Result<Vec<Fenced>> {
    let standings = standings(connection, leases).await?;
    let running = leases.iter().zip(&standings).filter(|(_, standing)| standing.is_running());
    let running = json_array(running.map(|(lease, _)| lease.sequence));
    sqlx::query(EXTEND).bind(running).bind(until).execute(connection).await?;
    Ok(standings.into_iter().map(|standing| Fenced::applied_if(standing.is_running())).collect())
}

pub(super) async fn settle(
    connection: &mut SqliteConnection,
    settlements: &[Settlement],
) -> sqlx::Result<Vec<Fenced>> {
    let standings = end_running(connection, settlements).await?;
    let ended = settlements.iter().zip(&standings).filter(|(_, standing)| standing.is_running());
    insert_all(connection, &Vec::from_iter(ended.flat_map(|(it, _)| &it.follow_ups)), now())
        .await?;
    Ok(standings
        .into_iter()
        .map(|standing| Fenced::applied_if(standing != Standing::Lost))
        .collect())
}

/// Settles the lease as done, and says whether it was still running.
pub(crate) async fn mark_done(
    connection: &mut SqliteConnection,
    lease: Lease,
) -> sqlx::Result<bool> {
    let standings = end_running(connection, &[Settlement::new(lease, Outcome::Done)]).await?;
    Ok(standings.into_iter().any(Standing::is_running))
}

async fn standings(
    connection: &mut SqliteConnection,
    leases: &[Lease],
) -> sqlx::Result<Vec<Standing>> {
    let query = sqlx::query_as(LAST_LEASES).bind(json_array(leases.iter().map(|l| l.sequence)));
    let rows: Vec<(i64, Vec<u8>, bool, bool)> = query.fetch_all(connection).await?;
    let mut last = HashMap::new();
    for &(sequence, ref token, is_running, has_object) in &rows {
        let standing =
            if is_running { Standing::Running { has_object } } else { Standing::Settled };
        last.insert((sequence, &token[..]), standing);
    }
    let standing = |lease: &Lease| {
        last.get(&(lease.sequence, &lease.token.as_bytes()[..])).copied().unwrap_or(Standing::Lost)
    };
    Ok(leases.iter().map(standing).collect())
}

/// Ends the leases that are running, and tells how each stood before.
async fn end_running(
    connection: &mut SqliteConnection,
    settlements: &[Settlement],
) -> sqlx::Result<Vec<Standing>> {
    let leases: Vec<Lease> = settlements.iter().map(|settlement| settlement.lease).collect();
    let standings = standings(connection, &leases).await?;
    let mut changes = Changes::default();
    for (settlement, standing) in settlements.iter().zip(&standings) {
        if let &Standing::Running { has_object } = standing {
            changes.add(settlement.lease.sequence, &settlement.outcome, has_object);
        }
    }
    changes.apply(connection).await?;
    Ok(standings)
}

/// The rows for each statement that settling needs.
#[derive(Default)]
struct Changes {
    holders: Vec<i64>,
    failed: Vec<Value>,
    requeued: Vec<Value>,
    finished: Vec<Value>,
}

impl Changes {
    fn add(&mut self, sequence: i64, outcome: &Outcome, has_object: bool) {
        if has_object {
            self.holders.push(sequence);
        }
        let Ending { state, refund, wait, error } = outcome.ending();
        self.failed.extend(error.map(|error| json!([sequence, error])));
        if state == EventState::Pending {
            self.requeued.push(json!([sequence, refund, micros(wait)]));
        } else {
            self.finished.push(json!([sequence, refund, state.as_str()]));
        }
    }

    async fn apply(self, connection: &mut SqliteConnection) -> sqlx::Result<()> {
        if !self.holders.is_empty() {
            order::free_and_unpark(connection, &json_array(self.holders)).await?;
        }
        let now = now();
        let steps =
            [(RECORD_FAILURES, self.failed), (REQUEUE, self.requeued), (FINISH, self.finished)];
        for (sql, rows) in steps {
            if !rows.is_empty() {
                sqlx::query(sql).bind(now).bind(json_array(rows)).execute(&mut *connection).await?;
            }
        }
        Ok(())
    }
}
