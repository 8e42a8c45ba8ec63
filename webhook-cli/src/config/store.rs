//! `store`, `store_env` and the `[postgres]` table.

use serde::Deserialize;
use webhook_kit::store::{PostgresStoreBuilder, RedisStoreBuilder};
use webhook_kit::{PostgresStore, Secret};

use super::store_file::{self, DEFAULT_URL, StoreFile};
use super::values::Count;
use super::{AtKey, Config, Invalid, secrets};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct PostgresConfig {
    schema: Option<String>,
    legacy_pooler: bool,
    total_connections: Option<Count<10_000>>,
}

impl PostgresConfig {
    fn builder(&self) -> Result<PostgresStoreBuilder, Invalid> {
        let mut builder = PostgresStore::builder().legacy_pooler(self.legacy_pooler);
        if let Some(Count(total)) = self.total_connections {
            if total < 5 {
                return Err(Invalid::new("postgres.total_connections", "must be at least 5"));
            }
            // This server runs no handler in a transaction, so the other calls get that share.
            builder = builder.total_connections(total).max_transactions(1);
        }
        let Some(schema) = &self.schema else { return Ok(builder) };
        let builder = builder.schema(schema.trim());
        // Only the schema's name can make this fail, and it needs no connection.
        let problem = "must be up to 63 lower-case letters, digits or `_`, not starting with `pg_`";
        builder.migration_sql().map(|_| builder).map_err(|_| problem).at("postgres.schema")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StoreKind {
    Sqlite,
    Postgres,
    Redis,
}

/// Which store to open, and how.
pub(crate) struct StoreSettings {
    /// The key that gave the URL.
    pub(crate) key: &'static str,
    pub(crate) url: Secret,
    pub(crate) kind: StoreKind,
    /// Only SQLite has one.
    pub(crate) file: Option<StoreFile>,
    pub(crate) postgres: PostgresStoreBuilder,
    pub(crate) redis: RedisStoreBuilder,
}

impl Config {
    /// The store to open.
    pub(crate) fn store(&self) -> Result<StoreSettings, Invalid> {
        let is_named = self.store.is_some() || self.store_env.is_some();
        store_file::locate(self.store_as_written()?, self.origin.as_ref(), is_named)
    }

    /// The store's kind and settings, without finding its file.
    pub(crate) fn store_as_written(&self) -> Result<StoreSettings, Invalid> {
        let (key, url) = match (&self.store, &self.store_env) {
            (Some(_), Some(_)) => {
                return Err(Invalid::new("store_env", "`store` is set too; remove one of them"));
            }
            (None, Some(name)) => ("store_env", secrets::from_variable("store_env", name)?),
            (url, None) => ("store", Secret::new(url.as_deref().unwrap_or(DEFAULT_URL))),
        };
        let kind = kind_of(url.expose()).at(key)?;
        if self.postgres.is_some() && kind != StoreKind::Postgres {
            let problem = format!("`{key}` is not a postgres:// URL; make it one, or remove this");
            return Err(Invalid::new("postgres", problem));
        }
        let postgres = self.postgres.as_ref().map(PostgresConfig::builder).transpose()?;
        let (postgres, redis) = (postgres.unwrap_or_default(), self.redis(key, kind)?);
        Ok(StoreSettings { key, url, kind, file: None, postgres, redis })
    }
}

fn kind_of(url: &str) -> Result<StoreKind, &'static str> {
    match url.split_once(':').map(|(scheme, _)| scheme) {
        Some("sqlite") => Ok(StoreKind::Sqlite),
        Some("postgres" | "postgresql") => Ok(StoreKind::Postgres),
        Some("redis" | "rediss" | "redis+cluster" | "rediss+cluster") => Ok(StoreKind::Redis),
        _ => Err("the URL must start with sqlite://, postgres://, redis://, rediss://, \
                  redis+cluster:// or rediss+cluster://"),
    }
}
