use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde_json::{Value, json};
use sqlx::{QueryBuilder, SqliteConnection};
use webhook_core::store::{DeliveryEnding, DeliverySettlement, Fenced, Lease};
use webhook_core::time::{from_unix_micros, micros, to_unix_micros};
use webhook_core::{Arrival, Attempt, DeliveryState, Endpoint, EndpointId, EventType, Health};

use super::endpoint_rows::{self, admits};
use super::lanes::{self, Cause};
use super::skip;
use crate::inbox;
use crate::parts::PART_ROWS;
use crate::sql::{ROWS_PER_STATEMENT, for_rows, json_array};
use crate::writer::Write;

const LAST_LEASES: &str = "
    SELECT d.sequence, coalesce(q.token, d.token), q.running, d.endpoint_id, d.event_type,
           m.hurried_by NOT NULL, m.resend_of,
           (SELECT event_type FROM webhook_outbox_deliveries WHERE sequence = m.resend_of)
    FROM json_each($1) wanted
    CROSS JOIN webhook_outbox_deliveries d ON d.sequence = wanted.value
    LEFT JOIN webhook_outbox_queue q ON q.sequence = d.sequence
    LEFT JOIN webhook_outbox_manual m ON m.sequence = d.sequence
    WHERE coalesce(q.token, d.token) IS NOT NULL";

const EXTEND: &str = "
    UPDATE webhook_outbox_queue SET due_at = $2 WHERE sequence IN (SELECT value FROM json_each($1))";

/// A row is the sequence, the steps taken and the wait.
const REQUEUE: &str = "
    UPDATE webhook_outbox_queue
    SET running = FALSE, step = step + (value ->> 1), due_at = $2 + (value ->> 2)
    FROM json_each($1) WHERE sequence = value ->> 0";

/// A row is the sequence and the state.
const FINISH: &str = "
    UPDATE webhook_outbox_deliveries AS d
    SET state = value ->> 1, changed_at = $2,
        token = (SELECT token FROM webhook_outbox_queue WHERE sequence = d.sequence)
    FROM json_each($1) WHERE d.sequence = value ->> 0";

const END_HURRY: &str =
    "DELETE FROM webhook_outbox_manual WHERE sequence IN (SELECT value FROM json_each($1))";

/// Ends the deliveries whose resends have succeeded, but for those that are running.
const MARK_DELIVERED: &str = "
    UPDATE webhook_outbox_deliveries AS d
    SET state = 'delivered', changed_at = $2,
        token = coalesce((SELECT token FROM webhook_outbox_queue WHERE sequence = d.sequence), token)
    WHERE sequence IN (SELECT value FROM json_each($1))
        AND (SELECT running FROM webhook_outbox_queue WHERE sequence = d.sequence) IS NOT TRUE";

/// A row is the attempt's id and its details.
const KEEP_DETAILS: &str = "
    INSERT INTO webhook_outbox_attempt_details SELECT value ->> 0, value ->> 1 FROM json_each($1)";

/// A delivery whose last lease is the one that was asked about.
struct Held {
    phase: Phase,
    endpoint: EndpointId,
    event_type: EventType,
    is_hurried: bool,
    /// The delivery that it resends, and that one's type.
    resends: Option<(i64, EventType)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    Waiting,
    Finished,
}

pub(super) struct Settled {
    pub(super) answers: Vec<Fenced>,
    pub(super) has_notices: bool,
}

pub(super) async fn extend(
    write: &mut Write<'_>,
    leases: &[Lease],
    duration: Duration,
) -> sqlx::Result<Vec<Fenced>> {
    let held = held(write, leases).await?;
    let is_running = |held: &Option<Held>| held.as_ref().is_some_and(|h| h.phase == Phase::Running);
    let running = leases.iter().zip(&held).filter(|(_, held)| is_running(held));
    let running = running.map(|(lease, _)| lease.sequence).collect();
    let until = write.now() + micros(duration);
    for_rows(write, EXTEND, running, until).await?;
    lanes::review(write, endpoints_of(&held), Cause::Change).await?;
    Ok(held.iter().map(is_running).map(Fenced::applied_if).collect())
}

pub(super) async fn settle(
    write: &mut Write<'_>,
    settlements: &[DeliverySettlement],
) -> sqlx::Result<Settled> {
    let leases: Vec<Lease> = settlements.iter().map(|settlement| settlement.lease).collect();
    let held = held(write, &leases).await?;
    let mut endpoints = endpoint_rows::by_ids(write, json_array(endpoints_of(&held))).await?;
    let mut changes = Changes { now: write.now(), ..Changes::default() };
    let mut answers = Vec::with_capacity(settlements.len());
    for (settlement, held) in settlements.iter().zip(&held) {
        answers.push(held.as_ref().map_or(Fenced::Lost, |held| {
            changes.add(settlement, held, endpoints.get_mut(&held.endpoint))
        }));
    }
    let has_notices = !changes.notices.is_empty();
    changes.apply(write).await?;
    lanes::review(write, endpoints_of(&held), Cause::Change).await?;
    Ok(Settled { answers, has_notices })
}

fn endpoints_of(held: &[Option<Held>]) -> BTreeSet<&str> {
    held.iter().flatten().map(|held| held.endpoint.as_str()).collect()
}

