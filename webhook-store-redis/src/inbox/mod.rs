//! The durable inbox. [`layout`] says how it is stored.

mod accept;
mod figures;
mod history;
mod layout;
mod leases;
mod lookout;
mod record;
mod records;
mod retention;
mod scripts;
mod waiting;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use tokio::sync::OnceCell;
use webhook_core::store::{
    Accepted, Activity, Due, DueSource, Fenced, Inbox, InboxEntry, InboxFilter, Lease,
    LeaseRequest, LeasedEvent, Page, Settlement, Signal, SourceState, StoreError, Subject, Summary,
    Tally, Tenants, Token,
};
use webhook_core::time::{from_unix_micros, micros};
use webhook_core::{Arrival, Bytes, Key, SourceName};

use self::history::Action;
pub(crate) use self::layout::Layout;
use self::lookout::Lookout;
use self::record::Record;
pub(crate) use self::waiting::{Quorum, Waiting};
use crate::RedisStore;
use crate::error::misconfigured;
use crate::link::Link;

/// The inbox's partitions, and what this process keeps about them.
pub(crate) struct Partitions {
    link: Arc<Link>,
    waiting: Option<Waiting>,
    layout: Layout,
    /// Why this server must not be given events, although it can serve claims.
    refusal: Option<StoreError>,
    /// Is set once the marker is known to be there, and to name our layout.
    is_open: OnceCell<()>,
    lookout: Lookout,
    pruned_up_to: AtomicUsize,
    clock_shift: AtomicI64,
    signal: Signal,
    pub(crate) activity: Activity,
}

impl Partitions {
    pub(crate) async fn new(
        link: Arc<Link>,
        waiting: Option<Waiting>,
        layout: Layout,
        refusal: Option<StoreError>,
    ) -> Self {
        let mut inbox = Self {
            link,
            waiting,
            layout,
            refusal,
            is_open: OnceCell::new(),
            lookout: Lookout::default(),
            pruned_up_to: AtomicUsize::new(0),
            clock_shift: AtomicI64::new(0),
            signal: Signal::default(),
            activity: Activity::default(),
        };
        // If the marker's shard is down, the first accept looks again.
        if let Ok(Some(marker)) = inbox.marker().await {
            match inbox.check_marker(&marker) {
                Ok(()) => inbox.is_open = OnceCell::from(()),
                Err(error) => inbox.refusal = Some(error),
            }
        }
        inbox
    }

    pub(crate) async fn marker(&self) -> Result<Option<String>, StoreError> {
        self.link.call(redis::cmd("GET").arg(&self.layout.marker).take(), None).await
    }

    fn check_marker(&self, marker: &str) -> Result<(), StoreError> {
        let ours = self.layout.name();
        if marker == ours {
            return Ok(());
        }
        Err(misconfigured(format!(
            "this Redis has an inbox with `{}`, and this process needs `{ours}`, so it would take \
             copies for new events. An inbox cannot move between one server and a cluster: use the \
             kind that it was made on, or start a new one under another `key_prefix`",
            marker.escape_debug()
        )))
    }

    /// Marks the store as having an inbox, before this process's first event.
    async fn open(&self) -> Result<(), StoreError> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        let mark = || async {
            let mut set = redis::cmd("SET");
            set.arg(&self.layout.marker).arg(self.layout.name()).arg(&["NX", "GET"]);
            let earlier: Option<String> = self.link.call(set, None).await?;
            earlier.map_or(Ok(()), |marker| self.check_marker(&marker))
        };
        self.is_open.get_or_try_init(mark).await.copied()
    }

    pub(crate) fn is_open(&self) -> bool {
        self.is_open.initialized()
    }

    pub(crate) async fn probe_replicas(&self) -> Result<(), StoreError> {
        match &self.waiting {
            Some(waiting) => waiting.probe().await,
            None => Ok(()),
        }
    }

    pub(crate) fn shift_clock(&self, by: Duration) {
        self.clock_shift.fetch_add(micros(by), Relaxed);
    }

    /// Whether a hash has this field. It needs no permission beyond those of claims, until there is
    /// an inbox.
    async fn glance(&self, hash: &str, field: &[u8]) -> Result<bool, StoreError> {
        let mut eval = redis::cmd("EVAL");
        eval.arg(include_str!("lua/glance.lua")).arg(1).arg(hash).arg(field);
        self.link.call(eval, None).await
    }

    fn check_ordering(&self) -> Result<(), StoreError> {
        if self.layout.is_whole() {
            return Ok(());
        }
        Err(misconfigured(
            "Redis Cluster cannot order events, since one object's events lie on different shards; \
             remove `order`, or use one Redis server or a SQL store",
        ))
    }
}

