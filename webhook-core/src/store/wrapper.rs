//! A type that holds a store has every role of that store.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;

use super::*;
use crate::{
    Arrival, Credentials, Delivery, Endpoint, EndpointId, EndpointSettings, EventId, Key,
    SourceName, Tenant,
};

/// Holds a store, and so has all of its roles. `Arc` and `Box` are wrappers, and one of your own
/// can time, log or disturb each call.
pub trait Wrapper: Send + Sync + 'static {
    /// The store's type.
    type Inner: Store + ?Sized;

    /// The store.
    fn wrapped(&self) -> &Self::Inner;

    /// Runs one call, which does not begin until it is awaited. `batch_size` is the length of its
    /// slice, its limit or the sum of its quotas, or else 1.
    fn around<T: Send>(
        &self,
        _operation: Operation,
        _batch_size: usize,
        call: impl Future<Output = Result<T, StoreError>> + Send,
    ) -> impl Future<Output = Result<T, StoreError>> + Send {
        call
    }
}

impl<S: Store + ?Sized> Wrapper for Arc<S> {
    type Inner = S;

    fn wrapped(&self) -> &S {
        self
    }
}

impl<S: Store + ?Sized> Wrapper for Box<S> {
    type Inner = S;

    fn wrapped(&self) -> &S {
        self
    }
}

/// Takes each role's methods, and makes [`Operation`] and the roles of every [`Wrapper`]. An
/// operation's line gives its name, its batch size, its arguments and what it answers if it works.
macro_rules! forward {
    ($($role:ident {
        $(type $associated:ident;)?
        $(fn $getter:ident() -> $value:ty;)*
        $([$operation:ident, $size:expr] $method:ident($($name:ident: $type:ty),*) -> $answer:ty;)*
    })*) => {
        /// A method of a store.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Operation {
            $($(
                #[doc = concat!("[`", stringify!($role), "::", stringify!($method), "`].")]
                $operation,
            )*)*
        }

        $(
            #[async_trait]
            #[deny(clippy::missing_trait_methods)]
            #[diagnostic::do_not_recommend]
            impl<W: Wrapper<Inner: $role>> $role for W {
                $(type $associated = <W::Inner as $role>::$associated;)?

                $(fn $getter(&self) -> $value {
                    self.wrapped().$getter()
                })*

                $(async fn $method(&self $(, $name: $type)*) -> Result<$answer, StoreError> {
                    let (size, call) = ($size, self.wrapped().$method($($name),*));
                    self.around(Operation::$operation, size, call).await
                })*
            }
        )*
    };
}

