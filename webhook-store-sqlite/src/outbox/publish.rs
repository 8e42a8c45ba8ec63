use std::collections::{BTreeSet, HashMap};

use serde_json::json;
use sqlx::{QueryBuilder, SqliteConnection};
use webhook_core::store::{Accepted, IdTaken, Publication};
use webhook_core::{DeliveryState, Key};

use super::endpoint_rows;
use super::lanes::{self, Cause};
use crate::error::id_taken;
use crate::sql::{ROWS_PER_STATEMENT, for_rows, json_array};
use crate::writer::now;

/// A row is the event's sequence number, tenant and type, its count of pending deliveries, a list of
/// endpoints with states, and its details. A trigger queues the pending ones.
const FAN_OUT: &str = "
    INSERT INTO webhook_outbox_catalog (event, tenant, event_type, details)
    SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 5 FROM json_each($1);

    INSERT INTO webhook_outbox_progress (event, pending, finished_at)
    SELECT value ->> 0, value ->> 3, $2 FROM json_each($1);

    WITH events (event, tenant, event_type, targets) AS MATERIALIZED (
        SELECT value ->> 0, value ->> 1, value ->> 2, value -> 4 FROM json_each($1))
    INSERT INTO webhook_outbox_deliveries
        (event, tenant, event_type, endpoint_id, state, published_at, changed_at)
    SELECT event, tenant, event_type, value ->> 0, value ->> 1, $2, $2
    FROM events CROSS JOIN json_each(targets)";

const CHANNELS: &str = "
    INSERT INTO webhook_outbox_channels (event, channel, tenant, event_type)
    SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each($1)";

/// Its first statement writes, so a transaction that was begun as deferred waits for the lock.
pub(super) async fn publish(
    connection: &mut SqliteConnection,
    publications: &[Publication],
) -> sqlx::Result<Vec<Accepted>> {
    let keyed: Vec<_> = publications.iter().map(|p| (p.event.key(), p)).collect();
    let mut inserted = HashMap::new();
    for chunk in keyed.chunks(ROWS_PER_STATEMENT) {
        inserted.extend(insert(connection, chunk).await?);
    }
    let new: Vec<_> = (keyed.iter())
        .filter_map(|(key, p)| Some((inserted.remove(&key.as_bytes()[..])?, *p)))
        .collect();
    fan_out(connection, &new).await?;
    if new.len() == publications.len() {
        return Ok(vec![Accepted::Stored; new.len()]);
    }

    let mut storers = HashMap::new();
    for chunk in keyed.chunks(ROWS_PER_STATEMENT) {
        storers.extend(storing_tokens(connection, chunk).await?);
    }
    let answer = |(key, Publication { event, token, .. }): &(Key, &Publication)| {
        let Some((storer, event_type)) = storers.get_mut(&key.as_bytes()[..]) else {
            return Ok(Accepted::Duplicate);
        };
        if event_type.as_ref().is_some_and(|stored| stored != event.event_type.as_str()) {
            return Err(id_taken(IdTaken(event.id.clone())));
        }
        let is_ours = storer.take_if(|storer| storer == token.as_bytes()).is_some();
        Ok(if is_ours { Accepted::Stored } else { Accepted::Duplicate })
    };
    keyed.iter().map(answer).collect()
}

/// Inserts the new events, and answers with their keys and sequence numbers.
async fn insert(
    connection: &mut SqliteConnection,
    publications: &[(Key, &Publication)],
) -> sqlx::Result<Vec<(Vec<u8>, i64)>> {
    let mut statement = QueryBuilder::new(
        "INSERT INTO webhook_outbox_events (key, token, tenant, event_id, content_type, body) ",
    );
    statement.push_values(publications, |mut row, (key, Publication { event, token, .. })| {
        row.push_bind(&key.as_bytes()[..])
            .push_bind(&token.as_bytes()[..])
            .push_bind(event.tenant.as_str())
            .push_bind(event.id.as_str())
            .push_bind(&event.content_type)
            .push_bind(&event.payload[..]);
    });
    statement.push(" ON CONFLICT (key) DO NOTHING RETURNING key, sequence");
    statement.build_query_as().fetch_all(connection).await
}

async fn fan_out(
    connection: &mut SqliteConnection,
    new: &[(i64, &Publication)],
) -> sqlx::Result<()> {
    if new.is_empty() {
        return Ok(());
    }
    let tenants = json_array(new.iter().map(|(_, p)| p.event.tenant.as_str()));
    let endpoints = endpoint_rows::by_tenants(connection, tenants).await?;
    let mut woken = BTreeSet::new();
    let row = |(sequence, publication): &(i64, &Publication)| {
        let event = &publication.event;
        let own = endpoints.get(&event.tenant).into_iter().flatten();
        let targets: Vec<_> =
            own.filter_map(|to| Some((to.id.as_str(), publication.first_state(to)?))).collect();
        let pending = targets.iter().filter(|(_, state)| *state == DeliveryState::Pending).count();
        woken.extend(targets.iter().map(|(id, _)| *id));
        let targets: Vec<_> = targets.iter().map(|(id, state)| [*id, state.as_str()]).collect();
        json!([
            sequence,
            event.tenant.as_str(),
            event.event_type.as_str(),
            pending,
            targets,
            event.details.to_stored()
        ])
    };
    let rows = new.iter().map(row).collect();
    for_rows(connection, FAN_OUT, rows, now()).await?;
    let channels = new.iter().flat_map(|(sequence, Publication { event, .. })| {
        event.details.channels.iter().map(move |it| {
            json!([sequence, it.as_str(), event.tenant.as_str(), event.event_type.as_str()])
        })
    });
    for_rows(connection, CHANNELS, channels.collect(), 0).await?;
    lanes::review(connection, woken, Cause::MoreWork).await
}

/// The token that stored an event, and its type. Format 1 lost that if no endpoint took the event.
type Stored = (Option<Vec<u8>>, Option<String>);

/// What is stored under each key. Erased events are left out.
async fn storing_tokens(
    connection: &mut SqliteConnection,
    publications: &[(Key, &Publication)],
) -> sqlx::Result<Vec<(Vec<u8>, Stored)>> {
    let mut query = QueryBuilder::new(
        "SELECT key, token, coalesce(
            (SELECT event_type FROM webhook_outbox_catalog WHERE event = e.sequence),
            (SELECT event_type FROM webhook_outbox_deliveries WHERE event = e.sequence))
        FROM webhook_outbox_events e WHERE token IS NOT NULL AND key IN (",
    );
    query.push_values(publications, |mut row, (key, _)| {
        row.push_bind(&key.as_bytes()[..]);
    });
    let rows: Vec<(_, _, _)> = query.push(")").build_query_as().fetch_all(connection).await?;
    Ok(rows.into_iter().map(|(key, token, event_type)| (key, (token, event_type))).collect())
}
