//! Release 1's `webhook serve` processes work under load, and today's replace them one by one.

mod application;
mod migration;
mod servers;
mod traffic;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::runtime::Handle;
use webhook_kit::testkit::servers::{Postgres, Redis};
use webhook_kit::{PostgresStore, SqliteStore};

use self::application::Application;
use self::migration::Migration;
use self::servers::{Release, Servers};
use self::traffic::Traffic;
use super::durable::{backlog, undelivered};
use super::report::Report;
use crate::audit::Audit;
use crate::faults::linger;
use crate::load::{Load, wait_until_none};
use crate::setup::{NODES, Plan};

const SENDERS: u32 = 48;
/// How many of the events from before the upgrade are sent again after it.
const MOST_COPIES: u32 = 3_000;

pub(super) fn on_postgres(plan: &Plan, runtime: &Handle) -> Result<Report> {
    let postgres = Postgres::start();
    on_sql::<PostgresStore>(postgres.url(), plan, runtime)
}

pub(super) fn on_sqlite(plan: &Plan, runtime: &Handle) -> Result<Report> {
    let folder = TempDir::new()?;
    let url = format!("sqlite://{}", folder.path().join("webhooks.db").display());
    on_sql::<SqliteStore>(&url, plan, runtime)
}

/// Release 1 has only inline mode here, whose claims need no migration.
pub(super) fn on_redis(plan: &Plan, runtime: &Handle) -> Result<Report> {
    let redis = Redis::builder().durable().start();
    let mut upgrade = Upgrade::start(redis.url(), true, plan, runtime)?;
    let counts = upgrade.under_load(|_| Ok(Vec::new()))?;
    upgrade.audit(counts, || Ok(0))
}

fn on_sql<S: Migration>(url: &str, plan: &Plan, runtime: &Handle) -> Result<Report> {
    let mut upgrade = Upgrade::start(url, false, plan, runtime)?;
    runtime.block_on(upgrade.traffic.create_endpoint(&upgrade.application.url))?;
    let counts = upgrade.under_load(|servers| migration::interrupt::<S>(url, servers, runtime))?;

    // Opening migrates, so it must not come earlier.
    let store = runtime.block_on(S::open(url))?;
    upgrade.audit(counts, || {
        if let Err(error) = wait_until_none(|| runtime.block_on(backlog(&store))) {
            eprintln!("the backlog did not drain: {error}");
        }
        let summary = runtime.block_on(store.summary(u64::MAX))?;
        Ok(summary.inbox.pending + summary.dead_events + runtime.block_on(undelivered(&store))?)
    })
}

struct Upgrade<'a> {
    servers: Servers,
    application: Application,
    traffic: Traffic,
    faults: BTreeMap<&'static str, usize>,
    plan: &'a Plan,
    runtime: &'a Handle,
}

/// How many events had been acknowledged when the upgrade began, and in the end.
struct Acknowledged {
    by_release_1: u32,
    in_all: u32,
}

impl<'a> Upgrade<'a> {
    fn start(store: &str, is_inline: bool, plan: &'a Plan, runtime: &'a Handle) -> Result<Self> {
        let application = runtime.block_on(Application::start(is_inline))?;
        let mut servers = Servers::new(store, &application.url, is_inline, plan)?;
        (0..NODES).try_for_each(|node| servers.start(node, Release::Old))?;
        let traffic = Traffic::new(servers.addresses(), is_inline)?;
        Ok(Self { servers, application, traffic, faults: BTreeMap::new(), plan, runtime })
    }

    /// The upgrade comes half way through the events and the kills. `migrate` runs once the first
    /// old process has stopped, and answers with the faults that it caused.
    fn under_load(
        &mut self,
        migrate: impl FnOnce(&mut Servers) -> Result<Vec<&'static str>>,
    ) -> Result<Acknowledged> {
        let traffic = self.traffic.clone();
        let offer = move |numbers: std::ops::Range<u32>| traffic.offer(numbers.start);
        let load = Load::start(self.runtime, self.plan.events, (SENDERS, 1), offer);
        let kills = self.plan.faults.div_ceil(2).max(1);

        for done in 0..kills {
            load.wait_for_share(done, 2 * kills)?;
            self.kill_one(Release::Old, "kill -9 of release 1")?;
        }
        let by_release_1 = load.wait_for_share(1, 2)?;
        self.plan.say(format_args!("upgrading after {by_release_1} events"));
        self.servers.stop(0)?;
        for fault in migrate(&mut self.servers).context("interrupting the migration")? {
            *self.faults.entry(fault).or_default() += 1;
        }
        for node in 0..NODES {
            self.servers.stop(node)?;
            self.servers.start(node, Release::New)?;
            // The old processes that are left go on getting requests meanwhile.
            load.wait_for_share(1, 2)?;
            linger(1_500);
        }
        for done in kills..2 * kills {
            load.wait_for_share(done, 2 * kills)?;
            self.kill_one(Release::New, "kill -9 of this release")?;
        }
        Ok(Acknowledged { by_release_1, in_all: load.finish()? })
    }

    fn kill_one(&mut self, release: Release, name: &'static str) -> Result<()> {
        let node = fastrand::usize(..NODES);
        linger(300);
        self.plan.say(name);
        self.servers.kill(node)?;
        linger(500);
        *self.faults.entry(name).or_default() += 1;
        self.servers.start(node, release)
    }

    /// `drain` waits for the work in the store, and answers how much is left unfinished.
    fn audit(mut self, counts: Acknowledged, drain: impl Fn() -> Result<u64>) -> Result<Report> {
        drain()?;
        let (handled, renamed) = self.application.take_handled();
        // Nothing is in flight now, so any further call comes from a copy that was taken as new.
        let copies = counts.by_release_1.min(MOST_COPIES);
        let first = counts.by_release_1 - copies;
        self.runtime.block_on(self.traffic.repeat(first..counts.by_release_1, SENDERS))?;
        let unfinished = drain()?;
        (0..NODES).try_for_each(|node| self.servers.kill(node))?;

        let taken_as_new = renamed + self.application.take_handled().0.len();
        let audit = Audit::of_upgrade(counts.in_all, handled, unfinished, (copies, taken_as_new));
        Ok(Report { audit, faults: self.faults })
    }
}
