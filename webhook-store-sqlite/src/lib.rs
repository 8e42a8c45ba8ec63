#![doc = include_str!("../README.md")]

mod builder;
mod caretaker;
mod census;
mod closing;
mod dedup;
mod error;
mod files;
mod floor;
mod health;
mod inbox;
mod log;
mod migrate;
mod outbox;
mod parts;
mod permissions;
mod records;
mod retention;
mod space;
mod sql;
mod statistics;
mod store;
mod transaction;
mod turnstile;
mod writer;

pub use sqlx;

pub use self::builder::SqliteStoreBuilder;
pub use self::store::SqliteStore;
