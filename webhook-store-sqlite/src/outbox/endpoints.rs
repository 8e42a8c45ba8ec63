use sqlx::query::Query;
use sqlx::sqlite::SqliteArguments;
use sqlx::{QueryBuilder, Sqlite};
use webhook_core::store::{EndpointFilter, Fenced, Page, StoreError, Token};
use webhook_core::{
    Channel, Credentials, DisabledReason, Endpoint, EndpointId, EndpointSettings, Health, Pattern,
    RateLimit, Tenant,
};

use super::lanes::{self, Cause};
use super::{endpoint_rows, skip};
use crate::SqliteStore;
use crate::parts::PART_ROWS;
use crate::sql::{integer, json_array};
use crate::writer::Write;

const PREFIXES: &str = "SELECT substr(credentials, 1, $1) FROM webhook_endpoints
    GROUP BY 1 ORDER BY max(sequence) DESC";

const COUNT: &str = "
    SELECT (SELECT count(*) FROM webhook_endpoints WHERE tenant = value) FROM json_each($1)";

// These two take the id and the settings first.

const CREATE: &str = "
    INSERT INTO webhook_endpoints
        (id, revision, shown_url, event_types, credentials, details, rate_limit, ordered, channels, uid,
         tenant,
         created_at)
    SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12
    WHERE (SELECT count(*) FROM webhook_endpoints WHERE tenant = $11) < $13
    ON CONFLICT (id) DO NOTHING";

const UPDATE: &str = "
    UPDATE webhook_endpoints
    SET revision = $2, shown_url = $3, event_types = $4, credentials = $5, details = $6,
        rate_limit = $7, ordered = $8, channels = $9, uid = $10
    WHERE id = $1 AND revision = $11";

// These two take the id, the present and the reason.

const DISABLE: &str = "
    UPDATE webhook_endpoints SET disabled_at = $2, disabled_reason = $3
    WHERE id = $1 AND disabled_at IS NULL";

const DELETE: &str = "DELETE FROM webhook_endpoints WHERE id = $1";

impl SqliteStore {
    async fn stop_endpoint(&self, sql: &'static str, id: &EndpointId) -> Result<(), StoreError> {
        let mut has_more = self.write(async |write| stop(write, sql, id).await).await?;
        while has_more {
            has_more = self.write(async |write| skip_part(write, id).await).await?;
        }
        Ok(())
    }
}

async fn create(
    write: &mut Write<'_>,
    id: &EndpointId,
    tenant: &Tenant,
    settings: &EndpointSettings,
    max_per_tenant: usize,
) -> sqlx::Result<Option<Endpoint>> {
    let statement = with_settings(CREATE, id, settings).bind(tenant.as_str()).bind(write.now());
    statement.bind(integer(max_per_tenant)).execute(&mut **write).await?;
    Ok(endpoint_rows::by_id(write, id).await?.filter(|endpoint| endpoint.tenant == *tenant))
}

async fn update(
    write: &mut Write<'_>,
    id: &EndpointId,
    expected: Token,
    settings: &EndpointSettings,
) -> sqlx::Result<Fenced> {
    write.note_old_bytes();
    let statement = with_settings(UPDATE, id, settings).bind(&expected.as_bytes()[..]);
    statement.execute(&mut **write).await?;
    review(write, id).await?;
    let saved = endpoint_rows::by_id(write, id).await?;
    Ok(Fenced::applied_if(
        saved.is_some_and(|endpoint| endpoint.settings.revision == settings.revision),
    ))
}

async fn stop(write: &mut Write<'_>, sql: &'static str, id: &EndpointId) -> sqlx::Result<bool> {
    write.note_old_bytes();
    let statement = sqlx::query(sql).bind(id.as_str()).bind(write.now());
    statement.bind(DisabledReason::Manual.as_str()).execute(&mut **write).await?;
    skip_part(write, id).await
}

/// Answers whether there may be more to skip.
async fn skip_part(write: &mut Write<'_>, id: &EndpointId) -> sqlx::Result<bool> {
    let has_more = skip::part(write, id, PART_ROWS).await?;
    review(write, id).await.map(|()| has_more)
}

async fn review(write: &mut Write<'_>, id: &EndpointId) -> sqlx::Result<()> {
    lanes::review(write, [id.as_str()].into(), Cause::Change).await
}

