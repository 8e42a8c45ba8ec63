use std::time::Duration;

use async_trait::async_trait;

use super::{Records, StoreError};
use crate::{EventId, Key, SourceName, Tenant};

/// Removes what is old, and what someone has asked to be forgotten.
#[async_trait]
pub trait Retention: Records {
    /// Removes up to `limit` expired records of one kind, and answers how
    /// many. Zero means that none is left, but for those that another process is removing.
    ///
    /// It never touches unfinished work or an object's mark, and its cost does not grow with the
    /// records that are kept.
    async fn prune(&self, expired: &Expired, limit: usize) -> Result<u64, StoreError>;

    /// Removes payloads, ids, headers, responses and errors, and answers how many events that
    /// touched. It may commit in several parts, so repeat it after an error.
    ///
    /// Pending work goes too: its leases are lost, and the objects that it held are freed. Erased
    /// records appear in no list. Their key digests stay until they are pruned, so that a copy
    /// of an erased event is still a duplicate.
    async fn erase(&self, erasure: &Erasure) -> Result<u64, StoreError>;
}

/// A kind of record that [`Retention::prune`] removes. Ages count from when the work finished.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expired {
    /// The payloads and signed queries of done, stale, ignored and dismissed events. A store may remove
    /// all the rest of such an event too, as erasure does, but for its key. It must not while the
    /// event has follow-ups, since erasure finds those through it.
    Payloads {
        /// The events' source.
        source: SourceName,
        /// Their least age.
        age: Duration,
    },
    /// Done, stale, ignored, dismissed and erased events.
    Events {
        /// The events' source.
        source: SourceName,
        /// Their least age.
        age: Duration,
        /// Whether each key stays for good, as a done claim. Otherwise a copy that comes later is
        /// a new event.
        keeps_keys: bool,
    },
    /// Dead events, which no other kind covers.
    Dead {
        /// The events' source.
        source: SourceName,
        /// Their least age.
        age: Duration,
        /// Whether each key stays for good, as a done claim.
        keeps_keys: bool,
    },
    /// Claims whose lease or retention has ended, unless the store removes those by itself.
    Claims,
    /// [`Records`] that have expired.
    Records,
    /// Published events whose deliveries have all finished, with those and their attempts. An
    /// event with no deliveries finished when it was published.
    Published {
        /// The least age of the event, and of each of its deliveries.
        age: Duration,
    },
    /// The counts behind the dashboard's charts.
    Tallies {
        /// Their least age.
        age: Duration,
    },
}

/// What [`Retention::erase`] removes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Erasure {
    /// A tenant's received events, published events, deliveries, endpoints, objects' marks and
    /// [`Records`].
    Tenant(Tenant),
    /// One received event of this tenant, with its follow-ups and theirs: see
    /// [`erase_with_follow_ups`](super::erase_with_follow_ups).
    Received(Tenant, Key),
    /// One published event of this tenant, with its deliveries.
    Published(Tenant, EventId),
    /// Only the payload of one published event. That and its content type become empty, by which
    /// [`has_payload`](crate::PublishedEvent::has_payload) knows it.
    Payload(Tenant, EventId),
    /// Only the body of one response, which becomes [`ERASED_BODY`](crate::Attempt::ERASED_BODY).
    Response {
        /// The delivery's sequence number. The caller has found it through a filter, which is where
        /// tenants are kept apart.
        delivery: i64,
        /// How many of the delivery's attempts came before this one.
        earlier_attempts: usize,
    },
}
