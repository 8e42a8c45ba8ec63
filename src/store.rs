//! The stores' roles and builders, and the filters and records of their queries.
//!
//! An application needs few of these: [`Tenants`], [`Page`] and the filters to read history,
//! [`Erasure`], and [`StoreError`]. The rest is for writing a store, and
//! [`webhook_core::store`] has the rules that hold for every method.

pub use webhook_core::store::{
    Accepted, Activity, Announcement, Backlog, BoxFuture, CallFigure, Claim, Committed, Counts,
    DedupStore, DeliveryEnding, DeliveryFilter, DeliveryLeaseRequest, DeliveryOutcome,
    DeliverySettlement, Due, DueEndpoint, DuePage, DueRequest, DueSource, Ending, EndpointFigures,
    EndpointFilter, Erasure, EventState, Expired, Fenced, Happening, Hazard, IdTaken, Inbox,
    InboxEntry, InboxFilter, Lease, LeaseRequest, LeasedDelivery, LeasedEvent, Line, MANY,
    Occasion, Opening, Operation, Outbox, Outcome, Page, Publication, PublishedEntry,
    PublishedFilter, Quota, RecordChange, RecordPage, Records, Retention, Role, Settlement, Signal,
    SourceLine, SourceState, Standing, Store, StoreError, StoreErrorKind, Subject, Summary, Tally,
    Tenants, Token, TransactionWork, Transactional, TransactionalOutbox, Turn, Unsaved, Wrapper,
    erase_with_follow_ups, follow_ups_of,
};
pub use webhook_core::{FormerKey, Mark, Proof, Remains};
#[cfg(feature = "postgres")]
pub use webhook_store_postgres::PostgresStoreBuilder;
#[cfg(feature = "redis")]
pub use webhook_store_redis::RedisStoreBuilder;
#[cfg(feature = "sqlite")]
pub use webhook_store_sqlite::SqliteStoreBuilder;
