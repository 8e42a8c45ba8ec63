use std::fmt;

use async_trait::async_trait;
use webhook_core::store::{
    Committed, Lease, Outcome, StoreError, TransactionWork, TransactionalInbox,
};

use super::MemoryStore;

const MAX_TRANSACTIONS: usize = 64;

/// A handler's transaction on a [`MemoryStore`].
pub struct MemoryConnection {
    writes: Vec<String>,
}

impl MemoryConnection {
    /// Adds a row, which [`MemoryStore::committed`] shows if the transaction commits.
    pub fn write(&mut self, row: impl Into<String>) {
        self.writes.push(row.into());
    }
}

impl fmt::Debug for MemoryConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryConnection").field("writes", &self.writes.len()).finish()
    }
}

impl MemoryStore {
    /// The rows that handlers wrote, in the order of their commits.
    pub fn committed(&self) -> Vec<String> {
        self.atomically(|state, _| state.writes.clone())
    }
}

#[async_trait]
impl TransactionalInbox for MemoryStore {
    type Connection = MemoryConnection;

    fn max_transactions(&self) -> usize {
        MAX_TRANSACTIONS
    }

    async fn handle_in_transaction(
        &self,
        lease: Lease,
        work: TransactionWork<MemoryConnection>,
    ) -> Result<Committed, StoreError> {
        let mut connection = MemoryConnection { writes: Vec::new() };
        if let Err(error) = work(&mut connection).await {
            return Ok(Committed::WorkFailed(error));
        }
        Ok(self.atomically(|state, now| {
            if !state.inbox.is_running(lease) {
                return Committed::LeaseLost;
            }
            let _ = state.inbox.settle(lease, &Outcome::Done, now);
            state.writes.extend(connection.writes);
            Committed::Yes
        }))
    }
}
