//! Shares a dispatcher's slots among endpoints, so that slow or dead ones hold up no others.
//!
//! A slot is room for one call. An endpoint is troubled while it is failing, or has a call that has
//! run for longer than `overdue_after`. Troubled endpoints get no more slots once they hold half of
//! the slots, or half of the payload bytes, between them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;
use webhook_core::EndpointId;
use webhook_core::store::{DueEndpoint, Lease, LeasedDelivery};

use crate::lease_loop::Settings;
use crate::lock;

/// The store counts an endpoint's due deliveries only up to this, because counting a stuck
/// endpoint's whole backlog would slow every search for work. An endpoint with this many is assumed
/// to want all the slots that it may have. Any that it cannot fill stay free for the next request.
pub(super) const SEVERAL: usize = 2;

type InFlight = Arc<Mutex<BTreeMap<EndpointId, Calls>>>;

/// The calls in flight in this process.
pub(super) struct Slots {
    in_flight: InFlight,
    per_endpoint: usize,
    troubled_slots: usize,
    max_bytes: usize,
    overdue_after: Duration,
}

#[derive(Default)]
struct Calls {
    /// When each call began, and the size of its payload.
    running: BTreeMap<Lease, (Instant, usize)>,
    is_failing: bool,
}

/// A guard that counts one call as in flight until it is dropped.
pub(super) struct Slot {
    in_flight: InFlight,
    endpoint: EndpointId,
    lease: Lease,
}

impl Slots {
    pub(super) fn new(settings: &Settings, per_endpoint: usize, overdue_after: Duration) -> Self {
        Self {
            in_flight: InFlight::default(),
            per_endpoint: per_endpoint.min(settings.concurrency),
            troubled_slots: (settings.concurrency / 2).max(1),
            max_bytes: settings.max_bytes,
            overdue_after,
        }
    }

    /// The most payload bytes that one lease request may take: a quarter of `max_bytes`.
    ///
    /// [`Self::share`] cannot know the sizes of payloads that are not leased yet, so troubled
    /// endpoints can overshoot their half of the bytes by one request. This bound keeps that
    /// request from taking the whole of the other half.
    pub(super) fn bytes_per_lease(&self) -> usize {
        self.max_bytes.div_ceil(4)
    }

    pub(super) fn take(&self, delivery: &LeasedDelivery) -> Slot {
        let (endpoint, lease) = (delivery.endpoint.id.clone(), delivery.lease);
        let mut in_flight = lock(&self.in_flight);
        let calls = in_flight.entry(endpoint.clone()).or_default();
        calls.running.insert(lease, (Instant::now(), delivery.event.payload.len()));
        calls.is_failing = delivery.endpoint.health.failing_since.is_some();
        Slot { in_flight: Arc::clone(&self.in_flight), endpoint, lease }
    }

    /// How many of `free` slots each of these endpoints gets.
    pub(super) fn share(&self, due: &[DueEndpoint], free: usize) -> Vec<usize> {
        let (now, mut in_flight) = (Instant::now(), lock(&self.in_flight));
        for endpoint in due {
            if let Some(calls) = in_flight.get_mut(&endpoint.id) {
                calls.is_failing = endpoint.is_failing;
            }
        }
        let is_overdue = |&(began, _): &(Instant, usize)| now - began > self.overdue_after;
        let is_troubled =
            |calls: &Calls| calls.is_failing || calls.running.values().any(is_overdue);
        let troubled =
            in_flight.values().filter(|c| is_troubled(c)).flat_map(|c| c.running.values());
        let (slots, bytes) = troubled.fold((0, 0), |(n, sum), (_, bytes)| (n + 1, sum + bytes));
        let has_bytes_left = bytes < self.max_bytes.div_ceil(2);
        let for_troubled =
            if has_bytes_left { self.troubled_slots.saturating_sub(slots) } else { 0 };

        let demand = |endpoint: &DueEndpoint| {
            let calls = in_flight.get(&endpoint.id);
            let running = calls.map_or(0, |calls| calls.running.len());
            let room = self.per_endpoint.saturating_sub(running);
            Demand {
                running,
                wanted: if endpoint.due < SEVERAL { room.min(endpoint.due) } else { room },
                is_troubled: calls.map_or(endpoint.is_failing, is_troubled),
            }
        };
        allot(&due.iter().map(demand).collect::<Vec<_>>(), free, for_troubled)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut in_flight = lock(&self.in_flight);
        if let Some(calls) = in_flight.get_mut(&self.endpoint) {
            calls.running.remove(&self.lease);
            if calls.running.is_empty() {
                in_flight.remove(&self.endpoint);
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
struct Demand {
    running: usize,
    wanted: usize,
    is_troubled: bool,
}

/// Hands out the slots one by one, each to the endpoint that has the fewest, counting its running
/// calls. A tie goes to the earlier in `demands`. Troubled endpoints get at most `for_troubled`
/// between them.
fn allot(demands: &[Demand], mut free: usize, mut for_troubled: usize) -> Vec<usize> {
    let mut shares = vec![0; demands.len()];
    let turns = demands.iter().enumerate().map(|(index, demand)| Reverse((demand.running, index)));
    let mut turns: BinaryHeap<_> = turns.collect();
    while free > 0
        && let Some(Reverse((held, index))) = turns.pop()
    {
        let demand = demands[index];
        if shares[index] < demand.wanted && (!demand.is_troubled || for_troubled > 0) {
            shares[index] += 1;
            free -= 1;
            for_troubled -= usize::from(demand.is_troubled);
            turns.push(Reverse((held + 1, index)));
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demand(running: usize, wanted: usize, is_troubled: bool) -> Demand {
        Demand { running, wanted, is_troubled }
    }

    #[test]
    fn slots_go_to_those_that_have_the_fewest() {
        let demands = [demand(6, 10, false), demand(0, 10, false), demand(0, 1, false)];
        assert_eq!(allot(&demands, 9, 9), [1, 7, 1]);
    }

    #[test]
    fn troubled_endpoints_stop_at_their_share() {
        let demands = [demand(0, 16, true), demand(0, 16, true), demand(0, 16, false)];
        assert_eq!(allot(&demands, 32, 3), [2, 1, 16]);
    }
}
