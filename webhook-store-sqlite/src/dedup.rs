use std::time::Duration;

use async_trait::async_trait;
use sqlx::{Connection, SqliteConnection};
use webhook_core::store::{Claim, DedupStore, Fenced, Records, StoreError, Token};
use webhook_core::time::micros;
use webhook_core::{Key, SourceName};

use crate::SqliteStore;
use crate::error::{misconfigured, not_done, unavailable};
use crate::sql::json_array;
use crate::writer::now;

// Every statement takes the key, the token, the present, and the new expiry.

const TAKE_IF_FREE: &str = "
    INSERT INTO webhook_dedup_keys (key, token, done, ends_at) VALUES ($1, $2, $2 IS NULL, $4)
    ON CONFLICT (key) DO UPDATE
    SET token = excluded.token, done = excluded.done, ends_at = excluded.ends_at
    WHERE ends_at <= $3";

const EXTEND: &str = "
    UPDATE webhook_dedup_keys SET ends_at = $4
    WHERE key = $1 AND token = $2 AND ends_at > $3 AND NOT done";

const COMPLETE: &str = "
    UPDATE webhook_dedup_keys SET done = TRUE, ends_at = iif(done, ends_at, $4)
    WHERE key = $1 AND token = $2 AND ends_at > $3";

const RELEASE: &str = "DELETE FROM webhook_dedup_keys WHERE key = $1 AND token = $2 AND NOT done";

const INBOX_HAS: &str = "
    SELECT EXISTS (
        SELECT 1 FROM webhook_inbox_events WHERE key IN (SELECT unhex(value) FROM json_each($1)))";
const INBOX_HAS_PENDING: &str =
    "SELECT EXISTS (SELECT 1 FROM webhook_inbox_queue WHERE source = $1 AND NOT parked)";

impl SqliteStore {
    /// Claims `key` as done for `retention`, inside a transaction of your own on the store's file.
    ///
    /// `true` means that the key is new: make your writes, and commit them with the claim. `false`
    /// means that it was done before. A rollback frees the key again. If [`DedupStore::claim`]
    /// holds it, its work may yet fail, so the answer is an `Unavailable` error.
    ///
    /// Begin with `begin_with("BEGIN IMMEDIATE")`: a transaction that has read first fails at
    /// once, without waiting, when it meets another writer.
    pub async fn claim_in(
        &self,
        transaction: &mut SqliteConnection,
        key: Key,
        retention: Duration,
    ) -> Result<bool, StoreError> {
        if !transaction.is_in_transaction() {
            return Err(misconfigured(
                "`claim_in` needs a transaction begun through sqlx, or the key would be done \
                 before your writes are",
            ));
        }
        let claiming = async { claim(transaction, key, None, retention).await.map_err(not_done) };
        match self.bounded(claiming).await? {
            Claim::Claimed => Ok(true),
            Claim::Done => Ok(false),
            Claim::InFlight => Err(unavailable("another claim holds the key, and may yet fail")),
        }
    }

    async fn change_claim(
        &self,
        sql: &'static str,
        key: Key,
        token: Token,
        duration: Duration,
    ) -> Result<Fenced, StoreError> {
        let changed =
            self.write(async |write| change(write, sql, key, Some(token), duration).await);
        changed.await.map(Fenced::applied_if)
    }
}

#[async_trait]
impl DedupStore for SqliteStore {
    async fn claim(&self, key: Key, token: Token, lease: Duration) -> Result<Claim, StoreError> {
        self.require_room(0).await?;
        self.write(async |write| claim(write, key, Some(token), lease).await).await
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
        let query = sqlx::query_scalar(INBOX_HAS).bind(json_array(keys.iter().map(Key::to_string)));
        self.read(query.fetch_one(&self.shared.quick_reader)).await
    }

    async fn inbox_has_pending(&self, source: &SourceName) -> Result<bool, StoreError> {
        let query = sqlx::query_scalar(INBOX_HAS_PENDING).bind(source.as_str());
        self.read(query.fetch_one(&self.shared.quick_reader)).await
    }
}

/// Without a token, the key is claimed as done.
pub(crate) async fn claim(
    connection: &mut SqliteConnection,
    key: Key,
    token: Option<Token>,
    duration: Duration,
) -> sqlx::Result<Claim> {
    if change(connection, TAKE_IF_FREE, key, token, duration).await? {
        return Ok(Claim::Claimed);
    }
    let taken = sqlx::query_as("SELECT done, token IS $2 FROM webhook_dedup_keys WHERE key = $1")
        .bind(&key.as_bytes()[..])
        .bind(token.as_ref().map(|token| &token.as_bytes()[..]));
    let (is_done, is_ours) = taken.fetch_one(connection).await?;
    Ok(match (is_done, is_ours) {
        (true, _) => Claim::Done,
        (false, true) => Claim::Claimed,
        (false, false) => Claim::InFlight,
    })
}

/// Says whether the statement changed the key's row.
async fn change(
    connection: &mut SqliteConnection,
    sql: &'static str,
    key: Key,
    token: Option<Token>,
    duration: Duration,
) -> sqlx::Result<bool> {
    let now = now();
    let statement = sqlx::query(sql)
        .bind(&key.as_bytes()[..])
        .bind(token.as_ref().map(|token| &token.as_bytes()[..]))
        .bind(now)
        .bind(now + micros(duration));
    Ok(statement.execute(connection).await?.rows_affected() > 0)
}
