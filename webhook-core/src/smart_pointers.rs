//! An `Arc` or a `Box` of a store or a transport is one too.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;

use crate::store::*;
use crate::{
    Arrival, BoxError, Call, Credentials, Delivery, Endpoint, EndpointId, EndpointSettings, Key,
    Reply, SourceName, Tenant, Transport,
};

macro_rules! forward {
    ($role:ident $items:tt) => {
        forward!(Arc: $role $items);
        forward!(Box: $role $items);
    };
    ($pointer:ident: $role:ident {
        $(type $associated:ident;)?
        $(fn $getter:ident(&self) -> $value:ty;)*
        $(async fn $method:ident(&self $(, $name:ident: $type:ty)*) -> $result:ty;)*
    }) => {
        #[async_trait]
        #[deny(clippy::missing_trait_methods)]
        impl<T: $role + ?Sized> $role for $pointer<T> {
            $(type $associated = T::$associated;)?

            $(fn $getter(&self) -> $value {
                (**self).$getter()
            })*

            $(async fn $method(&self $(, $name: $type)*) -> $result {
                (**self).$method($($name),*).await
            })*
        }
    };
}

forward!(Transport {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError>;
});

forward!(Store {
    fn check_caller(&self) -> Result<(), StoreError>;
    fn writes_in_parallel(&self) -> bool;
    fn is_ephemeral(&self) -> bool;
    fn activity(&self) -> Option<&Activity>;
    async fn ping(&self) -> Result<(), StoreError>;
});

forward!(DedupStore {
    async fn claim(&self, key: Key, token: Token, lease: Duration) -> Result<Claim, StoreError>;
    async fn extend(&self, key: Key, token: Token, lease: Duration) -> Result<Fenced, StoreError>;
    async fn complete(&self, key: Key, token: Token, retention: Duration)
        -> Result<Fenced, StoreError>;
    async fn agreement(&self, name: &str) -> Result<Option<String>, StoreError>;
    async fn inbox_has(&self, keys: &[Key]) -> Result<bool, StoreError>;
    async fn inbox_has_pending(&self, source: &SourceName) -> Result<bool, StoreError>;
    async fn release(&self, key: Key, token: Token) -> Result<(), StoreError>;
});

forward!(Inbox {
    fn inbox_signal(&self) -> &Signal;
    async fn event_payload(&self, tenants: &Tenants, key: Key) -> Result<Option<Bytes>, StoreError>;
    async fn accept(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError>;
    async fn lease_events(&self, request: &LeaseRequest) -> Result<Vec<LeasedEvent>, StoreError>;
    async fn extend_events(&self, leases: &[Lease], duration: Duration)
        -> Result<Vec<Fenced>, StoreError>;
    async fn settle_events(&self, settlements: &[Settlement]) -> Result<Vec<Fenced>, StoreError>;
    async fn list_events(&self, filter: &InboxFilter, page: Page)
        -> Result<Vec<InboxEntry>, StoreError>;
});

forward!(TransactionalInbox {
    type Connection;
    fn max_transactions(&self) -> usize;
    async fn handle_in_transaction(&self, lease: Lease, work: TransactionWork<Self::Connection>)
        -> Result<Committed, StoreError>;
});

forward!(InboxHistory {
    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError>;
    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError>;
    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError>;
});

forward!(EndpointStore {
    async fn create_endpoint(&self, id: &EndpointId, tenant: &Tenant, settings: &EndpointSettings,
        max_per_tenant: usize) -> Result<Option<Endpoint>, StoreError>;
    async fn list_endpoints(&self, filter: &EndpointFilter, page: Page)
        -> Result<Vec<Endpoint>, StoreError>;
    async fn credential_prefixes(&self, length: u8) -> Result<Vec<Credentials>, StoreError>;
    async fn update_endpoint(&self, id: &EndpointId, expected: Token, settings: &EndpointSettings)
        -> Result<Fenced, StoreError>;
    async fn enable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError>;
    async fn disable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError>;
    async fn delete_endpoint(&self, id: &EndpointId) -> Result<(), StoreError>;
});

forward!(Outbox {
    fn outbox_signal(&self) -> &Signal;
    async fn publish(&self, publications: &[Publication]) -> Result<Vec<Accepted>, StoreError>;
    async fn due_endpoints(&self, request: &DueRequest) -> Result<Vec<DueEndpoint>, StoreError>;
    async fn lease_deliveries(&self, request: &DeliveryLeaseRequest)
        -> Result<Vec<LeasedDelivery>, StoreError>;
    async fn extend_deliveries(&self, leases: &[Lease], duration: Duration)
        -> Result<Vec<Fenced>, StoreError>;
    async fn settle_deliveries(&self, settlements: &[DeliverySettlement])
        -> Result<Vec<Fenced>, StoreError>;
    async fn list_deliveries(&self, filter: &DeliveryFilter, page: Page)
        -> Result<Vec<Delivery>, StoreError>;
    async fn replay_deliveries(&self, endpoint: &EndpointId, since: Option<SystemTime>)
        -> Result<u64, StoreError>;
});

forward!(TransactionalOutbox {
    type Connection;
    async fn publish_in(&self, connection: &mut Self::Connection, publications: &[Publication])
        -> Result<Vec<Accepted>, StoreError>;
});

forward!(Agreements {
    async fn agreements(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError>;
    async fn agree(&self, name: &str, expected: Option<&str>, value: Option<&str>)
        -> Result<Option<String>, StoreError>;
});

forward!(Retention {
    async fn prune(&self, expired: &Expired, limit: usize) -> Result<u64, StoreError>;
    async fn erase(&self, erasure: &Erasure) -> Result<u64, StoreError>;
});

forward!(Statistics {
    async fn summary(&self, up_to: u64) -> Result<Summary, StoreError>;
    async fn save_tallies(&self, writer: Token, tallies: &[Tally]) -> Result<(), StoreError>;
    async fn read_tallies(&self, since: SystemTime, width: Duration)
        -> Result<Vec<Tally>, StoreError>;
});
