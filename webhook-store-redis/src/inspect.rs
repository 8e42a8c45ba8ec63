//! The check of each primary's settings, at the start and for the overview.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use futures_util::future::try_join_all;
use redis::InfoDict;
use tracing::warn;
use webhook_core::store::{Hazard, StoreError, StoreErrorKind};

use crate::connection::Node;
use crate::error::{code_of, misconfigured};
use crate::link::Link;
use crate::primaries::primaries;
use crate::probe::is_a_replica;

/// A setting that decides whether the server can lose what it has stored.
#[derive(PartialEq)]
pub(crate) struct Setting {
    name: &'static str,
    safe: &'static str,
    loses_when: &'static str,
    /// The kind of its hazard.
    kind: &'static str,
}

/// The policy decides even where no `maxmemory` is set, because a limit can be added to a running
/// server, and a hosted one may not show its own.
const POLICY: Setting = Setting {
    name: "maxmemory-policy",
    safe: "noeviction",
    loses_when: "memory runs out",
    kind: "eviction",
};
const AOF: Setting =
    Setting { name: "appendonly", safe: "yes", loses_when: "it restarts", kind: "aof" };
const SYNCING: [Setting; 2] = [
    Setting { name: "appendfsync", safe: "always", loses_when: CRASH, kind: "fsync" },
    Setting { name: "no-appendfsync-on-rewrite", safe: "no", loses_when: CRASH, kind: "fsync" },
];
const CRASH: &str = "it or its machine crashes";
const OVERRIDE: &str = "add `dangerously_allow_losing_keys = true` under [redis], or call the \
                        builder's method of that name";

