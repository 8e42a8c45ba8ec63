//! A batch that leaves every endpoint's health as it is takes one round trip. Any other takes a
//! transaction, so that the core's rules decide the health and write the notice.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::SystemTime;

use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};
use webhook_core::store::{
    DeliveryEnding, DeliveryOutcome, DeliverySettlement, Fenced, Lease, StoreError, Token,
};
use webhook_core::time::micros;
use webhook_core::{Arrival, Endpoint, EndpointId, EventType, Health};

use super::endpoints::{SKIP_PART, SKIP_WAITING, endpoint, select_endpoint};
use crate::PostgresStore;
use crate::connection::Statement;
use crate::inbox::accept_on;
use crate::wire::{column, fenced, time, unix_micros, with_leases};

const SETTLE: &str = "SELECT applied_sequence, applied_token
    FROM {schema}.outbox_settle($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)";

const LOCK_HEALTH: &str = select_endpoint!(
    ", held_sequence, held_token, event_type, passes_as_test, moment FROM {schema}.outbox_lock_health($1, $2)"
);

const SAVE_HEALTH: &str = "SELECT FROM {schema}.outbox_save_health($1, $2, $3, $4, $5)";

type Ending<'a> = (Lease, DeliveryEnding<'a>);

pub(super) async fn settle(
    store: &PostgresStore,
    settlements: &[DeliverySettlement],
) -> Result<Vec<Fenced>, StoreError> {
    // The function skips what would wait for an endpoint that does not admit it.
    let mut sorted = Vec::from_iter(settlements);
    sorted.sort_unstable_by_key(|settlement| settlement.lease);
    let endings = Vec::from_iter(sorted.iter().map(|it| (it.lease, it.outcome.ending(true))));
    let applied = match settle_if_steady(store, &sorted, &endings).await? {
        Some(applied) => applied,
        None => settle_with_health(store, settlements, endings).await?,
    };
    fenced(settlements.iter().map(|settlement| &settlement.lease), &applied)
}

