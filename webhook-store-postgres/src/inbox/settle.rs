use std::collections::HashSet;
use std::time::Duration;

use sqlx::FromRow;
use sqlx::postgres::PgRow;
use webhook_core::store::{EventState, Fenced, Lease, Outcome, Settlement, StoreError};
use webhook_core::time::micros;

use super::column;
use crate::PostgresStore;
use crate::error::failed_write;

const EXTEND: &str =
    "SELECT applied_sequence, applied_token FROM {schema}.inbox_extend($1, $2, $3)";

const SETTLE: &str =
    "SELECT applied_sequence, applied_token FROM {schema}.inbox_settle($1, $2, $3, $4, $5, $6)";

pub(super) async fn extend(
    store: &PostgresStore,
    leases: &[Lease],
    duration: Duration,
) -> Result<Vec<Fenced>, StoreError> {
    let mut sorted = leases.to_vec();
    sorted.sort_unstable_by_key(|lease| lease.sequence);
    let statement = |_| {
        (store.statement(EXTEND))
            .bind(column(&sorted, |lease| lease.sequence))
            .bind(column(&sorted, |lease| &lease.token.as_bytes()[..]))
            .bind(micros(duration))
    };
    answers(leases.iter(), &store.shared.inbox.run(statement).await?)
}

pub(super) async fn settle(
    store: &PostgresStore,
    settlements: &[Settlement],
) -> Result<Vec<Fenced>, StoreError> {
    let mut endings = column(settlements, Ending::of);
    endings.sort_unstable_by_key(|ending| ending.lease.sequence);
    let statement = |_| {
        (store.statement(SETTLE))
            .bind(column(&endings, |ending| ending.lease.sequence))
            .bind(column(&endings, |ending| &ending.lease.token.as_bytes()[..]))
            .bind(column(&endings, |ending| ending.state.as_str()))
            .bind(column(&endings, |ending| ending.attempts_given_back))
            .bind(column(&endings, |ending| micros(ending.wait)))
            .bind(column(&endings, |ending| ending.error.map(String::as_bytes)))
    };
    let applied = store.shared.inbox.run(statement).await?;
    answers(settlements.iter().map(|settlement| &settlement.lease), &applied)
}

/// What a settlement does to its event.
struct Ending<'a> {
    lease: Lease,
    state: EventState,
    attempts_given_back: i32,
    wait: Duration,
    error: Option<&'a String>,
}

impl<'a> Ending<'a> {
    fn of(settlement: &'a Settlement) -> Self {
        let (state, attempts_given_back, wait, error) = match &settlement.outcome {
            Outcome::Done => (EventState::Done, 0, Duration::ZERO, None),
            Outcome::Retry { wait, error } => (EventState::Pending, 0, *wait, Some(error)),
            Outcome::Dead { error } => (EventState::Dead, 0, Duration::ZERO, Some(error)),
            Outcome::Exhausted => (EventState::Dead, 1, Duration::ZERO, None),
            Outcome::Stale => (EventState::Stale, 1, Duration::ZERO, None),
            Outcome::Released => (EventState::Pending, 1, Duration::ZERO, None),
        };
        Self { lease: settlement.lease, state, attempts_given_back, wait, error }
    }
}

fn answers<'a>(
    leases: impl Iterator<Item = &'a Lease>,
    applied: &[PgRow],
) -> Result<Vec<Fenced>, StoreError> {
    let applied = applied.iter().map(<(i64, [u8; 16])>::from_row).collect::<sqlx::Result<_>>();
    let applied: HashSet<_> = applied.map_err(failed_write)?;
    let answer = |lease: &Lease| match applied.contains(&(lease.sequence, *lease.token.as_bytes()))
    {
        true => Fenced::Applied,
        false => Fenced::Lost,
    };
    Ok(leases.map(answer).collect())
}