#[async_trait]
impl Inbox for RedisStore {
    fn check_durable(&self) -> Result<(), StoreError> {
        self.inbox.refusal.clone().map_or(Ok(()), Err)
    }

    fn check_ordering(&self) -> Result<(), StoreError> {
        self.inbox.check_ordering()
    }

    fn default_payload_age(&self) -> Duration {
        Duration::from_hours(1)
    }

    async fn accept(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError> {
        self.accept_all(arrivals).await
    }

    async fn due_sources(&self) -> Result<Due<DueSource>, StoreError> {
        self.inbox.due_sources().await
    }

    async fn lease_events(&self, request: &LeaseRequest) -> Result<Vec<LeasedEvent>, StoreError> {
        self.inbox.lease(request).await
    }

    async fn extend_events(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        self.inbox.extend(leases, duration).await
    }

    async fn settle_events(&self, settlements: &[Settlement]) -> Result<Vec<Fenced>, StoreError> {
        self.settle(settlements).await
    }

    async fn set_paused(&self, source: &SourceName, is_paused: bool) -> Result<(), StoreError> {
        self.inbox.set_paused(source, is_paused).await
    }

    async fn source_states(&self, up_to: u64) -> Result<Vec<SourceState>, StoreError> {
        self.inbox.source_states(up_to).await
    }

    async fn list_events(
        &self,
        filter: &InboxFilter,
        page: Page,
    ) -> Result<Vec<InboxEntry>, StoreError> {
        self.inbox.list(filter, page).await
    }

    async fn event_payload(
        &self,
        tenants: &Tenants,
        key: Key,
    ) -> Result<Option<Bytes>, StoreError> {
        let found = self.inbox.find(key, true).await?;
        let shown = found.filter(|(Record { entry, .. }, _)| {
            entry.has_payload && tenants.includes(&entry.envelope.tenant)
        });
        Ok(shown.map(|(_, payload)| payload.into()))
    }

    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError> {
        self.inbox.count(filter, up_to).await
    }

    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.inbox.act(&filter.or_dead(), Action::Replay(self.inbox.now().await?)).await
    }

    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.inbox.act(&filter.or_dead(), Action::Dismiss).await
    }

    async fn retry_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.inbox.act(&filter.or_pending(), Action::Retry(self.inbox.now().await?)).await
    }

    async fn now(&self) -> Result<SystemTime, StoreError> {
        self.inbox.now().await.map(from_unix_micros)
    }

    async fn summary(&self, up_to: u64) -> Result<Summary, StoreError> {
        self.inbox.summary(up_to).await
    }

    async fn save_tallies(&self, writer: Token, tallies: &[Tally]) -> Result<(), StoreError> {
        self.inbox.save_tallies(writer, tallies).await
    }

    async fn read_tallies(
        &self,
        subject: Option<&Subject>,
        since: SystemTime,
        width: Duration,
    ) -> Result<Vec<Tally>, StoreError> {
        self.inbox.read_tallies(subject, since, width).await
    }

    fn inbox_signal(&self) -> &Signal {
        &self.inbox.signal
    }
}
