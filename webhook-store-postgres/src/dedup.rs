use std::time::Duration;

use async_trait::async_trait;
use sqlx::postgres::PgRow;
use sqlx::{Connection, PgConnection, Row};
use webhook_core::store::{Claim, DedupStore, Fenced, Records, StoreError, Token};
use webhook_core::time::micros;
use webhook_core::{Key, SourceName};

use crate::PostgresStore;
use crate::connection::Statement;
use crate::error::{failed_write, misconfigured, not_done, unavailable};
use crate::wire::{column, scalar};

// Every statement takes the key, the token and a duration.

const CLAIM: &str = "SELECT is_claimed, is_done FROM {schema}.dedup_claim_key($1, $2, $3)";

const EXTEND: &str = "
    UPDATE {schema}.dedup_keys SET expires_at = clock_timestamp() + {schema}.microseconds($3)
    WHERE key = $1 AND token = $2 AND expires_at > clock_timestamp() AND NOT done
    RETURNING true";

const COMPLETE: &str = "
    UPDATE {schema}.dedup_keys SET done = true, expires_at =
        CASE WHEN done THEN expires_at ELSE clock_timestamp() + {schema}.microseconds($3) END
    WHERE key = $1 AND token = $2 AND expires_at > clock_timestamp()
    RETURNING true";

const RELEASE: &str = "DELETE FROM {schema}.dedup_keys WHERE key = $1 AND token = $2 AND NOT done";

const INBOX_HAS: &str = "SELECT {schema}.inbox_has($1)";
const INBOX_HAS_PENDING: &str =
    "SELECT EXISTS (SELECT FROM {schema}.inbox_queue WHERE source = $1 AND NOT parked)";

impl PostgresStore {
    /// Claims `key` as done for `retention`, inside a transaction of your own on the store's
    /// database.
    ///
    /// `true` means that the key is new: make your writes, and commit them with the claim. `false`
    /// means that it was done before. A rollback frees the key again. If [`DedupStore::claim`]
    /// holds it, its work may yet fail, so the answer is an `Unavailable` error.
    ///
    /// It waits up to 5 s for another transaction that has claimed the key. After any error, roll
    /// back and try again later.
    pub async fn claim_in(
        &self,
        transaction: &mut PgConnection,
        key: Key,
        retention: Duration,
    ) -> Result<bool, StoreError> {
        if !transaction.is_in_transaction() {
            return Err(misconfigured(
                "`claim_in` needs a transaction begun through sqlx, or the key would be done \
                 before your writes are",
            ));
        }
        let statement = (self.on_key(CLAIM, key, None, retention))
            .persistent(!self.shared.connector.legacy_pooler);
        let claiming = async { statement.fetch_all(transaction).await.map_err(not_done) };
        match answer(&self.shared.general.bounded(claiming).await?).map_err(not_done)? {
            Claim::Claimed => Ok(true),
            Claim::Done => Ok(false),
            Claim::InFlight => Err(unavailable("another claim holds the key, and may yet fail")),
        }
    }

    fn on_key(
        &self,
        sql: &'static str,
        key: Key,
        token: Option<Token>,
        duration: Duration,
    ) -> Statement<'static> {
        let token = token.map(|token| *token.as_bytes());
        self.statement(sql).bind(*key.as_bytes()).bind(token).bind(micros(duration))
    }

    async fn change_claim(
        &self,
        sql: &'static str,
        key: Key,
        token: Token,
        duration: Duration,
    ) -> Result<Fenced, StoreError> {
        let changed = self.shared.general.run(|_| self.on_key(sql, key, Some(token), duration));
        Ok(Fenced::applied_if(!changed.await?.is_empty()))
    }
}

#[async_trait]
impl DedupStore for PostgresStore {
    async fn claim(&self, key: Key, token: Token, lease: Duration) -> Result<Claim, StoreError> {
        let rows = self.shared.general.run(|_| self.on_key(CLAIM, key, Some(token), lease)).await?;
        answer(&rows).map_err(failed_write)
    }

    async fn extend(&self, key: Key, token: Token, lease: Duration) -> Result<Fenced, StoreError> {
        self.change_claim(EXTEND, key, token, lease).await
    }

    async fn complete(
        &self,
        key: Key,
        token: Token,
        retention: Duration,
    ) -> Result<Fenced, StoreError> {
        self.change_claim(COMPLETE, key, token, retention).await
    }

    async fn release(&self, key: Key, token: Token) -> Result<(), StoreError> {
        self.change_claim(RELEASE, key, token, Duration::ZERO).await.map(drop)
    }

    async fn agreement(&self, name: &str) -> Result<Option<String>, StoreError> {
        Ok(self.records(name).await?.remove(name))
    }

    async fn inbox_has(&self, keys: &[Key]) -> Result<bool, StoreError> {
        let statement = |_| self.statement(INBOX_HAS).bind(column(keys, |key| &key.as_bytes()[..]));
        scalar(&self.shared.general.run(statement).await?)
    }

    async fn inbox_has_pending(&self, source: &SourceName) -> Result<bool, StoreError> {
        let statement =
            |_| self.statement(INBOX_HAS_PENDING).persistent(false).bind(source.as_str());
        scalar(&self.shared.general.run(statement).await?)
    }
}

fn answer(rows: &[PgRow]) -> sqlx::Result<Claim> {
    let row = rows.first().ok_or(sqlx::Error::RowNotFound)?;
    Ok(match (row.try_get("is_claimed")?, row.try_get("is_done")?) {
        (true, _) => Claim::Claimed,
        (false, true) => Claim::Done,
        (false, false) => Claim::InFlight,
    })
}
