//! Claims. A held key's value is `h` and its token, and a done key's is `d` and its token. The
//! key's TTL is its lease or its retention. This layout is shared with other releases.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use redis::Cmd;
use webhook_core::store::{Claim, DedupStore, Fenced, Inbox, Records, StoreError, Token};
use webhook_core::{Key, SourceName};

use crate::RedisStore;
use crate::error::misconfigured;

const HELD: u8 = b'h';
const DONE: u8 = b'd';

/// Redis refuses a TTL that overflows its clock.
const LONGEST_TTL: Duration = Duration::from_secs(1000 * 365 * 24 * 60 * 60);

const EXTEND: &str = include_str!("scripts/extend.lua");
const COMPLETE: &str = include_str!("scripts/complete.lua");
const RELEASE: &str = include_str!("scripts/release.lua");

#[async_trait]
impl DedupStore for RedisStore {
    async fn claim(&self, key: Key, token: Token, lease: Duration) -> Result<Claim, StoreError> {
        let (name, held) = (self.name(key), value(HELD, token));
        let mut set = redis::cmd("SET");
        set.arg(&name).arg(&held).arg(&["NX", "GET", "PX"]).arg(milliseconds(lease));
        let existing: Option<Vec<u8>> = self.link.call(set, None).await?;
        match existing.as_deref() {
            None => Ok(Claim::Claimed),
            Some(existing) if existing == held => Ok(Claim::Claimed),
            Some(existing @ [HELD, ..]) if existing.len() == held.len() => Ok(Claim::InFlight),
            Some(existing @ [DONE, ..]) if existing.len() == held.len() => Ok(Claim::Done),
            Some(_) => Err(misconfigured(format!("another program wrote the Redis key {name}"))),
        }
    }

    async fn extend(&self, key: Key, token: Token, lease: Duration) -> Result<Fenced, StoreError> {
        let mut script = self.script(EXTEND, key, token);
        script.arg(milliseconds(lease));
        self.link.call(script, None).await.map(Fenced::applied_if)
    }

    async fn complete(
        &self,
        key: Key,
        token: Token,
        retention: Duration,
    ) -> Result<Fenced, StoreError> {
        let mut script = self.script(COMPLETE, key, token);
        script.arg(value(DONE, token)).arg(milliseconds(retention));
        self.link.call(script, None).await.map(Fenced::applied_if)
    }

    async fn release(&self, key: Key, token: Token) -> Result<(), StoreError> {
        self.link.call(self.script(RELEASE, key, token), None).await
    }

    // Where there is no inbox, these three need no more permissions than claims do.

    async fn inbox_has(&self, keys: &[Key]) -> Result<bool, StoreError> {
        Ok(try_join_all(keys.iter().map(|key| self.has_event(*key))).await?.contains(&true))
    }

    async fn agreement(&self, name: &str) -> Result<Option<String>, StoreError> {
        if !self.inbox.may_have_record(name).await? {
            return Ok(None);
        }
        Ok(self.records(name).await?.remove(name))
    }

    async fn inbox_has_pending(&self, source: &SourceName) -> Result<bool, StoreError> {
        if self.inbox.marker().await?.is_none() {
            return Ok(false);
        }
        Ok(self.source_states(1).await?.iter().any(|it| it.name == *source && it.pending > 0))
    }
}

impl RedisStore {
    pub(crate) async fn is_done(&self, key: Key) -> Result<bool, StoreError> {
        let get = redis::cmd("GET").arg(self.name(key)).take();
        let value: Option<Vec<u8>> = self.link.call(get, None).await?;
        Ok(matches!(value.as_deref(), Some([DONE, ..])))
    }

    pub(crate) fn name(&self, key: Key) -> String {
        format!("{}{key}", self.key_prefix)
    }

    /// The scripts are short, so each call sends one whole and no script cache matters.
    fn script(&self, source: &str, key: Key, token: Token) -> Cmd {
        let mut eval = redis::cmd("EVAL");
        eval.arg(source).arg(1).arg(self.name(key)).arg(value(HELD, token));
        eval
    }
}

fn value(state: u8, token: Token) -> Vec<u8> {
    [&[state], token.as_bytes().as_slice()].concat()
}

/// Rounded up, since Redis refuses a TTL of zero.
fn milliseconds(ttl: Duration) -> u128 {
    ttl.min(LONGEST_TTL).as_nanos().div_ceil(1_000_000).max(1)
}
