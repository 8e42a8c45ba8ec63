//! No error quotes a Postgres URL's password, and one that is percent-encoded is read back whole.
//!
//! The input is read as the rest of a URL, and as a password.

#![no_main]

#[path = "../../../webhook-store-postgres/src/url.rs"]
mod url;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// Stands in for the store's module of this name, which needs the driver.
mod error {
    use webhook_core::store::{StoreError, StoreErrorKind};

    pub(crate) fn misconfigured(cause: impl Into<String>) -> StoreError {
        let cause = cause.into();
        assert!(!cause.contains("tulip"), "the seeds' passwords have this word");
        StoreError::not_done(StoreErrorKind::Misconfigured, cause)
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let split = |rest: &str| url::split(&format!("postgres://{rest}"), |name| name == "sslmode");
    let _ = split(input);

    let password = utf8_percent_encode(input, NON_ALPHANUMERIC);
    let parts = split(&format!("app:{password}@h/db?sslmode=require")).unwrap();
    let found = parts.before_query.iter().find(|(name, _)| name == "password");
    assert_eq!(found.map_or("", |(_, value)| value), input);
    assert_eq!(parts.query, [("sslmode".to_owned(), "require".to_owned())]);
});
