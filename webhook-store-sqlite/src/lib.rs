//! The SQLite store of webhook-kit: an inbox, an outbox and claims in one file, with no server.
//!
//! ```
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! use webhook_store_sqlite::SqliteStore;
//!
//! let store = SqliteStore::open(folder.path().join("webhooks.db")).await?;
//! store.migrate().await?;
//! # Ok(())
//! # }
//! ```

mod agreements;
mod builder;
mod caretaker;
mod census;
mod closing;
mod dedup;
mod error;
mod files;
mod floor;
mod inbox;
mod log;
mod migrate;
mod outbox;
mod parts;
mod permissions;
mod retention;
mod sql;
mod statistics;
mod store;
mod transaction;
mod turnstile;
mod writer;

pub use sqlx;

pub use self::builder::SqliteStoreBuilder;
pub use self::store::SqliteStore;
