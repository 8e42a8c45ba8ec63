//! The whole path on a SQL store: publish, deliver, accept, and write the ledger.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use webhook_kit::store::{DeliveryFilter, Page, Tenants};
use webhook_kit::{DeliveryState, Endpoints, NewEndpoint, Secret};

use super::report::Report;
use crate::audit::Audit;
use crate::entry;
use crate::faults::{Fault, inflict};
use crate::fleet::Fleet;
use crate::ledger::Ledger;
use crate::load::{Load, wait_until_none};
use crate::paced::Paced;
use crate::setup::{NODES, Plan, loopback, sealing_keys};

/// Publishing is much the quickest step, so it waits while this much is unfinished.
const LONGEST_BACKLOG: u64 = 4_000;
const BATCH: u32 = 100;

/// `url` is the campaign's own way to the store.
pub(super) fn run<S: Ledger>(
    url: &str,
    mut fleet: Fleet,
    faults: Vec<Fault<'_>>,
    plan: &Plan,
    runtime: &Handle,
) -> Result<Report> {
    let (store, secrets, mut paced) = runtime.block_on(prepare::<S>(url, &fleet.urls()))?;
    fleet.start_all(&secrets)?;

    let (client, nodes, watched) = (fleet.client.clone(), fleet.urls(), store.clone());
    let (most, room) = (LONGEST_BACKLOG.min(plan.events.max(1).into()), Arc::new(Mutex::new(0)));
    let publish = move |Range { start, end }| async move {
        let request =
            client.post(format!("{}/publish/{start}/{end}", nodes[fastrand::usize(..NODES)]));
        take_room(&room, most, &watched).await;
        request.send().await.is_ok_and(|answer| answer.status().is_success())
    };
    let load = Load::start(runtime, plan.events, (2, BATCH), publish);
    let faults = inflict(faults, plan, &mut fleet, &load)?;
    let acknowledged = load.finish()?;
    runtime.block_on(paced.stop_publishing());

    if let Err(error) = wait_until_none(|| runtime.block_on(backlog(&store))) {
        eprintln!("the backlog did not drain: {error}");
    }
    (0..NODES).try_for_each(|node| fleet.kill(node))?;
    let audit = runtime.block_on(async {
        let rows = S::read(&mut S::own_connection(url).await?).await?;
        anyhow::Ok(Audit::of_ledger(acknowledged, &rows, undelivered(&store).await?))
    })?;
    Ok(Report { audit: audit.with(paced.damage()), faults })
}

async fn prepare<S: Ledger>(url: &str, nodes: &[String]) -> Result<(S, Vec<Secret>, Paced)> {
    let store = S::open(url).await?;
    S::execute(&mut S::own_connection(url).await?, S::CREATE.into()).await?;
    let endpoints = Endpoints::new(store.clone()).sealing(sealing_keys()?).addresses(loopback()?);
    let mut secrets = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let new = NewEndpoint::new(&format!("{node}/ledger")).event_types([entry::type_for(index)]);
        secrets.push(endpoints.create(new).await?.1);
    }
    Ok((store.clone(), secrets, Paced::start(store, &endpoints).await?))
}

/// Waits until the backlog has room for a batch. Counting it is costly, so one count gives out
/// all the room that it finds, and a full backlog is left alone for a while.
async fn take_room(room: &Mutex<u64>, most: u64, store: &impl Ledger) {
    let mut room = room.lock().await;
    while *room == 0 {
        match backlog(store).await {
            Some(backlog) if backlog < most - most / 8 => *room = most - backlog,
            _ => tokio::time::sleep(Duration::from_millis(most / 10)).await,
        }
    }
    *room = room.saturating_sub(BATCH.into());
}

/// An event reaches the inbox before it leaves the outbox, so none slips between the two counts
/// if the outbox is read first.
pub(super) async fn backlog(store: &impl Ledger) -> Option<u64> {
    let first = store.summary(LONGEST_BACKLOG * 2).await.ok()?;
    match first.outbox.pending + first.inbox.pending {
        0 => Some(store.summary(LONGEST_BACKLOG).await.ok()?.inbox.pending),
        backlog => Some(backlog),
    }
}

pub(super) async fn undelivered(store: &impl Ledger) -> Result<u64> {
    let mut count = 0;
    for state in [DeliveryState::Pending, DeliveryState::Failed, DeliveryState::Skipped] {
        let (mut filter, mut page) = (DeliveryFilter::new(Tenants::All), Page::first(500));
        filter.state = Some(state);
        while let found @ [.., last] = &store.list_deliveries(&filter, page).await?[..] {
            count += found.len() as u64;
            page = page.after(last.sequence);
        }
    }
    Ok(count)
}
