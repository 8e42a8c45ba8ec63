//! The start-up check of each primary's settings.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::try_join_all;
use redis::InfoDict;
use tracing::warn;
use webhook_core::store::{StoreError, StoreErrorKind};

use crate::connection::Node;
use crate::error::{code_of, misconfigured};
use crate::link::Link;
use crate::primaries::primaries;
use crate::probe::is_a_replica;

const POLICY: &str = "maxmemory-policy";

/// Refuses a server that cannot work or that evicts, and warns of other ways to lose keys.
pub(crate) async fn inspect(link: &Arc<Link>, may_evict: bool) -> Result<(), StoreError> {
    if !link.address.cluster {
        // After a failed save Redis refuses even a PING. That can pass, so it is no reason not to start.
        match link.call::<()>(redis::cmd("PING"), None).await {
            Err(error) if code_of(&error) != Some("MISCONF") => return Err(error),
            _ => {}
        }
        return Primary { link, node: None, name: link.address.to_string(), may_evict }
            .inspect()
            .await;
    }
    let checks = primaries(link).await?.into_iter().map(|(host, port)| {
        Primary { link, name: format!("{host}:{port}"), node: Some((host, port)), may_evict }
            .inspect()
    });
    try_join_all(checks).await.map(drop)
}

struct Primary<'a> {
    link: &'a Arc<Link>,
    node: Option<Node>,
    name: String,
    may_evict: bool,
}

impl Primary<'_> {
    async fn inspect(self) -> Result<(), StoreError> {
        // Hosted services often withhold CONFIG, so INFO is asked for all that it shows.
        let info = match self.link.call::<InfoDict>(redis::cmd("INFO"), self.node.as_ref()).await {
            Ok(info) => info,
            Err(error) => {
                // A node that is down would only be waited for a second time.
                let is_withheld = error.kind() == StoreErrorKind::Misconfigured;
                let policy = if is_withheld { self.setting(POLICY).await } else { Ok(None) };
                let Ok(Some(policy)) = policy else {
                    self.unchecked("maxmemory-policy and appendonly", &error);
                    return Ok(());
                };
                self.unchecked("appendonly", &error);
                return self.refuse_if_evicting(&policy);
            }
        };
        self.refuse_if_unusable(&info)?;
        let policy = match info.get::<String>("maxmemory_policy") {
            Some(policy) => Some(policy),
            None => self.setting(POLICY).await.ok().flatten(),
        };
        match policy {
            Some(policy) => self.refuse_if_evicting(&policy)?,
            None => self.unchecked(POLICY, &"neither INFO nor CONFIG shows it"),
        }
        match info.get::<bool>("aof_enabled") {
            Some(true) => self.inspect_syncing().await,
            Some(false) => self.risk("appendonly", "no", "yes", "it restarts"),
            None => self.unchecked("appendonly", &"INFO does not show it"),
        }
        Ok(())
    }

    fn refuse_if_unusable(&self, info: &InfoDict) -> Result<(), StoreError> {
        let name = &self.name;
        let version: String = info.get("redis_version").unwrap_or_default();
        if let Some(Ok(..7)) = version.split('.').next().map(str::parse::<u32>) {
            return Err(misconfigured(format!(
                "Redis at {name} is {version}; 7.0 is the oldest supported"
            )));
        }
        let says = |field, value: &str| info.get::<String>(field).is_some_and(|it| it == value);
        // Valkey has renamed the field.
        if says("redis_mode", "sentinel") || says("server_mode", "sentinel") {
            return Err(misconfigured(format!(
                "Redis at {name} is a Sentinel, which holds no data; give an address that always \
                 leads to the primary"
            )));
        }
        // A replica that takes writes loses them at its next full sync.
        if self.node.is_none() && says("role", "slave") && !says("cluster_enabled", "1") {
            return Err(is_a_replica(name));
        }
        if self.node.is_none() && info.get("cluster_enabled") == Some(true) {
            return Err(misconfigured(format!(
                "Redis at {name} is a cluster node; use redis+cluster:// or rediss+cluster://"
            )));
        }
        Ok(())
    }

    /// The policy decides even where no `maxmemory` is set, because a limit can be added to a
    /// running server, and a hosted one may not show its own.
    fn refuse_if_evicting(&self, policy: &str) -> Result<(), StoreError> {
        match policy {
            "noeviction" => {}
            _ if self.may_evict => self.risk(POLICY, policy, "noeviction", "memory runs out"),
            _ => {
                return Err(misconfigured(format!(
                    "Redis at {} has `{POLICY} {}`, so it drops keys when memory runs out, and \
                     their events would be handled again. Set `{POLICY} noeviction` on it. To \
                     accept repeats instead, add `dangerously_allow_losing_keys = true` under \
                     [redis], or call the builder's method of that name",
                    self.name,
                    policy.escape_debug(),
                )));
            }
        }
        Ok(())
    }

    async fn setting(&self, name: &str) -> Result<Option<String>, StoreError> {
        let get = redis::cmd("CONFIG").arg("GET").arg(name).take();
        let mut settings: HashMap<String, String> = self.link.call(get, self.node.as_ref()).await?;
        Ok(settings.remove(name))
    }

    async fn inspect_syncing(&self) {
        for (setting, safe) in [("appendfsync", "always"), ("no-appendfsync-on-rewrite", "no")] {
            match self.setting(setting).await {
                Ok(Some(value)) if value == safe => {}
                Ok(Some(value)) => self.risk(setting, &value, safe, "it or its machine crashes"),
                Ok(None) => return self.unchecked(setting, &"CONFIG does not show it"),
                Err(error) => return self.unchecked(setting, &error),
            }
        }
    }

    fn risk(&self, setting: &str, value: &str, safe: &str, when: &str) {
        warn!(
            server = self.name,
            "Redis has `{setting} {}`, so it can lose keys when {when}, and their events could \
             be handled again. Set `{setting} {safe}`.",
            value.escape_debug(),
        );
    }

    fn unchecked(&self, setting: &str, reason: &dyn std::fmt::Display) {
        warn!(
            server = self.name,
            reason = reason.to_string(),
            "Could not read {setting} from Redis. Check by hand that it cannot lose keys.",
        );
    }
}