/// Settles in one round trip, if every endpoint has a health that its outcomes leave as it is.
async fn settle_if_steady(
    store: &PostgresStore,
    sorted: &[&DeliverySettlement],
    endings: &[Ending<'_>],
) -> Result<Option<Vec<PgRow>>, StoreError> {
    let health = |it: &&DeliverySettlement| match it.outcome {
        DeliveryOutcome::Attempted { .. } => it.steady_health,
        // The function compares only where there was an attempt.
        DeliveryOutcome::Postponed(_) | DeliveryOutcome::Skipped => Some(Health::default()),
    };
    let Some(steady) = sorted.iter().map(health).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let rows = store.shared.outbox.run(|_| statement(store, endings, Some(&steady))).await?;
    let is_refusal = |row: &PgRow| matches!(row.try_get::<Option<i64>, _>(0), Ok(None));
    Ok((!rows.first().is_some_and(is_refusal)).then_some(rows))
}

async fn settle_with_health(
    store: &PostgresStore,
    settlements: &[DeliverySettlement],
    endings: Vec<Ending<'_>>,
) -> Result<Vec<PgRow>, StoreError> {
    let work = async |transaction: &mut PgConnection| {
        write(store, transaction, settlements, endings).await
    };
    let (applied, has_notices) = store.shared.outbox.in_transaction(work).await?;
    if has_notices {
        store.shared.inbox_signal.raise();
    }
    Ok(applied)
}

/// Answers with the applied leases, and whether it filed a notice.
async fn write(
    store: &PostgresStore,
    transaction: &mut PgConnection,
    settlements: &[DeliverySettlement],
    mut endings: Vec<Ending<'_>>,
) -> sqlx::Result<(Vec<PgRow>, bool)> {
    let lock = with_leases(store.statement(LOCK_HEALTH), &endings, |(lease, _)| lease);
    let mut locked = Locked::read(&lock.fetch_all(&mut *transaction).await?)?;
    for settlement in settlements {
        if !locked.record(settlement)
            && let Ok(place) = endings.binary_search_by_key(&settlement.lease, |(lease, _)| *lease)
        {
            endings[place].1 = settlement.outcome.ending(false);
        }
    }

    let applied = statement(store, &endings, None).fetch_all(&mut *transaction).await?;
    locked.save_health(store).execute(&mut *transaction).await?;
    let Locked { disabled, notices, .. } = locked;
    for id in &disabled {
        // They share one part, so that no backlog holds up other endpoints. Leases skip the rest.
        let most = SKIP_PART / i32::try_from(disabled.len()).unwrap_or(SKIP_PART);
        store
            .statement(SKIP_WAITING)
            .bind(id.as_str())
            .bind(most)
            .execute(&mut *transaction)
            .await?;
    }
    if !notices.is_empty() {
        accept_on(store, transaction, &notices).await?;
    }
    Ok((applied, !notices.is_empty()))
}

/// The running leases of a batch, and their endpoints.
#[derive(Default)]
struct Locked {
    /// The flag is set for a test event and a resend, which a disabled endpoint admits.
    leases: HashMap<Lease, (EndpointId, EventType, bool, SystemTime)>,
    endpoints: BTreeMap<EndpointId, Endpoint>,
    /// The endpoints whose health has changed.
    changed: BTreeSet<EndpointId>,
    disabled: Vec<EndpointId>,
    notices: Vec<Arrival>,
}

impl Locked {
    fn read(rows: &[PgRow]) -> sqlx::Result<Self> {
        let mut locked = Self::default();
        for row in rows {
            let token = Token::new(row.try_get("held_token")?);
            let lease = Lease::new(row.try_get("held_sequence")?, token);
            let id = EndpointId::from_stored(row.try_get("id")?);
            if !locked.endpoints.contains_key(&id) {
                locked.endpoints.insert(id.clone(), endpoint(row)?);
            }
            let event_type = EventType::from_stored(row.try_get("event_type")?);
            locked.leases.insert(
                lease,
                (
                    id,
                    event_type,
                    row.try_get("passes_as_test")?,
                    time(row.try_get_unchecked("moment")?),
                ),
            );
        }
        Ok(locked)
    }

    /// Takes a settlement into its endpoint's health, and answers whether that still admits it.
    fn record(&mut self, settlement: &DeliverySettlement) -> bool {
        let Some((id, event_type, passes_as_test, now)) = self.leases.get(&settlement.lease) else {
            return false;
        };
        let Some(endpoint) = self.endpoints.get_mut(id) else { return false };
        let before = endpoint.health;
        self.notices.extend(settlement.apply_to(endpoint, event_type, *now));
        if before.is_enabled() && !endpoint.health.is_enabled() {
            self.disabled.push(id.clone());
        }
        if endpoint.health != before {
            self.changed.insert(id.clone());
        }
        *passes_as_test || endpoint.health.admits(event_type)
    }

    fn save_health(&self, store: &PostgresStore) -> Statement<'static> {
        let rows = Vec::from_iter(self.changed.iter().filter_map(|id| self.endpoints.get(id)));
        (store.statement(SAVE_HEALTH))
            .bind(column(&rows, |e| e.id.as_str()))
            .bind(column(&rows, |e| i64::from(e.health.consecutive_failures)))
            .bind(column(&rows, |e| e.health.failing_since.map(unix_micros)))
            .bind(column(&rows, |e| e.health.disabled.map(|disabled| unix_micros(disabled.at))))
            .bind(column(&rows, |e| e.health.disabled.map(|disabled| disabled.reason.as_str())))
    }
}

/// `steady` has one health for each ending, unless the caller has locked the endpoints.
fn statement(
    store: &PostgresStore,
    endings: &[Ending<'_>],
    steady: Option<&[Health]>,
) -> Statement<'static> {
    with_leases(store.statement(SETTLE), endings, |(lease, _)| lease)
        .bind(column(endings, |(_, e)| e.state.as_str()))
        .bind(column(endings, |(_, e)| micros(e.wait)))
        .bind(column(endings, |(_, e)| Some(unix_micros(e.attempt?.started_at))))
        .bind(column(endings, |(_, e)| Some(micros(e.attempt?.duration))))
        .bind(column(endings, |(_, e)| e.attempt?.status.map(i32::from)))
        .bind(column(endings, |(_, e)| e.attempt?.error.as_ref().map(String::as_bytes)))
        .bind(column(endings, |(_, e)| Some(&e.attempt?.response_body[..])))
        .bind(column(endings, |(_, e)| e.attempt?.details.to_stored()))
        .bind(steady.map(|all| column(all, |it| i64::from(it.consecutive_failures))))
        .bind(steady.map(|all| column(all, |it| it.failing_since.map(unix_micros))))
        .bind(steady.map(|all| column(all, |it| Some(unix_micros(it.disabled?.at)))))
}
