use std::time::Duration;

use webhook_core::store::{Fenced, Lease, Settlement, StoreError};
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
    let mut endings =
        column(settlements, |Settlement { lease, outcome }| (*lease, outcome.ending()));
    endings.sort_unstable_by_key(|(lease, _)| lease.sequence);
    let statement = |_| {
        with_leases(store.statement(SETTLE), &endings, |(lease, _)| lease)
            .bind(column(&endings, |(_, ending)| ending.state.as_str()))
            .bind(column(&endings, |(_, ending)| i32::from(ending.refund)))
            .bind(column(&endings, |(_, ending)| micros(ending.wait)))
            .bind(column(&endings, |(_, ending)| ending.error.map(str::as_bytes)))
    };
    let applied = store.shared.inbox.run(statement).await?;
    fenced(settlements.iter().map(|settlement| &settlement.lease), &applied)
}
