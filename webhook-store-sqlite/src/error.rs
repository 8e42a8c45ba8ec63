use sqlx::Error;
use webhook_core::store::{IdTaken, StoreError, StoreErrorKind};

// SQLite's primary result codes.
const ERROR: i32 = 1;
const PERM: i32 = 3;
const BUSY: i32 = 5;
const READONLY: i32 = 8;
const IOERR: i32 = 10;
const CORRUPT: i32 = 11;
const FULL: i32 = 13;
const CANTOPEN: i32 = 14;
const TOOBIG: i32 = 18;
const CONSTRAINT: i32 = 19;
const NOTADB: i32 = 26;

pub(crate) fn misconfigured(cause: impl Into<String>) -> StoreError {
    StoreError::not_done(StoreErrorKind::Misconfigured, cause.into())
}

pub(crate) fn unavailable(cause: impl Into<String>) -> StoreError {
    StoreError::not_done(StoreErrorKind::Unavailable, cause.into())
}

pub(crate) fn unmigrated() -> StoreError {
    misconfigured("its tables are missing or out of date: call `migrate` or run `webhook migrate`")
}

/// The same error, for a call that has already committed something.
pub(crate) fn in_doubt(error: StoreError) -> StoreError {
    StoreError::in_doubt(error.kind(), error.inner().to_string())
}

/// Fails a transaction's work, so that it is rolled back. [`not_done`] gives the cause back.
pub(crate) fn id_taken(cause: IdTaken) -> Error {
    Error::Encode(cause.into())
}

/// An error from before the commit, which leaves nothing behind.
pub(crate) fn not_done(error: Error) -> StoreError {
    if let Error::Encode(cause) = error {
        return StoreError::not_done(StoreErrorKind::Refused, cause);
    }
    let message = error.as_database_error().map_or("", |error| error.message());
    if message.starts_with("no such table") || message.starts_with("no such column") {
        return unmigrated();
    }
    StoreError::not_done(kind(&error), describe(&error))
}

pub(crate) fn failed_commit(error: Error) -> StoreError {
    match code(&error) {
        Some(ERROR | BUSY | READONLY | FULL | TOOBIG | CONSTRAINT) => not_done(error),
        _ => StoreError::in_doubt(kind(&error), describe(&error)),
    }
}

pub(crate) fn is_busy(error: &Error) -> bool {
    code(error) == Some(BUSY)
}

pub(crate) fn is_disk_fault(error: &Error) -> bool {
    matches!(code(error), Some(FULL | IOERR))
}

pub(crate) fn is_damaged(error: &Error) -> bool {
    matches!(code(error), Some(CORRUPT | NOTADB))
}

/// Whether SQLite rejected the statement itself, as opposed to failing at it.
pub(crate) fn is_rejected(error: &Error) -> bool {
    code(error) == Some(ERROR)
}

fn code(error: &Error) -> Option<i32> {
    let extended: i32 = error.as_database_error()?.code()?.parse().ok()?;
    Some(extended & 0xff)
}

fn kind(error: &Error) -> StoreErrorKind {
    match (code(error), error) {
        (Some(FULL), _) => StoreErrorKind::Full,
        (Some(TOOBIG | CONSTRAINT), _) => StoreErrorKind::Refused,
        (Some(ERROR | PERM | READONLY | CORRUPT | CANTOPEN | NOTADB), _)
        | (_, Error::Configuration(_) | Error::ColumnDecode { .. } | Error::Decode(_)) => {
            StoreErrorKind::Misconfigured
        }
        _ => StoreErrorKind::Unavailable,
    }
}

fn describe(error: &Error) -> String {
    error.as_database_error().map_or_else(|| error.to_string(), |error| error.message().to_owned())
}
