use std::marker::PhantomData;
use std::time::Duration;

use webhook_core::store::{
    Fenced, Inbox, Lease, LeaseRequest, LeasedEvent, Outcome, Page, Settlement,
};
use webhook_core::{Arrival, SourceName, Verdict, Version};

use super::Handlers;
use super::actions::{Action, Delivery, Ending};
use super::audit::{Audit, Records};
use crate::conformance::inbox::calls::{dead, errors, everything, id, retry, source};
use crate::conformance::play::{Checked, Step, alike, as_the_model, holds};
use crate::conformance::rig::{HOUR, token};
use crate::conformance::{Fixture, MemoryFixture, Rig};
use crate::{TestEvent, unique_number};

/// Passes before every step. Two steps then never share a time on the model's clock or a coarse
/// one, so both put due times in the same order.
const TICK: Duration = Duration::from_secs(1);

/// One history, played on the store and on the model.
pub(super) struct Game<'a, F, H> {
    rig: &'a Rig<F>,
    model: Rig<MemoryFixture>,
    /// A source of its own, so that histories can share the store.
    source: SourceName,
    /// Every lease so far, with the model's lease on the same event.
    leases: Vec<(LeasedEvent, Lease)>,
    audit: Audit,
    handlers: PhantomData<H>,
}

impl<'a, F, H> Game<'a, F, H>
where
    F: Fixture<Store: Inbox>,
    H: Handlers<F> + Handlers<MemoryFixture>,
{
    pub(super) fn new(rig: &'a Rig<F>) -> Self {
        Self {
            rig,
            model: Rig::new(MemoryFixture::new()),
            source: source(&format!("history-{}", unique_number())),
            leases: Vec::new(),
            audit: Audit::default(),
            handlers: PhantomData,
        }
    }

    pub(super) async fn play(mut self, history: &[Step<Action>]) -> Checked {
        for step in history {
            self.take(step).await?;
        }
        self.drain().await?;
        for (key, expected) in self.audit.finished()? {
            if let Some(found) = H::effects(self.rig, &key.to_string()).await {
                alike(
                    "an effect appears once if its event is done, else never",
                    &found,
                    &expected,
                )?;
            }
        }
        Ok(())
    }

    /// Outwaits every lease and retry, and then works as a healthy worker would.
    async fn drain(&mut self) -> Checked {
        let step = |action| Step { action, loses_reply: false };
        self.wait(9 * HOUR).await;
        loop {
            let before = self.leases.len();
            self.take(&step(Action::Lease { limit: 50, hours: 1 })).await?;
            if self.leases.len() == before {
                return Ok(());
            }
            for back in 0..self.leases.len() - before {
                self.take(&step(Action::End { back, ending: Ending::Succeed })).await?;
            }
        }
    }

    async fn take(&mut self, step: &Step<Action>) -> Checked {
        self.wait(TICK).await;
        let mut ended = None;
        match step.action {
            Action::Deliver(ref deliveries) => self.deliver(step, deliveries).await?,
            Action::Lease { limit, hours } => self.lease(step, limit, hours * HOUR).await?,
            Action::Extend { back, hours } => self.extend(step, back, hours * HOUR).await?,
            Action::End { back, ending } => ended = self.end(step, back, ending).await?,
            Action::Wait { hours } => self.wait(hours * HOUR).await,
        }
        let found = records(self.rig, &self.source).await?;
        if let Some(leased) = ended {
            self.audit.ended(&leased, &found)?;
        }
        as_the_model(&found, &records(&self.model, &self.source).await?)?;
        self.audit.listed(found);
        Ok(())
    }

    async fn wait(&mut self, time: Duration) {
        tokio::join!(self.rig.advance(time), self.model.advance(time));
        self.audit.waited(time);
    }

    async fn deliver(&mut self, step: &Step<Action>, deliveries: &[Delivery]) -> Checked {
        let arrivals: Vec<_> = deliveries.iter().map(|one| arrival(&self.source, one)).collect();
        let answers = step.call(async || Ok(self.rig.store().accept(&arrivals).await?)).await?;
        for (arrival, delivery) in arrivals.iter().zip(deliveries) {
            self.audit.delivered(arrival.envelope.key, *delivery);
        }
        as_the_model(&answers, &self.model.accept(&arrivals).await)
    }

    async fn lease(&mut self, step: &Step<Action>, limit: usize, duration: Duration) -> Checked {
        let mut request = LeaseRequest::new(token(), vec![self.source.clone()], limit, duration);
        let found = sorted_leases(self.rig, &request).await?;
        holds("an answer keeps to its limit", found.len() <= limit)?;
        if step.loses_reply && !found.is_empty() {
            let mut repeat = request.clone();
            repeat.is_repeat = true;
            let again = sorted_leases(self.rig, &repeat).await?;
            alike("a repeat gets the same answer", &again, &found)?;
        }
        found.iter().try_for_each(|leased| self.audit.leased(leased, duration))?;

        // A store may answer with fewer events than it could, but not with none.
        request.quotas[0].limit = found.len().max(1);
        let expected = sorted_leases(&self.model, &request).await?;
        as_the_model(&summaries(&found), &summaries(&expected))?;
        self.leases.extend(found.into_iter().zip(expected.iter().map(|leased| leased.lease)));
        Ok(())
    }

    async fn extend(&mut self, step: &Step<Action>, back: usize, duration: Duration) -> Checked {
        let Some((leased, in_model)) = self.leases.iter().nth_back(back) else { return Ok(()) };
        let extend = async || Ok(self.rig.store().extend_events(&[leased.lease], duration).await?);
        let answer = step.call(extend).await?;
        if answer == [Fenced::Applied] {
            self.audit.extended(leased, duration)?;
        }
        as_the_model(&answer, &self.model.renew(&[*in_model], duration).await)
    }

    async fn end(
        &self,
        step: &Step<Action>,
        back: usize,
        ending: Ending,
    ) -> Checked<Option<LeasedEvent>> {
        let Some((leased, in_model)) = self.leases.iter().nth_back(back) else { return Ok(None) };
        let is_taken = end::<F, H>(self.rig, leased, leased.lease, ending).await?;
        let expected = end::<_, H>(&self.model, leased, *in_model, ending).await?;
        as_the_model(&is_taken, &expected)?;
        if step.loses_reply {
            // A second commit is refused where a second settlement is not, so the model repeats too.
            let is_taken = end::<F, H>(self.rig, leased, leased.lease, ending).await?;
            as_the_model(&is_taken, &end::<_, H>(&self.model, leased, *in_model, ending).await?)?;
        }
        Ok(Some(leased.clone()))
    }
}

