//! The `[redis]` table.

use serde::Deserialize;
use webhook_kit::RedisStore;
use webhook_kit::store::RedisStoreBuilder;

use super::{Config, Invalid, StoreKind};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct RedisConfig {
    key_prefix: Option<String>,
    wait_for_replicas: u16,
    wait_for_aof: bool,
    dangerously_allow_losing_keys: bool,
}

impl Config {
    /// `key` is the one that named the store.
    pub(super) fn redis(&self, key: &str, kind: StoreKind) -> Result<RedisStoreBuilder, Invalid> {
        let Some(redis) = &self.redis else { return Ok(RedisStore::builder()) };
        if kind != StoreKind::Redis {
            let problem = format!("`{key}` is not a redis:// URL; make it one, or remove this");
            return Err(Invalid::new("redis", problem));
        }
        let builder = RedisStore::builder()
            .wait_for_replicas(redis.wait_for_replicas)
            .wait_for_aof(redis.wait_for_aof)
            .dangerously_allow_losing_keys(redis.dangerously_allow_losing_keys);
        Ok(match &redis.key_prefix {
            Some(prefix) => builder.key_prefix(prefix),
            None => builder,
        })
    }
}