fn with_settings(
    sql: &'static str,
    id: &EndpointId,
    settings: &EndpointSettings,
) -> Query<'static, Sqlite, SqliteArguments> {
    let EndpointSettings {
        url,
        event_types,
        channels,
        uid,
        rate_limit,
        ordered,
        details,
        credentials,
        revision,
    } = settings;
    sqlx::query(sql)
        .bind(id.as_str())
        .bind(&revision.as_bytes()[..])
        .bind(url)
        .bind(json_array(event_types.iter().map(Pattern::as_str)))
        .bind(credentials.as_bytes())
        .bind(details.to_stored())
        .bind(rate_limit.map(RateLimit::get))
        .bind(*ordered)
        .bind(json_array(channels.iter().map(Channel::as_str)))
        .bind(uid)
}

fn list(filter: &EndpointFilter, page: Page) -> QueryBuilder<Sqlite> {
    let EndpointFilter { tenants, id, uid, enabled, failing } = filter;
    let mut query = QueryBuilder::new(endpoint_rows::select_endpoints!("WHERE sequence < "));
    query.push_bind(page.below());
    if let Some(tenant) = tenants.one() {
        query.push(" AND tenant = ").push_bind(tenant.as_str());
    }
    if let Some(id) = id {
        query.push(" AND id = ").push_bind(id.as_str());
    }
    if let Some(uid) = uid {
        query.push(" AND uid = ").push_bind(uid);
    }
    if let Some(enabled) = *enabled {
        query.push(" AND disabled_at").push(if enabled { " IS NULL" } else { " IS NOT NULL" });
    }
    if let Some(failing) = *failing {
        query.push(" AND failing_since").push(if failing { " IS NOT NULL" } else { " IS NULL" });
    }
    query.push(" ORDER BY sequence DESC LIMIT ").push_bind(integer(page.limit()));
    query
}

pub(super) async fn create_endpoint(
    store: &SqliteStore,
    id: &EndpointId,
    tenant: &Tenant,
    settings: &EndpointSettings,
    max_per_tenant: usize,
) -> Result<Option<Endpoint>, StoreError> {
    store.write(async |write| create(write, id, tenant, settings, max_per_tenant).await).await
}

pub(super) async fn list_endpoints(
    store: &SqliteStore,
    filter: &EndpointFilter,
    page: Page,
) -> Result<Vec<Endpoint>, StoreError> {
    let mut query = list(filter, page);
    let query = query.build().try_map(endpoint_rows::endpoint);
    store.read(query.fetch_all(&store.shared.readers)).await
}

pub(super) async fn count_endpoints(
    store: &SqliteStore,
    tenants: &[Tenant],
) -> Result<Vec<usize>, StoreError> {
    let query = sqlx::query_scalar(COUNT).bind(json_array(tenants.iter().map(Tenant::as_str)));
    let counts: Vec<u32> = store.read(query.fetch_all(&store.shared.quick_reader)).await?;
    Ok(counts.into_iter().map(|count| count as usize).collect())
}

pub(super) async fn credential_prefixes(
    store: &SqliteStore,
    length: u8,
) -> Result<Vec<Credentials>, StoreError> {
    let query = sqlx::query_scalar::<_, Vec<u8>>(PREFIXES).bind(length);
    let prefixes = store.read(query.fetch_all(&store.shared.readers)).await?;
    Ok(prefixes.into_iter().map(Credentials::from_stored).collect())
}

pub(super) async fn update_endpoint(
    store: &SqliteStore,
    id: &EndpointId,
    expected: Token,
    settings: &EndpointSettings,
) -> Result<Fenced, StoreError> {
    store.write(async |write| update(write, id, expected, settings).await).await
}

pub(super) async fn enable_endpoint(
    store: &SqliteStore,
    id: &EndpointId,
) -> Result<(), StoreError> {
    // Automatic disabling may have left part of the backlog.
    while store.write(async |write| skip_part(write, id).await).await? {}
    store
        .write(async |write| {
            let healthy = [(id.clone(), Health::default())];
            endpoint_rows::save_health(write, &healthy).await?;
            review(write, id).await
        })
        .await
}

pub(super) async fn disable_endpoint(
    store: &SqliteStore,
    id: &EndpointId,
) -> Result<(), StoreError> {
    store.stop_endpoint(DISABLE, id).await
}

pub(super) async fn delete_endpoint(
    store: &SqliteStore,
    id: &EndpointId,
) -> Result<(), StoreError> {
    store.stop_endpoint(DELETE, id).await
}
