use std::collections::HashSet;

use sqlx::{FromRow, PgConnection};
use webhook_core::store::{Fenced, Settlement, StoreError};
use webhook_core::time::micros;

use super::accept_on;
use crate::PostgresStore;
use crate::wire::{column, fenced, with_leases};

pub(super) const EXTEND: &str =
    "SELECT applied_sequence, applied_token FROM {schema}.inbox_extend($1, $2, $3)";

const SETTLE: &str =
    "SELECT applied_sequence, applied_token FROM {schema}.inbox_settle($1, $2, $3, $4, $5, $6)";

pub(super) async fn settle(
    store: &PostgresStore,
    settlements: &[Settlement],
) -> Result<Vec<Fenced>, StoreError> {
    let mut endings = column(settlements, |Settlement { lease, outcome, follow_ups: _ }| {
        (*lease, outcome.ending())
    });
    endings.sort_unstable_by_key(|(lease, _)| lease.sequence);
    let statement = |_| {
        with_leases(store.statement(SETTLE), &endings, |(lease, _)| lease)
            .bind(column(&endings, |(_, ending)| ending.state.as_str()))
            .bind(column(&endings, |(_, ending)| i32::from(ending.refund)))
            .bind(column(&endings, |(_, ending)| micros(ending.wait)))
            .bind(column(&endings, |(_, ending)| ending.error.map(str::as_bytes)))
    };
    let pool = &store.shared.inbox;
    let applied = match settlements.iter().all(|settlement| settlement.follow_ups.is_empty()) {
        true => pool.run(statement).await?,
        false => {
            let leases = column(&endings, |(lease, _)| *lease);
            let work = async |transaction: &mut PgConnection| {
                // A renewal locks the leases and tells which still run, which settling does not.
                let renew = with_leases(store.statement(EXTEND), &leases, |it| it).bind(0_i64);
                let running = renew.fetch_all(&mut *transaction).await?;
                let running = running.iter().map(<(i64, [u8; 16])>::from_row);
                let running = running.collect::<sqlx::Result<HashSet<_>>>()?;
                let ended = settlements.iter().filter(|Settlement { lease, .. }| {
                    running.contains(&(lease.sequence, *lease.token.as_bytes()))
                });
                let follow_ups = Vec::from_iter(ended.flat_map(|it| &it.follow_ups).cloned());
                accept_on(store, transaction, &follow_ups).await?;
                statement(false).fetch_all(transaction).await
            };
            pool.in_transaction(work).await?
        }
    };
    fenced(settlements.iter().map(|settlement| &settlement.lease), &applied)
}
