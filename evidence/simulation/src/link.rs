//! One process's connection to the store, with its faults and any planted flaw.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, SystemTime};

use tokio::time::sleep;
use webhook_kit::receive::Arrival;
use webhook_kit::store::{
    Accepted, Committed, Due, DueSource, Fenced, Inbox, InboxEntry, InboxFilter, Lease,
    LeaseRequest, LeasedEvent, Outcome, Page, Settlement, Signal, Store, StoreError, Tenants,
    TransactionWork, Transactional,
};
use webhook_kit::store::{RecordChange, Records, SourceState, Subject, Summary, Tally, Token};
use webhook_kit::testkit::{Fault, FaultyStore, MemoryConnection, MemoryStore, StoreCall};
use webhook_kit::{Bytes, Key, SourceName, async_trait};

use crate::history::{Recorder, Step};
use crate::scenario::{CROWD, LEASE, Rates, chance, up_to};

/// A mistake that receivers often make, planted to show that the checker catches it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Flaw {
    /// Answer the provider while the commit is still on its way.
    AcknowledgeBeforeCommit,
    /// Commit a handler's writes without checking its lease.
    NoFencing,
    /// Mark the event done, and then run its handler.
    DoneBeforeEffect,
}

#[derive(Clone)]
pub(crate) struct Link {
    pub(crate) store: FaultyStore<MemoryStore>,
    /// Its own, so that other processes' events are found by polling alone.
    signal: Signal,
    flaw: Option<Flaw>,
    node: usize,
    recorder: Recorder,
    /// The keys of each commit of arrivals. Only those in flight can be upgraded.
    commits: Arc<Mutex<Vec<Weak<[Key]>>>>,
}

impl Link {
    pub(crate) fn new(
        node: usize,
        model: MemoryStore,
        rates: Rates,
        flaw: Option<Flaw>,
        recorder: Recorder,
    ) -> Self {
        let (store, own_recorder) = (FaultyStore::new(model), recorder.clone());
        store.inject_with(move |StoreCall { operation, .. }| {
            let strikes = |rate| recorder.is_stormy() && chance(rate);
            let (step, fault) = if strikes(rates.store_error) {
                (Step::StoreFailed { node, operation }, Fault::DOWN)
            } else if strikes(rates.lost_reply) {
                (Step::ReplyLost { node, operation }, Fault::LoseReply)
            } else if strikes(rates.slow_store) {
                (Step::StoreSlow { node, operation }, Fault::Delay(up_to(LEASE * 2)))
            } else {
                return Some(Fault::Delay(up_to(Duration::from_millis(30))));
            };
            recorder.record(step);
            Some(fault)
        });
        let (signal, commits) = Default::default();
        Self { store, signal, flaw, node, recorder: own_recorder, commits }
    }

    /// The commit counts as in flight until the answer is dropped.
    fn begin_commit(&self, arrivals: &[Arrival]) -> Arc<[Key]> {
        let keys: Arc<[Key]> = arrivals.iter().map(|arrival| arrival.envelope.key).collect();
        let mut commits = self.commits.lock().unwrap_or_else(PoisonError::into_inner);
        commits.retain(|commit| commit.strong_count() > 0);
        if let Some(first) = commits.first().and_then(Weak::upgrade) {
            let shares_an_event = keys.iter().any(|key| first.contains(key));
            self.recorder.record(Step::SecondCommitBegan { node: self.node, shares_an_event });
        }
        commits.push(Arc::downgrade(&keys));
        keys
    }

    async fn commit_unfenced(
        &self,
        work: TransactionWork<MemoryConnection>,
    ) -> Result<Committed, StoreError> {
        let mut transaction = self.store.inner().begin();
        match work(&mut transaction).await {
            Ok(()) => self.store.inner().commit(transaction).map(|()| Committed::Yes),
            Err(error) => Ok(Committed::WorkFailed(error)),
        }
    }
}

#[async_trait]
impl Store for Link {
    async fn ping(&self) -> Result<(), StoreError> {
        self.store.ping().await
    }

    fn writes_in_parallel(&self) -> bool {
        true
    }
}

