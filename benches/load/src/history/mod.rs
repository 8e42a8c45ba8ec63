//! Fills a new store with millions of events. The library stores one of each kind, and SQL copies it.

mod copies;

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use webhook_kit::send::{Attempt, DisableRule, EndpointId, Next};
use webhook_kit::store::{
    Counts, DeliveryLeaseRequest, DeliveryOutcome, DeliverySettlement, DueRequest, LeaseRequest,
    Outcome, Settlement, Tally, Token,
};
use webhook_kit::{
    AddressPolicy, Endpoints, NewEndpoint, NewEvent, Publisher, SealingKeys, Secret,
};

use self::copies::Side;
use crate::database::{Database, Kind};
use crate::events::{self, EVENT_TYPE, SOURCE, event};
use crate::server::SEALING_KEY;
use crate::sink::Sink;

/// The tenant, source and type of the events that went wrong.
pub(crate) const RARE: &str = "rare";
const LEASE: Duration = Duration::from_secs(30);
const RETRY_IN: Duration = Duration::from_hours(24);
const ERROR: &str = "the application answered 500";

/// What a trigger would have done, had the copies been accepted.
const FILL_CATALOG: &str = "
    INSERT INTO {kit}inbox_catalog (sequence, received_at, tenant, source, event_type, event_id)
    SELECT sequence, received_at, tenant, source, event_type, event_id FROM {kit}inbox_events
    WHERE sequence <= (SELECT max(sequence) / 256 * 256 FROM {kit}inbox_events)";

#[derive(Clone, Copy)]
pub(crate) enum Received {
    Done,
    /// With a payload of two bytes, for rows that never read a finished event.
    DoneAndSmall,
    Retrying,
    DeadAndRare,
}

#[derive(Clone, Copy)]
pub(crate) enum Published {
    Delivered,
    Retrying,
    FailedAndRare,
}

pub(crate) struct Subscribers {
    pub(crate) common: EndpointId,
    pub(crate) rare: EndpointId,
}

/// Stores so many of each kind, oldest first.
pub(crate) async fn receive(database: &Database, kinds: &[(Received, usize)]) -> Result<()> {
    let store = database.store().await?;
    for (kind, _) in kinds {
        let error = ERROR.to_owned();
        let (event, outcome) = match kind {
            Received::Done => (event(SOURCE), Outcome::Done),
            Received::DoneAndSmall => (event(SOURCE).payload("{}"), Outcome::Done),
            Received::Retrying => (event(SOURCE), Outcome::Retry { wait: RETRY_IN, error }),
            Received::DeadAndRare => {
                (event(RARE).tenant(RARE).event_type(RARE), Outcome::Dead { error })
            }
        };
        let arrival = event.arrival();
        let request =
            LeaseRequest::new(Token::random(), vec![arrival.envelope.source.clone()], 1, LEASE);
        store.accept(&[arrival]).await?;
        let leased = store.lease_events(&request).await?.pop().context("no event was leased")?;
        store.settle_events(&[Settlement::new(leased.lease, outcome)]).await?;
    }
    copies::make(database, Side::Inbox, kinds.iter().map(|&(_, count)| count)).await?;
    if database.kind() == Kind::Sqlite {
        database.run(FILL_CATALOG).await?;
    }
    Ok(())
}

/// The same for published events, each with one delivery and one attempt. The sink is not called.
pub(crate) async fn publish(
    database: &Database,
    sink: &Sink,
    kinds: &[(Published, usize)],
) -> Result<Subscribers> {
    let store = database.store().await?;
    let loopback = AddressPolicy::default().allow("127.0.0.0/8")?;
    let keys = SealingKeys::new([Secret::new(SEALING_KEY)])?;
    let endpoints = Endpoints::new(store.clone()).sealing(keys).addresses(loopback);
    let common = endpoints.create(NewEndpoint::new(&sink.url())).await?.0.id;
    let rare = endpoints.create(NewEndpoint::new(&sink.url()).tenant(RARE)).await?.0.id;

    for (kind, _) in kinds {
        let of_type = |name| NewEvent::new(name, events::payload()).channel(name);
        let event = of_type(EVENT_TYPE);
        let (event, endpoint, status, next) = match kind {
            Published::Delivered => (event, &common, 200, Next::Delivered),
            Published::Retrying => (event, &common, 500, Next::Retry(RETRY_IN)),
            Published::FailedAndRare => (of_type(RARE).tenant(RARE), &rare, 500, Next::Failed),
        };
        Publisher::new(store.clone()).publish(event).await?;
        store.due_endpoints(&DueRequest::new(1)).await?;
        let request =
            DeliveryLeaseRequest::new(Token::random(), vec![(endpoint.clone(), 1)], LEASE);
        let leased = store.lease_deliveries(&request).await?.pop().context("nothing was leased")?;
        let mut attempt = Attempt::new(SystemTime::now(), Duration::from_millis(40));
        attempt.status = Some(status);
        let outcome = DeliveryOutcome::Attempted { attempt, next, rule: DisableRule::after(10) };
        store.settle_deliveries(&[DeliverySettlement::new(leased.lease, outcome)]).await?;
    }
    copies::make(database, Side::Outbox, kinds.iter().map(|&(_, count)| count)).await?;
    Ok(Subscribers { common, rare })
}

/// What one server would have saved for the overview's charts in so many minutes.
pub(crate) async fn tally(database: &Database, minutes: usize) -> Result<()> {
    let counts = Counts { accepted: 23, delivered: 23, ..Counts::default() };
    let this_minute = crate::workload::unix_now() / 60;
    let start = |ago| SystemTime::UNIX_EPOCH + Duration::from_mins(this_minute - ago as u64);
    let tallies = Vec::from_iter((0..minutes).map(|ago| Tally::new(start(ago), counts)));
    let (store, writer) = (database.store().await?, Token::random());
    for part in tallies.chunks(1000) {
        store.save_tallies(writer, part).await?;
    }
    Ok(())
}
