use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use webhook_core::store::{Accepted, IdTaken, Occasion, Publication, Token};
use webhook_core::{
    Attempt, Delivery, DeliveryState, Endpoint, EndpointId, EventId, EventType, Key,
    PublishedEvent, Tenant,
};

use super::lanes::Lane;
use crate::memory::later;
use crate::memory::queue::{Queue, Turn};
use crate::memory::retention::{Cutoff, remove_up_to};

#[derive(Default)]
pub(in crate::memory) struct Records {
    pub(super) last_endpoint: i64,
    pub(in crate::memory) endpoints: BTreeMap<EndpointId, Endpoint>,
    pub(super) published: BTreeMap<Key, Published>,
    /// All that is left of erased events: when the work on them finished.
    erased: BTreeMap<Key, SystemTime>,
    last_event: i64,
    last_delivery: i64,
    pub(super) jobs: BTreeMap<i64, Job>,
    /// The pending deliveries. Only [`Records::move_to`] adds to it.
    pub(super) queue: Queue<EndpointId>,
    pub(super) lanes: BTreeMap<EndpointId, Lane>,
}

pub(super) struct Published {
    pub(super) sequence: i64,
    pub(super) publication: Publication,
    pub(super) at: SystemTime,
    pub(super) deliveries: Vec<i64>,
}

pub(super) struct Job {
    pub(super) delivery: Delivery,
    pub(super) event: PublishedEvent,
    pub(super) phase: Phase,
    pub(super) step: u32,
    pub(super) occasion: Occasion,
    /// The delivery that this resends. Its own then has the type of a test event.
    pub(super) resend_of: Option<i64>,
    /// Whether it was replayed and has not been leased since.
    pub(super) is_waiting_replay: bool,
    /// When it was published, or last started again.
    pub(super) waiting_since: SystemTime,
    /// The last lease's token. It outlives the lease, so that a repeated settlement is known.
    pub(super) token: Option<Token>,
}

#[derive(Clone, Copy)]
pub(super) enum Phase {
    Waiting { until: SystemTime },
    Running { until: SystemTime },
    Finished { state: DeliveryState, at: SystemTime },
}

impl Phase {
    /// The phase of a delivery that enters this state now.
    pub(super) fn of(state: DeliveryState, wait: Duration, now: SystemTime) -> Self {
        match state {
            DeliveryState::Pending => Self::Waiting { until: later(now, wait) },
            _ => Self::Finished { state, at: now },
        }
    }
}

impl Job {
    pub(super) fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Running { .. })
    }

    fn turn(&self) -> Option<Turn> {
        match self.phase {
            Phase::Waiting { until } | Phase::Running { until } => {
                Some(Turn { due: until, sequence: self.delivery.sequence })
            }
            Phase::Finished { .. } => None,
        }
    }
}

impl Published {
    /// When the last of its work finished, unless some is pending.
    fn finished_at(&self, jobs: &BTreeMap<i64, Job>) -> Option<SystemTime> {
        self.deliveries.iter().try_fold(self.at, |last, sequence| match jobs[sequence].phase {
            Phase::Finished { at, .. } => Some(last.max(at)),
            _ => None,
        })
    }
}

impl Records {
    /// Fails if an id is taken by another type: in the store, in the open transaction, or here.
    pub(in crate::memory) fn check_types(
        &self,
        uncommitted: &[Publication],
        new: &[Publication],
    ) -> Result<(), IdTaken> {
        let stored = new.iter().filter_map(|one| self.published.get(&one.event.key()));
        IdTaken::check(stored.map(|it| &it.publication).chain(uncommitted).chain(new))
    }

    pub(super) fn move_to(&mut self, sequence: i64, phase: Phase) {
        let Some(job) = self.jobs.get_mut(&sequence) else { return };
        if let Some(turn) = job.turn() {
            self.queue.remove(&job.delivery.endpoint_id, turn);
        }
        job.phase = phase;
        (job.delivery.state, job.delivery.next_attempt_at) = match phase {
            Phase::Waiting { until } => (DeliveryState::Pending, Some(until)),
            Phase::Running { .. } => (DeliveryState::Pending, None),
            Phase::Finished { state, .. } => (state, None),
        };
        if let Some(turn) = job.turn() {
            self.queue.insert(&job.delivery.endpoint_id, turn);
        }
    }

    /// The delivery's endpoint, if that still exists and admits it.
    pub(super) fn admitting(&self, sequence: i64) -> Option<&Endpoint> {
        let delivery = &self.jobs[&sequence].delivery;
        let endpoint = self.endpoints.get(&delivery.endpoint_id);
        endpoint.filter(|endpoint| endpoint.health.admits(&delivery.event_type))
    }

    pub(super) fn skip(&mut self, sequence: i64, now: SystemTime) {
        self.jobs.entry(sequence).and_modify(|job| job.token = None);
        self.move_to(sequence, Phase::Finished { state: DeliveryState::Skipped, at: now });
    }

    /// Skips the waiting deliveries that the endpoint no longer admits.
    pub(super) fn skip_waiting(&mut self, endpoint: &EndpointId, now: SystemTime) {
        for Turn { sequence, .. } in self.queue.line(endpoint).collect::<Vec<_>>() {
            if !self.jobs[&sequence].is_running() && self.admitting(sequence).is_none() {
                self.skip(sequence, now);
            }
        }
    }

