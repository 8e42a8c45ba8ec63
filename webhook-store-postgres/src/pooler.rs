//! Finds out whether a connection can keep prepared statements, and does without them.
//!
//! Watching for a change of session would depend on the pooler's load. Both checks here give the
//! same answer every time, also when the pooler is idle or has one server connection.

use sqlx::postgres::PgRow;
use sqlx::{Connection, Error, Executor, PgConnection, Postgres, Row};

use crate::connection::Statement;

/// sqlx sends these four settings in its start-up message, so a session that was made for our
/// connection has them from its client. A pooler logs in by itself and applies them with `SET`.
/// PgBouncer can be configured to send them too, but it still sets each one that differs from ours.
const HAS_OWN_SESSION: &str = "
    SELECT count(*) = 4 FROM pg_catalog.pg_settings
    WHERE name IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone')
        AND source = 'client'";

/// A PgBouncer that tracks prepared statements gives each a name of its own on the server.
const IS_RENAMED: &str = "
    SELECT EXISTS (SELECT FROM pg_catalog.pg_prepared_statements
        WHERE statement = current_query() AND name LIKE 'PGBOUNCER%')";

/// What a connection has at its other end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Session {
    /// A session of its own.
    Own,
    /// A pooler that keeps its prepared statements for it.
    Tracked,
    /// A pooler that does not.
    Shared,
}

pub(crate) async fn is_own_session<'c>(
    driver: impl Executor<'c, Database = Postgres>,
) -> sqlx::Result<bool> {
    // Plain text with no parameters is never prepared, so any pooler passes it on intact.
    driver.fetch_one(HAS_OWN_SESSION).await?.try_get(0)
}

/// After [`Session::Shared`], the connection must not be used again.
pub(crate) async fn session_of(driver: &mut PgConnection) -> sqlx::Result<Session> {
    if is_own_session(&mut *driver).await? {
        return Ok(Session::Own);
    }
    // The transaction holds one session until our statement is gone from it again.
    let mut transaction = driver.begin().await?;
    let is_renamed = match sqlx::query_scalar(IS_RENAMED).fetch_one(&mut *transaction).await {
        Ok(is_renamed) => is_renamed,
        // Another client has left a statement of the same name, or the pooler allows none.
        Err(Error::Database(_)) => false,
        Err(error) => return Err(error),
    };
    let cleared = transaction.clear_cached_statements().await;
    let ended = cleared.and(transaction.rollback().await);
    if is_renamed { ended.map(|()| Session::Tracked) } else { Ok(Session::Shared) }
}

/// sqlx does not know of a transaction that began with a plain `BEGIN`.
const IS_IN_TRANSACTION: &str = "SELECT transaction_timestamp() <> statement_timestamp()";

/// A statement that is not cached takes two round trips, and only a transaction keeps a pooler from parting them.
pub(crate) async fn run_uncached(
    statement: Statement<'_>,
    connection: &mut PgConnection,
) -> sqlx::Result<Vec<PgRow>> {
    let statement = statement.persistent(false);
    if connection.is_in_transaction()
        || connection.fetch_one(IS_IN_TRANSACTION).await?.try_get(0)?
    {
        return statement.fetch_all(connection).await;
    }
    let mut transaction = connection.begin().await?;
    let rows = statement.fetch_all(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(rows)
}
