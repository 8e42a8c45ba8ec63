use std::time::Duration;

use webhook_core::store::{EventState, Fenced, Lease, Outcome, Settlement, StoreError};
use webhook_core::time::micros;

use crate::PostgresStore;
use crate::wire::{column, fenced, with_leases};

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
    let statement = |_| with_leases(store.statement(EXTEND), &sorted, |l| l).bind(micros(duration));
    fenced(leases.iter(), &store.shared.inbox.run(statement).await?)
}

pub(super) async fn settle(
    store: &PostgresStore,
    settlements: &[Settlement],
) -> Result<Vec<Fenced>, StoreError> {
    let mut endings = column(settlements, Ending::of);
    endings.sort_unstable_by_key(|ending| ending.lease.sequence);
    let statement = |_| {
        with_leases(store.statement(SETTLE), &endings, |ending| &ending.lease)
            .bind(column(&endings, |ending| ending.state.as_str()))
            .bind(column(&endings, |ending| ending.attempts_given_back))
            .bind(column(&endings, |ending| micros(ending.wait)))
            .bind(column(&endings, |ending| ending.error.map(String::as_bytes)))
    };
    let applied = store.shared.inbox.run(statement).await?;
    fenced(settlements.iter().map(|settlement| &settlement.lease), &applied)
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
