use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;

use super::{
    Accepted, DeliveryFilter, DeliveryLeaseRequest, DeliverySettlement, Due, DueEndpoint,
    DueRequest, EndpointFigures, EndpointFilter, Fenced, Inbox, Lease, LeasedDelivery, Page,
    Publication, PublishedEntry, PublishedFilter, Signal, StoreError, Token, Transactional,
};
use crate::{Credentials, Delivery, Endpoint, EndpointId, EndpointSettings, EventId, Tenant};

/// Endpoints, published events, and their deliveries until each is delivered, failed or skipped.
///
/// A method that takes a slice answers once for each element, in order, and is one transaction.
/// It is an [`Inbox`] too, because that is where its notices go.
///
/// A method that takes only an endpoint's id does nothing if there is no such endpoint. Its caller
/// has already found the endpoint through a filter, which is where tenants are kept apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a store for sending",
    note = "pass a `PostgresStore` or `SqliteStore`; Redis can receive, but not send"
)]
#[async_trait]
pub trait Outbox: Inbox {
    /// Adds a healthy endpoint, unless its tenant has `max_per_tenant` already, also when several
    /// are added at once. Repeated with the same id, it changes nothing and answers as before.
    ///
    /// Here and in an update, a uid that another endpoint of the tenant has is
    /// [`Refused`](super::StoreErrorKind::Refused).
    async fn create_endpoint(
        &self,
        id: &EndpointId,
        tenant: &Tenant,
        settings: &EndpointSettings,
        max_per_tenant: usize,
    ) -> Result<Option<Endpoint>, StoreError>;

    /// The endpoints that pass the filter, newest first.
    async fn list_endpoints(
        &self,
        filter: &EndpointFilter,
        page: Page,
    ) -> Result<Vec<Endpoint>, StoreError>;

    /// How many endpoints each of these tenants has, which is the most deliveries that one of its
    /// events can get.
    async fn count_endpoints(&self, tenants: &[Tenant]) -> Result<Vec<usize>, StoreError>;

    /// The different beginnings, of up to `length` bytes, that the endpoints' credentials have.
    /// That of the newest endpoint comes first. A store that is yet to be upgraded answers too.
    async fn credential_prefixes(&self, length: u8) -> Result<Vec<Credentials>, StoreError>;

    /// Replaces the settings if their revision is still `expected`. If it is the new one
    /// already, this is a repeat, and the answer is [`Fenced::Applied`] too.
    async fn update_endpoint(
        &self,
        id: &EndpointId,
        expected: Token,
        settings: &EndpointSettings,
    ) -> Result<Fenced, StoreError>;

    /// Resets the endpoint's health, which enables it. Skipped deliveries stay skipped, and those that
    /// disabling had left for later are skipped first.
    async fn enable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError>;

    /// Disables the endpoint manually, unless it is disabled already, and skips its waiting
    /// deliveries, test events excepted. Those that are running end when they are settled.
    async fn disable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError>;

    /// Removes the endpoint with its settings, and skips its waiting deliveries. Its deliveries
    /// and attempts are kept, and those that are running end when they are settled.
    async fn delete_endpoint(&self, id: &EndpointId) -> Result<(), StoreError>;

    /// Stores the events whose keys are new, each with the deliveries that
    /// [`Publication::first_state`] gives it. A pending one is due at once.
    ///
    /// Of equal keys in one call, the first counts. A repeat with the token that stored an event
    /// answers [`Accepted::Stored`] again.
    ///
    /// If a key is taken by an event of another type, it stores nothing and fails with an
    /// [`IdTaken`](super::IdTaken). If an open transaction has one of the keys, it soon fails as
    /// [`Locked`](super::StoreErrorKind::Locked), so that the other events need not wait.
    async fn publish(&self, publications: &[Publication]) -> Result<Vec<Accepted>, StoreError>;

