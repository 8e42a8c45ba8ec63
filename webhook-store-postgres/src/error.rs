use sqlx::Error;
use sqlx::postgres::{PgDatabaseError, PgSeverity};
use webhook_core::store::{StoreError, StoreErrorKind};

use crate::health::ENCODING_REMEDY;

pub(crate) fn misconfigured(cause: impl Into<String>) -> StoreError {
    StoreError::not_done(StoreErrorKind::Misconfigured, cause.into())
}

pub(crate) fn unavailable(cause: impl Into<String>) -> StoreError {
    StoreError::not_done(StoreErrorKind::Unavailable, cause.into())
}

const UNMIGRATED: &str =
    "its tables are missing or out of date: call `migrate` or run `webhook migrate`";

pub(crate) fn unmigrated() -> StoreError {
    misconfigured(UNMIGRATED)
}

/// An error from before any commit was asked for.
pub(crate) fn not_done(error: Error) -> StoreError {
    let is_pooler_full = error.to_string().contains("no more connections allowed");
    match code(&error) == "53300" || is_pooler_full {
        true => StoreError::not_done(StoreErrorKind::Unavailable, Crowded(describe(&error))),
        false => StoreError::not_done(kind(&error), describe(&error)),
    }
}

/// The cause when a server, role, database or pooler is at its limit of connections.
#[derive(Debug)]
struct Crowded(String);

impl std::fmt::Display for Crowded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Crowded {}

pub(crate) fn is_crowded(error: &StoreError) -> bool {
    error.inner().is::<Crowded>()
}

/// The same failure to connect, in other words.
pub(crate) fn reworded(error: &StoreError, text: String) -> StoreError {
    match is_crowded(error) {
        true => StoreError::not_done(error.kind(), Crowded(text)),
        false => StoreError::not_done(error.kind(), text),
    }
}

/// An error after which an earlier part of the call may stand.
pub(crate) fn in_doubt(error: StoreError) -> StoreError {
    StoreError::in_doubt(error.kind(), error.inner().to_string())
}

/// For an error in work that commits in parts, and has changed this many records so far.
pub(crate) fn after_parts(changed: u64) -> impl Fn(StoreError) -> StoreError {
    move |error| if changed > 0 { in_doubt(error) } else { error }
}

/// An error from a statement that commits. Only the server's own refusal proves that it did not.
pub(crate) fn failed_write(error: Error) -> StoreError {
    if code(&error).is_empty() || is_connection_lost(&error) {
        return StoreError::in_doubt(kind(&error), describe(&error));
    }
    not_done(error)
}

/// Whether the connection has broken, or its server is going down or has become a standby.
pub(crate) fn is_connection_lost(error: &Error) -> bool {
    let code = code(error);
    let severity = from_server(error).map(PgDatabaseError::severity);
    matches!(error, Error::Io(_) | Error::Tls(_) | Error::Protocol(_))
        || matches!(severity, Some(PgSeverity::Fatal | PgSeverity::Panic))
        || code == "25006"
        || code.starts_with("08")
        || code.starts_with("57P")
}

/// Whether the server has refused a statement, and the connection is as good as before.
pub(crate) fn is_mere_refusal(error: &Error) -> bool {
    from_server(error).is_some()
        && !is_connection_lost(error)
        && kind(error) != StoreErrorKind::Misconfigured
}

pub(crate) fn is_deadlock(error: &Error) -> bool {
    code(error) == "40P01"
}

/// Whether a statement lost a deadlock, or ran out of time.
pub(crate) fn is_contention(error: &Error) -> bool {
    matches!(code(error), "40P01" | "55P03" | "57014")
}

/// Whether the error is the doing of the statements before it in the transaction: one of them
/// failed, or they broke a deferred constraint or trigger.
pub(crate) fn is_caused_by_earlier_work(error: &Error) -> bool {
    let code = code(error);
    code == "25P02" || ["22", "23", "P0"].iter().any(|class| code.starts_with(class))
}

/// The SQLSTATE, or nothing if the error is not the server's.
pub(crate) fn code(error: &Error) -> &str {
    from_server(error).map_or("", PgDatabaseError::code)
}

fn from_server(error: &Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

fn kind(error: &Error) -> StoreErrorKind {
    let code = code(error);
    match (code.get(..2), error) {
        _ if code == "53100" => StoreErrorKind::Full,
        (_, Error::Protocol(text)) if text.starts_with("unsupported authentication method") => {
            StoreErrorKind::Misconfigured
        }
        _ if code == "55P03" => StoreErrorKind::Locked,
        (Some("22" | "23" | "54" | "P0"), _) | (_, Error::Encode(_)) => StoreErrorKind::Refused,
        (Some("0A" | "26" | "28" | "3D" | "3F" | "42"), _)
        | (_, Error::Configuration(_) | Error::Tls(_))
        | (_, Error::ColumnDecode { .. } | Error::ColumnNotFound(_) | Error::Decode(_)) => {
            StoreErrorKind::Misconfigured
        }
        _ => StoreErrorKind::Unavailable,
    }
}

/// The error as text. Its detail and context can quote a row, so only its message is kept.
pub(crate) fn describe(error: &Error) -> String {
    let Some(refusal) = error.as_database_error() else { return error.to_string() };
    match code(error) {
        "3F000" | "42P01" | "42703" | "42883" => UNMIGRATED.into(),
        "26000" | "42P05" => {
            "a pooler is mixing up prepared statements: turn `legacy_pooler` on".into()
        }
        "25006" => {
            "Postgres is read-only, as a standby is, or a hosted server whose disk is full; \
                    check `default_transaction_read_only` (SQLSTATE 25006)"
                .into()
        }
        "42501" => format!(
            "{}: the role needs the grants in the manual's page on stores, or must own the \
             tables to migrate them (SQLSTATE 42501)",
            refusal.message()
        ),
        "22P05" => format!("the database's encoding lacks a character: {ENCODING_REMEDY}"),
        // The messages of this class quote the value.
        code if code.starts_with("22") => format!("a value is not valid (SQLSTATE {code})"),
        code => format!("{} (SQLSTATE {code})", refusal.message()),
    }
}
