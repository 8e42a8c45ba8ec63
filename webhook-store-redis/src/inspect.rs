//! The start-up check of each primary's settings.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::try_join_all;
use redis::InfoDict;
use tracing::warn;
use webhook_core::store::StoreError;

use crate::connection::Node;
use crate::error::misconfigured;
use crate::link::Link;
use crate::primaries::primaries;

/// Warns of settings that could lose keys. Fails only for a server that cannot work at all.
pub(crate) async fn inspect(link: &Arc<Link>) -> Result<(), StoreError> {
    if !link.address.cluster {
        link.call::<()>(redis::cmd("PING"), None).await?;
        return Primary { link, node: None, name: link.address.to_string() }.inspect().await;
    }
    let checks = primaries(link).await?.into_iter().map(|(host, port)| {
        Primary { link, name: format!("{host}:{port}"), node: Some((host, port)) }.inspect()
    });
    try_join_all(checks).await.map(drop)
}

struct Primary<'a> {
    link: &'a Arc<Link>,
    node: Option<Node>,
    name: String,
}

impl Primary<'_> {
    async fn inspect(self) -> Result<(), StoreError> {
        // Hosted services often withhold CONFIG, so INFO is asked for all that it shows.
        let info = match self.link.call::<InfoDict>(redis::cmd("INFO"), self.node.as_ref()).await {
            Ok(info) => info,
            Err(error) => {
                self.unchecked("maxmemory-policy and appendonly", &error);
                return Ok(());
            }
        };
        self.refuse_if_unusable(&info)?;
        match info.get::<String>("maxmemory_policy").as_deref() {
            Some("noeviction") => {}
            Some(policy) => self.risk("maxmemory-policy", policy, "noeviction", "memory runs out"),
            None => self.unchecked("maxmemory-policy", &"INFO does not show it"),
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
        if self.node.is_none() && info.get("cluster_enabled") == Some(true) {
            return Err(misconfigured(format!(
                "Redis at {name} is a cluster node; use redis+cluster:// or rediss+cluster://"
            )));
        }
        Ok(())
    }

    async fn inspect_syncing(&self) {
        for (setting, safe) in [("appendfsync", "always"), ("no-appendfsync-on-rewrite", "no")] {
            let get = redis::cmd("CONFIG").arg("GET").arg(setting).take();
            let reply = self.link.call::<HashMap<String, String>>(get, self.node.as_ref()).await;
            match reply.map(|mut settings| settings.remove(setting)) {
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
