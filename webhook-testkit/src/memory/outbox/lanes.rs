//! Which endpoints have deliveries that can start, and which those are.

use std::collections::BTreeMap;
use std::time::SystemTime;

use webhook_core::store::{
    Due, DueEndpoint, DuePage, DueRequest, LeasedDelivery, Line, MANY, Opening, Turn,
};
use webhook_core::{EndpointId, EndpointSettings, Tenant};

use super::records::Records;

/// What an endpoint's leases have left behind.
#[derive(Clone, Copy, Default)]
pub(super) struct Lane {
    served_at: Option<SystemTime>,
    is_behind: bool,
    spent_until: Option<SystemTime>,
    /// The delivery that an ordered endpoint was last given, test events aside.
    head: Option<i64>,
}

impl Lane {
    pub(super) fn unpin(&mut self, sequence: i64) {
        self.head.take_if(|head| *head == sequence);
    }
}

impl Records {
    fn lane(&self, id: &EndpointId) -> Lane {
        self.lanes.get(id).copied().unwrap_or_default()
    }

    fn settings(&self, id: &EndpointId) -> Option<&EndpointSettings> {
        self.endpoints.get(id).map(|endpoint| &endpoint.settings)
    }

    fn is_ordered(&self, id: &EndpointId) -> bool {
        self.settings(id).is_some_and(|settings| settings.ordered)
    }

    fn next_turn(&self, id: &EndpointId, now: SystemTime) -> Option<Turn> {
        let turns = || self.queue.line(id).map(|turn| (turn.due, turn.sequence));
        if !self.is_ordered(id) {
            return turns().next();
        }
        let job = |(_, sequence): &Turn| &self.jobs[sequence];
        let is_test = |turn: &Turn| job(turn).delivery.event_type.is_test();
        let others = || turns().filter(|turn| !is_test(turn));
        let pinned = others().find(|(_, sequence)| self.lane(id).head == Some(*sequence));
        // A replay keeps its sequence number, so only its due time tells its place.
        let first = others().min_by_key(|(_, sequence)| *sequence);
        let first = first
            .filter(|turn| !job(turn).is_waiting_replay)
            .or_else(|| others().min_by_key(|turn| (turn.0, job(turn).is_waiting_replay, turn.1)));
        let running = turns().filter(|turn| job(turn).is_running()).last();
        Line::next_in_order(running, turns().find(is_test), pinned.or(first), now)
    }

    fn opening(&self, id: &EndpointId, now: SystemTime) -> Option<Opening> {
        let (lane, endpoint) = (self.lane(id), self.endpoints.get(id));
        let line = Line {
            next_due: self.next_turn(id, now)?.0,
            is_behind: lane.is_behind,
            is_failing: endpoint.is_some_and(|it| it.health.failing_since.is_some()),
            is_ordered: self.is_ordered(id),
            rate_limit: self.settings(id).and_then(|settings| settings.rate_limit),
            spent_until: lane.spent_until,
        };
        Some(line.opening(now))
    }

    pub(super) fn due_endpoints(&self, request: &DueRequest, now: SystemTime) -> Due<DueEndpoint> {
        let openings = self.queue.heads().filter_map(|(id, _)| Some((id, self.opening(id, now)?)));
        let (mut open, closed): (Vec<_>, Vec<_>) = openings.partition(|(_, it)| it.at <= now);
        open.retain(|(id, _)| !request.full_endpoints.contains(id));
        open.sort_by_key(|(id, opening)| self.lane(id).served_at.max(Some(opening.at)));
        let found = |&(id, Opening { standing, .. }): &(&EndpointId, Opening)| DueEndpoint {
            id: id.clone(),
            tenant: self.endpoints.get(id).map(|it| it.tenant.clone()).unwrap_or_default(),
            standing,
            due: self.queue.due(id, now).take(if self.is_ordered(id) { 1 } else { MANY }).count(),
        };
        let open = Vec::from_iter(open.iter().map(found));
        Due {
            lanes: request.pages.iter().flat_map(|asked| page(&open, asked)).collect(),
            wait: closed.iter().filter_map(|(_, it)| it.at.duration_since(now).ok()).min(),
            is_incomplete: closed.iter().any(|(_, opening)| opening.is_throttled),
        }
    }

    /// The deliveries that a lease with this quota takes or skips.
    pub(super) fn startable(&self, id: &EndpointId, quota: usize, now: SystemTime) -> Vec<i64> {
        let rate_limit = self.settings(id).and_then(|settings| settings.rate_limit);
        let allowed = rate_limit.map(|rate| rate.allowance(self.lane(id).spent_until, now));
        let quota = quota.min(allowed.unwrap_or(usize::MAX));
        if !self.is_ordered(id) {
            return self.queue.due(id, now).take(quota).collect();
        }
        let next = self.next_turn(id, now).filter(|(due, _)| *due <= now && quota > 0);
        next.map(|(_, sequence)| sequence).into_iter().collect()
    }

    /// Takes note of what one endpoint has just been given.
    pub(super) fn note_served(&mut self, leased: &[LeasedDelivery], now: SystemTime) {
        let Some(LeasedDelivery { endpoint, lease, .. }) = leased.first() else { return };
        let lane = self.lanes.entry(endpoint.id.clone()).or_default();
        lane.served_at = Some(now);
        lane.is_behind = self.queue.due(&endpoint.id, now).next().is_some();
        if let Some(rate) = endpoint.settings.rate_limit {
            lane.spent_until = Some(rate.spend(lane.spent_until, now, leased.len()));
        }
        if endpoint.settings.ordered && !self.jobs[&lease.sequence].delivery.event_type.is_test() {
            lane.head = Some(lease.sequence);
        }
    }
}

fn page(open: &[DueEndpoint], page: &DuePage) -> Vec<DueEndpoint> {
    let DuePage { standing, after, limit, full_tenants } = page;
    let mut tenants = BTreeMap::<(bool, &Tenant), Vec<&DueEndpoint>>::new();
    for lane in open.iter().filter(|it| it.standing == *standing) {
        if !full_tenants.contains(&lane.tenant) {
            tenants.entry((lane.tenant <= *after, &lane.tenant)).or_default().push(lane);
        }
    }
    let each = limit.div_ceil(tenants.len().min(*limit).max(1));
    tenants.into_values().take(*limit).flat_map(|own| own.into_iter().take(each)).cloned().collect()
}
