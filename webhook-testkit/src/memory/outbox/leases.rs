use std::sync::Arc;
use std::time::SystemTime;

use webhook_core::store::{
    DeliveryEnding, DeliveryLeaseRequest, DeliverySettlement, Fenced, Lease, LeasedDelivery,
    Occasion, Token,
};
use webhook_core::{DeliveryState, EndpointId};

use super::records::{Job, Phase, Records};
use crate::memory::inbox::Events;
use crate::memory::later;

impl Records {
    fn leased(&self, job: &Job, token: Token) -> Option<LeasedDelivery> {
        let endpoint = Arc::new(self.endpoints.get(&job.delivery.endpoint_id)?.clone());
        let lease = Lease::new(job.delivery.sequence, token);
        let leased = LeasedDelivery::new(lease, endpoint, job.event.clone(), job.step);
        Some(LeasedDelivery { occasion: job.occasion, ..leased })
    }

    pub(super) fn lease(
        &mut self,
        request: &DeliveryLeaseRequest,
        now: SystemTime,
    ) -> Vec<LeasedDelivery> {
        let (mut leased, mut bytes) = (Vec::new(), 0);
        for (endpoint, quota) in &request.quotas {
            let before = leased.len();
            for sequence in self.startable(endpoint, *quota, now) {
                if !leased.is_empty() && bytes >= request.max_bytes {
                    break;
                }
                if self.admitting(sequence).is_none() {
                    self.skip(sequence, now);
                    continue;
                }
                self.jobs.entry(sequence).and_modify(|job| {
                    (job.token, job.is_waiting_replay) = (Some(request.token), false);
                });
                self.move_to(sequence, Phase::Running { until: later(now, request.duration) });
                bytes += self.jobs[&sequence].event.payload.len();
                leased.extend(self.leased(&self.jobs[&sequence], request.token));
            }
            self.note_served(&leased[before..], now);
        }
        leased
    }

    pub(super) fn unexpired_leases(&self, token: Token, now: SystemTime) -> Vec<LeasedDelivery> {
        let held = self.jobs.values().filter(|job| {
            job.token == Some(token) && matches!(job.phase, Phase::Running { until } if now < until)
        });
        held.filter_map(|job| self.leased(job, token)).collect()
    }

    fn last_leased_by(&mut self, lease: Lease) -> Option<&mut Job> {
        self.jobs.get_mut(&lease.sequence).filter(|job| job.token == Some(lease.token))
    }

    pub(super) fn extend(&mut self, lease: Lease, until: SystemTime) -> Fenced {
        if !self.last_leased_by(lease).is_some_and(|job| job.is_running()) {
            return Fenced::Lost;
        }
        self.move_to(lease.sequence, Phase::Running { until });
        Fenced::Applied
    }

    pub(super) fn settle(
        &mut self,
        settlement: &DeliverySettlement,
        inbox: &mut Events,
        now: SystemTime,
    ) -> Fenced {
        let lease = settlement.lease;
        let Some(job) = self.last_leased_by(lease) else { return Fenced::Lost };
        if !job.is_running() {
            return Fenced::Applied;
        }
        let is_admitted = self.admitting(lease.sequence).is_some();
        let Some(job) = self.jobs.get_mut(&lease.sequence) else { return Fenced::Lost };
        let DeliveryEnding { state, wait, attempt } = settlement.outcome.ending(is_admitted);
        match job.occasion {
            _ if attempt.is_none() => {}
            Occasion::Hurried(_) => job.occasion = Occasion::Scheduled,
            _ => job.step += 1,
        }
        let (id, event_type) = (job.delivery.endpoint_id.clone(), job.event.event_type.clone());
        let original = job.resend_of.unwrap_or(lease.sequence);
        self.move_to(lease.sequence, Phase::of(state, wait, now));
        if let Some(job) = self.jobs.get_mut(&original) {
            job.delivery.attempts.extend(attempt.cloned());
            if state == DeliveryState::Delivered && !job.is_running() {
                self.move_to(original, Phase::of(state, wait, now));
            }
        }

        if let Some(endpoint) = self.endpoints.get_mut(&id) {
            let was_enabled = endpoint.health.is_enabled();
            for notice in settlement.apply_to(endpoint, &event_type, now) {
                inbox.accept(&notice, now);
            }
            if was_enabled && !endpoint.health.is_enabled() {
                self.skip_waiting(&id, now);
            }
        }
        Fenced::Applied
    }

    pub(super) fn replay(
        &mut self,
        id: &EndpointId,
        since: Option<SystemTime>,
        until: Option<SystemTime>,
        now: SystemTime,
    ) -> u64 {
        if !self.endpoints.get(id).is_some_and(|endpoint| endpoint.health.is_enabled()) {
            return 0;
        }
        let covered = self.jobs.values_mut().filter(|Job { delivery, .. }| {
            delivery.endpoint_id == *id
                && !delivery.event_type.is_test()
                && since.is_none_or(|since| since <= delivery.published_at)
                && until.is_none_or(|until| delivery.published_at < until)
        });
        let mut changed = Vec::new();
        for job in covered {
            match job.phase {
                Phase::Finished {
                    state: DeliveryState::Failed | DeliveryState::Skipped, ..
                } => {
                    self.lanes.entry(id.clone()).or_default().unpin(job.delivery.sequence);
                    (job.step, job.is_waiting_replay, job.waiting_since) = (1, true, now);
                    job.occasion = Occasion::Scheduled;
                }
                Phase::Waiting { until } if now < until => {
                    if job.occasion == Occasion::Scheduled {
                        job.occasion =
                            Occasion::Hurried(until.duration_since(now).unwrap_or_default());
                    }
                }
                _ => continue,
            }
            job.token = None;
            changed.push(job.delivery.sequence);
        }
        changed.iter().for_each(|&sequence| self.move_to(sequence, Phase::Waiting { until: now }));
        changed.len() as u64
    }
}
