use std::collections::HashMap;

use serde_json::json;
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqliteConnection};
use webhook_core::store::Token;
use webhook_core::time::{from_unix_micros, to_unix_micros};
use webhook_core::{
    Channel, Credentials, Disabled, DisabledReason, Endpoint, EndpointDetails, EndpointId,
    EndpointSettings, EventType, Health, Pattern, RateLimit, Tenant,
};

use crate::sql::json_array;

/// Selects the columns that [`endpoint`] reads.
macro_rules! select_endpoints {
    ($rest:literal) => {
        concat!(
            "SELECT sequence, id, tenant, created_at, consecutive_failures, failing_since,
                 disabled_reason, disabled_at, revision, shown_url, event_types, credentials,
                 details, rate_limit, ordered, channels, uid
             FROM webhook_endpoints ",
            $rest
        )
    };
}
pub(super) use select_endpoints;

const BY_IDS: &str = select_endpoints!("WHERE id IN (SELECT value FROM json_each($1))");

const BY_TENANTS: &str = select_endpoints!(
    "INDEXED BY webhook_endpoints_tenant
     WHERE tenant IN (SELECT value FROM json_each($1)) ORDER BY id"
);

const SAVE_HEALTH: &str = "
    UPDATE webhook_endpoints
    SET consecutive_failures = value ->> 1, failing_since = value ->> 2,
        disabled_reason = value ->> 3, disabled_at = value ->> 4
    FROM json_each($1) WHERE webhook_endpoints.id = value ->> 0";

/// Those of the endpoints that exist. The list is a JSON array.
pub(super) async fn by_ids(
    connection: &mut SqliteConnection,
    ids: String,
) -> sqlx::Result<HashMap<EndpointId, Endpoint>> {
    let found = sqlx::query(BY_IDS).bind(ids).try_map(endpoint).fetch_all(connection).await?;
    Ok(found.into_iter().map(|endpoint| (endpoint.id.clone(), endpoint)).collect())
}

pub(super) async fn by_id(
    connection: &mut SqliteConnection,
    id: &EndpointId,
) -> sqlx::Result<Option<Endpoint>> {
    Ok(by_ids(connection, json_array([id.as_str()])).await?.remove(id))
}

/// Each tenant's endpoints. The list is a JSON array.
pub(super) async fn by_tenants(
    connection: &mut SqliteConnection,
    tenants: String,
) -> sqlx::Result<HashMap<Tenant, Vec<Endpoint>>> {
    let query = sqlx::query(BY_TENANTS).bind(tenants).try_map(endpoint);
    let mut owned = HashMap::<_, Vec<_>>::new();
    for endpoint in query.fetch_all(connection).await? {
        owned.entry(endpoint.tenant.clone()).or_default().push(endpoint);
    }
    Ok(owned)
}

pub(super) async fn save_health(
    connection: &mut SqliteConnection,
    healths: &[(EndpointId, Health)],
) -> sqlx::Result<()> {
    if healths.is_empty() {
        return Ok(());
    }
    let rows = json_array(healths.iter().map(|(id, health)| {
        json!([
            id.as_str(),
            health.consecutive_failures,
            health.failing_since.map(to_unix_micros),
            health.disabled.map(|disabled| disabled.reason.as_str()),
            health.disabled.map(|disabled| to_unix_micros(disabled.at)),
        ])
    }));
    sqlx::query(SAVE_HEALTH).bind(rows).execute(connection).await.map(drop)
}

/// Whether the endpoint still exists, and admits events of this type.
pub(super) fn admits(endpoint: Option<&Endpoint>, event_type: &EventType) -> bool {
    endpoint.is_some_and(|endpoint| endpoint.health.admits(event_type))
}

pub(super) fn endpoint(row: SqliteRow) -> sqlx::Result<Endpoint> {
    let time = |name| row.try_get::<Option<i64>, _>(name).map(|at| at.map(from_unix_micros));
    let names = |column| {
        let names = serde_json::from_str::<Vec<String>>(row.try_get(column)?);
        names.map_err(|error| sqlx::Error::Decode(error.into()))
    };
    let revision = <[u8; 16]>::try_from(row.try_get::<&[u8], _>("revision")?)
        .map_err(|error| sqlx::Error::Decode(error.into()))?;
    let settings = EndpointSettings {
        url: row.try_get("shown_url")?,
        event_types: names("event_types")?.iter().map(|name| Pattern::from_stored(name)).collect(),
        channels: names("channels")?.iter().map(|name| Channel::from_stored(name)).collect(),
        uid: row.try_get("uid")?,
        rate_limit: row
            .try_get::<Option<i64>, _>("rate_limit")?
            .and_then(|it| RateLimit::per_second(it).ok()),
        ordered: row.try_get("ordered")?,
        details: EndpointDetails::from_stored(row.try_get("details")?)
            .map_err(sqlx::Error::Decode)?,
        credentials: Credentials::from_stored(row.try_get::<Vec<u8>, _>("credentials")?),
        revision: Token::new(revision),
    };
    let mut endpoint = Endpoint::new(
        row.try_get("sequence")?,
        EndpointId::from_stored(row.try_get("id")?),
        Tenant::from_stored(row.try_get("tenant")?),
        settings,
        from_unix_micros(row.try_get("created_at")?),
    );
    endpoint.health.consecutive_failures = row.try_get("consecutive_failures")?;
    endpoint.health.failing_since = time("failing_since")?;
    if let Some(at) = time("disabled_at")? {
        let reason = DisabledReason::from_stored(row.try_get("disabled_reason")?);
        endpoint.health.disabled = Some(Disabled::new(reason, at));
    }
    Ok(endpoint)
}
