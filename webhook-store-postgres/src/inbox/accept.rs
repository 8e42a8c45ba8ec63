use std::collections::HashMap;

use sqlx::{FromRow, PgConnection};
use webhook_core::store::{Accepted, StoreError};
use webhook_core::time::{micros, to_unix_micros};
use webhook_core::{Arrival, Envelope, Text};

use crate::PostgresStore;
use crate::connection::Statement;
use crate::error::failed_write;
use crate::wire::{column, scalar};

const ACCEPT: &str = "SELECT stored_key, stored_by FROM {schema}.inbox_accept(
    $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)";

const ACCEPT_ONE: &str = "SELECT {schema}.inbox_accept_one(
    $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)";

pub(super) async fn accept(
    store: &PostgresStore,
    arrivals: &[Arrival],
) -> Result<Vec<Accepted>, StoreError> {
    if let [only] = arrivals {
        return Ok(vec![accept_one(store, only).await?]);
    }
    let sorted = by_key(arrivals);
    let rows = store.shared.inbox.run(|_| bind(store.statement(ACCEPT), &sorted)).await?;
    if rows.is_empty() {
        return Ok(vec![Accepted::Stored; arrivals.len()]);
    }

    let storers = rows.iter().map(<(&[u8], Option<&str>)>::from_row).collect::<sqlx::Result<_>>();
    let mut storers: HashMap<_, _> = storers.map_err(failed_write)?;
    let answer = |arrival: &Arrival| match storers.get_mut(&arrival.envelope.key.as_bytes()[..]) {
        // A request can carry the same key twice, and only the first was stored. Blanking the id of
        // the storing request makes the second a duplicate.
        Some(Some(storer)) if *storer == arrival.envelope.request_id.as_str() => {
            *storer = "";
            Accepted::Stored
        }
        Some(Some(_)) => Accepted::Duplicate,
        Some(None) | None => Accepted::passed_over(arrival),
    };
    Ok(arrivals.iter().map(answer).collect())
}

async fn accept_one(store: &PostgresStore, arrival: &Arrival) -> Result<Accepted, StoreError> {
    let Arrival { envelope: e, position, payload, former_key, proof, .. } = arrival;
    let statement = |_| {
        let statement = (store.statement(ACCEPT_ONE))
            .bind(e.key.as_bytes())
            .bind(e.tenant.as_str())
            .bind(e.source.as_str())
            .bind(e.request_id.as_str())
            .bind(position.as_ref().map(|at| at.object.as_bytes()))
            .bind(position.and_then(|at| at.version).map(|version| version.to_bytes()))
            .bind(e.event_time.map(to_unix_micros));
        [&e.event_id, &e.delivery_id, &e.event_type, &e.content_type, &e.query]
            .into_iter()
            .fold(statement, |statement, text| statement.bind(text.as_ref().map(Text::as_bytes)))
            .bind(e.headers.as_bytes())
            .bind(&payload[..])
            .bind(former_key.as_ref().map(|former| *former.key().as_bytes()))
            .bind(proof.map(|proof| *proof.key.as_bytes()))
            .bind(proof.map(|proof| micros(proof.lifetime)))
    };
    let rows = store.shared.inbox.run(statement).await?;
    Ok(match scalar::<Option<&str>>(&rows)? {
        Some(storer) if storer == e.request_id.as_str() => Accepted::Stored,
        Some(_) => Accepted::Duplicate,
        None => Accepted::passed_over(arrival),
    })
}

/// Stores events inside one of the store's own transactions.
pub(crate) async fn accept_on(
    store: &PostgresStore,
    transaction: &mut PgConnection,
    arrivals: &[Arrival],
) -> sqlx::Result<()> {
    bind(store.statement(ACCEPT), &by_key(arrivals)).execute(transaction).await.map(drop)
}

/// The sort is stable, so the first of equal keys is the one that is stored.
fn by_key(arrivals: &[Arrival]) -> Vec<(i32, &Arrival)> {
    let mut sorted: Vec<(i32, &Arrival)> = (1..).zip(arrivals).collect();
    sorted.sort_by_key(|(_, arrival)| arrival.envelope.key);
    sorted
}

fn bind<'q>(statement: Statement<'q>, rows: &[(i32, &Arrival)]) -> Statement<'q> {
    let texts = |text: fn(&Envelope) -> &Option<Text>| {
        column(rows, |(_, a)| text(&a.envelope).as_ref().map(Text::as_bytes))
    };
    let has_more_keys = |(_, a): &(i32, &Arrival)| a.former_key.is_some() || a.proof.is_some();
    let with_more_keys = if rows.iter().any(has_more_keys) { rows } else { &[] };
    statement
        .bind(column(rows, |(place, _)| *place))
        .bind(column(rows, |(_, a)| &a.envelope.key.as_bytes()[..]))
        .bind(column(rows, |(_, a)| a.envelope.tenant.as_str()))
        .bind(column(rows, |(_, a)| a.envelope.source.as_str()))
        .bind(column(rows, |(_, a)| a.envelope.request_id.as_str()))
        .bind(column(rows, |(_, a)| a.position.as_ref().map(|at| &at.object.as_bytes()[..])))
        .bind(column(rows, |(_, a)| Some(a.position?.version?.to_bytes())))
        .bind(column(rows, |(_, a)| a.envelope.event_time.map(to_unix_micros)))
        .bind(texts(|e| &e.event_id))
        .bind(texts(|e| &e.delivery_id))
        .bind(texts(|e| &e.event_type))
        .bind(texts(|e| &e.content_type))
        .bind(texts(|e| &e.query))
        .bind(column(rows, |(_, a)| a.envelope.headers.as_bytes()))
        .bind(column(rows, |(_, a)| &a.payload[..]))
        .bind(column(with_more_keys, |(_, a)| Some(*a.former_key.as_ref()?.key().as_bytes())))
        .bind(column(with_more_keys, |(_, a)| Some(*a.proof?.key.as_bytes())))
        .bind(column(with_more_keys, |(_, a)| Some(micros(a.proof?.lifetime))))
}

pub(crate) async fn accept_in(
    store: &PostgresStore,
    connection: &mut PgConnection,
    arrivals: &[Arrival],
) -> Result<(), StoreError> {
    let statement = bind(store.statement(ACCEPT), &by_key(arrivals));
    store.shared.general.run_on(connection, statement).await.map(drop)
}
