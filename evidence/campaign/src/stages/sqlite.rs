use std::time::Instant;

use anyhow::Result;
use tempfile::TempDir;
use tokio::runtime::Handle;
use webhook_kit::SqliteStore;

use super::durable;
use super::report::Report;
use crate::faults::{self, Fault, linger};
use crate::fleet::Fleet;
use crate::load::wait_until_none;
use crate::setup::{LEASE, NODES, Plan};

pub(super) fn run(plan: &Plan, runtime: &Handle) -> Result<Report> {
    let folder = TempDir::new()?;
    let url = format!("sqlite://{}", folder.path().join("webhooks.db").display());
    let mut faults = faults::on_processes();
    faults.push(Fault::new("a full database", 4, |fleet, _| fill_up(fleet)));
    let fleet = Fleet::new([&url; NODES], plan, runtime)?;
    durable::run::<SqliteStore>(&url, fleet, faults, plan, runtime)
}

/// Holds the file at its present size. The limit goes with a connection, so it is set repeatedly.
fn fill_up(fleet: &Fleet) -> Result<()> {
    let limit = |pages: u32| {
        let path = format!("/limit-pages/{pages}");
        (0..NODES).filter(|&node| !fleet.post(node, &path)).count() as u64
    };
    let began = Instant::now();
    while began.elapsed() < LEASE {
        limit(1);
        linger(40);
    }
    wait_until_none(|| Some(limit(u32::MAX - 1)))
}
