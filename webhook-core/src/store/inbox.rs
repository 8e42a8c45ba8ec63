use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;

use super::{
    Due, DueSource, Fenced, InboxEntry, InboxFilter, Lease, Page, Records, Signal, StoreError,
    Summary, Tally, Tenants, Token,
};
use super::{SourceState, Subject};
use crate::{Arrival, Event, Key, Position, RateLimit, SourceName};

/// Received events, with their history and the figures about them.
///
/// A method that takes a slice answers once for each element, in order. Each element takes effect
/// whole or not at all, but a call may commit in parts, as on several shards. After an error, repeat it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a store for received events",
    note = "pass a `PostgresStore`, `SqliteStore` or `RedisStore`"
)]
#[async_trait]
pub trait Inbox: Records {
    /// Fails if the store is set up so that it would lose accepted events. A receiver asks at its start.
    fn check_durable(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// Fails if the store is set up so that it cannot keep an object's events in order. It then
    /// refuses every event that has a [`Position`].
    fn check_ordering(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// How long finished events keep their payloads, unless someone sets a time. A store that holds
    /// them in memory names a short one.
    fn default_payload_age(&self) -> Duration {
        Duration::from_hours(30 * 24)
    }

    /// Stores the events whose keys are new, due at once, and leaves the others as they are.
    ///
    /// Of equal keys in one call, the first counts. The request id is this write's token: a
    /// repeat of the request that stored an event answers [`Accepted::Stored`] again.
    ///
    /// An event is [passed over](Accepted::passed_over) in these cases too:
    ///
    /// - Its key is a done [claim](super::DedupStore).
    /// - Its [former key](Arrival::former_key) is a stored event's, or a done claim.
    /// - Its [proof](crate::Proof) is bound to another event. A proof that is free is bound to
    ///   this one, be it new or a duplicate.
    async fn accept(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError>;

    /// The sources that have due events, in the byte order of their names, but for those that are
    /// paused or must wait for their rate limit.
    ///
    /// The cost must not grow with a backlog, nor with sources that have no pending event.
    async fn due_sources(&self) -> Result<Due<DueSource>, StoreError>;

    /// Leases each source's due events up to its quota and its rate limit, and counts an attempt
    /// for each. A paused source gives none. Events come longest due first, and then in the order of
    /// their arrival, except that replayed ones come after all others. That order is strict only
    /// within an object: a store on several shards may take a backlog from each in turn.
    ///
    /// An event whose lease has expired is due again, and leasing it records
    /// [`Failure::LEASE_EXPIRED`](crate::Failure::LEASE_EXPIRED) for the attempt before.
    ///
    /// An event with a [`Position`] takes its object as well, and is judged by
    /// [`Verdict::judge`](crate::Verdict::judge). It keeps the object until it is settled, even
    /// across an expired lease. Meanwhile the object's other events are set aside, and stop
    /// counting as due. One call sets aside a bounded number, and may then answer with no events.
    async fn lease_events(&self, request: &LeaseRequest) -> Result<Vec<LeasedEvent>, StoreError>;

    /// Makes each lease end this long from now. A settled lease is lost.
    async fn extend_events(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError>;

    /// Ends each lease with its outcome's [`ending`](Outcome::ending), and frees its object. No
    /// lease appears twice in a call. The follow-ups of the leases that it ends are
    /// [accepted](Inbox::accept) in the same transaction.
    ///
    /// A lease that was settled before answers [`Fenced::Applied`] and changes nothing, until the
    /// event is leased again.
    async fn settle_events(&self, settlements: &[Settlement]) -> Result<Vec<Fenced>, StoreError>;

    /// Pauses or resumes a source, for every process. Its running events are left to finish. A
    /// [route](SourceName::route) gives no events while it or its source is paused.
    async fn set_paused(&self, source: &SourceName, is_paused: bool) -> Result<(), StoreError>;

    /// The sources that are paused or have pending or dead events, in the byte order of their
    /// names. Each figure is counted up to `up_to`, so the cost for a source is bounded.
    async fn source_states(&self, up_to: u64) -> Result<Vec<SourceState>, StoreError>;

    /// The events that pass the filter, newest first.
    async fn list_events(
        &self,
        filter: &InboxFilter,
        page: Page,
    ) -> Result<Vec<InboxEntry>, StoreError>;

    /// The event's bytes, unless they were pruned or it is not among these tenants' events.
    async fn event_payload(&self, tenants: &Tenants, key: Key)
    -> Result<Option<Bytes>, StoreError>;

    /// How many events pass the filter, counted up to `up_to`.
    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError>;

    /// Makes the events that pass the filter and still have their payloads pending and due now,
    /// oldest first, and answers how many. It takes dead events, unless the filter names another
    /// state. It may commit in several parts, and takes each event once.
    ///
    /// They keep their keys, positions, failures and counts of attempts. Their
    /// [steps](LeasedEvent::step) start again at 1, and each
    /// [tells the state](crate::Event::replayed_from) that it had.
    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError>;

    /// Makes the dead events that pass the filter dismissed, and answers how many. Their age
    /// counts from now. It may commit in several parts.
    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError>;

    /// Makes the events that pass the filter and wait for a retry due now, and answers how many.
    /// Each repeats the [step](LeasedEvent::step) that failed last, so the extra attempt uses up
    /// none of its schedule. One that was only postponed stays at the first. It may commit in several parts.
    async fn retry_events(&self, filter: &InboxFilter) -> Result<u64, StoreError>;

    /// The present by the store's clock, for [`InboxFilter::settled_by`].
    async fn now(&self) -> Result<SystemTime, StoreError>;

    /// How things stand now, over all tenants. Each figure is counted up to `up_to`, so the cost is
    /// bounded. A store that is no [`Outbox`](super::Outbox) has zeros for sending.
    async fn summary(&self, up_to: u64) -> Result<Summary, StoreError>;

    /// Saves what one process has counted so far in each of these periods. A tally replaces the
    /// same writer's earlier one for the same subject and start, so a repeat changes nothing.
    async fn save_tallies(&self, writer: Token, tallies: &[Tally]) -> Result<(), StoreError>;

    /// All writers' tallies that start at `since` or later, added up in periods of `width` that
    /// count from `since`. They are of this subject, or else of each. Oldest come first, and periods
    /// with no tally are left out.
    async fn read_tallies(
        &self,
        subject: Option<&Subject>,
        since: SystemTime,
        width: Duration,
    ) -> Result<Vec<Tally>, StoreError>;

    /// What receivers raise and workers listen to.
    fn inbox_signal(&self) -> &Signal;
}

/// What [`Inbox::accept`] did with one event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Accepted {
    /// It is new, and now durable.
    Stored,
    /// An event with its key was already durable.
    Duplicate,
    /// It was not stored, no event has its key, and it has a [former key](Arrival::former_key).
    /// Only a store gives this answer. The intake then looks at what that key stands for.
    KnownFormerly,
}

impl Accepted {
    /// The answer for an arrival that was not stored, and whose key no event has.
    pub fn passed_over(arrival: &Arrival) -> Self {
        if arrival.former_key.is_some() { Self::KnownFormerly } else { Self::Duplicate }
    }
}

/// What a worker asks of [`Inbox::lease_events`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LeaseRequest {
    /// The token of every lease that this request gets.
    pub token: Token,
    /// What to lease from each source. No source appears twice.
    pub quotas: Vec<Quota>,
    /// Leasing stops once the payloads add up to this, so the last one may pass it. Sources are
    /// served in the order of their quotas.
    pub max_bytes: usize,
    /// How long the leases last.
    pub duration: Duration,
    /// Set when the reply to this very request was lost. If the token holds any unexpired
    /// leases, the store answers with those alone, as it did before, and changes nothing.
    pub is_repeat: bool,
}

impl LeaseRequest {
    /// A first request for up to `limit` events of each source, with no limit on bytes or rate.
    pub fn new(token: Token, sources: Vec<SourceName>, limit: usize, duration: Duration) -> Self {
        let quota = |source| Quota { source, limit, rate_limit: None };
        let quotas = sources.into_iter().map(quota).collect();
        Self { token, quotas, max_bytes: usize::MAX, duration, is_repeat: false }
    }
}

/// One source's part of a [`LeaseRequest`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Quota {
    /// The source.
    pub source: SourceName,
    /// The most events to lease.
    pub limit: usize,
    /// The limit that the events count against, together with those that other processes lease.
    pub rate_limit: Option<RateLimit>,
}

/// An event and the right to handle it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LeasedEvent {
    /// The right to handle it.
    pub lease: Lease,
    /// The event, with this attempt's number, its verdict and its failures so far.
    pub event: Event,
    /// This attempt's place in the retry schedule: its number, less the attempts before the last
    /// replay and the [extra ones](Inbox::retry_events) since.
    pub step: u32,
    /// Whether its version is [of format 1](crate::Version::is_of_format_1). An order could not
    /// name its types then, so the event may be a payment and no snapshot.
    pub has_former_version: bool,
    /// Its object and version, as they were accepted.
    pub position: Option<Position>,
    /// When it was received, or last replayed.
    pub waiting_since: SystemTime,
}

