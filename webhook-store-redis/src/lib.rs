#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod address;
mod builder;
mod connection;
mod dedup;
mod error;
mod inspect;
mod link;
mod primaries;
mod probe;
#[cfg(feature = "tls")]
mod tls;

use std::sync::Arc;

use async_trait::async_trait;
use webhook_core::store::{Store, StoreError};

pub use self::builder::RedisStoreBuilder;
use self::link::Link;
use self::probe::Probe;

/// Claims on Redis. Clones share one connection to each server. It needs a tokio runtime.
///
/// A claim is as durable as the server's settings make it. A call makes two attempts at most, each
/// bounded by the connect timeout plus the response timeout.
#[derive(Clone)]
pub struct RedisStore {
    link: Arc<Link>,
    key_prefix: Arc<str>,
    probe: Arc<Probe>,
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
}

#[async_trait]
impl Store for RedisStore {
    /// It writes nothing. In a cluster, every primary must be ready for a write.
    async fn ping(&self) -> Result<(), StoreError> {
        self.probe.run(&self.link).await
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
