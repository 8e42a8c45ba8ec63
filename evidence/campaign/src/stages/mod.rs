//! One stage for each kind of store.

mod durable;
mod journal;
mod postgres;
mod redis;
mod report;
mod sqlite;

use anyhow::Result;
use tokio::runtime::Runtime;

use self::report::Report;
use crate::setup::Plan;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Stage {
    /// The whole path, from publishing to a ledger
    Postgres,
    /// The same on one SQLite file
    Sqlite,
    /// Inline mode on one Redis with AOF
    Redis,
    /// Inline mode on Redis Cluster
    Cluster,
    /// Durable mode on one Redis with AOF
    RedisInbox,
    /// Durable mode on Redis Cluster, waiting for a replica
    ClusterInbox,
}

impl Stage {
    /// Its events and faults in a whole campaign.
    pub(crate) fn full_size(self) -> (u32, usize) {
        match self {
            Self::Postgres => (400_000, 100),
            Self::Sqlite => (200_000, 50),
            Self::Redis => (250_000, 30),
            Self::Cluster => (150_000, 20),
            Self::RedisInbox => (150_000, 30),
            Self::ClusterInbox => (50_000, 20),
        }
    }

    pub(crate) fn run(self, plan: &Plan, runtime: &Runtime) -> Result<Report> {
        eprintln!("{self:?}: starting");
        match self {
            Self::Postgres => postgres::run(plan, runtime.handle()),
            Self::Sqlite => sqlite::run(plan, runtime.handle()),
            Self::Redis => redis::run_single(plan, runtime.handle(), false),
            Self::RedisInbox => redis::run_single(plan, runtime.handle(), true),
            Self::ClusterInbox => redis::run_cluster_inbox(plan, runtime.handle()),
            Self::Cluster => redis::run_cluster(plan, runtime.handle()),
        }
    }
}
