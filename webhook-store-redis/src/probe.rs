//! Finds out whether a write would be taken now, without making one.
//!
//! Redis refuses to start a script that may write in just the states in which it refuses a write:
//! on a replica, with full memory, after a failed save, and with too few replicas. The script itself
//! only asks for the user's permissions. So a probe adds nothing to the AOF and causes no fsync.

use std::sync::Arc;

use futures_util::future::try_join_all;
use redis::Cmd;
use tracing::warn;
use webhook_core::store::{StoreError, StoreErrorKind};

use crate::error::{code_of, misconfigured};
use crate::link::Link;
use crate::primaries::primaries;

const AS_A_WRITE: &str = concat!("#!lua\n", include_str!("scripts/permits.lua"));
const AS_A_READ: &str = concat!("#!lua flags=no-writes\n", include_str!("scripts/permits.lua"));

/// Commands with their arguments, where `KEY` stands for one of our keys.
const CLAIMS: &[&str] = &["set KEY - NX GET", "get KEY", "del KEY", "pexpire KEY 1"];
const INBOX: &[&str] = &[
    "evalsha - 0",
    "time",
    "mget KEY",
    "hget KEY -",
    "hmget KEY -",
    "hexists KEY -",
    "hset KEY - -",
    "hdel KEY -",
    "zadd KEY 0 -",
    "zrem KEY -",
    "zscore KEY -",
    "zlexcount KEY - +",
    "zrangebylex KEY - +",
    "zrevrangebylex KEY + -",
];

pub(crate) struct Probe {
    prefix: Arc<str>,
    key: String,
}

impl Probe {
    pub(crate) fn new(prefix: Arc<str>) -> Self {
        Self { key: format!("{prefix}{}", "0".repeat(64)), prefix }
    }

    /// Fails unless every primary would take a claim, and with `has_inbox` an event.
    pub(crate) async fn run(&self, link: &Arc<Link>, has_inbox: bool) -> Result<(), StoreError> {
        let commands = [CLAIMS, if has_inbox { INBOX } else { &[] }].concat();
        let script = |has_key| self.script(AS_A_WRITE, has_key, &commands);
        // Only a command with a key is refused by a cluster that is down.
        let mut refused: Vec<String> = link.call(script(true), None).await?;
        if link.address.cluster {
            let nodes = primaries(link).await?;
            let ask = |node| link.call::<Vec<String>>(script(false), Some(node));
            refused.extend(try_join_all(nodes.iter().map(ask)).await?.concat());
        }
        self.require_none(refused)
    }

    /// Why this user cannot keep an inbox, if that is known.
    pub(crate) async fn refusal_of_inbox(&self, link: &Arc<Link>) -> Option<StoreError> {
        let refused = link.call(self.script(AS_A_READ, false, INBOX), None).await.ok()?;
        self.require_none(refused).err()
    }

    /// Whether the server is known to lack this command, or to withhold it.
    pub(crate) async fn is_refused(&self, link: &Arc<Link>, command: &str) -> bool {
        let refused = link.call::<Vec<String>>(self.script(AS_A_READ, false, &[command]), None);
        refused.await.is_ok_and(|refused| !refused.is_empty())
    }

    /// Refuses a server that can never work. One that takes no writes for the moment only gets a
    /// warning, since a process that starts can help it, as by freeing memory.
    pub(crate) async fn run_at_start(&self, link: &Arc<Link>) -> Result<(), StoreError> {
        let address = &link.address;
        // Permissions come first, since a server that takes no writes would hide them.
        let probed = match link.call(self.script(AS_A_READ, false, CLAIMS), None).await {
            Ok(refused) => {
                self.require_none(refused)?;
                link.call::<()>(self.script(AS_A_WRITE, true, &[]), None).await
            }
            Err(error) => Err(error),
        };
        match probed {
            Ok(()) => Ok(()),
            Err(error) if code_of(&error) == Some("READONLY") => Err(is_a_replica(address)),
            Err(error) if error.kind() == StoreErrorKind::Misconfigured => {
                Err(misconfigured(format!(
                    "Redis at {address} does not run our scripts: {}. Use a server that has Lua, \
                     and allow its user `+eval`",
                    error.inner()
                )))
            }
            Err(error) => {
                warn!(%error, "Redis at {address} takes no writes at the moment");
                Ok(())
            }
        }
    }

    fn script(&self, source: &str, has_key: bool, commands: &[&str]) -> Cmd {
        let key = self.key.as_str();
        let mut eval = redis::cmd("EVAL");
        eval.arg(source).arg(u8::from(has_key)).arg(has_key.then_some(key));
        for command in commands {
            let words =
                Vec::from_iter(command.split(' ').map(|it| if it == "KEY" { key } else { it }));
            eval.arg(words.len()).arg(words);
        }
        eval
    }

    fn require_none(&self, mut refused: Vec<String>) -> Result<(), StoreError> {
        if refused.is_empty() {
            return Ok(());
        }
        refused.sort();
        refused.dedup();
        Err(misconfigured(format!(
            "the Redis user may not run {} on our keys. Allow it `~{}* +{}` with ACL SETUSER, or \
             choose a `key_prefix` that it may use",
            refused.join(", "),
            self.prefix.escape_debug(),
            refused.join(" +"),
        )))
    }
}

pub(crate) fn is_a_replica(server: &dyn std::fmt::Display) -> StoreError {
    misconfigured(format!("Redis at {server} is a replica; give the address of its primary"))
}
