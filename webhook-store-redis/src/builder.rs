use std::sync::Arc;
use std::time::Duration;

use webhook_core::store::StoreError;

use crate::RedisStore;
use crate::address::Address;
use crate::connection::{Connector, Timeouts};
use crate::error::misconfigured;
use crate::inbox::{Layout, Partitions, Quorum, Waiting};
use crate::inspect::{Finding, inspect};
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
    may_lose: bool,
    quorum: Quorum,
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
            may_lose: false,
            quorum: Quorum::default(),
        }
    }
}

impl RedisStoreBuilder {
    /// What every key starts with. The default is `webhook:dedup:`.
    ///
    /// Stores with different prefixes share no claims and no events. In a cluster, a `{tag}` in the prefix puts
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

    /// Accepts a server whose `maxmemory-policy` evicts keys, and for the inbox one with no AOF. It
    /// can then lose acknowledged events, and keys, whose events are handled again. Off by default.
    pub fn dangerously_allow_losing_keys(mut self, allow: bool) -> Self {
        self.may_lose = allow;
        self
    }

    /// Acknowledges an event, or a copy of one, only once this many replicas have it. With fewer, the
    /// accept fails and the provider sends it again. The default is none.
    pub fn wait_for_replicas(mut self, replicas: u16) -> Self {
        self.quorum.replicas = replicas;
        self
    }

    /// Acknowledges an event only once it is synced to the AOF of the primary, and of as many replicas
    /// as [`Self::wait_for_replicas`] names. It needs Redis 7.2 or Valkey. Off by default.
    pub fn wait_for_aof(mut self, wait: bool) -> Self {
        self.quorum.needs_aof = wait;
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
        let findings = inspect(&link).await?;
        let unaccepted = findings.iter().filter(|_| !self.may_lose);
        unaccepted.clone().find_map(Finding::refusal).map_or(Ok(()), Err)?;
        let probe = Arc::new(Probe::new(self.key_prefix.clone()));
        probe.run_at_start(&link).await?;
        findings.iter().for_each(Finding::warn);

        let (is_cluster, quorum) = (link.address.cluster, self.quorum);
        let limit = self.timeouts.for_waiting(is_cluster);
        let waiting =
            (quorum != Quorum::default()).then(|| Waiting { link: link.twin(), quorum, limit });
        if let Some(waiting) = &waiting
            && probe.is_refused(&link, &waiting.words().join(" ")).await
        {
            return Err(misconfigured(match quorum.needs_aof {
                true => "`wait_for_aof` needs Redis 7.2 or Valkey, and a user with `+waitaof`",
                false => "`wait_for_replicas` needs a Redis user with `+wait`",
            }));
        }
        let lossy = unaccepted.clone().find_map(Finding::refusal_of_inbox);
        let refusal = lossy.or(probe.refusal_of_inbox(&link).await);
        let layout = Layout::new(&self.key_prefix, is_cluster);
        let inbox = Arc::new(Partitions::new(Arc::clone(&link), waiting, layout, refusal).await);
        Ok(RedisStore { link, key_prefix: self.key_prefix, probe, inbox })
    }
}

impl std::fmt::Debug for RedisStoreBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RedisStoreBuilder")
            .field("key_prefix", &self.key_prefix)
            .field("timeouts", &self.timeouts)
            .field("dangerously_allow_losing_keys", &self.may_lose)
            .field("waits_for", &self.quorum)
            .finish_non_exhaustive()
    }
}
