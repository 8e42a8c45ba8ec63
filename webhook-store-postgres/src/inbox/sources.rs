//! Which sources have due events, and which are paused.

use std::time::UNIX_EPOCH;

use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::SourceName;
use webhook_core::store::{Due, DueSource, MANY, SourceLine, SourceState, StoreError};

use crate::PostgresStore;
use crate::error::not_done;
use crate::wire::{bigint, count, optional_time, size, time};

const DUE: &str = "SELECT * FROM {schema}.inbox_list_sources($1, $2, $3)";

const SET_PAUSED: &str = "
    INSERT INTO {schema}.inbox_sources (name, paused) VALUES ($1, $2)
    ON CONFLICT (name) DO UPDATE SET paused = excluded.paused";

const STATES: &str = "SELECT * FROM {schema}.inbox_source_states($1)";

pub(super) async fn due(store: &PostgresStore) -> Result<Due<DueSource>, StoreError> {
    let floors = store.shared.floors.current(store).await?;
    let (busy, floors): (Vec<_>, Vec<i64>) =
        floors.iter().map(|(it, at)| (it.as_str(), at)).unzip();
    let list = |_| store.statement(DUE).bind(bigint(MANY)).bind(&busy).bind(&floors);
    let rows = store.shared.inbox.run(list).await?;
    read_due(&rows).map_err(not_done)
}

fn read_due(rows: &[PgRow]) -> sqlx::Result<Due<DueSource>> {
    let line = |row: &PgRow| {
        Ok(SourceLine {
            source: DueSource { name: name(row)?, due: size(row, "due")? },
            next_due: time(row.try_get_unchecked("next_due")?),
            allowed_at: optional_time(row, "allowed_at")?,
        })
    };
    let now = rows.first().map(|row| row.try_get_unchecked("now")).transpose()?;
    let lines: Vec<_> = rows.iter().map(line).collect::<sqlx::Result<_>>()?;
    Ok(Due::of_sources(lines, now.map_or(UNIX_EPOCH, time)))
}

pub(super) async fn set_paused(
    store: &PostgresStore,
    source: &SourceName,
    is_paused: bool,
) -> Result<(), StoreError> {
    let statement = |_| store.statement(SET_PAUSED).bind(source.as_str()).bind(is_paused);
    store.shared.general.run(statement).await.map(drop)
}

pub(super) async fn states(
    store: &PostgresStore,
    up_to: u64,
) -> Result<Vec<SourceState>, StoreError> {
    let rows = store.shared.general.run(|_| store.statement(STATES).bind(bigint(up_to))).await?;
    let state = |row: &PgRow| {
        Ok(SourceState {
            name: name(row)?,
            is_paused: row.try_get("is_paused")?,
            pending: count(row, "pending")?,
            retrying: count(row, "retrying")?,
            dead: count(row, "dead")?,
        })
    };
    rows.iter().map(state).collect::<sqlx::Result<_>>().map_err(not_done)
}

fn name(row: &PgRow) -> sqlx::Result<SourceName> {
    row.try_get("name").map(SourceName::from_stored)
}