pub(crate) enum Finding {
    Risk { server: String, setting: &'static Setting, value: String },
    Unchecked { server: String, settings: &'static str, reason: String },
    NearlyFull { server: String, percent: u64 },
}

impl Finding {
    /// Why the server must not be used at all.
    pub(crate) fn refusal(&self) -> Option<StoreError> {
        let Self::Risk { ref server, setting: &POLICY, ref value } = *self else { return None };
        Some(misconfigured(format!(
            "Redis at {server} has `maxmemory-policy {value}`, so it drops keys when memory runs out, \
             and events would be lost or handled again. Set `maxmemory-policy noeviction` on it. To \
             accept that instead, {OVERRIDE}"
        )))
    }

    /// Why the server must not be given events.
    pub(crate) fn refusal_of_inbox(&self) -> Option<StoreError> {
        let Self::Risk { ref server, setting: &AOF, .. } = *self else { return None };
        Some(misconfigured(format!(
            "Redis at {server} has `appendonly no`, so a restart would lose acknowledged events. \
             Set `appendonly yes` and `appendfsync always` on it. To accept that instead, {OVERRIDE}"
        )))
    }

    pub(crate) fn warn(&self) {
        match self {
            Self::Risk { server, setting: Setting { name, safe, loses_when, .. }, value } => warn!(
                server,
                "Redis has `{name} {value}`, so it can lose keys and events when {loses_when}. \
                 Set `{name} {safe}`.",
            ),
            Self::Unchecked { server, settings, reason } => warn!(
                server,
                reason,
                "Could not read {settings} from Redis. Check by hand that it cannot lose keys.",
            ),
            Self::NearlyFull { server, percent } => {
                warn!(server, "Redis uses {percent}% of its `maxmemory`.");
            }
        }
    }

    pub(crate) fn hazard(&self) -> Option<Hazard> {
        Some(match self {
            Self::Risk { server, setting: Setting { name, safe, loses_when, kind }, value } => {
                Hazard {
                    kind,
                    is_grave: *kind != "fsync",
                    what: format!("Redis at {server} has {name} {value}"),
                    advice: format!(
                        "It can lose acknowledged events when {loses_when}. Set {name} {safe}."
                    ),
                }
            }
            Self::NearlyFull { server, percent } => Hazard {
                kind: "memory",
                is_grave: true,
                what: format!("Redis at {server} uses {percent}% of its memory"),
                advice:
                    "Once it is full, new events are refused. Raise maxmemory, see to any backlog \
                         and dead events, or keep payloads for less time."
                        .into(),
            },
            Self::Unchecked { .. } => return None,
        })
    }
}

/// Refuses a server that cannot work, and finds the ways in which the others could lose keys.
pub(crate) async fn inspect(link: &Arc<Link>) -> Result<Vec<Finding>, StoreError> {
    let primary = |name, node| Primary { link, node, name, findings: Vec::new() }.inspect();
    if !link.address.cluster {
        // After a failed save Redis refuses even a PING. That can pass, so it is no reason not to start.
        return match link.call::<()>(redis::cmd("PING"), None).await {
            Err(error) if code_of(&error) != Some("MISCONF") => Err(error),
            _ => primary(link.address.to_string(), None).await,
        };
    }
    let nodes = primaries(link).await?.into_iter();
    let checks = nodes.map(|(host, port)| primary(format!("{host}:{port}"), Some((host, port))));
    Ok(try_join_all(Vec::from_iter(checks)).await?.into_iter().flatten().collect())
}

struct Primary<'a> {
    link: &'a Arc<Link>,
    node: Option<Node>,
    name: String,
    findings: Vec<Finding>,
}

impl Primary<'_> {
    async fn inspect(mut self) -> Result<Vec<Finding>, StoreError> {
        // Hosted services often withhold CONFIG, so INFO is asked for all that it shows.
        let info = match self.link.call::<InfoDict>(redis::cmd("INFO"), self.node.as_ref()).await {
            Ok(info) => info,
            Err(error) => {
                // A node that is down would only be waited for a second time.
                let is_withheld = error.kind() == StoreErrorKind::Misconfigured;
                let policy = if is_withheld { self.setting(&POLICY).await } else { Ok(None) };
                let Ok(Some(policy)) = policy else {
                    self.unchecked("maxmemory-policy and appendonly", &error);
                    return Ok(self.findings);
                };
                self.judge(&POLICY, &policy);
                self.inspect_persistence(None).await;
                return Ok(self.findings);
            }
        };
        self.refuse_if_unusable(&info)?;
        let policy = match info.get::<String>("maxmemory_policy") {
            Some(policy) => Some(policy),
            None => self.setting(&POLICY).await.ok().flatten(),
        };
        match policy {
            Some(policy) => self.judge(&POLICY, &policy),
            None => self.unchecked(POLICY.name, &"neither INFO nor CONFIG shows it"),
        }
        self.inspect_persistence(info.get("aof_enabled")).await;
        let [used, most] =
            ["used_memory", "maxmemory"].map(|name| info.get::<u64>(name).unwrap_or(0));
        if let Some(percent @ 90..) = used.saturating_mul(100).checked_div(most) {
            self.findings.push(Finding::NearlyFull { server: self.name.clone(), percent });
        }
        Ok(self.findings)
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

    async fn setting(&self, setting: &Setting) -> Result<Option<String>, StoreError> {
        let get = redis::cmd("CONFIG").arg("GET").arg(setting.name).take();
        let mut found: HashMap<String, String> = self.link.call(get, self.node.as_ref()).await?;
        Ok(found.remove(setting.name))
    }

    /// `has_aof` is what INFO has shown.
    async fn inspect_persistence(&mut self, has_aof: Option<bool>) {
        if has_aof == Some(false) {
            return self.judge(&AOF, "no");
        }
        for setting in has_aof.is_none().then_some(&AOF).into_iter().chain(&SYNCING) {
            match self.setting(setting).await {
                Ok(Some(value)) if *setting == AOF && value != AOF.safe => {
                    return self.judge(setting, &value);
                }
                Ok(Some(value)) => self.judge(setting, &value),
                Ok(None) => return self.unchecked(setting.name, &"CONFIG does not show it"),
                Err(error) => return self.unchecked(setting.name, &error),
            }
        }
    }

    fn judge(&mut self, setting: &'static Setting, value: &str) {
        if value != setting.safe {
            let (server, value) = (self.name.clone(), value.escape_debug().to_string());
            self.findings.push(Finding::Risk { server, setting, value });
        }
    }

    fn unchecked(&mut self, settings: &'static str, reason: &dyn Display) {
        let (server, reason) = (self.name.clone(), reason.to_string());
        self.findings.push(Finding::Unchecked { server, settings, reason });
    }
}
