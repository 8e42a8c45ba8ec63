//! Values on their way to and from Postgres.

use std::collections::HashSet;
use std::time::SystemTime;

use sqlx::postgres::PgRow;
use sqlx::{Decode, FromRow, Postgres, Row, Type};
use webhook_core::RateLimit;
use webhook_core::store::{Fenced, Lease, StoreError};
use webhook_core::time::{from_unix_micros, to_unix_micros};

use crate::connection::Statement;
use crate::error::failed_write;

/// One value from each row, to be bound as an array.
pub(crate) fn column<'a, R, T>(rows: &'a [R], value: impl FnMut(&'a R) -> T) -> Vec<T> {
    rows.iter().map(value).collect()
}

/// A count or a limit, saturating.
pub(crate) fn bigint(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// For the SQL function `unix_time`. Postgres refuses some of the times that Rust can hold.
pub(crate) fn unix_micros(time: SystemTime) -> i64 {
    const YEAR_1: i64 = -62_135_596_800_000_000;
    const YEAR_10000: i64 = 253_402_300_800_000_000;
    to_unix_micros(time).clamp(YEAR_1, YEAR_10000)
}

/// A `timestamptz` travels as microseconds since 2000, so reading one needs no date library.
pub(crate) fn time(wire: i64) -> SystemTime {
    const YEAR_2000: i64 = 946_684_800_000_000;
    from_unix_micros(wire.saturating_add(YEAR_2000))
}

pub(crate) fn optional_time(row: &PgRow, name: &str) -> sqlx::Result<Option<SystemTime>> {
    Ok(row.try_get_unchecked::<Option<i64>, _>(name)?.map(time))
}

pub(crate) fn count(row: &PgRow, name: &str) -> sqlx::Result<u64> {
    row.try_get(name).map(i64::unsigned_abs)
}

pub(crate) fn size(row: &PgRow, name: &str) -> sqlx::Result<usize> {
    Ok(count(row, name)?.try_into().unwrap_or(usize::MAX))
}

pub(crate) fn rate(limit: Option<RateLimit>) -> Option<i32> {
    limit.map(|limit| limit.get().cast_signed())
}

/// The answer of a statement that has one row and one column.
pub(crate) fn scalar<'r, T>(rows: &'r [PgRow]) -> Result<T, StoreError>
where
    T: Decode<'r, Postgres> + Type<Postgres>,
{
    let row = rows.first().ok_or(sqlx::Error::RowNotFound);
    row.and_then(|row| row.try_get(0)).map_err(failed_write)
}

/// Whether each lease is among the rows, which hold a sequence and a token.
pub(crate) fn fenced<'a>(
    leases: impl Iterator<Item = &'a Lease>,
    applied: &[PgRow],
) -> Result<Vec<Fenced>, StoreError> {
    let applied = applied.iter().map(<(i64, [u8; 16])>::from_row).collect::<sqlx::Result<_>>();
    let applied: HashSet<_> = applied.map_err(failed_write)?;
    let answer = |lease: &Lease| {
        Fenced::applied_if(applied.contains(&(lease.sequence, *lease.token.as_bytes())))
    };
    Ok(leases.map(answer).collect())
}

/// Binds the rows' sequences and then their tokens.
pub(crate) fn with_leases<'q, R>(
    statement: Statement<'q>,
    rows: &[R],
    lease: impl Fn(&R) -> &Lease,
) -> Statement<'q> {
    statement
        .bind(column(rows, |row| lease(row).sequence))
        .bind(column(rows, |row| &lease(row).token.as_bytes()[..]))
}
