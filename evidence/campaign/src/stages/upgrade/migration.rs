//! Kills the process that migrates, while it does.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::runtime::Handle;
use webhook_kit::{PostgresStore, SqliteStore};

use super::servers::{Release, Servers};
use crate::ledger::Ledger;
use crate::load::PATIENCE;

/// Queries that tell how far a migration has come.
pub(super) trait Migration: Ledger {
    /// Each is true at a later step than the one before.
    const STEPS: [&str; 2];
    const IS_FINISHED: &str;
}

impl Migration for PostgresStore {
    /// The first index is being built, and then the transaction that switches formats has begun.
    const STEPS: [&str; 2] = [
        "SELECT EXISTS (SELECT FROM pg_class WHERE relname = 'inbox_outcomes_expiry')",
        "SELECT count(*) > 0 FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'DO %'",
    ];
    const IS_FINISHED: &str = "SELECT count(*) > 1 FROM webhook_kit.store_migrations";
}

impl Migration for SqliteStore {
    /// The new indexes are there, and then the format has been switched.
    const STEPS: [&str; 2] = [
        "SELECT count(*) FROM sqlite_schema WHERE name = 'webhook_inbox_outcomes_expiry'",
        "SELECT count(*) > 1 FROM webhook_migrations",
    ];
    const IS_FINISHED: &str =
        "SELECT count(*) = 0 FROM sqlite_schema WHERE name = 'webhook_inbox_queue_due'";
}

/// Starts today's release as node 0 and kills it, once at each step. A kill races with the
/// migration, so the answer names each by where it really fell.
pub(super) fn interrupt<S: Migration>(
    url: &str,
    servers: &mut Servers,
    runtime: &Handle,
) -> Result<Vec<&'static str>> {
    let mut connection = runtime.block_on(S::own_connection(url))?;
    let mut is_true = |query| runtime.block_on(S::is_true(&mut connection, query));
    let mut faults = Vec::new();
    for step in S::STEPS {
        servers.spawn(0, Release::New)?;
        let began = Instant::now();
        while !is_true(step)? && !is_true(S::IS_FINISHED)? {
            ensure!(began.elapsed() < PATIENCE, "it does not move; run with --logs to see why");
            std::thread::sleep(Duration::from_micros(500));
        }
        servers.kill(0)?;
        faults.push(match is_true(S::IS_FINISHED)? {
            true => "kill -9 just after the migration",
            false => "kill -9 during the migration",
        });
    }
    Ok(faults)
}