/// Does what a worker does with a leased event, and says whether the store took the outcome.
async fn end<F: Fixture<Store: Inbox>, H: Handlers<F>>(
    rig: &Rig<F>,
    leased: &LeasedEvent,
    lease: Lease,
    ending: Ending,
) -> Checked<bool> {
    let effect = leased.event.key().to_string();
    let outcome = match ending {
        Ending::Succeed if leased.event.verdict() == Verdict::Stale => Outcome::Stale,
        Ending::Succeed => return H::succeed(rig, lease, &effect).await,
        Ending::Retry { hours } => retry(hours * HOUR),
        Ending::Reject => dead(),
        Ending::Exhaust => Outcome::Exhausted,
        Ending::Release => Outcome::Released,
    };
    if matches!(outcome, Outcome::Retry { .. } | Outcome::Dead { .. }) {
        H::fail(rig, lease, &effect).await?;
    }
    Ok(rig.store().settle_events(&[Settlement::new(lease, outcome)]).await? == [Fenced::Applied])
}

fn arrival(source: &SourceName, delivery: &Delivery) -> Arrival {
    let Delivery { object, version, twin } = *delivery;
    let event = TestEvent::new(source.as_str(), format!("{object:?}/{version:?}/{twin}"));
    match object {
        Some(object) => event.object(vec![object], version.map(Version::from)).arrival(),
        None => event.arrival(),
    }
}

async fn sorted_leases(
    rig: &Rig<impl Fixture<Store: Inbox>>,
    request: &LeaseRequest,
) -> Checked<Vec<LeasedEvent>> {
    let mut leased = rig.store().lease_events(request).await?;
    leased.sort_by(|a, b| id(a).cmp(id(b)));
    Ok(leased)
}

/// What every store must agree on: not times, and not sequence numbers.
fn summaries(leased: &[LeasedEvent]) -> Vec<String> {
    let summary = |one: &LeasedEvent| {
        let (attempt, verdict) = (one.event.attempt(), one.event.verdict());
        format!("{}: attempt {attempt}, {verdict:?}, {:?}", id(one), errors(one.event.failures()))
    };
    leased.iter().map(summary).collect()
}

async fn records(rig: &Rig<impl Fixture<Store: Inbox>>, source: &SourceName) -> Checked<Records> {
    let mut filter = everything();
    filter.source = Some(source.clone());
    let entries = rig.store().list_events(&filter, Page::first(Page::MAX_LIMIT)).await?;
    let records = entries.into_iter().map(|entry| {
        let failures = entry.failures.into_iter().map(|failure| (failure.attempt, failure.error));
        (entry.envelope.key, (entry.state, entry.attempts, failures.collect()))
    });
    Ok(records.collect())
}
