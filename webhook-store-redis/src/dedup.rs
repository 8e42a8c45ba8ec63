//! Claims. A held key's value is `h` and its token, and a done key's is `d` and its token. The
//! key's TTL is its lease or its retention. This layout is shared with other releases.

use std::time::Duration;

use async_trait::async_trait;
use redis::Cmd;
use webhook_core::Key;
use webhook_core::store::{Claim, DedupStore, Fenced, StoreError, Token};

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
}

impl RedisStore {
    fn name(&self, key: Key) -> String {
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
