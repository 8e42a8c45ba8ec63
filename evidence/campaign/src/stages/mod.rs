//! One stage for each kind of store.

mod durable;
mod journal;
mod postgres;
mod redis;
mod report;
mod sqlite;
mod upgrade;

use anyhow::Result;
use tokio::runtime::Runtime;

pub(crate) use self::report::Report;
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
    /// From release 1 to this one, on Postgres
    UpgradePostgres,
    /// The same on SQLite
    UpgradeSqlite,
    /// The same in inline mode on Redis
    UpgradeRedis,
}

impl Stage {
    /// Its events and faults in a whole campaign.
    pub(crate) fn full_size(self) -> (u32, usize) {
        match self {
            Self::Postgres => (400_000, 110),
            Self::Sqlite => (200_000, 60),
            Self::Redis => (1_100_000, 60),
            Self::Cluster => (650_000, 40),
            Self::RedisInbox => (500_000, 50),
            Self::ClusterInbox => (40_000, 20),
            Self::UpgradePostgres | Self::UpgradeSqlite => (40_000, 20),
            Self::UpgradeRedis => (30_000, 20),
        }
    }

    pub(crate) fn run(self, plan: &Plan, runtime: &Runtime) -> Result<Report> {
        plan.say("starting");
        match self {
            Self::Postgres => postgres::run(plan, runtime.handle()),
            Self::Sqlite => sqlite::run(plan, runtime.handle()),
            Self::Redis => redis::run_single(plan, runtime.handle(), false),
            Self::RedisInbox => redis::run_single(plan, runtime.handle(), true),
            Self::ClusterInbox => redis::run_cluster_inbox(plan, runtime.handle()),
            Self::Cluster => redis::run_cluster(plan, runtime.handle()),
            Self::UpgradePostgres => upgrade::on_postgres(plan, runtime.handle()),
            Self::UpgradeSqlite => upgrade::on_sqlite(plan, runtime.handle()),
            Self::UpgradeRedis => upgrade::on_redis(plan, runtime.handle()),
        }
    }
}