impl LeasedEvent {
    /// An event that was never replayed, as a store leased it.
    pub fn new(lease: Lease, event: Event) -> Self {
        let (step, waiting_since) = (event.attempt(), event.received_at());
        Self { lease, step, has_former_version: false, position: None, waiting_since, event }
    }
}

/// How a lease ended. Where no handler ran to its end, the attempt is given back.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// The handler succeeded.
    Done,
    /// The handler failed. The store records the error, and the event is due after the wait.
    Retry {
        /// How long from now the event is due.
        wait: Duration,
        /// What went wrong. It holds no control characters.
        error: String,
    },
    /// The handler failed for the last time. The store records the error.
    Dead {
        /// What went wrong. It holds no control characters.
        error: String,
    },
    /// Crashes used up its attempts, so it is dead without another. The attempt is given back.
    Exhausted,
    /// It was skipped for a newer version. The attempt is given back.
    Stale,
    /// No handler takes its type. The attempt is given back.
    Ignored,
    /// The handler asked to run again after this wait. The attempt is given back.
    Postponed(Duration),
    /// The worker is shutting down, or could not begin a transaction. The attempt is given back, and
    /// the event is due at once.
    Released,
}

/// A lease and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settlement {
    /// The lease.
    pub lease: Lease,
    /// How it ended.
    pub outcome: Outcome,
    /// What its handler has left. They have no former keys or proofs.
    pub follow_ups: Vec<Arrival>,
}

impl Settlement {
    /// This lease ended like this.
    pub fn new(lease: Lease, outcome: Outcome) -> Self {
        Self { lease, outcome, follow_ups: Vec::new() }
    }
}
