//! The store that a configuration names.

use std::sync::Arc;

use webhook_kit::admin::AdminStore;
use webhook_kit::store::{DedupStore, StoreError, StoreErrorKind};
use webhook_kit::{PostgresStore, RedisStore, SqliteStore};

use crate::config::{AtKey, Invalid, StoreKind, StoreSettings};
use crate::store_owner;

/// An open store, by its roles. None of them works until it is migrated.
pub(crate) struct Roles {
    pub(crate) claims: Arc<dyn DedupStore>,
    /// The inbox is in one of these two. Only a SQL store has an outbox as well.
    pub(crate) sql: Option<Arc<dyn AdminStore>>,
    pub(crate) redis: Option<RedisStore>,
    tables: Option<Tables>,
}

/// A store that has tables to migrate.
enum Tables {
    Sqlite(SqliteStore),
    Postgres(PostgresStore),
}

impl Roles {
    fn sql<S: AdminStore + DedupStore + Clone>(store: S, tables: fn(S) -> Tables) -> Self {
        let shared = Arc::new(store.clone());
        Self { claims: shared.clone(), sql: Some(shared), redis: None, tables: Some(tables(store)) }
    }

    /// Creates or updates the tables. An update shuts out the processes of an earlier release, so
    /// whatever can refuse a start must come before this.
    pub(crate) async fn migrate(&self, settings: &StoreSettings) -> anyhow::Result<()> {
        let migrated = match &self.tables {
            Some(Tables::Sqlite(store)) => store.migrate().await,
            Some(Tables::Postgres(store)) => store.migrate().await,
            None => Ok(()),
        };
        migrated.map_err(|error| explain(settings, error))?;
        if let (Some(store), Some(file)) = (&self.sql, &settings.file) {
            store_owner::claim(&**store, file).await?;
        }
        Ok(())
    }

    /// Refuses a store that can never take an event. One that may recover is served, since it can
    /// need our pruning for that.
    pub(crate) async fn check_health(&self, settings: &StoreSettings) -> Result<(), Invalid> {
        match self.claims.ping().await {
            Err(error) if error.kind() == StoreErrorKind::Misconfigured => {
                return Err(Invalid::new(settings.key, error));
            }
            Err(error) => tracing::error!(%error, "the store takes no events for now"),
            Ok(()) => {}
        }
        Ok(())
    }
}

/// Connects, and refuses a store that is another configuration's. It changes no table.
pub(crate) async fn connect(settings: &StoreSettings) -> anyhow::Result<Roles> {
    let is_new = settings.file.as_ref().is_some_and(|file| !file.path.exists());
    let roles = roles(settings).await.map_err(|error| explain(settings, error))?;
    if let (Some(store), Some(file)) = (&roles.sql, &settings.file) {
        if is_new {
            tracing::info!("made a new, empty store at {:?}", file.path);
        } else {
            store_owner::check(&**store, file).await?;
            tracing::info!("the store is {:?}", file.path);
        }
    }
    Ok(roles)
}

async fn roles(settings: &StoreSettings) -> Result<Roles, StoreError> {
    let url = settings.url.expose();
    Ok(match settings.kind {
        StoreKind::Sqlite => Roles::sql(SqliteStore::connect(url).await?, Tables::Sqlite),
        StoreKind::Postgres => {
            Roles::sql(settings.postgres.clone().connect(url).await?, Tables::Postgres)
        }
        StoreKind::Redis => {
            let store = settings.redis.clone().connect(url).await?;
            Roles { claims: Arc::new(store.clone()), sql: None, redis: Some(store), tables: None }
        }
    })
}

/// The error's text already ends with its cause.
fn explain(settings: &StoreSettings, error: StoreError) -> anyhow::Error {
    match error.kind() {
        StoreErrorKind::Misconfigured => Invalid::new(settings.key, error).into(),
        StoreErrorKind::Full => anyhow::anyhow!("{}: {error}; make some room", settings.key),
        _ => anyhow::anyhow!("{}: {error}; check that it runs and can be reached", settings.key),
    }
}

/// The SQL that sets up an empty store.
pub(crate) fn migration_sql(settings: &StoreSettings) -> Result<String, Invalid> {
    match settings.kind {
        StoreKind::Sqlite => Ok(SqliteStore::migration_sql()),
        StoreKind::Postgres => settings.postgres.migration_sql().at("postgres.schema"),
        StoreKind::Redis => Ok("-- Redis has no tables.\n".into()),
    }
}
