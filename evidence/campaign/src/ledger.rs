//! The application's own table, on either SQL store.

use anyhow::Result;
use webhook_kit::sqlx::{self, AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use webhook_kit::store::{Outbox, Transactional};
use webhook_kit::{PostgresStore, SqliteStore, async_trait};

use crate::audit::Row;

/// It has no unique key, so a repeated write shows.
const INSERT: &str = "INSERT INTO ledger (number, is_applied) VALUES ($1, $2)";
const SELECT: &str = "SELECT number, is_applied FROM ledger ORDER BY position";

#[async_trait]
pub(crate) trait Ledger: Transactional + Outbox + Clone {
    const CREATE: &str;

    async fn open(url: &str) -> Result<Self>;
    async fn own_connection(url: &str) -> sqlx::Result<Self::Connection>;
    async fn execute(connection: &mut Self::Connection, sql: String) -> sqlx::Result<()>;
    async fn write(connection: &mut Self::Connection, row: Row) -> sqlx::Result<()>;
    async fn read(connection: &mut Self::Connection) -> sqlx::Result<Vec<Row>>;
    async fn is_true(connection: &mut Self::Connection, query: &'static str) -> sqlx::Result<bool>;
}

macro_rules! ledger_on {
    ($store:ty, $connection:ty, $position:literal) => {
        #[async_trait]
        impl Ledger for $store {
            const CREATE: &str = concat!(
                "CREATE TABLE ledger (position ",
                $position,
                " PRIMARY KEY, number bigint NOT NULL, is_applied boolean NOT NULL)"
            );

            async fn open(url: &str) -> Result<Self> {
                let store = Self::connect(url).await?;
                store.migrate().await?;
                Ok(store)
            }

            async fn own_connection(url: &str) -> sqlx::Result<$connection> {
                <$connection>::connect(url).await
            }

            async fn execute(connection: &mut $connection, sql: String) -> sqlx::Result<()> {
                sqlx::query(AssertSqlSafe(sql)).execute(connection).await.map(drop)
            }

            async fn write(connection: &mut $connection, row: Row) -> sqlx::Result<()> {
                let insert = sqlx::query(INSERT).bind(i64::from(row.number)).bind(row.is_applied);
                insert.execute(connection).await.map(drop)
            }

            async fn read(connection: &mut $connection) -> sqlx::Result<Vec<Row>> {
                let rows: Vec<(i64, bool)> = sqlx::query_as(SELECT).fetch_all(connection).await?;
                let row = |(number, is_applied)| Row { number: number as u32, is_applied };
                Ok(rows.into_iter().map(row).collect())
            }

            async fn is_true(on: &mut $connection, query: &'static str) -> sqlx::Result<bool> {
                sqlx::query_scalar(query).fetch_one(on).await
            }
        }
    };
}

ledger_on!(PostgresStore, PgConnection, "bigserial");
ledger_on!(SqliteStore, SqliteConnection, "integer");
