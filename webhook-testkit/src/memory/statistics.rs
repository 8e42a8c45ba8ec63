use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use webhook_core::store::{
    Backlog, Counts, EventState, StoreError, Subject, Summary, Tally, Token,
};

use super::retention::{Cutoff, remove_up_to};
use super::{MemoryStore, count};

/// The counts, by their period's start, their subject and their writer.
#[derive(Default)]
pub(super) struct Tallies(BTreeMap<(SystemTime, Subject, Token), Counts>);

impl Tallies {
    pub(super) fn prune(&mut self, cutoff: Cutoff, limit: usize) -> usize {
        remove_up_to(&mut self.0, limit, |(start, ..), _| cutoff.covers(*start)).len()
    }

    fn read(&self, wanted: Option<&Subject>, since: SystemTime, width: Duration) -> Vec<Tally> {
        let width = width.as_secs().max(1);
        let mut periods = BTreeMap::<_, Counts>::new();
        for ((start, subject, _), counts) in &self.0 {
            if let Ok(offset) = start.duration_since(since)
                && wanted.is_none_or(|it| it == subject)
            {
                let period = since + Duration::from_secs(offset.as_secs() / width * width);
                *periods.entry((period, subject.clone())).or_default() += *counts;
            }
        }
        periods
            .into_iter()
            .map(|((start, subject), counts)| Tally { subject, start, counts })
            .collect()
    }
}

fn backlog(waits: impl Iterator<Item = SystemTime>, up_to: u64, now: SystemTime) -> Backlog {
    let counted = Vec::from_iter(waits.take(up_to.try_into().unwrap_or(usize::MAX)));
    Backlog {
        pending: counted.len() as u64,
        oldest: counted.iter().min().map(|at| now.duration_since(*at).unwrap_or_default()),
    }
}

pub(super) async fn summary(store: &MemoryStore, up_to: u64) -> Result<Summary, StoreError> {
    Ok(store.atomically(|state, now| {
        let healths = || state.outbox.endpoints.values().map(|endpoint| endpoint.health);
        let failing = healths().filter(|h| h.is_enabled() && h.failing_since.is_some());

        Summary {
            inbox: backlog(state.inbox.waits(EventState::Pending), up_to, now),
            outbox: backlog(state.outbox.waits(), up_to, now),
            dead_events: count(state.inbox.waits(EventState::Dead), up_to),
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
    let rows =
        tallies.iter().map(|tally| ((tally.start, tally.subject.clone(), writer), tally.counts));
    store.atomically(|state, _| state.tallies.0.extend(rows));
    Ok(())
}

pub(super) async fn read_tallies(
    store: &MemoryStore,
    subject: Option<&Subject>,
    since: SystemTime,
    width: Duration,
) -> Result<Vec<Tally>, StoreError> {
    Ok(store.atomically(|state, _| state.tallies.read(subject, since, width)))
}
