//! Real, throwaway servers for tests, on loopback. Unix only.
//!
//! | A test needs | It calls |
//! | --- | --- |
//! | An empty Postgres database | [`Database::create`] |
//! | A Postgres to stop and restart | [`Postgres::start`] |
//! | PgBouncer in transaction mode | [`PgBouncer::start`] |
//! | Any Redis | [`Redis::shared_url`] |
//! | A Redis to configure, kill and restart | [`Redis::start`], [`Redis::builder`] |
//! | Three Redis Cluster nodes | [`RedisCluster::start`] |
//! | A network that fails | [`Proxy::to_url`] |
//!
//! Every call blocks until the server is ready, for two minutes at most, and panics with the cause
//! if it fails. The programs must be installed: Postgres 13, Redis 7 or later or Valkey, and
//! PgBouncer. They are looked for on `PATH`, and then where Debian, Red Hat and Homebrew put them.
//! So to test on other versions, put their folder first on `PATH`. Under root, the servers run as
//! `nobody`.
//!
//! A server's processes and files go when it is dropped, or when the test process ends in any way.
//!
//! ```
//! use webhook_testkit::servers::Database;
//!
//! let database = Database::create();
//! assert_eq!(database.sql("SELECT 1 + 1"), "2");
//! // Connect to `database.url()`.
//! ```
#![cfg(unix)]

#[cfg(feature = "tls")]
mod certificates;
mod cluster;
mod database;
mod folder;
mod pgbouncer;
mod port;
mod postgres;
mod process;
mod program;
mod proxy;
mod redis;
mod server;
#[cfg(test)]
mod tests;

pub use self::cluster::RedisCluster;
pub use self::database::Database;
pub use self::pgbouncer::PgBouncer;
pub use self::postgres::Postgres;
pub use self::proxy::Proxy;
pub use self::redis::{Redis, RedisBuilder};

/// The URL of an existing server, if the variable names one.
fn url_from_env(variable: &str) -> Option<String> {
    let url = std::env::var(variable).ok()?;
    Some(url.trim().to_owned()).filter(|url| !url.is_empty())
}

fn parse_url(url: &str) -> url::Url {
    url.parse().unwrap_or_else(|error| panic!("the server's URL is not valid: {error}"))
}

/// Letters and digits that no other test will use.
fn unique_word() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
