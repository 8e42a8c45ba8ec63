use async_trait::async_trait;
use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::store::{EndpointFilter, EndpointStore, Fenced, Page, StoreError, Token};
use webhook_core::{
    Credentials, Disabled, DisabledReason, Endpoint, EndpointId, EndpointSettings, EventType,
    Tenant,
};

use crate::PostgresStore;
use crate::connection::Statement;
use crate::error::{failed_write, in_doubt, not_done};
use crate::wire::{bigint, column, optional_time, scalar, time};

/// Selects the columns that [`endpoint`] reads, from a row called `endpoint`.
macro_rules! select_endpoint {
    ($rest:literal) => {
        concat!(
            "SELECT (endpoint).sequence, (endpoint).id, (endpoint).tenant, (endpoint).shown_url,
                (endpoint).event_types, (endpoint).credentials, (endpoint).revision,
                (endpoint).created_at, (endpoint).consecutive_failures, (endpoint).failing_since,
                (endpoint).disabled_at, (endpoint).disabled_reason ",
            $rest
        )
    };
}
pub(super) use select_endpoint;

const CREATE: &str =
    select_endpoint!("FROM {schema}.endpoint_create($1, $6, $2, $3, $4, $5, $7) endpoint");

const PREFIXES: &str = "SELECT substr(credentials, 1, $1) FROM {schema}.endpoints
    GROUP BY 1 ORDER BY max(sequence) DESC";

const LIST: &str = select_endpoint!(
    "FROM {schema}.endpoints endpoint
    WHERE sequence < $1
        AND ($3 IS NULL OR tenant = $3)
        AND ($4 IS NULL OR id = $4)
        AND ($5 IS NULL OR (disabled_at IS NULL) = $5)
        AND ($6 IS NULL OR (failing_since IS NOT NULL) = $6)
    ORDER BY endpoint.sequence DESC LIMIT $2"
);

/// A revision stands for one set of settings, so a repeat writes what is there already.
const UPDATE: &str = "
    UPDATE {schema}.endpoints SET shown_url = $2, event_types = $3, credentials = $4, revision = $5
    WHERE id = $1 AND revision IN ($5, $6) RETURNING true";

const ENABLE: &str = "
    UPDATE {schema}.endpoints
    SET consecutive_failures = 0, failing_since = NULL, disabled_at = NULL, disabled_reason = NULL
    WHERE id = $1";

const DISABLE: &str = "
    UPDATE {schema}.endpoints SET disabled_at = clock_timestamp(), disabled_reason = $2
    WHERE id = $1 AND disabled_at IS NULL";

const DELETE: &str = "DELETE FROM {schema}.endpoints WHERE id = $1";

pub(super) const SKIP_WAITING: &str = "SELECT {schema}.outbox_skip_waiting($1, 10000)";

#[async_trait]
impl EndpointStore for PostgresStore {
    async fn create_endpoint(
        &self,
        id: &EndpointId,
        tenant: &Tenant,
        settings: &EndpointSettings,
        max_per_tenant: usize,
    ) -> Result<Option<Endpoint>, StoreError> {
        let statement = |_| {
            with_settings(self.statement(CREATE), id, settings)
                .bind(tenant.as_str())
                .bind(bigint(max_per_tenant))
        };
        let rows = self.shared.general.run(statement).await?;
        rows.first().map(endpoint).transpose().map_err(failed_write)
    }

    async fn list_endpoints(
        &self,
        filter: &EndpointFilter,
        page: Page,
    ) -> Result<Vec<Endpoint>, StoreError> {
        let statement = |_| {
            (self.statement(LIST).persistent(false))
                .bind(page.below())
                .bind(bigint(page.limit()))
                .bind(filter.tenants.one().map(Tenant::as_str))
                .bind(filter.id.as_ref().map(EndpointId::as_str))
                .bind(filter.enabled)
                .bind(filter.failing)
        };
        let rows = self.shared.general.run(statement).await?;
        rows.iter().map(endpoint).collect::<sqlx::Result<_>>().map_err(not_done)
    }

    async fn credential_prefixes(&self, length: u8) -> Result<Vec<Credentials>, StoreError> {
        let statement = |_| self.statement(PREFIXES).bind(i32::from(length));
        let rows = self.shared.general.run(statement).await?;
        let prefix = |row: &PgRow| row.try_get::<Vec<u8>, _>(0).map(Credentials::from_stored);
        rows.iter().map(prefix).collect::<sqlx::Result<_>>().map_err(not_done)
    }

    async fn update_endpoint(
        &self,
        id: &EndpointId,
        expected: Token,
        settings: &EndpointSettings,
    ) -> Result<Fenced, StoreError> {
        let statement =
            |_| with_settings(self.statement(UPDATE), id, settings).bind(expected.as_bytes());
        let changed = self.shared.general.run(statement).await?;
        Ok(Fenced::applied_if(!changed.is_empty()))
    }

    async fn enable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        self.shared.general.run(|_| self.statement(ENABLE).bind(id.as_str())).await.map(drop)
    }

    async fn disable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        let reason = DisabledReason::Manual.as_str();
        self.shared.general.run(|_| self.statement(DISABLE).bind(id.as_str()).bind(reason)).await?;
        skip_waiting(self, id).await.map_err(in_doubt)
    }

    async fn delete_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        self.shared.general.run(|_| self.statement(DELETE).bind(id.as_str())).await?;
        skip_waiting(self, id).await.map_err(in_doubt)
    }
}

/// In parts, so that no backlog is too large. If it is cut short, leases skip the rest.
async fn skip_waiting(store: &PostgresStore, id: &EndpointId) -> Result<(), StoreError> {
    let statement = |_| store.statement(SKIP_WAITING).bind(id.as_str());
    while scalar::<bool>(&store.shared.general.run(statement).await?)? {}
    Ok(())
}

fn with_settings<'q>(
    statement: Statement<'q>,
    id: &EndpointId,
    settings: &EndpointSettings,
) -> Statement<'q> {
    statement
        .bind(id.as_str())
        .bind(&settings.url)
        .bind(column(&settings.event_types, EventType::as_str))
        .bind(settings.credentials.as_bytes())
        .bind(settings.revision.as_bytes())
}

pub(super) fn endpoint(row: &PgRow) -> sqlx::Result<Endpoint> {
    let event_types: Vec<String> = row.try_get("event_types")?;
    let settings = EndpointSettings::new(
        row.try_get("shown_url")?,
        column(&event_types, |name| EventType::from_stored(name)),
        Credentials::from_stored(row.try_get::<Vec<u8>, _>("credentials")?),
        Token::new(row.try_get("revision")?),
    );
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
