use std::sync::Arc;
use std::time::Duration;

use webhook_core::store::StoreError;

use crate::RedisStore;
use crate::address::Address;
use crate::connection::{Connector, Timeouts};
use crate::error::misconfigured;
use crate::inspect::inspect;
use crate::link::Link;
use crate::probe::Probe;

/// The settings of a [`RedisStore`]. Made by [`RedisStore::builder`].
#[derive(Clone)]
#[must_use]
pub struct RedisStoreBuilder {
    key_prefix: Arc<str>,
    timeouts: Timeouts,
    #[cfg(feature = "tls")]
    roots: Option<Vec<u8>>,
    may_evict: bool,
}

impl Default for RedisStoreBuilder {
    fn default() -> Self {
        Self {
            key_prefix: "webhook:dedup:".into(),
            timeouts: Timeouts {
                connect: Duration::from_secs(5),
                response: Duration::from_secs(3),
            },
            #[cfg(feature = "tls")]
            roots: None,
            may_evict: false,
        }
    }
}

impl RedisStoreBuilder {
    /// What every key starts with. The default is `webhook:dedup:`.
    ///
    /// Stores with different prefixes share no claims. In a cluster, a `{tag}` in the prefix puts
    /// all keys on one shard.
    pub fn key_prefix(mut self, prefix: impl AsRef<str>) -> Self {
        self.key_prefix = prefix.as_ref().into();
        self
    }

    /// How long opening a connection may take, with TLS and the login. The default is 5 seconds.
    ///
    /// In a cluster, each node has a third of this to connect, and to answer before a resend.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.timeouts.connect = timeout;
        self
    }

    /// How long to wait for a reply before replacing the connection. The default is 3 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeouts.response = timeout;
        self
    }

    /// Trusts the authorities in this PEM text instead of the system's.
    #[cfg(feature = "tls")]
    pub fn only_root_certificates(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.roots = Some(pem.as_ref().to_vec());
        self
    }

    /// Accepts a server whose `maxmemory-policy` evicts keys. When it fills up, events whose keys
    /// it has dropped are handled again. Off by default.
    pub fn dangerously_allow_losing_keys(mut self, allow: bool) -> Self {
        self.may_evict = allow;
        self
    }

    /// Connects to a [URL](RedisStore::connect). It refuses a server that can never work or that
    /// evicts keys, and warns through `tracing` of other settings that could lose them.
    ///
    /// TLS uses the process's default rustls provider. If there is none yet, the feature
    /// `tls-aws-lc-rs` installs aws-lc-rs as that default, so install any other provider first.
    pub async fn connect(self, url: impl AsRef<str>) -> Result<RedisStore, StoreError> {
        let address = Address::parse(url.as_ref())?;
        if self.timeouts.connect.is_zero() || self.timeouts.response.is_zero() {
            return Err(misconfigured("the Redis timeouts must be above zero"));
        }
        let connector = Connector::new(
            &address,
            self.timeouts,
            #[cfg(feature = "tls")]
            crate::tls::prepare(&address, self.roots)?,
        )
        .map_err(misconfigured)?;
        let link = Link::new(address, connector, self.timeouts);
        inspect(&link, self.may_evict).await?;
        let probe = Arc::new(Probe::new(self.key_prefix.clone()));
        probe.run_at_start(&link).await?;
        Ok(RedisStore { link, key_prefix: self.key_prefix, probe })
    }
}

impl std::fmt::Debug for RedisStoreBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RedisStoreBuilder")
            .field("key_prefix", &self.key_prefix)
            .field("timeouts", &self.timeouts)
            .field("dangerously_allow_losing_keys", &self.may_evict)
            .finish_non_exhaustive()
    }
}
