use std::collections::{BTreeMap, BTreeSet};

use webhook_core::store::{DeliveryOutcome, DeliverySettlement, Fenced, Lease, LeasedDelivery};
use webhook_core::{DeliveryState, DisabledReason, EndpointId, EventId};

use super::view::View;
use crate::conformance::play::{Checked, alike, holds};

/// Checks the invariants from the store's answers alone, so that they hold for the model too.
#[derive(Default)]
pub(super) struct Audit {
    /// Each delivery's latest lease, by its sequence number.
    holders: BTreeMap<i64, (Lease, (EventId, EndpointId))>,
    settled: BTreeSet<Lease>,
    statuses: BTreeMap<(EventId, EndpointId), Vec<Option<u16>>>,
    disabled_by_failures: BTreeSet<EndpointId>,
    disablings: usize,
}

impl Audit {
    pub(super) fn leased(&mut self, leased: &LeasedDelivery) -> Checked {
        let LeasedDelivery { lease, endpoint, event, .. } = leased;
        self.holders.insert(lease.sequence, (*lease, (event.id.clone(), endpoint.id.clone())));
        holds("a disabled endpoint gets only tests", endpoint.health.admits(&event.event_type))
    }

    pub(super) fn settled(&mut self, settlement: &DeliverySettlement, answer: Fenced) -> Checked {
        let (holder, route) = &self.holders[&settlement.lease.sequence];
        if answer == Fenced::Lost {
            return Ok(());
        }
        holds("a stale token is refused", *holder == settlement.lease)?;
        if self.settled.insert(settlement.lease)
            && let DeliveryOutcome::Attempted { attempt, .. } = &settlement.outcome
        {
            self.statuses.entry(route.clone()).or_default().push(attempt.status);
        }
        Ok(())
    }

    pub(super) fn viewed(&mut self, view: &View) -> Checked {
        for delivery in &view.deliveries {
            let made = self.statuses.entry(delivery.route.clone()).or_default();
            alike("every finished attempt is kept once", &delivery.statuses, made)?;
        }
        let disabled = (view.endpoints.iter())
            .filter(|one| one.disabled.is_some_and(|reason| reason != DisabledReason::Manual));
        let disabled: BTreeSet<_> = disabled.map(|one| one.id.clone()).collect();
        self.disablings += disabled.difference(&self.disabled_by_failures).count();
        self.disabled_by_failures = disabled;
        alike("each automatic disabling has one notice", &view.notices, &self.disablings)
    }

    pub(super) fn finished(view: &View) -> Checked {
        let has_ended = view.deliveries.iter().all(|one| one.state != DeliveryState::Pending);
        holds("every delivery ends as delivered, failed or skipped", has_ended)
    }
}
