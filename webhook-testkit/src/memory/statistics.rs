use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use webhook_core::DeliveryState;
use webhook_core::store::{Backlog, Counts, EventState, StoreError, Summary, Tally, Token};

use super::retention::{Cutoff, remove_up_to};
use super::{MemoryStore, count};

/// The counts, by their period's start and their writer.
#[derive(Default)]
pub(super) struct Tallies(BTreeMap<(SystemTime, Token), Counts>);

impl Tallies {
    pub(super) fn prune(&mut self, cutoff: Cutoff, limit: usize) -> usize {
        remove_up_to(&mut self.0, limit, |(start, _), _| cutoff.covers(*start)).len()
    }

    fn read(&self, since: SystemTime, width: Duration) -> Vec<Tally> {
        let width = width.as_secs().max(1);
        let mut periods = BTreeMap::<SystemTime, Counts>::new();
        for ((start, _), counts) in &self.0 {
            if let Ok(offset) = start.duration_since(since) {
                let period = since + Duration::from_secs(offset.as_secs() / width * width);
                *periods.entry(period).or_default() += *counts;
            }
        }
        periods.into_iter().map(|(start, counts)| Tally::new(start, counts)).collect()
    }
}

fn backlog(created: impl Iterator<Item = SystemTime>, up_to: u64, now: SystemTime) -> Backlog {
    let created: Vec<_> = created.collect();
    Backlog {
        pending: count(created.iter(), up_to),
        oldest: created.iter().min().map(|at| now.duration_since(*at).unwrap_or_default()),
    }
}

pub(super) async fn summary(store: &MemoryStore, up_to: u64) -> Result<Summary, StoreError> {
    Ok(store.atomically(|state, now| {
        let events = |wanted| state.inbox.entries().filter(move |entry| entry.state == wanted);
        let deliveries = state.outbox.deliveries().filter(|d| d.state == DeliveryState::Pending);
        let healths = || state.outbox.endpoints.values().map(|endpoint| endpoint.health);
        let failing = healths().filter(|h| h.is_enabled() && h.failing_since.is_some());

        Summary {
            inbox: backlog(events(EventState::Pending).map(|e| e.received_at), up_to, now),
            outbox: backlog(deliveries.map(|d| d.published_at), up_to, now),
            dead_events: count(events(EventState::Dead), up_to),
            failing_endpoints: count(failing, up_to),
            disabled_endpoints: count(healths().filter(|h| !h.is_enabled()), up_to),
        }
    }))
}

pub(super) async fn save_tallies(
    store: &MemoryStore,
    writer: Token,
    tallies: &[Tally],
) -> Result<(), StoreError> {
    let rows = tallies.iter().map(|tally| ((tally.start, writer), tally.counts));
    store.atomically(|state, _| state.tallies.0.extend(rows));
    Ok(())
}

pub(super) async fn read_tallies(
    store: &MemoryStore,
    since: SystemTime,
    width: Duration,
) -> Result<Vec<Tally>, StoreError> {
    Ok(store.atomically(|state, _| state.tallies.read(since, width)))
}
