use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::store::{EndpointFilter, Fenced, Page, StoreError, Token};
use webhook_core::{
    Channel, Credentials, Disabled, DisabledReason, Endpoint, EndpointDetails, EndpointId,
    EndpointSettings, Pattern, RateLimit, Tenant,
};

use crate::PostgresStore;
use crate::connection::Statement;
use crate::error::{failed_write, in_doubt, not_done};
use crate::wire::{bigint, column, optional_time, rate, scalar, size, time};

/// Selects the columns that [`endpoint`] reads, from a row called `endpoint`.
macro_rules! select_endpoint {
    ($rest:literal) => {
        concat!(
            "SELECT (endpoint).sequence, (endpoint).id, (endpoint).tenant, (endpoint).shown_url,
                (endpoint).event_types, (endpoint).credentials, (endpoint).revision,
                (endpoint).created_at, (endpoint).consecutive_failures, (endpoint).failing_since,
                (endpoint).disabled_at, (endpoint).disabled_reason, (endpoint).details,
                (endpoint).rate_limit, (endpoint).ordered,
                    (endpoint).channels, (endpoint).uid ",
            $rest
        )
    };
}
pub(super) use select_endpoint;

const CREATE: &str = select_endpoint!(
    "FROM {schema}.endpoint_create($1, $12, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $13) endpoint"
);

const COUNT: &str = "
    SELECT (SELECT count(*) FROM {schema}.endpoints WHERE tenant = own)
    FROM unnest($1::text[]) WITH ORDINALITY asked (own, place) ORDER BY place";

const PREFIXES: &str = "SELECT substr(credentials, 1, $1) FROM {schema}.endpoints
    GROUP BY 1 ORDER BY max(sequence) DESC";

const LIST: &str = select_endpoint!(
    "FROM {schema}.endpoints endpoint
    WHERE sequence < $1
        AND ($3 IS NULL OR tenant = $3)
        AND ($4 IS NULL OR id = $4)
        AND ($5 IS NULL OR (disabled_at IS NULL) = $5)
        AND ($6 IS NULL OR (failing_since IS NOT NULL) = $6)
         AND ($7 IS NULL OR uid = $7)
    ORDER BY endpoint.sequence DESC LIMIT $2"
);

/// A revision stands for one set of settings, so a repeat writes what is there already.
const UPDATE: &str = "
    UPDATE {schema}.endpoints
    SET shown_url = $2, event_types = $3, credentials = $4, revision = $5, details = $6,
        rate_limit = $7, ordered = $8, channels = $9, uid = $10, wildcards = $11
    WHERE id = $1 AND revision IN ($5, $12) RETURNING true";

const ENABLE: &str = "
    UPDATE {schema}.endpoints
    SET consecutive_failures = 0, failing_since = NULL, disabled_at = NULL, disabled_reason = NULL
    WHERE id = $1";

const DISABLE: &str = "
    UPDATE {schema}.endpoints SET disabled_at = clock_timestamp(), disabled_reason = $2
    WHERE id = $1 AND disabled_at IS NULL";

const DELETE: &str = "DELETE FROM {schema}.endpoints WHERE id = $1";

pub(super) const SKIP_WAITING: &str = "SELECT {schema}.outbox_skip_waiting($1, $2)";

/// The most deliveries that one transaction skips.
pub(super) const SKIP_PART: i32 = 1_000;

/// In parts, so that no backlog is too large. If it is cut short, leases skip the rest.
async fn skip_waiting(store: &PostgresStore, id: &EndpointId) -> Result<(), StoreError> {
    let statement = |_| store.statement(SKIP_WAITING).bind(id.as_str()).bind(SKIP_PART);
    while scalar::<bool>(&store.shared.general.run(statement).await?)? {}
    Ok(())
}

fn with_settings<'q>(
    statement: Statement<'q>,
    id: &EndpointId,
    settings: &EndpointSettings,
) -> Statement<'q> {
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
    statement
        .bind(id.as_str())
        .bind(url)
        .bind(column(event_types, Pattern::as_str))
        .bind(credentials.as_bytes())
        .bind(revision.as_bytes())
        .bind(details.to_stored())
        .bind(rate(*rate_limit))
        .bind(*ordered)
        .bind(column(channels, Channel::as_str))
        .bind(uid)
        .bind(Vec::from_iter(event_types.iter().filter_map(for_like)))
}

