use std::collections::BTreeMap;

use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::store::{EventState, Lease, LeaseRequest, LeasedEvent, StoreError, Token};
use webhook_core::time::micros;
use webhook_core::{Envelope, Event, Failure, Key, Mark, Position, Tenant, Verdict, Version};

use super::rows;
use crate::PostgresStore;
use crate::error::{failed_write, in_doubt};
use crate::wire::{bigint, column, rate, scalar, time};

const LEASE: &str = "SELECT {schema}.inbox_lease_events($1, $2, $3, $4, $5, $6, $7, $8, $9)";

const READ_LEASED: &str = "SELECT * FROM {schema}.inbox_read_leased($1, $2)";

const SAVE_MARKS: &str = "SELECT FROM {schema}.inbox_save_marks($1, $2, $3, $4, $5, $6, $7, $8)";

/// The marks that a lease has moved, by object, each with its tenant.
type Moved = BTreeMap<Key, (Mark, Tenant)>;

pub(super) async fn lease(
    store: &PostgresStore,
    request: &LeaseRequest,
) -> Result<Vec<LeasedEvent>, StoreError> {
    let LeaseRequest { token, quotas, max_bytes, duration, is_repeat } = request;
    let floors = store.shared.floors.current(store).await?;
    let statement = |is_retry: bool| {
        (store.statement(LEASE))
            .bind(token.as_bytes())
            .bind(column(quotas, |quota| quota.source.as_str()))
            .bind(column(quotas, |quota| bigint(quota.limit)))
            .bind(column(quotas, |quota| rate(quota.rate_limit)))
            .bind(column(quotas, |quota| floors.get(&quota.source).copied()))
            .bind(bigint(*max_bytes))
            .bind(micros(*duration))
            .bind(Failure::LEASE_EXPIRED.as_bytes())
            .bind(*is_repeat || is_retry)
    };
    let sequences: Vec<i64> = scalar(&store.shared.inbox.run(statement).await?)?;
    if sequences.is_empty() {
        return Ok(Vec::new());
    }
    let read = |_| store.statement(READ_LEASED).bind(token.as_bytes()).bind(&sequences);
    let rows = store.shared.inbox.run(read).await.map_err(in_doubt)?;

    let mut moved = BTreeMap::new();
    let leased = rows.into_iter().map(|row| leased_event(&row, *token, &mut moved));
    let leased = leased.collect::<sqlx::Result<Vec<_>>>().map_err(failed_write)?;
    store.shared.floors.note(&leased);
    // If saving the marks fails, no handler has seen the events yet. They still hold their objects,
    // so no other event can move the marks, and they get the same verdicts when they are leased
    // again.
    save_marks(store, *token, moved).await.map_err(in_doubt)?;
    Ok(leased)
}

fn leased_event(row: &PgRow, token: Token, moved: &mut Moved) -> sqlx::Result<LeasedEvent> {
    let entry = rows::entry(row)?;
    let version = row.try_get::<Option<&[u8]>, _>("version")?;
    let object = row.try_get::<Option<&[u8]>, _>("object")?.and_then(|it| Key::try_from(it).ok());
    let position =
        object.map(|object| Position::new(object, version.and_then(Version::from_stored)));
    let verdict = judge(&entry.envelope, position, row, moved)?;
    let payload: Vec<u8> = row.try_get("payload")?;
    let event = Event::new(entry.envelope, payload.into(), entry.received_at);
    let event = event.with_attempt(entry.attempts, entry.failures).with_verdict(verdict);
    let replayed_from = row.try_get::<Option<&str>, _>("replayed_from")?;
    let event = event.with_replayed_from(replayed_from.and_then(EventState::from_name));
    let mut leased = LeasedEvent::new(Lease::new(entry.sequence, token), event);
    leased.step = row.try_get::<i32, _>("step")?.unsigned_abs();
    leased.has_former_version = version.is_some_and(Version::is_of_format_1);
    leased.position = position;
    leased.waiting_since = time(row.try_get_unchecked("waiting_since")?);
    Ok(leased)
}

/// Judges a leased event. If its object's mark moves, adds the two to `moved`.
fn judge(
    event: &Envelope,
    position: Option<Position>,
    row: &PgRow,
    moved: &mut Moved,
) -> sqlx::Result<Verdict> {
    let Some(Position { object, version, .. }) = position else { return Ok(Verdict::Unordered) };
    let (verdict, mark) = Verdict::judge(event.key, version, &marks(row)?);
    if let Some(mark) = mark {
        moved.insert(object, (mark, event.tenant.clone()));
    }
    Ok(verdict)
}

fn marks(row: &PgRow) -> sqlx::Result<Vec<Mark>> {
    let Some(versions) = row.try_get::<Option<Vec<Vec<u8>>>, _>("mark_versions")? else {
        return Ok(Vec::new());
    };
    let events: Vec<Vec<u8>> = row.try_get("mark_events")?;
    let ties: Vec<bool> = row.try_get("mark_ties")?;
    let mark = |((version, event), tied): ((Vec<u8>, Vec<u8>), bool)| {
        Some(Mark::new(Version::from_stored(&version)?, Key::try_from(&event[..]).ok()?, tied))
    };
    Ok(versions.into_iter().zip(events).zip(ties).filter_map(mark).collect())
}

async fn save_marks(store: &PostgresStore, token: Token, marks: Moved) -> Result<(), StoreError> {
    if marks.is_empty() {
        return Ok(());
    }
    let marks = Vec::from_iter(marks);
    let statement = |_| {
        (store.statement(SAVE_MARKS))
            .bind(token.as_bytes())
            .bind(column(&marks, |(object, _)| &object.as_bytes()[..]))
            .bind(column(&marks, |(_, (mark, _))| mark.version.scope()))
            .bind(column(&marks, |(_, (mark, _))| i16::from(mark.version.kind())))
            .bind(column(&marks, |(_, (mark, _))| mark.version.to_bytes()))
            .bind(column(&marks, |(_, (mark, _))| &mark.event.as_bytes()[..]))
            .bind(column(&marks, |(_, (mark, _))| mark.tied))
            .bind(column(&marks, |(_, (_, tenant))| tenant.as_str()))
    };
    store.shared.inbox.run(statement).await.map(drop)
}
