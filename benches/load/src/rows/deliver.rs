use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::accept::{self, CONNECTIONS, MEMORY_MIB, Receiver};
use crate::bench::{Bench, wait_until};
use crate::database::{Database, Engine, Kind};
use crate::events::EVENT_TYPE;
use crate::generator::flood;
use crate::report::{Line, Target, number};
use crate::server::{Server, Setup};
use crate::sink::{Manner, Sink};

pub(super) const ONE_WIDE_ENDPOINT: Setup<'_> = Setup {
    forward_to: None,
    noisy_to: None,
    idle_sources: 0,
    delivers: true,
    has_svix: false,
    has_no_key: false,
    calls_per_endpoint: Some(256),
    trusts: None,
};

const TENANTS: usize = 1000;
const HOSTS: u8 = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Work {
    PublishAndDeliver,
    ToManyHosts,
    BaselineAccept,
}

#[derive(Debug)]
struct Sample {
    per_second: f64,
    peak_mib: f64,
}

pub(super) async fn run(bench: &Bench) -> Result<()> {
    let engine = Engine::start(Kind::Postgres);
    let measure = async |work| {
        let database = engine.database().await?;
        match work {
            Work::PublishAndDeliver => return measure(bench, &database).await,
            Work::ToManyHosts => return to_many_hosts(bench, &database).await,
            Work::BaselineAccept => {}
        }
        let accept::Sample { per_second, peak_mib, .. } =
            accept::measure(bench, Receiver::Baseline, &database, CONNECTIONS).await?;
        Ok(Sample { per_second, peak_mib })
    };
    let contenders = [Work::PublishAndDeliver, Work::ToManyHosts, Work::BaselineAccept];
    let samples = bench.alternate(&contenders, measure).await?;

    let name = "Publish over HTTP and deliver, Postgres";
    let rate = |work| samples.figure(work, "/s", |sample| sample.per_second);
    let line = Line::new(name, rate(Work::PublishAndDeliver)).target(Target::AtLeast(1.0));
    bench.report(line.beside("baseline's accepts", rate(Work::BaselineAccept)));
    let spread = format!("The same to {} endpoints on {HOSTS} HTTPS hosts", number(TENANTS as f64));
    let line = Line::new(&spread, rate(Work::ToManyHosts)).target(Target::AtLeast(0.5));
    bench.report(line.beside("one plain endpoint", rate(Work::PublishAndDeliver)));
    for (name, work) in [(name, Work::PublishAndDeliver), (&spread, Work::ToManyHosts)] {
        let peak = samples.figure(work, "MiB", |sample| sample.peak_mib);
        bench.report(Line::new(format_args!("{name}, peak memory"), peak).target(MEMORY_MIB));
    }
    Ok(())
}

/// Each endpoint is a tenant's only one, so an event still makes one delivery.
async fn to_many_hosts(bench: &Bench, database: &Database) -> Result<Sample> {
    let (sink, length) = (Sink::with_https_hosts(HOSTS)?, bench.options.sample_length());
    let setup = Setup { delivers: true, trusts: sink.certificate.as_deref(), ..Setup::default() };
    let server = Server::ours(bench, database, setup).await?;
    for (tenant, url) in (0..TENANTS).zip(sink.urls.iter().cycle()) {
        server
            .admin()?
            .post("/webhooks", &json!({ "url": url, "tenant": tenant.to_string() }))
            .await?;
    }
    let deliver = async |length| -> Result<f64> {
        let start = Instant::now();
        let published = flood(server.publisher_for(TENANTS)?, CONNECTIONS, length).await?;
        sink.collect(&published.acknowledged).await?;
        let pending = "SELECT count(*) FROM (SELECT FROM {kit}outbox_queue LIMIT 1) one";
        wait_until("no delivery was pending", async || Ok(database.number(pending).await? == 0))
            .await?;
        Ok(published.acknowledged.len() as f64 / start.elapsed().as_secs_f64())
    };
    deliver(length / 8).await?;
    Ok(Sample { per_second: deliver(length).await?, peak_mib: server.peak_mib()? })
}

async fn measure(bench: &Bench, database: &Database) -> Result<Sample> {
    let (sink, length) = (Sink::start(Manner::Answers)?, bench.options.sample_length());
    let server = Server::ours(bench, database, ONE_WIDE_ENDPOINT).await?;
    let endpoint = server.admin()?.subscribe(&sink.url(), EVENT_TYPE).await?;
    publish_and_deliver(&server, &sink, &endpoint, length / 8).await?;
    let per_second = publish_and_deliver(&server, &sink, &endpoint, length).await?;
    Ok(Sample { per_second, peak_mib: server.peak_mib()? })
}

/// The clock runs from the first publish until the store holds every delivery as delivered.
pub(super) async fn publish_and_deliver(
    server: &Server,
    sink: &Sink,
    endpoint: &str,
    length: Duration,
) -> Result<f64> {
    let (route, mut admin) = (server.publisher(EVENT_TYPE)?, server.admin()?);
    let mut has_none = async |state: &str| {
        let path = format!("/webhooks/{endpoint}/deliveries?limit=1&state={state}");
        Ok(admin.items(&path).await?.is_empty())
    };
    let start = Instant::now();
    let published = flood(route, CONNECTIONS, length).await?.acknowledged;
    sink.collect(&published).await?;
    wait_until("no delivery was pending", async || has_none("pending").await).await?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(has_none("failed").await? && has_none("skipped").await?, "some were not delivered");
    Ok(published.len() as f64 / seconds)
}
