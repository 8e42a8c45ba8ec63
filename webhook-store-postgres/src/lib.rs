#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod address;
mod builder;
mod connection;
mod connector;
mod dedup;
mod error;
mod health;
mod inbox;
mod listener;
mod migrate;
mod outbox;
mod parameters;
mod pool;
mod pooler;
mod records;
mod retention;
mod schema;
mod statistics;
mod stock;
mod store;
mod tls;
mod transaction;
mod url;
mod wire;

pub use sqlx;

pub use self::builder::PostgresStoreBuilder;
pub use self::store::PostgresStore;

/// What is behind these locks stays whole through a panic, so a poisoned one is used as it is.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
