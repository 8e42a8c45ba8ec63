use std::collections::BTreeMap;

use async_trait::async_trait;
use sqlx::FromRow;
use webhook_core::Tenant;
use webhook_core::store::{RecordChange, RecordPage, Records, StoreError};
use webhook_core::time::micros;

use crate::PostgresStore;
use crate::error::not_done;
use crate::wire::{bigint, column, scalar};

const READ: &str = "SELECT * FROM {schema}.records_read($1)";
const PAGE: &str = "SELECT * FROM {schema}.records_page($1, $2, $3, $4)";
const CHANGE: &str = "SELECT {schema}.records_change($1, $2, $3, $4, $5)";

#[async_trait]
impl Records for PostgresStore {
    async fn records(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError> {
        let rows = self.shared.general.run(|_| self.statement(READ).bind(prefix)).await?;
        rows.iter().map(FromRow::from_row).collect::<sqlx::Result<_>>().map_err(not_done)
    }

    async fn records_page(&self, page: &RecordPage) -> Result<Vec<(String, String)>, StoreError> {
        let (above, below) = page.bounds();
        let statement = |_| {
            (self.statement(PAGE).bind(&above).bind(&below))
                .bind(page.is_descending)
                .bind(bigint(page.limit))
        };
        let rows = self.shared.general.run(statement).await?;
        rows.iter().map(FromRow::from_row).collect::<sqlx::Result<_>>().map_err(not_done)
    }

    async fn change_records(
        &self,
        changes: &[RecordChange],
    ) -> Result<Vec<Option<String>>, StoreError> {
        let statement = |_| {
            (self.statement(CHANGE))
                .bind(column(changes, |change| change.name.as_str()))
                .bind(column(changes, |change| change.expected.as_deref()))
                .bind(column(changes, |change| change.value.as_deref()))
                .bind(column(changes, |change| micros(change.lifetime)))
                .bind(column(changes, |change| change.tenant.as_ref().map(Tenant::as_str)))
        };
        scalar(&self.shared.general.run(statement).await?)
    }
}