#[async_trait]
impl Records for Link {
    async fn records(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError> {
        self.store.records(prefix).await
    }

    async fn change_records(
        &self,
        all: &[RecordChange],
    ) -> Result<Vec<Option<String>>, StoreError> {
        self.store.change_records(all).await
    }
}

#[async_trait]
impl Inbox for Link {
    async fn accept(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError> {
        if self.flaw != Some(Flaw::AcknowledgeBeforeCommit) {
            let _in_flight = self.begin_commit(arrivals);
            return self.store.accept(arrivals).await;
        }
        let (store, queued) = (self.store.clone(), arrivals.to_vec());
        tokio::spawn(async move {
            // It tries hard, so that only a crash or a shutdown can lose the events.
            while store.accept(&queued).await.is_err() {
                sleep(Duration::from_millis(10)).await;
            }
        });
        Ok(vec![Accepted::Stored; arrivals.len()])
    }

    async fn due_sources(&self) -> Result<Due<DueSource>, StoreError> {
        self.store.due_sources().await
    }

    async fn set_paused(&self, source: &SourceName, is_paused: bool) -> Result<(), StoreError> {
        self.store.set_paused(source, is_paused).await
    }

    async fn source_states(&self, up_to: u64) -> Result<Vec<SourceState>, StoreError> {
        self.store.source_states(up_to).await
    }

    async fn retry_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.store.retry_events(filter).await
    }

    async fn now(&self) -> Result<SystemTime, StoreError> {
        self.store.now().await
    }

    async fn lease_events(&self, request: &LeaseRequest) -> Result<Vec<LeasedEvent>, StoreError> {
        let leased = self.store.lease_events(request).await?;
        if leased.len() >= CROWD {
            self.recorder.record(Step::CrowdLeased { node: self.node });
        }
        Ok(leased)
    }

    async fn extend_events(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        self.store.extend_events(leases, duration).await
    }

    async fn settle_events(&self, settlements: &[Settlement]) -> Result<Vec<Fenced>, StoreError> {
        self.store.settle_events(settlements).await
    }

    async fn list_events(
        &self,
        filter: &InboxFilter,
        page: Page,
    ) -> Result<Vec<InboxEntry>, StoreError> {
        self.store.list_events(filter, page).await
    }

    async fn event_payload(&self, of: &Tenants, key: Key) -> Result<Option<Bytes>, StoreError> {
        self.store.event_payload(of, key).await
    }

    fn inbox_signal(&self) -> &Signal {
        &self.signal
    }

    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.store.dismiss_events(filter).await
    }

    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError> {
        self.store.count_events(filter, up_to).await
    }

    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.store.replay_events(filter).await
    }

    async fn summary(&self, up_to: u64) -> Result<Summary, StoreError> {
        self.store.summary(up_to).await
    }

    async fn save_tallies(&self, writer: Token, tallies: &[Tally]) -> Result<(), StoreError> {
        self.store.save_tallies(writer, tallies).await
    }

    async fn read_tallies(
        &self,
        subject: Option<&Subject>,
        since: SystemTime,
        by: Duration,
    ) -> Result<Vec<Tally>, StoreError> {
        self.store.read_tallies(subject, since, by).await
    }
}

#[async_trait]
impl Transactional for Link {
    type Connection = MemoryConnection;

    fn max_transactions(&self) -> usize {
        self.store.max_transactions()
    }

    async fn accept_in(
        &self,
        connection: &mut MemoryConnection,
        follow_ups: &[Arrival],
    ) -> Result<(), StoreError> {
        self.store.accept_in(connection, follow_ups).await
    }

    async fn handle_in_transaction(
        &self,
        lease: Lease,
        work: TransactionWork<MemoryConnection>,
    ) -> Result<Committed, StoreError> {
        let done = [Settlement::new(lease, Outcome::Done)];
        match self.flaw {
            Some(Flaw::NoFencing) => {
                let committed = self.commit_unfenced(work).await?;
                if matches!(committed, Committed::Yes) {
                    self.store.inner().settle_events(&done).await?;
                }
                Ok(committed)
            }
            Some(Flaw::DoneBeforeEffect) => {
                self.store.inner().settle_events(&done).await?;
                self.commit_unfenced(work).await
            }
            _ => self.store.handle_in_transaction(lease, work).await,
        }
    }
}
