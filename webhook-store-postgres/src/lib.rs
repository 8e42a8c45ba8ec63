//! The PostgreSQL store of webhook-kit: an inbox, an outbox and claims, in your own database.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use webhook_store_postgres::PostgresStore;
//!
//! let store = PostgresStore::connect(std::env::var("DATABASE_URL")?).await?;
//! store.migrate().await?;
//! # Ok(())
//! # }
//! ```

mod address;
mod agreements;
mod builder;
mod connection;
mod dedup;
mod error;
mod inbox;
mod migrate;
mod outbox;
mod parameters;
mod pool;
mod pooler;
mod retention;
mod schema;
mod statistics;
mod store;
mod tls;
mod transaction;
mod wire;

pub use sqlx;

pub use self::builder::PostgresStoreBuilder;
pub use self::store::PostgresStore;
