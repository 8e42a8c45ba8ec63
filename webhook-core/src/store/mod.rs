//! What a store must do, and the filters and records of its queries.
//!
//! An application needs few of these: [`Tenants`], [`Page`] and the filters to read history,
//! [`Erasure`], and [`StoreError`]. The rest is for writing a store.
//!
//! The requests are plain structs. Take them apart in full, so that a new field fails to compile
//! until your store heeds it.
//!
//! These rules hold for every method:
//!
//! - A write that returns `Ok` is durable.
//! - The caller makes the [`Token`]. A write that is repeated with its token changes nothing more
//!   and gives the same answer, so a lost reply is safe to retry.
//! - A call that is dropped half-way may or may not have happened, and leaves the store usable.
//! - Leases and due times are measured on the store's clock, so hosts need not agree on the time.
//! - A call waits for a bounded time, and works again once the store is back.

mod activity;
mod dedup;
mod deliveries;
mod error;
mod family;
mod hazard;
mod inbox;
mod lanes;
mod outbox;
mod published;
mod query;
mod records;
mod retention;
mod signal;
mod statistics;
mod transaction;
mod transitions;
mod wrapper;

use async_trait::async_trait;

pub use self::activity::{Activity, Announcement, Happening, Role, Unsaved};
pub use self::dedup::{Claim, DedupStore};
pub use self::deliveries::{
    DeliveryFilter, DeliveryLeaseRequest, DeliveryOutcome, DeliverySettlement, EndpointFilter,
    IdTaken, LeasedDelivery, Occasion, Publication,
};
pub use self::error::{StoreError, StoreErrorKind};
pub use self::family::{erase_with_follow_ups, follow_ups_of};
pub use self::hazard::Hazard;
pub use self::inbox::{Accepted, Inbox, LeaseRequest, LeasedEvent, Outcome, Quota, Settlement};
pub use self::lanes::{
    Due, DueEndpoint, DuePage, DueRequest, DueSource, Line, MANY, Opening, SourceLine, Standing,
    Turn,
};
pub use self::outbox::{Outbox, TransactionalOutbox};
pub use self::published::{CallFigure, EndpointFigures, PublishedEntry, PublishedFilter};
pub use self::query::{EventState, InboxEntry, InboxFilter, Page, Tenants};
pub use self::records::{RecordChange, RecordPage, Records};
pub use self::retention::{Erasure, Expired, Retention};
pub use self::signal::Signal;
pub use self::statistics::{Backlog, Counts, SourceState, Subject, Summary, Tally};
pub use self::transaction::{BoxFuture, Committed, TransactionWork, Transactional};
pub use self::transitions::{DeliveryEnding, Ending};
pub use self::wrapper::{Operation, Wrapper};

/// What every store has, whatever its roles.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Succeeds only if the store would take an event now. It stores none, and is cheap enough for a
    /// health check.
    async fn ping(&self) -> Result<(), StoreError>;

    /// What the store can see in its set-up that its operator should mend.
    async fn hazards(&self) -> Result<Vec<Hazard>, StoreError> {
        Ok(Vec::new())
    }

    /// Fails if a write for the calling task could never start, because that task holds the
    /// store's only writer. Those who hand a write to another task ask this first.
    fn check_caller(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// Whether two writes can make progress at once, as on a server with several connections. A busy
    /// receiver then starts a second commit before the first has ended.
    fn writes_in_parallel(&self) -> bool {
        false
    }

    /// Whether all that it holds ends with this process, so that no file or backup can leak it.
    /// Only such a store takes endpoints' secrets without a sealing key.
    fn is_ephemeral(&self) -> bool {
        false
    }

    /// Where this process counts what happens, for a store that is an [`Inbox`].
    fn activity(&self) -> Option<&Activity> {
        None
    }
}

/// Proof of who holds a lease or a claim. Make a new random one for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token([u8; 16]);

impl Token {
    /// A token from 16 bytes that nobody else will use.
    pub const fn new(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    /// A new token, from a generator that the operating system seeds.
    #[cfg(feature = "random")]
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().into_bytes())
    }

    /// The token's bytes.
    pub const fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }
}

/// The right to work on one record.
///
/// It is lost when another lease takes the record, which can happen once it has expired. Until
/// then its holder may still extend or settle it, so a store outage need not repeat finished work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lease {
    /// The store's own number for the record.
    pub sequence: i64,
    /// The token that it was leased with.
    pub token: Token,
}

impl Lease {
    /// A lease as a store granted it.
    pub const fn new(sequence: i64, token: Token) -> Self {
        Self { sequence, token }
    }
}

/// The answer to a write that needs a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Fenced {
    /// The token was good, and the write is done.
    Applied,
    /// The token is no longer good, and nothing changed.
    Lost,
}

impl Fenced {
    /// [`Fenced::Applied`] if the token was good, and otherwise [`Fenced::Lost`].
    pub const fn applied_if(was_good: bool) -> Self {
        if was_good { Self::Applied } else { Self::Lost }
    }
}
