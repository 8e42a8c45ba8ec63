//! The store that a configuration names.

use std::sync::Arc;

use webhook_kit::store::{DedupStore, StoreError, StoreErrorKind};
use webhook_kit::{AdminStore, SqliteStore};

use crate::config::{AtKey, Invalid, StoreKind, StoreSettings};

/// An open store, by its roles.
pub(crate) struct Roles {
    pub(crate) claims: Arc<dyn DedupStore>,
    /// Redis has none.
    pub(crate) sql: Option<Arc<dyn AdminStore>>,
}

impl Roles {
    fn sql(store: impl AdminStore + DedupStore) -> Self {
        let store = Arc::new(store);
        Self { claims: store.clone(), sql: Some(store) }
    }
}

/// Connects, and creates or updates the tables.
pub(crate) async fn open(settings: &StoreSettings) -> anyhow::Result<Roles> {
    // The error's text already ends with its cause.
    connect_and_migrate(settings).await.map_err(|error| match error.kind() {
        StoreErrorKind::Misconfigured => Invalid::new(settings.key, error).into(),
        _ => anyhow::anyhow!("{}: {error}; check that it runs and can be reached", settings.key),
    })
}

async fn connect_and_migrate(settings: &StoreSettings) -> Result<Roles, StoreError> {
    let url = settings.url.expose();
    Ok(match settings.kind {
        StoreKind::Sqlite => {
            let store = SqliteStore::connect(url).await?;
            store.migrate().await?;
            Roles::sql(store)
        }
        StoreKind::Postgres => {
            let store = settings.postgres.clone().connect(url).await?;
            store.migrate().await?;
            Roles::sql(store)
        }
        StoreKind::Redis => {
            Roles { claims: Arc::new(settings.redis.clone().connect(url).await?), sql: None }
        }
    })
}

/// The SQL that sets up an empty store.
pub(crate) fn migration_sql(settings: &StoreSettings) -> Result<String, Invalid> {
    match settings.kind {
        StoreKind::Sqlite => Ok(SqliteStore::migration_sql()),
        StoreKind::Postgres => settings.postgres.migration_sql().at("postgres.schema"),
        StoreKind::Redis => Ok("-- Redis has no tables.\n".into()),
    }
}
