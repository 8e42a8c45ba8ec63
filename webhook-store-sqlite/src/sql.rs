//! Each call to the driver crosses a thread, so the store's statements work on many rows at once.
//! Lists travel as JSON arrays, which keeps a statement's text the same.

use sqlx::query::Query;
use sqlx::sqlite::SqliteArguments;
use sqlx::{Sqlite, SqliteConnection};

pub(crate) type Statement<'q> = Query<'q, Sqlite, SqliteArguments>;

/// The most rows in one `VALUES` list. Each length of list is different SQL, to be prepared and
/// cached by itself, so this also bounds the number of such statements.
pub(crate) const ROWS_PER_STATEMENT: usize = 64;

pub(crate) fn json_array(items: impl IntoIterator<Item = impl Into<serde_json::Value>>) -> String {
    serde_json::Value::from_iter(items).to_string()
}

/// A count or a limit, cut to what SQLite can hold.
pub(crate) fn integer(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// Runs `sql` with the rows as `$1` and a time as `$2`, unless there are no rows.
pub(crate) async fn for_rows(
    connection: &mut SqliteConnection,
    sql: &'static str,
    rows: Vec<impl Into<serde_json::Value>>,
    time: i64,
) -> sqlx::Result<u64> {
    if rows.is_empty() {
        return Ok(0);
    }
    let statement = sqlx::query(sql).bind(json_array(rows)).bind(time);
    Ok(statement.execute(connection).await?.rows_affected())
}