    /// The endpoints that have deliveries which can start now: due, within the endpoint's rate
    /// limit, and next in line if it is ordered. A delivery whose lease has expired is due again.
    ///
    /// The cost must grow only with the request, and with the endpoints whose work has changed or
    /// fallen due since the last call.
    async fn due_endpoints(&self, request: &DueRequest) -> Result<Due<DueEndpoint>, StoreError>;

    /// Leases each endpoint's longest due deliveries, up to its quota and its rate limit. It may
    /// pass over an endpoint that [`Outbox::due_endpoints`] has not found, or that another call is
    /// leasing from. It counts no attempt, so a crash costs none.
    ///
    /// An ordered endpoint gives one delivery, and only the first of these, if that is due:
    ///
    /// 1. The one that is running.
    /// 2. A test event that is due.
    /// 3. The one that was leased before and is still pending, test events aside.
    /// 4. The one that was published first. A replay counts as published when it was replayed.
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
    /// The delivery gets its [`ending`](super::DeliveryOutcome::ending), and the endpoint is
    /// changed by [`DeliverySettlement::apply_to`]. Its notices go into the inbox. If that disables
    /// it, its waiting deliveries are skipped, test events excepted. Past a few hundred, the rest
    /// may be left for leases to skip.
    ///
    /// A lease that was settled before answers [`Fenced::Applied`] and changes nothing, until the
    /// delivery is leased, skipped or replayed. A finished resend may be forgotten, and so be lost.
    async fn settle_deliveries(
        &self,
        settlements: &[DeliverySettlement],
    ) -> Result<Vec<Fenced>, StoreError>;

    /// The published events that pass the filter, newest first.
    async fn list_published(
        &self,
        filter: &PublishedFilter,
        page: Page,
    ) -> Result<Vec<PublishedEntry>, StoreError>;

    /// The bytes of this tenant's event, unless it has none with this id, or they were
    /// [erased](super::Erasure::Payload).
    async fn published_payload(
        &self,
        tenant: &Tenant,
        id: &EventId,
    ) -> Result<Option<Bytes>, StoreError>;

    /// The endpoint's figures. The cost must not grow with its history.
    async fn endpoint_figures(&self, id: &EndpointId) -> Result<EndpointFigures, StoreError>;

    /// Queues one more attempt at the endpoint's delivery of this event, and answers whether there
    /// is such a delivery. Where ten such are queued for it already, it adds none.
    ///
    /// The resend is leased under a sequence number of its own, and is admitted and ordered as a
    /// test event is. No list shows it, and its attempt is kept with the delivery. If it ends as
    /// delivered, so does the delivery, unless that is running. Otherwise that stays as it is.
    async fn resend_delivery(
        &self,
        endpoint: &EndpointId,
        event: &EventId,
    ) -> Result<bool, StoreError>;

    /// The deliveries that pass the filter, newest first. The page ends early at
    /// [`Delivery::BYTES_ON_A_PAGE`], and has only [`Delivery::LISTED_ATTEMPTS`] and
    /// [`Delivery::LISTED_BODIES`] for each.
    async fn list_deliveries(
        &self,
        filter: &DeliveryFilter,
        page: Page,
    ) -> Result<Vec<Delivery>, StoreError>;

    /// Makes an enabled endpoint's deliveries due now, and answers how many it changed. Failed
    /// and skipped ones start their schedule again; those that wait for a retry are
    /// [hurried](super::Occasion::Hurried), and keep their step through that attempt.
    ///
    /// It leaves test events, deliveries that are running or due already, and those published
    /// before `since`, or at `until` or later. It may commit in several parts.
    async fn replay_deliveries(
        &self,
        endpoint: &EndpointId,
        since: Option<SystemTime>,
        until: Option<SystemTime>,
    ) -> Result<u64, StoreError>;

    /// What publishers raise and dispatchers listen to. A store raises it itself after a
    /// handler's transaction that may have published.
    fn outbox_signal(&self) -> &Signal;
}

/// An outbox in the application's own database.
#[async_trait]
pub trait TransactionalOutbox: Transactional + Outbox {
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
