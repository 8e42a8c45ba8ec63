#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod address;
mod builder;
mod connection;
mod dedup;
mod error;
mod inbox;
mod inspect;
mod link;
mod primaries;
mod probe;
#[cfg(feature = "tls")]
mod tls;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use webhook_core::store::{Activity, Hazard, Inbox, Store, StoreError};

pub use self::builder::RedisStoreBuilder;
use self::inbox::Partitions;
use self::link::Link;
use self::probe::Probe;

/// An inbox and claims on Redis. Clones share one connection to each server. It needs a tokio runtime.
///
/// A write is as durable as the server's settings make it. A command gets two attempts at most, each
/// bounded by the connect timeout plus the response timeout.
#[derive(Clone)]
pub struct RedisStore {
    link: Arc<Link>,
    key_prefix: Arc<str>,
    probe: Arc<Probe>,
    inbox: Arc<Partitions>,
}

impl RedisStore {
    /// Connects with the default settings, as [`RedisStoreBuilder::connect`] does.
    ///
    /// | URL | Server | Feature |
    /// | --- | --- | --- |
    /// | `redis://user:password@host:6379/0` | One server | |
    /// | `redis+cluster://user:password@a:6379,b:6379` | A cluster, found through any of these | `cluster` |
    /// | `rediss://…`, `rediss+cluster://…` | The same over TLS | `tls-aws-lc-rs` or `tls` |
    pub async fn connect(url: impl AsRef<str>) -> Result<Self, StoreError> {
        Self::builder().connect(url).await
    }

    /// The default settings, to be changed.
    pub fn builder() -> RedisStoreBuilder {
        RedisStoreBuilder::default()
    }

    /// Whether durable mode had used this store when it was connected, or has used it here since.
    pub fn has_inbox(&self) -> bool {
        self.inbox.is_open()
    }

    /// For tests: makes the inbox act as if this much time had passed, in this process alone.
    #[doc(hidden)]
    pub fn shift_clock(&self, by: Duration) {
        self.inbox.shift_clock(by);
    }
}

#[async_trait]
impl Store for RedisStore {
    /// It writes nothing. In a cluster, every primary must be ready for a write.
    async fn ping(&self) -> Result<(), StoreError> {
        self.probe.run(&self.link, self.has_inbox()).await?;
        self.inbox.probe_replicas().await
    }

    async fn hazards(&self) -> Result<Vec<Hazard>, StoreError> {
        let (before, answer) = (SystemTime::now(), self.now().await?);
        let clock = Hazard::of_clocks(before, answer, SystemTime::now());
        let findings = inspect::inspect(&self.link).await?;
        Ok(findings.iter().filter_map(inspect::Finding::hazard).chain(clock).collect())
    }

    fn writes_in_parallel(&self) -> bool {
        true
    }

    fn activity(&self) -> Option<&Activity> {
        Some(&self.inbox.activity)
    }
}

impl std::fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RedisStore")
            .field("servers", &self.link.address.to_string())
            .field("key_prefix", &self.key_prefix)
            .finish_non_exhaustive()
    }
}
