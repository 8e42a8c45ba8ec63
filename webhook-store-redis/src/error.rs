//! From the driver's errors to the store's.

use redis::RedisError;
use webhook_core::BoxError;
use webhook_core::store::{StoreError, StoreErrorKind};

use crate::address::Address;

/// After these words Redis quotes a command that it does not know, which can be `AUTH`.
const QUOTED_ARGUMENTS: &str = ", with args beginning with";

/// The driver wraps a failed login or handshake in an I/O error, so only its text tells.
const SIGNS_OF_BAD_SETUP: [&str; 5] =
    ["AuthenticationFailed", "NOAUTH", "WRONGPASS", "NoPerm", "invalid peer certificate"];

pub(crate) fn misconfigured(cause: impl Into<BoxError>) -> StoreError {
    StoreError::not_done(StoreErrorKind::Misconfigured, cause)
}

pub(crate) fn cannot_connect(address: &Address, error: RedisError, in_doubt: bool) -> StoreError {
    let kind = kind(&error);
    let cause = format!("cannot connect to Redis at {address}: {}", cause(error));
    store_error(kind, cause.into(), in_doubt)
}

pub(crate) fn call_failed(error: RedisError, in_doubt: bool) -> StoreError {
    store_error(kind(&error), cause(error), in_doubt)
}

/// The code of the error that Redis answered with, such as `READONLY`.
pub(crate) fn code_of(error: &StoreError) -> Option<&str> {
    error.inner().downcast_ref::<RedisError>()?.code()
}

fn store_error(kind: StoreErrorKind, cause: BoxError, in_doubt: bool) -> StoreError {
    if in_doubt { StoreError::in_doubt(kind, cause) } else { StoreError::not_done(kind, cause) }
}

fn kind(error: &RedisError) -> StoreErrorKind {
    let text = error.to_string();
    match error.code() {
        Some("OOM") => StoreErrorKind::Full,
        Some("ERR") if text.contains("max number of clients") => StoreErrorKind::Unavailable,
        Some("ERR" | "WRONGTYPE") => StoreErrorKind::Misconfigured,
        _ if SIGNS_OF_BAD_SETUP.iter().any(|sign| text.contains(sign)) => {
            StoreErrorKind::Misconfigured
        }
        _ => StoreErrorKind::Unavailable,
    }
}

fn cause(error: RedisError) -> BoxError {
    match error.to_string().split_once(QUOTED_ARGUMENTS) {
        Some((harmless, _)) => harmless.into(),
        None => error.into(),
    }
}
