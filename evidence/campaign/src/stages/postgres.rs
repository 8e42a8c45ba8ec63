use std::cell::RefCell;

use anyhow::Result;
use tokio::runtime::Handle;
use webhook_kit::PostgresStore;
use webhook_kit::testkit::servers::{Postgres, Proxy};

use super::durable;
use super::report::Report;
use crate::faults::{self, Fault, linger};
use crate::fleet::Fleet;
use crate::load::wait_until_none;
use crate::setup::{NODES, Plan};

pub(super) fn run(plan: &Plan, runtime: &Handle) -> Result<Report> {
    // Frequent checkpoints keep recovery short.
    let primary = RefCell::new(Postgres::start_with(&[("max_wal_size", "256MB")]));
    let proxy = || Proxy::to_url(primary.borrow().url());
    let (own, proxies) = (proxy(), [(); NODES].map(|()| proxy()));

    let mut faults = faults::on_processes();
    if plan.flaw.is_some() {
        // Crashes alone are enough to show a planted mistake.
        faults.truncate(1);
    } else {
        faults.extend(faults::on_connections(&proxies));
        faults.push(Fault::new("an immediate stop of Postgres", 4, |_, _| {
            primary.borrow().restart();
            Ok(())
        }));
        faults.push(Fault::new("failover to a synchronous standby", 1, |_, _| {
            let promoted = fail_over(&primary.borrow())?;
            proxies.iter().chain([&own]).for_each(|proxy| proxy.redirect(promoted.url()));
            primary.replace(promoted);
            Ok(())
        }));
        faults.push(Fault::new("an exhausted pool", 2, |_, _| {
            // Every handler's connection waits for this lock, for longer than a lease.
            primary.borrow().sql("LOCK TABLE ledger; SELECT pg_sleep(3)");
            Ok(())
        }));
    }
    let fleet = Fleet::new(proxies.each_ref().map(Proxy::url), plan, runtime)?;
    durable::run::<PostgresStore>(own.url(), fleet, faults, plan, runtime)
}

fn fail_over(primary: &Postgres) -> Result<Postgres> {
    let standby = primary.start_standby();
    primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
    primary.sql("SELECT pg_reload_conf()");
    let waiting = "SELECT 1 - count(*) FROM pg_stat_replication WHERE sync_state = 'sync'";
    wait_until_none(|| primary.sql(waiting).parse().ok())?;
    // Once this commit is on the standby, so are all from before it was synchronous.
    primary.sql("CREATE TABLE marker (); DROP TABLE marker");
    linger(1_000);
    primary.stop_immediately();
    standby.sql("SELECT pg_promote(wait_seconds => 120)");
    Ok(standby)
}
