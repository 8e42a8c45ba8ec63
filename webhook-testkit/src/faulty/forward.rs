#![deny(clippy::missing_trait_methods)]

use std::time::Duration;

use async_trait::async_trait;
use webhook_core::store::{
    Accepted, Activity, Claim, Committed, DedupStore, Fenced, Inbox, InboxEntry, InboxFilter,
    Lease, LeaseRequest, LeasedEvent, Page, Settlement, Signal, Store, StoreError, Tenants, Token,
    TransactionWork, TransactionalInbox,
};
use webhook_core::{Arrival, Bytes, Key, SourceName};

use super::{FaultyStore, Operation};

#[async_trait]
impl<S: Store> Store for FaultyStore<S> {
    fn check_caller(&self) -> Result<(), StoreError> {
        self.inner.check_caller()
    }

    fn writes_in_parallel(&self) -> bool {
        self.inner.writes_in_parallel()
    }

    fn is_ephemeral(&self) -> bool {
        self.inner.is_ephemeral()
    }

    fn activity(&self) -> Option<&Activity> {
        self.inner.activity()
    }

    async fn ping(&self) -> Result<(), StoreError> {
        self.disturb(Operation::Ping, 1, || self.inner().ping()).await
    }
}

#[async_trait]
impl<S: DedupStore> DedupStore for FaultyStore<S> {
    async fn claim(&self, key: Key, token: Token, lease: Duration) -> Result<Claim, StoreError> {
        self.disturb(Operation::Claim, 1, || self.inner().claim(key, token, lease)).await
    }

    async fn extend(&self, key: Key, token: Token, lease: Duration) -> Result<Fenced, StoreError> {
        self.disturb(Operation::Extend, 1, || self.inner().extend(key, token, lease)).await
    }

    async fn complete(
        &self,
        key: Key,
        token: Token,
        retention: Duration,
    ) -> Result<Fenced, StoreError> {
        self.disturb(Operation::Complete, 1, || self.inner().complete(key, token, retention)).await
    }

    async fn release(&self, key: Key, token: Token) -> Result<(), StoreError> {
        self.disturb(Operation::Release, 1, || self.inner().release(key, token)).await
    }

    async fn agreement(&self, name: &str) -> Result<Option<String>, StoreError> {
        self.disturb(Operation::Agreements, 1, || self.inner().agreement(name)).await
    }

    async fn inbox_has(&self, keys: &[Key]) -> Result<bool, StoreError> {
        self.disturb(Operation::InboxHas, keys.len(), || self.inner().inbox_has(keys)).await
    }

    async fn inbox_has_pending(&self, source: &SourceName) -> Result<bool, StoreError> {
        self.disturb(Operation::InboxHas, 1, || self.inner().inbox_has_pending(source)).await
    }
}

#[async_trait]
impl<S: Inbox> Inbox for FaultyStore<S> {
    async fn accept(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError> {
        self.disturb(Operation::Accept, arrivals.len(), || self.inner().accept(arrivals)).await
    }

    async fn lease_events(&self, request: &LeaseRequest) -> Result<Vec<LeasedEvent>, StoreError> {
        let call = || self.inner().lease_events(request);
        self.disturb(Operation::LeaseEvents, request.limit, call).await
    }

    async fn extend_events(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        let call = || self.inner().extend_events(leases, duration);
        self.disturb(Operation::ExtendEvents, leases.len(), call).await
    }

    async fn settle_events(&self, settlements: &[Settlement]) -> Result<Vec<Fenced>, StoreError> {
        let call = || self.inner().settle_events(settlements);
        self.disturb(Operation::SettleEvents, settlements.len(), call).await
    }

    async fn list_events(
        &self,
        filter: &InboxFilter,
        page: Page,
    ) -> Result<Vec<InboxEntry>, StoreError> {
        let call = || self.inner().list_events(filter, page);
        self.disturb(Operation::ListEvents, page.limit(), call).await
    }

    async fn event_payload(
        &self,
        tenants: &Tenants,
        key: Key,
    ) -> Result<Option<Bytes>, StoreError> {
        let call = || self.inner().event_payload(tenants, key);
        self.disturb(Operation::EventPayload, 1, call).await
    }

    fn inbox_signal(&self) -> &Signal {
        self.inner().inbox_signal()
    }
}

#[async_trait]
impl<S: TransactionalInbox> TransactionalInbox for FaultyStore<S> {
    type Connection = S::Connection;

    fn max_transactions(&self) -> usize {
        self.inner().max_transactions()
    }

    async fn handle_in_transaction(
        &self,
        lease: Lease,
        work: TransactionWork<S::Connection>,
    ) -> Result<Committed, StoreError> {
        let call = || self.inner().handle_in_transaction(lease, work);
        self.disturb(Operation::HandleInTransaction, 1, call).await
    }
}