forward! {
    Store {
        fn check_caller() -> Result<(), StoreError>;
        fn writes_in_parallel() -> bool;
        fn is_ephemeral() -> bool;
        fn activity() -> Option<&Activity>;
        [Ping, 1] ping() -> ();
        [Hazards, 1] hazards() -> Vec<Hazard>;
    }

    DedupStore {
        [Claim, 1] claim(key: Key, token: Token, lease: Duration) -> Claim;
        [Extend, 1] extend(key: Key, token: Token, lease: Duration) -> Fenced;
        [Complete, 1] complete(key: Key, token: Token, retention: Duration) -> Fenced;
        [Release, 1] release(key: Key, token: Token) -> ();
        [InboxHas, keys.len()] inbox_has(keys: &[Key]) -> bool;
        [InboxHasPending, 1] inbox_has_pending(source: &SourceName) -> bool;
        [Agreement, 1] agreement(name: &str) -> Option<String>;
    }

    Inbox {
        fn inbox_signal() -> &Signal;
        fn check_durable() -> Result<(), StoreError>;
        fn check_ordering() -> Result<(), StoreError>;
        fn default_payload_age() -> Duration;
        [Accept, arrivals.len()] accept(arrivals: &[Arrival]) -> Vec<Accepted>;
        [DueSources, 1] due_sources() -> Due<DueSource>;
        [LeaseEvents, total(request.quotas.iter().map(|quota| quota.limit))]
            lease_events(request: &LeaseRequest) -> Vec<LeasedEvent>;
        [ExtendEvents, leases.len()] extend_events(leases: &[Lease], by: Duration) -> Vec<Fenced>;
        [SettleEvents, all.len()] settle_events(all: &[Settlement]) -> Vec<Fenced>;
        [SetPaused, 1] set_paused(source: &SourceName, is_paused: bool) -> ();
        [SourceStates, 1] source_states(up_to: u64) -> Vec<SourceState>;
        [ListEvents, page.limit()] list_events(filter: &InboxFilter, page: Page) -> Vec<InboxEntry>;
        [EventPayload, 1] event_payload(tenants: &Tenants, key: Key) -> Option<Bytes>;
        [CountEvents, 1] count_events(filter: &InboxFilter, up_to: u64) -> u64;
        [ReplayEvents, 1] replay_events(filter: &InboxFilter) -> u64;
        [DismissEvents, 1] dismiss_events(filter: &InboxFilter) -> u64;
        [RetryEvents, 1] retry_events(filter: &InboxFilter) -> u64;
        [Now, 1] now() -> SystemTime;
        [Summary, 1] summary(up_to: u64) -> Summary;
        [SaveTallies, tallies.len()] save_tallies(writer: Token, tallies: &[Tally]) -> ();
        [ReadTallies, 1]
        read_tallies(subject: Option<&Subject>, since: SystemTime, width: Duration) -> Vec<Tally>;
    }

    Outbox {
        fn outbox_signal() -> &Signal;
        [CreateEndpoint, 1] create_endpoint(
            id: &EndpointId, tenant: &Tenant, settings: &EndpointSettings, max_per_tenant: usize
        ) -> Option<Endpoint>;
        [ListEndpoints, page.limit()]
            list_endpoints(filter: &EndpointFilter, page: Page) -> Vec<Endpoint>;
        [CountEndpoints, tenants.len()] count_endpoints(tenants: &[Tenant]) -> Vec<usize>;
        [CredentialPrefixes, 1] credential_prefixes(length: u8) -> Vec<Credentials>;
        [UpdateEndpoint, 1]
            update_endpoint(id: &EndpointId, expected: Token, new: &EndpointSettings) -> Fenced;
        [EnableEndpoint, 1] enable_endpoint(id: &EndpointId) -> ();
        [DisableEndpoint, 1] disable_endpoint(id: &EndpointId) -> ();
        [DeleteEndpoint, 1] delete_endpoint(id: &EndpointId) -> ();
        [Publish, all.len()] publish(all: &[Publication]) -> Vec<Accepted>;
        [DueEndpoints, 1] due_endpoints(request: &DueRequest) -> Due<DueEndpoint>;
        [LeaseDeliveries, total(request.quotas.iter().map(|(_, quota)| *quota))]
            lease_deliveries(request: &DeliveryLeaseRequest) -> Vec<LeasedDelivery>;
        [ExtendDeliveries, leases.len()]
            extend_deliveries(leases: &[Lease], by: Duration) -> Vec<Fenced>;
        [SettleDeliveries, all.len()] settle_deliveries(all: &[DeliverySettlement]) -> Vec<Fenced>;
        [ListDeliveries, page.limit()]
            list_deliveries(filter: &DeliveryFilter, page: Page) -> Vec<Delivery>;
        [ListPublished, page.limit()]
        list_published(filter: &PublishedFilter, page: Page) -> Vec<PublishedEntry>;
        [PublishedPayload, 1] published_payload(tenant: &Tenant, id: &EventId) -> Option<Bytes>;
        [EndpointFigures, 1] endpoint_figures(id: &EndpointId) -> EndpointFigures;
        [ResendDelivery, 1] resend_delivery(endpoint: &EndpointId, event: &EventId) -> bool;
        [ReplayDeliveries, 1] replay_deliveries(
            id: &EndpointId, since: Option<SystemTime>, until: Option<SystemTime>
        ) -> u64;
    }

    Transactional {
        type Connection;
        fn max_transactions() -> usize;
        [HandleInTransaction, 1] handle_in_transaction(
            lease: Lease, work: TransactionWork<Self::Connection>
        ) -> Committed;
        [AcceptIn, all.len()] accept_in(connection: &mut Self::Connection, all: &[Arrival]) -> ();
    }

    TransactionalOutbox {
        [PublishIn, all.len()]
            publish_in(connection: &mut Self::Connection, all: &[Publication]) -> Vec<Accepted>;
    }

    Records {
        [Records, 1] records(prefix: &str) -> BTreeMap<String, String>;
        [RecordsPage, page.limit] records_page(page: &RecordPage) -> Vec<(String, String)>;
        [ChangeRecords, all.len()] change_records(all: &[RecordChange]) -> Vec<Option<String>>;
    }
    Retention {
        [Prune, limit] prune(expired: &Expired, limit: usize) -> u64;
        [Erase, 1] erase(erasure: &Erasure) -> u64;
    }
}

fn total(quotas: impl Iterator<Item = usize>) -> usize {
    quotas.fold(0, usize::saturating_add)
}
