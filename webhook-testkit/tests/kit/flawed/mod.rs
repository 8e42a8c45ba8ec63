//! The model, with one of the mistakes that real stores make.

mod outbox;
mod upkeep;

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use webhook_core::store::{
    Accepted, Activity, Claim, Committed, DedupStore, Due, DueSource, Fenced, Inbox, InboxEntry,
    InboxFilter, Lease, LeaseRequest, LeasedEvent, Outbox, Page, Settlement, Signal, Store,
    StoreError, Tenants, Token, TransactionWork, Transactional,
};
use webhook_core::store::{SourceState, Subject, Summary, Tally};
use webhook_core::{Arrival, BoxError, Bytes, Key, SourceName, async_trait};
use webhook_testkit::MemoryConnection;
use webhook_testkit::conformance::{Fixture, MemoryFixture, TransactionalFixture};

/// The gap between a check and its insert.
const ROUND_TRIP: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flaw {
    CheckThenInsert,
    CheckThenInsertAtOnce,
    KeepsAThousandKeys,
    NoTokenCheck,
    NoExpiry,
    DoneBeforeTheEffect,
    EffectBeforeTheFence,
    NoObjects,
    NoRepeats,
    NoTenants,
    InclusiveCursor,
    ShortWaits,
    DisablesLate,
    NoticeOnEveryRepeat,
    TestEventsCount,
    ReplayKeepsTheStep,
    PublishesBesideTheTransaction,
    KeysGoWithPayloads,
    PrunesUnfinishedWork,
    ErasureTakesTheKey,
    RepeatedTalliesAddUp,
}

#[derive(Default)]
pub(crate) struct Flawed {
    flaw: Option<Flaw>,
    model: MemoryFixture,
    inserted: Mutex<HashSet<Key>>,
    claim_tokens: Mutex<HashMap<Key, Token>>,
    lease_tokens: Mutex<HashMap<i64, Token>>,
}

impl Flawed {
    pub(crate) fn new(flaw: Flaw) -> Self {
        Self { flaw: Some(flaw), ..Self::default() }
    }

    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    async fn looks_new(&self, key: Key) -> bool {
        if self.has(Flaw::KeepsAThousandKeys) {
            let mut kept = self.inserted.lock().unwrap();
            return if kept.len() < 1_000 { kept.insert(key) } else { !kept.contains(&key) };
        }
        if !self.has(Flaw::CheckThenInsert) && !self.has(Flaw::CheckThenInsertAtOnce) {
            return false;
        }
        let is_new = !self.inserted.lock().unwrap().contains(&key);
        if self.has(Flaw::CheckThenInsert) {
            tokio::time::sleep(ROUND_TRIP).await;
        }
        self.inserted.lock().unwrap().insert(key);
        is_new
    }

    fn lasting(&self, duration: Duration) -> Duration {
        if self.has(Flaw::NoExpiry) { Duration::MAX } else { duration }
    }

    fn token(&self, key: Key, given: Token) -> Token {
        let holder = self.claim_tokens.lock().unwrap().get(&key).copied();
        holder.filter(|_| self.has(Flaw::NoTokenCheck)).unwrap_or(given)
    }

    fn lease(&self, given: Lease) -> Lease {
        let holder = self.lease_tokens.lock().unwrap().get(&given.sequence).copied();
        let holder = holder.filter(|_| self.has(Flaw::NoTokenCheck));
        Lease::new(given.sequence, holder.unwrap_or(given.token))
    }

    fn tenants(&self, given: &Tenants) -> Tenants {
        if self.has(Flaw::NoTenants) { Tenants::All } else { given.clone() }
    }

    fn page(&self, given: Page) -> Page {
        given.after(given.below().saturating_add(self.has(Flaw::InclusiveCursor).into()))
    }

    fn remember(&self, leases: impl Iterator<Item = Lease>) {
        self.lease_tokens.lock().unwrap().extend(leases.map(|one| (one.sequence, one.token)));
    }

    async fn mark_done(&self, lease: Lease) -> Result<Committed, StoreError> {
        let nothing: TransactionWork<_> = Box::new(|_| Box::pin(async { Ok(()) }));
        self.model.store().handle_in_transaction(self.lease(lease), nothing).await
    }

    fn filter(&self, given: &InboxFilter) -> InboxFilter {
        let mut filter = given.clone();
        filter.tenants = self.tenants(&given.tenants);
        filter
    }
}

#[async_trait]
impl Store for Flawed {
    async fn ping(&self) -> Result<(), StoreError> {
        self.model.store().ping().await
    }

    fn activity(&self) -> Option<&Activity> {
        self.model.store().activity()
    }
}

#[async_trait]
impl DedupStore for Flawed {
    async fn claim(&self, key: Key, token: Token, lease: Duration) -> Result<Claim, StoreError> {
        let looks_new = self.looks_new(key).await;
        if self.has(Flaw::CheckThenInsertAtOnce) {
            // A call to the model would widen the gap, and make the flaw easier to find.
            return Ok(if looks_new { Claim::Claimed } else { Claim::InFlight });
        }
        let claim = self.model.store().claim(key, token, self.lasting(lease)).await?;
        if claim == Claim::Claimed {
            self.claim_tokens.lock().unwrap().insert(key, token);
            if self.has(Flaw::DoneBeforeTheEffect) {
                let _ = self.complete(key, token, lease).await?;
            }
        }
        Ok(if looks_new { Claim::Claimed } else { claim })
    }

    async fn extend(&self, key: Key, token: Token, lease: Duration) -> Result<Fenced, StoreError> {
        self.model.store().extend(key, self.token(key, token), self.lasting(lease)).await
    }

