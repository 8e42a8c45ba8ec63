use std::collections::{HashMap, HashSet};

use sqlx::postgres::PgRow;
use sqlx::{FromRow, PgConnection};
use webhook_core::store::{Accepted, IdTaken, Publication, StoreError};
use webhook_core::{Channel, EndpointId, Key};

use crate::PostgresStore;
use crate::connection::Statement;
use crate::error::failed_write;
use crate::wire::column;

const PUBLISH: &str = "SELECT stored_key, stored_by, stored_type
    FROM {schema}.outbox_publish_events($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)";

pub(super) async fn publish(
    store: &PostgresStore,
    publications: &[Publication],
) -> Result<Vec<Accepted>, StoreError> {
    let batch = Batch::new(publications)?;
    // A dispatcher in this process is woken by the caller.
    let should_announce = !store.shared.outbox_signal.has_worked();
    let statement = |_| batch.statement(store).bind(true).bind(should_announce);
    batch.answers(&store.shared.general.run(statement).await?)
}

pub(super) async fn publish_in(
    store: &PostgresStore,
    connection: &mut PgConnection,
    publications: &[Publication],
) -> Result<Vec<Accepted>, StoreError> {
    let batch = Batch::new(publications)?;
    let statement = batch.statement(store).bind(false).bind(true);
    batch.answers(&store.shared.general.run_on(connection, statement).await?)
}

struct Batch<'a> {
    len: usize,
    /// The first publication of each key, with its place in the call.
    firsts: Vec<(usize, Key, &'a Publication)>,
}

impl<'a> Batch<'a> {
    fn new(publications: &'a [Publication]) -> Result<Self, IdTaken> {
        IdTaken::check(publications)?;
        let mut seen = HashSet::with_capacity(publications.len());
        let keyed =
            publications.iter().enumerate().map(|(place, one)| (place, one.event.key(), one));
        Ok(Self {
            len: publications.len(),
            firsts: keyed.filter(|(_, key, _)| seen.insert(*key)).collect(),
        })
    }

    /// All but the last two arguments: whether the commit is the store's own, and whether to notify.
    fn statement(&self, store: &PostgresStore) -> Statement<'static> {
        let rows = &self.firsts;
        (store.statement(PUBLISH))
            .bind(column(rows, |(_, key, _)| &key.as_bytes()[..]))
            .bind(column(rows, |(.., p)| &p.token.as_bytes()[..]))
            .bind(column(rows, |(.., p)| p.event.tenant.as_str()))
            .bind(column(rows, |(.., p)| p.event.id.as_str()))
            .bind(column(rows, |(.., p)| p.event.event_type.as_str()))
            .bind(column(rows, |(.., p)| p.event.event_type.is_test()))
            .bind(column(rows, |(.., p)| p.only_to.as_ref().map(EndpointId::as_str)))
            .bind(column(rows, |(.., p)| p.event.content_type.as_str()))
            .bind(column(rows, |(.., p)| &p.event.payload[..]))
            .bind(column(rows, |(.., p)| p.event.details.to_stored()))
            .bind(column(rows, |(.., p)| {
                column(&p.event.details.channels, Channel::as_str).join(",")
            }))
    }

    /// There are no rows if every key was new. An erased event has no token and no type.
    fn answers(&self, rows: &[PgRow]) -> Result<Vec<Accepted>, StoreError> {
        let mut stored = HashMap::new();
        for row in rows {
            let (key, token, event_type) =
                <(&[u8], Option<[u8; 16]>, Option<&str>)>::from_row(row).map_err(failed_write)?;
            stored.extend(token.zip(event_type).map(|found| (key, found)));
        }
        let mut answers = vec![Accepted::Duplicate; self.len];
        for (place, key, Publication { event, token, .. }) in &self.firsts {
            let found = stored.get(&key.as_bytes()[..]);
            if found.is_some_and(|(_, event_type)| *event_type != event.event_type.as_str()) {
                return Err(IdTaken(event.id.clone()).into());
            }
            if rows.is_empty() || found.is_some_and(|(storer, _)| storer == token.as_bytes()) {
                answers[*place] = Accepted::Stored;
            }
        }
        Ok(answers)
    }
}