    /// What publishing would answer, after the `uncommitted` ones of the same transaction.
    pub(in crate::memory) fn judge(
        &self,
        uncommitted: &[Publication],
        publications: &[Publication],
    ) -> Vec<Accepted> {
        let mut stored = BTreeSet::new();
        let answer = |publication: &Publication| {
            let key = publication.event.key();
            let committed = self.published.get(&key).map(|known| &known.publication);
            let first = committed.or_else(|| uncommitted.iter().find(|p| p.event.key() == key));
            let counts = !self.erased.contains_key(&key)
                && first.is_none_or(|first| first.token == publication.token)
                && stored.insert(key);
            if counts { Accepted::Stored } else { Accepted::Duplicate }
        };
        publications.iter().map(answer).collect()
    }

    pub(in crate::memory) fn publish(
        &mut self,
        publications: &[Publication],
        now: SystemTime,
    ) -> Vec<Accepted> {
        let answers = self.judge(&[], publications);
        for (publication, answer) in publications.iter().zip(&answers) {
            let key = publication.event.key();
            if *answer == Accepted::Stored && !self.published.contains_key(&key) {
                let deliveries = self.fan_out(publication, now);
                self.last_event += 1;
                self.published.insert(
                    key,
                    Published {
                        sequence: self.last_event,
                        publication: publication.clone(),
                        at: now,
                        deliveries,
                    },
                );
            }
        }
        answers
    }

    fn fan_out(&mut self, publication: &Publication, now: SystemTime) -> Vec<i64> {
        let target = |to: &Endpoint| Some((to.id.clone(), publication.first_state(to)?));
        let targets: Vec<_> = self.endpoints.values().filter_map(target).collect();
        let add = |(to, state)| self.add_delivery(to, state, publication.event.clone(), now);
        targets.into_iter().map(add).collect()
    }

    fn add_delivery(
        &mut self,
        to: EndpointId,
        state: DeliveryState,
        event: PublishedEvent,
        now: SystemTime,
    ) -> i64 {
        self.last_delivery += 1;
        let sequence = self.last_delivery;
        let PublishedEvent { tenant, id, event_type, .. } = event.clone();
        let delivery = Delivery::new(sequence, tenant, to, id, event_type, now);
        let phase = Phase::Waiting { until: now };
        self.jobs.insert(
            sequence,
            Job {
                delivery,
                event,
                phase,
                step: 1,
                occasion: Occasion::Scheduled,
                resend_of: None,
                is_waiting_replay: false,
                waiting_since: now,
                token: None,
            },
        );
        self.move_to(sequence, Phase::of(state, Duration::ZERO, now));
        sequence
    }

    /// Since when each pending delivery has waited, in the order of publication.
    pub(in crate::memory) fn waits(&self) -> impl Iterator<Item = SystemTime> {
        self.jobs.values().filter(|job| job.turn().is_some()).map(|job| job.waiting_since)
    }

    pub(super) fn resend(&mut self, to: &EndpointId, id: &EventId, now: SystemTime) -> bool {
        let is_original = |job: &&Job| job.delivery.endpoint_id == *to && job.event.id == *id;
        let Some(Job { delivery, event, .. }) = self.jobs.values().find(is_original) else {
            return false;
        };
        let (original, key, event) = (Some(delivery.sequence), event.key(), event.clone());
        let queued =
            self.jobs.values().filter(|it| it.resend_of == original && it.turn().is_some());
        if queued.count() < Delivery::QUEUED_RESENDS {
            let sequence = self.add_delivery(to.clone(), DeliveryState::Pending, event, now);
            self.jobs.entry(sequence).and_modify(|job| {
                (job.occasion, job.resend_of) = (Occasion::Resend, original);
                job.delivery.event_type = EventType::test();
            });
            self.published.entry(key).and_modify(|event| event.deliveries.push(sequence));
        }
        true
    }

    pub(in crate::memory) fn prune(&mut self, cutoff: Cutoff, limit: usize) -> usize {
        let finished = remove_up_to(&mut self.published, limit, |_, event| {
            event.finished_at(&self.jobs).is_some_and(|at| cutoff.covers(at))
        });
        finished.iter().for_each(|(_, event)| self.remove_deliveries(event));
        let room = limit - finished.len();
        finished.len() + remove_up_to(&mut self.erased, room, |_, at| cutoff.covers(*at)).len()
    }

    pub(in crate::memory) fn erase(
        &mut self,
        is_chosen: impl Fn(&PublishedEvent) -> bool,
        now: SystemTime,
    ) -> usize {
        let chosen = remove_up_to(&mut self.published, usize::MAX, |_, event| {
            is_chosen(&event.publication.event)
        });
        for (_, event) in &chosen {
            let finished_at = event.finished_at(&self.jobs).unwrap_or(now);
            self.erased.insert(event.publication.event.key(), finished_at);
            self.remove_deliveries(event);
        }
        chosen.len()
    }

    pub(in crate::memory) fn erase_payload(&mut self, tenant: &Tenant, id: &EventId) -> usize {
        let Some(found) = self.published.get_mut(&Key::published(tenant, id)) else { return 0 };
        let copies = self.jobs.values_mut().map(|job| &mut job.event);
        let copies = copies.filter(|event| event.tenant == *tenant && event.id == *id);
        for event in copies.chain([&mut found.publication.event]) {
            event.content_type.clear();
            event.payload.clear();
        }
        1
    }

    pub(in crate::memory) fn erase_response(&mut self, delivery: i64, earlier: usize) -> usize {
        let job = self.jobs.get_mut(&delivery);
        let Some(attempt) = job.and_then(|job| job.delivery.attempts.get_mut(earlier)) else {
            return 0;
        };
        attempt.response_body = Attempt::ERASED_BODY.into();
        1
    }

    fn remove_deliveries(&mut self, event: &Published) {
        for job in event.deliveries.iter().filter_map(|sequence| self.jobs.remove(sequence)) {
            if let Some(turn) = job.turn() {
                self.queue.remove(&job.delivery.endpoint_id, turn);
            }
        }
    }
}
