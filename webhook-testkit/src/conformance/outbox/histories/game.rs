use std::collections::BTreeSet;
use std::time::Duration;

use webhook_core::store::{
    DeliveryLeaseRequest, DeliveryOutcome, DeliverySettlement, DueRequest, Fenced, Lease,
    LeasedDelivery, Outbox, Publication, Standing,
};
use webhook_core::{DisableRule, EndpointId, EventType, Next, Tenant};

use super::actions::{Action, Ending, Kind};
use super::audit::Audit;
use super::view::View;
use crate::conformance::outbox::calls::{PLENTY, answered, endpoint_id, publication_for, tenant};
use crate::conformance::play::{Checked, Step, alike, as_the_model, holds};
use crate::conformance::rig::{HOUR, token};
use crate::conformance::{Fixture, MemoryFixture, Rig};
use crate::unique_number;

/// Low, so that a short history reaches it.
const DISABLE_AFTER: u32 = 2;
const TICK: Duration = Duration::from_secs(1);

/// One history, played on the store and on the model.
pub(super) struct Game<'a, F> {
    rig: &'a Rig<F>,
    model: Rig<MemoryFixture>,
    /// A tenant of its own, so that histories can share the store. Its endpoints' ids begin with
    /// its name.
    tenant: Tenant,
    endpoints: [EndpointId; 2],
    /// Every lease so far, with the model's lease on the same delivery.
    leases: Vec<(LeasedDelivery, Lease)>,
    /// Gives each attempt a status of its own.
    attempts: u16,
    /// Whether the second endpoint is.
    is_ordered: bool,
    audit: Audit,
}

impl<'a, F: Fixture<Store: Outbox>> Game<'a, F> {
    pub(super) async fn new(rig: &'a Rig<F>, is_ordered: bool) -> Self {
        let (model, name) = (Rig::new(MemoryFixture::new()), format!("{:020}", unique_number()));
        let endpoints = [0, 1].map(|number| endpoint_id(&format!("{name}-{number}")));
        for (id, types) in endpoints.iter().zip([&[][..], &["order.paid"]]) {
            rig.create_for(&name, id.as_str(), types).await;
            model.create_for(&name, id.as_str(), types).await;
        }
        rig.edit(endpoints[1].as_str(), |settings| settings.ordered = is_ordered).await;
        model.edit(endpoints[1].as_str(), |settings| settings.ordered = is_ordered).await;
        let (leases, audit) = (Vec::new(), Audit::default());
        Self {
            rig,
            model,
            tenant: tenant(&name),
            endpoints,
            leases,
            attempts: 0,
            is_ordered,
            audit,
        }
    }

    pub(super) async fn play(mut self, history: &[Step<Action>]) -> Checked {
        for step in history {
            self.take(step).await?;
        }
        // Outwaits every lease and retry, and then works as a dispatcher with healthy endpoints.
        let step = |action| Step { action, loses_reply: false };
        self.take(&step(Action::Wait { hours: 9 })).await?;
        while !self.due(&self.model).await.is_empty() {
            let before = self.leases.len();
            for endpoint in 0..self.endpoints.len() {
                self.take(&step(Action::Lease { endpoint, hours: 1 })).await?;
            }
            let new = 0..self.leases.len() - before;
            let endings = new.map(|back| (back, Ending::Attempt(Next::Delivered))).collect();
            self.take(&step(Action::End(endings))).await?;
        }
        Audit::finished(&View::of(self.rig.store(), &self.tenant).await?)
    }

    async fn take(&mut self, step: &Step<Action>) -> Checked {
        let (store, model) = (self.rig.store(), self.model.store());
        if self.is_ordered {
            // A replay's place in the line is its time, so no two steps may share one.
            tokio::join!(self.rig.advance(TICK), self.model.advance(TICK));
        }
        match step.action {
            Action::Publish(ref events) => {
                let batch: Vec<_> =
                    events.iter().map(|&(id, to)| self.publication(id, to)).collect();
                let answers = step.call(async || Ok(store.publish(&batch).await?)).await?;
                as_the_model(&answers, &model.publish(&batch).await?)?;
            }
            Action::Lease { endpoint, hours } => self.lease(step, endpoint, hours * HOUR).await?,
            Action::Extend { back, hours } => self.extend(step, back, hours * HOUR).await?,
            Action::End(ref endings) => self.end(step, endings).await?,
            Action::Disable(endpoint) => {
                let id = &self.endpoints[endpoint];
                step.call(async || Ok(store.disable_endpoint(id).await?)).await?;
                model.disable_endpoint(id).await?;
            }
            Action::Enable(endpoint) => {
                let id = &self.endpoints[endpoint];
                step.call(async || Ok(store.enable_endpoint(id).await?)).await?;
                model.enable_endpoint(id).await?;
            }
            Action::Delete(endpoint) => {
                let id = &self.endpoints[endpoint];
                step.call(async || Ok(store.delete_endpoint(id).await?)).await?;
                model.delete_endpoint(id).await?;
            }
            Action::Replay(endpoint) => {
                let id = &self.endpoints[endpoint];
                let replayed = store.replay_deliveries(id, None, None).await?;
                as_the_model(&replayed, &model.replay_deliveries(id, None, None).await?)?;
            }
            Action::Wait { hours } => {
                tokio::join!(self.rig.advance(hours * HOUR), self.model.advance(hours * HOUR));
            }
        }
        let found = View::of(self.rig.store(), &self.tenant).await?;
        self.audit.viewed(&found)?;
        as_the_model(&found, &View::of(self.model.store(), &self.tenant).await?)
    }

