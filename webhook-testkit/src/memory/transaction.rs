use std::fmt;
use std::time::SystemTime;

use async_trait::async_trait;
use webhook_core::Arrival;
use webhook_core::store::{
    Accepted, Committed, Lease, Outcome, Publication, StoreError, StoreErrorKind, TransactionWork,
    Transactional, TransactionalOutbox,
};

use super::{MemoryStore, State};

const MAX_TRANSACTIONS: usize = 64;

/// A transaction on a [`MemoryStore`]. Dropping it rolls it back.
pub struct MemoryConnection {
    writes: Vec<String>,
    publications: Vec<Publication>,
    follow_ups: Vec<Arrival>,
}

impl MemoryConnection {
    /// Adds a row, which [`MemoryStore::committed`] shows if the transaction commits.
    pub fn write(&mut self, row: impl Into<String>) {
        self.writes.push(row.into());
    }

    fn commit(self, state: &mut State, now: SystemTime) -> Result<(), StoreError> {
        let is_taken = |one: &[Publication]| state.outbox.judge(&[], one) != [Accepted::Stored];
        if self.publications.chunks(1).any(is_taken) {
            let cause = "another transaction published the same event first";
            return Err(StoreError::not_done(StoreErrorKind::Unavailable, cause));
        }
        state.outbox.publish(&self.publications, now);
        state.accept_all(&self.follow_ups, now);
        state.writes.extend(self.writes);
        Ok(())
    }
}

impl fmt::Debug for MemoryConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryConnection")
            .field("writes", &self.writes.len())
            .field("publications", &self.publications.len())
            .finish()
    }
}

impl MemoryStore {
    /// Begins a transaction of the application's own.
    pub fn begin(&self) -> MemoryConnection {
        MemoryConnection { writes: Vec::new(), publications: Vec::new(), follow_ups: Vec::new() }
    }

    /// Commits a transaction. Transactions take no locks, so this fails and changes nothing if
    /// someone else has meanwhile published one of its events.
    pub fn commit(&self, transaction: MemoryConnection) -> Result<(), StoreError> {
        self.atomically(|state, now| transaction.commit(state, now))
    }

    /// The rows that transactions wrote, in the order of their commits.
    pub fn committed(&self) -> Vec<String> {
        self.atomically(|state, _| state.writes.clone())
    }
}

#[async_trait]
impl Transactional for MemoryStore {
    type Connection = MemoryConnection;

    fn max_transactions(&self) -> usize {
        MAX_TRANSACTIONS
    }

    async fn accept_in(
        &self,
        connection: &mut MemoryConnection,
        follow_ups: &[Arrival],
    ) -> Result<(), StoreError> {
        connection.follow_ups.extend_from_slice(follow_ups);
        Ok(())
    }

    async fn handle_in_transaction(
        &self,
        lease: Lease,
        work: TransactionWork<MemoryConnection>,
    ) -> Result<Committed, StoreError> {
        let mut transaction = self.begin();
        if let Err(error) = work(&mut transaction).await {
            return Ok(Committed::WorkFailed(error));
        }
        let has_published = !transaction.publications.is_empty();
        let committed = self.atomically(|state, now| {
            if !state.inbox.is_running(lease) {
                return Ok(Committed::LeaseLost);
            }
            transaction.commit(state, now)?;
            let _ = state.inbox.settle(lease, &Outcome::Done, now);
            Ok(Committed::Yes)
        });
        if has_published {
            self.outbox_signal.raise();
        }
        committed
    }
}

#[async_trait]
impl TransactionalOutbox for MemoryStore {
    async fn publish_in(
        &self,
        connection: &mut MemoryConnection,
        publications: &[Publication],
    ) -> Result<Vec<Accepted>, StoreError> {
        let answers = self.atomically(|State { outbox, .. }, _| {
            let checked = outbox.check_types(&connection.publications, publications);
            checked.map(|()| outbox.judge(&connection.publications, publications))
        })?;
        let stored = publications.iter().zip(&answers).filter(|(_, a)| **a == Accepted::Stored);
        connection.publications.extend(stored.map(|(publication, _)| publication.clone()));
        Ok(answers)
    }
}
