use sqlx::{AssertSqlSafe, SqlSafeStr, SqlStr};
use webhook_core::Text;
use webhook_core::store::StoreError;

use crate::error::misconfigured;

/// The name of the store's schema. It is checked, so it is safe inside SQL.
#[derive(Debug, Clone)]
pub(crate) struct Schema(String);

impl Schema {
    pub(crate) fn new(name: &str) -> Result<Self, StoreError> {
        let is_plain = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_';
        if !(1..=63).contains(&name.len()) || !name.bytes().all(is_plain) || name.starts_with("pg_")
        {
            return Err(misconfigured(format!(
                "a schema's name must be 1 to 63 lower-case letters, digits or `_`, and not start \
                 with `pg_`, not {:?}",
                Text::from(name)
            )));
        }
        Ok(Self(name.to_owned()))
    }

    /// Puts the quoted name wherever the SQL says `{schema}`.
    pub(crate) fn expand(&self, sql: &str) -> String {
        sql.replace("{schema}", &format!("\"{}\"", self.0))
    }

    pub(crate) fn sql(&self, sql: &'static str) -> SqlStr {
        AssertSqlSafe(self.expand(sql)).into_sql_str()
    }

    pub(crate) fn name(&self) -> &str {
        &self.0
    }
}
