use std::collections::{HashMap, HashSet};

use sqlx::{QueryBuilder, Sqlite, SqliteConnection};
use webhook_core::store::{Accepted, Claim, StoreError};
use webhook_core::time::to_unix_micros;
use webhook_core::{Arrival, Proof, Text};

use crate::error::in_doubt;
use crate::sql::{ROWS_PER_STATEMENT, json_array};
use crate::writer::{Write, now};
use crate::{SqliteStore, dedup};

/// Those of the keys, in hex, that are events or done claims.
const KNOWN_KEYS: &str = "
    SELECT value FROM json_each($1)
    WHERE EXISTS (SELECT 1 FROM webhook_inbox_events WHERE key = unhex(value)) OR EXISTS (
        SELECT 1 FROM webhook_dedup_keys WHERE key = unhex(value) AND done AND ends_at > $2)";

pub(super) async fn accept(
    store: &SqliteStore,
    arrivals: &[Arrival],
) -> Result<Vec<Accepted>, StoreError> {
    let writer = &store.shared.writer;
    if (1..=ROWS_PER_STATEMENT).contains(&arrivals.len())
        && arrivals.iter().all(|arrival| arrival.former_key.is_none() && arrival.proof.is_none())
        && let Some(stored) = writer.try_alone(insert(arrivals, now()).build()).await?
    {
        if stored == arrivals.len() as u64 {
            return Ok(vec![Accepted::Stored; arrivals.len()]);
        }
        // This only reads, but it uses the writer's connection: slow searches can keep every reader
        // busy, and an accept must not wait for them.
        let reading = store.write(async |write| look_up_answers(write, arrivals).await);
        return reading.await.map_err(in_doubt);
    }
    let mut write = writer.begin().await?;
    let answers = accept_in(&mut write, arrivals).await;
    write.finish(answers).await
}

pub(crate) async fn accept_in(
    write: &mut Write<'_>,
    arrivals: &[Arrival],
) -> sqlx::Result<Vec<Accepted>> {
    let (now, new) = (write.now(), without_copies(write, arrivals).await?);
    let stored = insert_all(write, &new, now).await?;
    if stored == arrivals.len() as u64 {
        return Ok(vec![Accepted::Stored; arrivals.len()]);
    }
    look_up_answers(write, arrivals).await
}

/// Inserts the events whose keys are new, and answers how many.
pub(crate) async fn insert_all(
    connection: &mut SqliteConnection,
    arrivals: &[&Arrival],
    now: i64,
) -> sqlx::Result<u64> {
    let mut stored = 0;
    for chunk in arrivals.chunks(ROWS_PER_STATEMENT) {
        stored += insert(chunk.iter().copied(), now)
            .build()
            .execute(&mut *connection)
            .await?
            .rows_affected();
    }
    Ok(stored)
}

/// Leaves out the events whose former key is known, or whose proof is bound to another event.
async fn without_copies<'a>(
    write: &mut Write<'_>,
    arrivals: &'a [Arrival],
) -> sqlx::Result<Vec<&'a Arrival>> {
    let former_key = |arrival: &Arrival| Some(arrival.former_key.as_ref()?.key().to_string());
    let former_keys = Vec::from_iter(arrivals.iter().filter_map(former_key));
    let mut known = HashSet::<String>::new();
    if !former_keys.is_empty() {
        let query = sqlx::query_scalar(KNOWN_KEYS).bind(json_array(former_keys)).bind(write.now());
        known = query.fetch_all(&mut **write).await?.into_iter().collect();
    }

    let mut kept = Vec::with_capacity(arrivals.len());
    for arrival in arrivals {
        if let Some(Proof { key, lifetime }) = arrival.proof {
            let token = Some(Proof::token_of(arrival.envelope.key));
            if dedup::claim(write, key, token, lifetime).await? != Claim::Claimed {
                continue;
            }
        }
        if former_key(arrival).is_none_or(|key| !known.contains(&key)) {
            kept.push(arrival);
        }
    }
    Ok(kept)
}

async fn look_up_answers(
    connection: &mut SqliteConnection,
    arrivals: &[Arrival],
) -> sqlx::Result<Vec<Accepted>> {
    let mut storers = HashMap::<_, String>::new();
    for chunk in arrivals.chunks(ROWS_PER_STATEMENT) {
        storers.extend(storing_requests(connection, chunk).await?);
    }
    let answer = |arrival: &Arrival| match storers.get_mut(&arrival.envelope.key.as_bytes()[..]) {
        // A request can carry the same key twice, and only the first was stored. Blanking the id of
        // the storing request makes the second a duplicate.
        Some(storer) if storer == arrival.envelope.request_id.as_str() => {
            storer.clear();
            Accepted::Stored
        }
        Some(_) => Accepted::Duplicate,
        None => Accepted::passed_over(arrival),
    };
    Ok(arrivals.iter().map(answer).collect())
}

/// Inserts the events that are new. One trigger drops an event whose key is a done claim, and
/// another adds each inserted event to the queue.
fn insert<'a>(arrivals: impl IntoIterator<Item = &'a Arrival>, now: i64) -> QueryBuilder<Sqlite> {
    let mut statement = QueryBuilder::new(
        "INSERT INTO webhook_inbox_events (
            key, received_at, tenant, source, request_id, object, version, event_time,
            event_id, delivery_id, event_type, content_type, query, headers, body) ",
    );
    statement.push_values(arrivals, |mut row, Arrival { envelope: e, position, payload, .. }| {
        row.push_bind(&e.key.as_bytes()[..])
            .push_bind(now)
            .push_bind(e.tenant.as_str())
            .push_bind(e.source.as_str())
            .push_bind(e.request_id.as_str())
            .push_bind(position.as_ref().map(|at| &at.object.as_bytes()[..]))
            .push_bind(position.and_then(|at| at.version).map(|version| version.to_bytes()))
            .push_bind(e.event_time.map(to_unix_micros));
        for text in [&e.event_id, &e.delivery_id, &e.event_type, &e.content_type, &e.query] {
            row.push_bind(text.as_ref().map(Text::as_bytes));
        }
        row.push_bind(e.headers.as_bytes()).push_bind(&payload[..]);
    });
    statement.push(" ON CONFLICT (key) DO NOTHING");
    statement
}

/// Each key, with the id of the request that stored it.
async fn storing_requests(
    connection: &mut SqliteConnection,
    arrivals: &[Arrival],
) -> sqlx::Result<Vec<(Vec<u8>, String)>> {
    let mut query =
        QueryBuilder::new("SELECT key, request_id FROM webhook_inbox_events WHERE key IN (");
    query.push_values(arrivals, |mut row, arrival| {
        row.push_bind(&arrival.envelope.key.as_bytes()[..]);
    });
    query.push(")").build_query_as().fetch_all(connection).await
}