async fn held(
    connection: &mut SqliteConnection,
    leases: &[Lease],
) -> sqlx::Result<Vec<Option<Held>>> {
    type LastLease =
        (i64, Vec<u8>, Option<bool>, String, String, bool, Option<i64>, Option<String>);
    let query = sqlx::query_as(LAST_LEASES).bind(json_array(leases.iter().map(|l| l.sequence)));
    let rows: Vec<LastLease> = query.fetch_all(connection).await?;
    let last: HashMap<_, _> = rows.iter().map(|row| ((row.0, &row.1[..]), row)).collect();
    let find = |lease: &Lease| {
        let (.., is_running, endpoint, event_type, is_hurried, original, true_type) =
            last.get(&(lease.sequence, &lease.token.as_bytes()[..]))?;
        Some(Held {
            phase: match is_running {
                Some(true) => Phase::Running,
                Some(false) => Phase::Waiting,
                None => Phase::Finished,
            },
            endpoint: EndpointId::from_stored(endpoint),
            event_type: EventType::from_stored(event_type),
            is_hurried: *is_hurried,
            resends: original.zip(true_type.as_deref().map(EventType::from_stored)),
        })
    };
    Ok(leases.iter().map(find).collect())
}

/// The rows for each statement that settling needs.
#[derive(Default)]
struct Changes<'a> {
    now: i64,
    attempts: Vec<(i64, &'a Attempt)>,
    requeued: Vec<Value>,
    finished: Vec<Value>,
    no_longer_hurried: Vec<i64>,
    resent: Vec<i64>,
    healths: HashMap<EndpointId, Health>,
    notices: Vec<Arrival>,
    disabled: Vec<EndpointId>,
}

impl<'a> Changes<'a> {
    fn add(
        &mut self,
        settlement: &'a DeliverySettlement,
        held: &Held,
        endpoint: Option<&mut Endpoint>,
    ) -> Fenced {
        let is_admitted = admits(endpoint.as_deref(), &held.event_type);
        match held.phase {
            Phase::Running => {}
            // Skipping goes in parts, so a waiting delivery that is no longer admitted may not have
            // been reached yet. Its lease is lost all the same.
            Phase::Waiting => return Fenced::applied_if(is_admitted),
            Phase::Finished => return Fenced::Applied,
        }
        let sequence = settlement.lease.sequence;
        let DeliveryEnding { state, wait, attempt } = settlement.outcome.ending(is_admitted);
        let (original, event_type) = match &held.resends {
            Some((original, true_type)) => (*original, true_type),
            None => (sequence, &held.event_type),
        };
        self.attempts.extend(attempt.map(|attempt| (original, attempt)));
        if original != sequence && state == DeliveryState::Delivered {
            self.resent.push(original);
        }
        if attempt.is_some() && held.is_hurried {
            self.no_longer_hurried.push(sequence);
        }
        if state == DeliveryState::Pending {
            let steps = u8::from(attempt.is_some() && !held.is_hurried);
            self.requeued.push(json!([sequence, steps, micros(wait)]));
        } else {
            self.finished.push(json!([sequence, state.as_str()]));
        }
        if let Some(endpoint) = endpoint {
            let (before, now) = (endpoint.health, from_unix_micros(self.now));
            self.notices.extend(settlement.apply_to(endpoint, event_type, now));
            if before.is_enabled() && !endpoint.health.is_enabled() {
                self.disabled.push(endpoint.id.clone());
            }
            if endpoint.health != before {
                self.healths.insert(endpoint.id.clone(), endpoint.health);
            }
        }
        Fenced::Applied
    }

    async fn apply(self, write: &mut Write<'_>) -> sqlx::Result<()> {
        for chunk in self.attempts.chunks(ROWS_PER_STATEMENT) {
            keep_attempts(write, chunk).await?;
        }
        for_rows(write, REQUEUE, self.requeued, self.now).await?;
        for_rows(write, FINISH, self.finished, self.now).await?;
        for_rows(write, END_HURRY, self.no_longer_hurried, self.now).await?;
        for_rows(write, MARK_DELIVERED, self.resent, self.now).await?;
        endpoint_rows::save_health(write, &Vec::from_iter(self.healths)).await?;
        inbox::accept_in(write, &self.notices).await?;
        for endpoint in &self.disabled {
            // They share one part, so that no backlog holds up other endpoints. Leases skip the rest.
            skip::part(write, endpoint, PART_ROWS / self.disabled.len()).await?;
        }
        Ok(())
    }
}

async fn keep_attempts(
    connection: &mut SqliteConnection,
    attempts: &[(i64, &Attempt)],
) -> sqlx::Result<()> {
    let mut statement = QueryBuilder::new(
        "INSERT INTO webhook_outbox_attempts
            (delivery, started_at, duration_micros, status, error, response_body) ",
    );
    statement.push_values(attempts, |mut row, (delivery, attempt)| {
        row.push_bind(delivery)
            .push_bind(to_unix_micros(attempt.started_at))
            .push_bind(micros(attempt.duration))
            .push_bind(attempt.status)
            .push_bind(attempt.error.as_deref())
            .push_bind(&attempt.response_body[..]);
    });
    // The rows of one statement get consecutive ids.
    let last = statement.build().execute(&mut *connection).await?.last_insert_rowid();
    let details = attempts.iter().rev().zip(0..).filter_map(|((_, attempt), back)| {
        Some(json!([last - back, attempt.details.to_stored()?]))
    });
    for_rows(connection, KEEP_DETAILS, details.collect(), 0).await.map(drop)
}
