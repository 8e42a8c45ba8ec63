//! The stages on Redis, whose handlers write a journal. Our transport sends each event until it is
//! acknowledged, and some once more.

use std::ops::Range;
use std::time::SystemTime;

use anyhow::Result;
use tokio::runtime::Handle;
use webhook_kit::send::EventId;
use webhook_kit::store::Inbox;
use webhook_kit::{Call, HttpTransport, NewEvent, RedisStore, Secret, Transport};

use super::report::Report;
use crate::audit::Audit;
use crate::entry;
use crate::faults::{Fault, inflict};
use crate::fleet::Fleet;
use crate::load::{Load, wait_until_none};
use crate::setup::{LEASE, NODES, Plan, SECRET, loopback};

/// Many requests at once share the store's round trips and its fsyncs. A small run has fewer.
const MOST_SENDERS: u32 = 128;

/// In durable mode, `inbox` is the campaign's own way to the store.
pub(super) fn run(
    mut fleet: Fleet,
    inbox: Option<&str>,
    faults: Vec<Fault<'_>>,
    plan: &Plan,
    runtime: &Handle,
) -> Result<Report> {
    let secrets = [Secret::new(SECRET)];
    fleet.start_all(&secrets)?;

    let transport = HttpTransport::builder().addresses(loopback()?);
    let transport = transport.idle_per_origin(MOST_SENDERS as usize).build()?;
    let nodes = fleet.urls();
    let offer = move |Range { start: number, .. }| async move {
        let event = NewEvent::new("entry", entry::payload(number));
        let Ok(event) = event.check(|| EventId::from_stored(&entry::id(number))) else {
            return false;
        };
        let send = async || {
            let url = format!("{}/ledger", nodes[fastrand::usize(..NODES)]);
            let call = Call::new(&url, &event, &secrets, SystemTime::now(), LEASE * 2);
            transport.send(&call).await.is_ok_and(|reply| reply.status == 200)
        };
        if number % 4 != 0 {
            return send().await;
        }
        // Either answer counts, so a duplicate that is wrongly acknowledged shows as a loss.
        let (first, duplicate) = tokio::join!(send(), send());
        first || duplicate
    };
    let senders = (plan.events / 100).clamp(48, MOST_SENDERS);
    let load = Load::start(runtime, plan.events, (senders, 1), offer);
    let faults = inflict(faults, plan, &mut fleet, &load)?;
    let acknowledged = load.finish()?;

    let unfinished = inbox.map(|url| drain(url, runtime)).transpose()?;
    (0..NODES).try_for_each(|node| fleet.kill(node))?;
    let journal = std::fs::read_to_string(fleet.journal())?;
    let handled = journal.lines().filter_map(|line| line.parse().ok());
    let audit = match unfinished {
        Some(unfinished) => Audit::of_inbox(acknowledged, handled, unfinished),
        None => Audit::of_inline(acknowledged, handled),
    };
    Ok(Report { audit, faults })
}

/// Waits for the workers, and answers how many events are then pending or dead.
fn drain(url: &str, runtime: &Handle) -> Result<u64> {
    let store = runtime.block_on(RedisStore::connect(url))?;
    let summary = || runtime.block_on(store.summary(u64::MAX));
    if let Err(error) = wait_until_none(|| Some(summary().ok()?.inbox.pending)) {
        eprintln!("the backlog did not drain: {error}");
    }
    Ok(summary().map(|it| it.inbox.pending + it.dead_events)?)
}