    fn publication(&self, id: u8, kind: Kind) -> Publication {
        let mut publication = publication_for(self.tenant.as_str(), id);
        publication.event.payload = format!("{kind:?}").into();
        match kind {
            Kind::Both => {}
            Kind::First => publication.event.event_type = EventType::from_stored("order.sent"),
            Kind::Test => {
                publication.event.event_type = EventType::test();
                publication.only_to = Some(self.endpoints[1].clone());
            }
        }
        publication
    }

    /// Its own due endpoints, each with its count and whether it is failing.
    async fn due(&self, rig: &Rig<impl Fixture<Store: Outbox>>) -> Vec<(EndpointId, usize, bool)> {
        let found = rig.search(&DueRequest::new(PLENTY)).await.lanes.into_iter();
        let own = found.filter(|lane| self.endpoints.contains(&lane.id));
        let mut due =
            Vec::from_iter(own.map(|it| (it.id, it.due, it.standing == Standing::Failing)));
        due.sort();
        due
    }

    /// Leases all that is due, because stores differ in the order of deliveries that are due at
    /// the same time.
    async fn lease(&mut self, step: &Step<Action>, endpoint: usize, duration: Duration) -> Checked {
        let (store, model) = (self.rig.store(), self.model.store());
        as_the_model(&self.due(self.rig).await, &self.due(&self.model).await)?;
        let quotas = vec![(self.endpoints[endpoint].clone(), PLENTY)];
        let mut request = DeliveryLeaseRequest::new(token(), quotas, duration);
        let found = sorted_leases(store, &request).await?;
        let expected = sorted_leases(model, &request).await?;
        if step.loses_reply && !found.is_empty() {
            request.is_repeat = true;
            alike("a repeat gets the same answer", &sorted_leases(store, &request).await?, &found)?;
        }
        found.iter().try_for_each(|leased| self.audit.leased(leased))?;
        let work = |all: &[LeasedDelivery]| -> Vec<_> {
            all.iter().map(|one| (one.event.clone(), one.step)).collect()
        };
        as_the_model(&work(&found), &work(&expected))?;
        self.leases.extend(found.iter().zip(&expected).map(|(a, b)| (a.clone(), b.lease)));
        Ok(())
    }

    fn pick(&self, back: usize) -> Option<(LeasedDelivery, Lease)> {
        self.leases.iter().rev().nth(back).cloned()
    }

    async fn extend(&self, step: &Step<Action>, back: usize, duration: Duration) -> Checked {
        let Some((leased, twin)) = self.pick(back) else { return Ok(()) };
        let (store, leases) = (self.rig.store(), [leased.lease]);
        let found =
            step.call(async || Ok(store.extend_deliveries(&leases, duration).await?)).await?;
        as_the_model(&found, &self.model.prolong(&[twin], duration).await)
    }

    async fn end(&mut self, step: &Step<Action>, endings: &[(usize, Ending)]) -> Checked {
        let (mut picked, mut batch, mut twins) = (BTreeSet::new(), Vec::new(), Vec::new());
        for &(back, ending) in endings.iter().filter(|(back, _)| picked.insert(*back)) {
            if let Some((leased, twin)) = self.pick(back) {
                let outcome = self.outcome(ending);
                batch.push(DeliverySettlement::of(&leased, outcome.clone()));
                twins.push(DeliverySettlement::new(twin, outcome));
            }
        }
        for _ in 0..=usize::from(step.loses_reply) {
            let found = self.rig.store().settle_deliveries(&batch).await?;
            let expected = self.model.store().settle_deliveries(&twins).await?;
            alike("each settlement is answered", &found.len(), &batch.len())?;
            // Once its delivery is skipped or replayed, a settled lease may get either answer.
            for ((settlement, found), expected) in batch.iter().zip(found).zip(expected) {
                self.audit.settled(settlement, found)?;
                holds("a good lease is applied", found == expected || found == Fenced::Applied)?;
            }
        }
        Ok(())
    }

    fn outcome(&mut self, ending: Ending) -> DeliveryOutcome {
        self.attempts += 1;
        let attempt = answered(100 + self.attempts);
        match ending {
            Ending::Attempt(next) => DeliveryOutcome::Attempted {
                attempt,
                next,
                rule: DisableRule::after(DISABLE_AFTER),
            },
            Ending::Postpone { hours } => DeliveryOutcome::Postponed(hours * HOUR),
        }
    }
}

async fn sorted_leases(
    store: &impl Outbox,
    request: &DeliveryLeaseRequest,
) -> Checked<Vec<LeasedDelivery>> {
    let mut leased = store.lease_deliveries(request).await?;
    leased.sort_by_key(|one| one.event.id.clone());
    Ok(leased)
}