    async fn complete(&self, key: Key, token: Token, keep: Duration) -> Result<Fenced, StoreError> {
        self.model.store().complete(key, self.token(key, token), keep).await
    }

    async fn release(&self, key: Key, token: Token) -> Result<(), StoreError> {
        self.model.store().release(key, self.token(key, token)).await
    }
}

#[async_trait]
impl Inbox for Flawed {
    async fn accept(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError> {
        let (mut arrivals, mut look_new) = (arrivals.to_vec(), Vec::new());
        for arrival in &mut arrivals {
            look_new.push(self.looks_new(arrival.envelope.key).await);
            arrival.position.take_if(|_| self.has(Flaw::NoObjects));
        }
        let answers = self.model.store().accept(&arrivals).await?.into_iter().zip(look_new);
        Ok(answers.map(|(answer, new)| if new { Accepted::Stored } else { answer }).collect())
    }

    async fn due_sources(&self) -> Result<Due<DueSource>, StoreError> {
        self.model.store().due_sources().await
    }

    async fn set_paused(&self, source: &SourceName, is_paused: bool) -> Result<(), StoreError> {
        self.model.store().set_paused(source, is_paused).await
    }

    async fn source_states(&self, up_to: u64) -> Result<Vec<SourceState>, StoreError> {
        self.model.store().source_states(up_to).await
    }

    async fn retry_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.model.store().retry_events(filter).await
    }

    async fn now(&self) -> Result<SystemTime, StoreError> {
        self.model.store().now().await
    }

    async fn lease_events(&self, request: &LeaseRequest) -> Result<Vec<LeasedEvent>, StoreError> {
        let mut request = request.clone();
        request.duration = self.lasting(request.duration);
        request.is_repeat &= !self.has(Flaw::NoRepeats);
        let leased = self.model.store().lease_events(&request).await?;
        self.remember(leased.iter().map(|one| one.lease));
        Ok(leased)
    }

    async fn extend_events(&self, all: &[Lease], by: Duration) -> Result<Vec<Fenced>, StoreError> {
        let leases: Vec<_> = all.iter().map(|&lease| self.lease(lease)).collect();
        self.model.store().extend_events(&leases, self.lasting(by)).await
    }

    async fn settle_events(&self, all: &[Settlement]) -> Result<Vec<Fenced>, StoreError> {
        let mut settlements = all.to_vec();
        settlements.iter_mut().for_each(|one| one.lease = self.lease(one.lease));
        self.model.store().settle_events(&settlements).await
    }

    async fn list_events(&self, of: &InboxFilter, on: Page) -> Result<Vec<InboxEntry>, StoreError> {
        self.model.store().list_events(of, self.page(on)).await
    }

    async fn event_payload(&self, of: &Tenants, key: Key) -> Result<Option<Bytes>, StoreError> {
        self.model.store().event_payload(&self.tenants(of), key).await
    }

    fn inbox_signal(&self) -> &Signal {
        self.model.store().inbox_signal()
    }

    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.model.store().dismiss_events(&self.filter(filter)).await
    }

    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError> {
        self.model.store().count_events(&self.filter(filter), up_to).await
    }

    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.model.store().replay_events(&self.filter(filter)).await
    }

    async fn summary(&self, up_to: u64) -> Result<Summary, StoreError> {
        self.model.store().summary(up_to).await
    }

    async fn save_tallies(&self, writer: Token, tallies: &[Tally]) -> Result<(), StoreError> {
        let stranger = Token::random();
        let writer = if self.has(Flaw::RepeatedTalliesAddUp) { stranger } else { writer };
        self.model.store().save_tallies(writer, tallies).await
    }

    async fn read_tallies(
        &self,
        subject: Option<&Subject>,
        since: SystemTime,
        by: Duration,
    ) -> Result<Vec<Tally>, StoreError> {
        self.model.store().read_tallies(subject, since, by).await
    }
}

#[async_trait]
impl Transactional for Flawed {
    type Connection = MemoryConnection;

    fn max_transactions(&self) -> usize {
        1
    }

    async fn accept_in(
        &self,
        connection: &mut MemoryConnection,
        follow_ups: &[Arrival],
    ) -> Result<(), StoreError> {
        self.model.store().accept_in(connection, follow_ups).await
    }

    async fn handle_in_transaction(
        &self,
        lease: Lease,
        work: TransactionWork<MemoryConnection>,
    ) -> Result<Committed, StoreError> {
        let marks_first = self.has(Flaw::DoneBeforeTheEffect);
        let marked = if marks_first { Some(self.mark_done(lease).await?) } else { None };
        let mut writes = self.model.store().begin();
        if let Err(error) = work(&mut writes).await {
            return Ok(Committed::WorkFailed(error));
        }
        let answer = match marked {
            Some(answer) => answer,
            None => self.mark_done(lease).await?,
        };
        if matches!(answer, Committed::Yes) || self.has(Flaw::EffectBeforeTheFence) {
            self.model.store().commit(writes)?;
            self.model.store().outbox_signal().raise();
        }
        Ok(answer)
    }
}

#[async_trait]
impl Fixture for Flawed {
    type Store = Self;

    fn store(&self) -> &Self {
        self
    }

    async fn advance(&self, by: Duration) {
        self.model.advance(by).await;
    }
}

#[async_trait]
impl TransactionalFixture for Flawed {
    async fn write_effect(writes: &mut MemoryConnection, name: &str) -> Result<(), BoxError> {
        MemoryFixture::write_effect(writes, name).await
    }

    async fn count_effects(&self, name: &str) -> usize {
        self.model.count_effects(name).await
    }
}
