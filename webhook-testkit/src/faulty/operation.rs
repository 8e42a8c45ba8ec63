/// A method of a store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// `Store::ping`.
    Ping,
    /// `DedupStore::claim`.
    Claim,
    /// `DedupStore::extend`.
    Extend,
    /// `DedupStore::complete`.
    Complete,
    /// `DedupStore::release`.
    Release,
    /// `DedupStore::inbox_has` and `inbox_has_pending`.
    InboxHas,
    /// `Inbox::accept`.
    Accept,
    /// `Inbox::lease_events`.
    LeaseEvents,
    /// `Inbox::extend_events`.
    ExtendEvents,
    /// `Inbox::settle_events`.
    SettleEvents,
    /// `Inbox::list_events`.
    ListEvents,
    /// `TransactionalInbox::handle_in_transaction`.
    HandleInTransaction,
    /// `EndpointStore::create_endpoint`.
    CreateEndpoint,
    /// `EndpointStore::list_endpoints`.
    ListEndpoints,
    /// `EndpointStore::update_endpoint`.
    UpdateEndpoint,
    /// `EndpointStore::enable_endpoint`.
    EnableEndpoint,
    /// `EndpointStore::disable_endpoint`.
    DisableEndpoint,
    /// `EndpointStore::delete_endpoint`.
    DeleteEndpoint,
    /// `Outbox::publish`.
    Publish,
    /// `Outbox::due_endpoints`.
    DueEndpoints,
    /// `Outbox::lease_deliveries`.
    LeaseDeliveries,
    /// `Outbox::extend_deliveries`.
    ExtendDeliveries,
    /// `Outbox::settle_deliveries`.
    SettleDeliveries,
    /// `Outbox::list_deliveries`.
    ListDeliveries,
    /// `Outbox::replay_deliveries`.
    ReplayDeliveries,
    /// `TransactionalOutbox::publish_in`.
    PublishIn,
    /// `Inbox::event_payload`.
    EventPayload,
    /// `InboxHistory::count_events`.
    CountEvents,
    /// `InboxHistory::replay_events`.
    ReplayEvents,
    /// `InboxHistory::dismiss_events`.
    DismissEvents,
    /// `Agreements::agreements`.
    Agreements,
    /// `Agreements::agree`.
    Agree,
    /// `Retention::prune`.
    Prune,
    /// `Retention::erase`.
    Erase,
    /// `Statistics::summary`.
    Summary,
    /// `Statistics::save_tallies`.
    SaveTallies,
    /// `Statistics::read_tallies`.
    ReadTallies,
}
