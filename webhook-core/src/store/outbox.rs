use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use super::{
    Accepted, DeliveryFilter, DeliveryLeaseRequest, DeliverySettlement, DueEndpoint, DueRequest,
    EndpointStore, Fenced, Inbox, Lease, LeasedDelivery, Page, Publication, Signal, StoreError,
};
use crate::{Delivery, EndpointId};

/// Published events, and their deliveries until each is delivered, failed or skipped.
///
/// A method that takes a slice answers once for each element, in order, and is one transaction.
/// It is an [`Inbox`] too, because that is where its notices go.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a store for sending",
    note = "pass a `PostgresStore` or `SqliteStore`; Redis serves only inline mode and `once`"
)]
#[async_trait]
pub trait Outbox: EndpointStore + Inbox {
    /// Stores the events whose keys are new, each with one delivery for every endpoint of its
    /// tenant that subscribes to it. A delivery is due at once, or skipped unless the endpoint's
    /// [health admits it](crate::Health::admits).
    ///
    /// Of equal keys in one call, the first counts. A repeat with the token that stored an event
    /// answers [`Accepted::Stored`] again.
    ///
    /// If a key is taken by an event of another type, it stores nothing and fails with an
    /// [`IdTaken`](super::IdTaken).
    async fn publish(&self, publications: &[Publication]) -> Result<Vec<Accepted>, StoreError>;

    /// The endpoints that have due deliveries, in the byte order of their ids. A delivery whose
    /// lease has expired is due again.
    ///
    /// The cost must not grow with an endpoint's backlog, nor with deliveries that are not due.
    async fn due_endpoints(&self, request: &DueRequest) -> Result<Vec<DueEndpoint>, StoreError>;

    /// Leases each endpoint's longest due deliveries, up to its quota, out of those that
    /// [`Outbox::due_endpoints`] has counted. It counts no attempt, so a crash costs none.
    ///
    /// A due delivery that its endpoint no longer admits, or whose endpoint was deleted, is
    /// skipped instead.
    async fn lease_deliveries(
        &self,
        request: &DeliveryLeaseRequest,
    ) -> Result<Vec<LeasedDelivery>, StoreError>;

    /// Makes each lease end this long from now. A settled lease is lost.
    async fn extend_deliveries(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError>;

    /// Ends each lease with its outcome, in order. No lease appears twice in a call.
    ///
    /// An attempt is kept, and goes through [`Health::record`](crate::Health::record). If that
    /// disables the endpoint, its waiting deliveries are skipped, test events excepted, and
    /// [`EndpointDisabled::notice`](crate::EndpointDisabled::notice) goes into the inbox. A
    /// delivery that would wait for an endpoint that no longer admits it is skipped too.
    ///
    /// A lease that was settled before answers [`Fenced::Applied`] and changes nothing, until the
    /// delivery is leased, skipped or replayed.
    async fn settle_deliveries(
        &self,
        settlements: &[DeliverySettlement],
    ) -> Result<Vec<Fenced>, StoreError>;

    /// The deliveries that pass the filter, newest first.
    async fn list_deliveries(
        &self,
        filter: &DeliveryFilter,
        page: Page,
    ) -> Result<Vec<Delivery>, StoreError>;

    /// Makes an enabled endpoint's deliveries due now, and answers how many it changed. Failed
    /// and skipped ones start their schedule again; those that wait for a retry keep their step.
    ///
    /// It leaves test events, deliveries that are running or due already, and those published
    /// before `since`. It may commit in several parts.
    async fn replay_deliveries(
        &self,
        endpoint: &EndpointId,
        since: Option<SystemTime>,
    ) -> Result<u64, StoreError>;

    /// What publishers raise and dispatchers listen to. A store raises it itself after a
    /// handler's transaction that may have published.
    fn outbox_signal(&self) -> &Signal;
}

/// An outbox in the application's own database.
#[async_trait]
pub trait TransactionalOutbox: Outbox {
    /// The driver's connection.
    type Connection: Send + 'static;

    /// [`Outbox::publish`] on the caller's connection. Inside a transaction, the deliveries exist
    /// if and only if that commits; outside one, the call is atomic by itself.
    ///
    /// It takes no lock that would hold up dispatchers or other events' publishers.
    async fn publish_in(
        &self,
        connection: &mut Self::Connection,
        publications: &[Publication],
    ) -> Result<Vec<Accepted>, StoreError>;
}