/// The same as a pattern for `LIKE`, unless it is an exact type.
fn for_like(pattern: &Pattern) -> Option<String> {
    let start =
        pattern.as_str().strip_suffix('*').filter(|it| it.is_empty() || it.ends_with('.'))?;
    Some(start.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_") + "_%")
}

pub(super) fn endpoint(row: &PgRow) -> sqlx::Result<Endpoint> {
    let event_types: Vec<String> = row.try_get("event_types")?;
    let channels: Vec<String> = row.try_get("channels")?;
    let settings = EndpointSettings {
        url: row.try_get("shown_url")?,
        channels: column(&channels, |name| Channel::from_stored(name)),
        uid: row.try_get("uid")?,
        event_types: column(&event_types, |name| Pattern::from_stored(name)),
        rate_limit: row
            .try_get::<Option<i32>, _>("rate_limit")?
            .and_then(|it| RateLimit::per_second(it).ok()),
        ordered: row.try_get("ordered")?,
        details: EndpointDetails::from_stored(row.try_get("details")?)
            .map_err(sqlx::Error::Decode)?,
        credentials: Credentials::from_stored(row.try_get::<Vec<u8>, _>("credentials")?),
        revision: Token::new(row.try_get("revision")?),
    };
    let mut endpoint = Endpoint::new(
        row.try_get("sequence")?,
        EndpointId::from_stored(row.try_get("id")?),
        Tenant::from_stored(row.try_get("tenant")?),
        settings,
        time(row.try_get_unchecked("created_at")?),
    );
    let failures: i64 = row.try_get("consecutive_failures")?;
    endpoint.health.consecutive_failures = failures.try_into().unwrap_or(u32::MAX);
    endpoint.health.failing_since = optional_time(row, "failing_since")?;
    if let Some(at) = optional_time(row, "disabled_at")? {
        let reason = DisabledReason::from_stored(row.try_get("disabled_reason")?);
        endpoint.health.disabled = Some(Disabled::new(reason, at));
    }
    Ok(endpoint)
}

pub(super) async fn create_endpoint(
    store: &PostgresStore,
    id: &EndpointId,
    tenant: &Tenant,
    settings: &EndpointSettings,
    max_per_tenant: usize,
) -> Result<Option<Endpoint>, StoreError> {
    let statement = |_| {
        with_settings(store.statement(CREATE), id, settings)
            .bind(tenant.as_str())
            .bind(bigint(max_per_tenant))
    };
    let rows = store.shared.general.run(statement).await?;
    rows.first().map(endpoint).transpose().map_err(failed_write)
}

pub(super) async fn list_endpoints(
    store: &PostgresStore,
    filter: &EndpointFilter,
    page: Page,
) -> Result<Vec<Endpoint>, StoreError> {
    let EndpointFilter { tenants, id, uid, enabled, failing } = filter;
    let statement = |_| {
        (store.statement(LIST).persistent(false))
            .bind(page.below())
            .bind(bigint(page.limit()))
            .bind(tenants.one().map(Tenant::as_str))
            .bind(id.as_ref().map(EndpointId::as_str))
            .bind(*enabled)
            .bind(*failing)
            .bind(uid)
    };
    let rows = store.shared.general.run(statement).await?;
    rows.iter().map(endpoint).collect::<sqlx::Result<_>>().map_err(not_done)
}

pub(super) async fn count_endpoints(
    store: &PostgresStore,
    tenants: &[Tenant],
) -> Result<Vec<usize>, StoreError> {
    let statement = |_| store.statement(COUNT).bind(column(tenants, Tenant::as_str));
    let rows = store.shared.general.run(statement).await?;
    rows.iter().map(|row| size(row, "count")).collect::<sqlx::Result<_>>().map_err(not_done)
}

pub(super) async fn credential_prefixes(
    store: &PostgresStore,
    length: u8,
) -> Result<Vec<Credentials>, StoreError> {
    let statement = |_| store.statement(PREFIXES).bind(i32::from(length));
    let rows = store.shared.general.run(statement).await?;
    let prefix = |row: &PgRow| row.try_get::<Vec<u8>, _>(0).map(Credentials::from_stored);
    rows.iter().map(prefix).collect::<sqlx::Result<_>>().map_err(not_done)
}

pub(super) async fn update_endpoint(
    store: &PostgresStore,
    id: &EndpointId,
    expected: Token,
    settings: &EndpointSettings,
) -> Result<Fenced, StoreError> {
    let statement =
        |_| with_settings(store.statement(UPDATE), id, settings).bind(expected.as_bytes());
    let changed = store.shared.general.run(statement).await?;
    Ok(Fenced::applied_if(!changed.is_empty()))
}

pub(super) async fn enable_endpoint(
    store: &PostgresStore,
    id: &EndpointId,
) -> Result<(), StoreError> {
    // Automatic disabling may have left part of the backlog.
    skip_waiting(store, id).await?;
    store.shared.general.run(|_| store.statement(ENABLE).bind(id.as_str())).await.map(drop)
}

pub(super) async fn disable_endpoint(
    store: &PostgresStore,
    id: &EndpointId,
) -> Result<(), StoreError> {
    let reason = DisabledReason::Manual.as_str();
    store.shared.general.run(|_| store.statement(DISABLE).bind(id.as_str()).bind(reason)).await?;
    skip_waiting(store, id).await.map_err(in_doubt)
}

pub(super) async fn delete_endpoint(
    store: &PostgresStore,
    id: &EndpointId,
) -> Result<(), StoreError> {
    store.shared.general.run(|_| store.statement(DELETE).bind(id.as_str())).await?;
    skip_waiting(store, id).await.map_err(in_doubt)
}
