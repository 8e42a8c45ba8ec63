//! From publishing to arrival at a healthy endpoint, beside slow, hanging and failing ones.

use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;
use webhook_kit::NewEndpoint;

use super::neighbour::{self, Sample, WINDOW};
use crate::bench::Bench;
use crate::crowd::Crowd;
use crate::database::{Database, Engine, Kind};
use crate::events::{EVENT_TYPE, NOISY};
use crate::report::{Line, Target};
use crate::server::{Server, Setup};
use crate::sink::{Manner, Sink};

/// Enough to keep 256 slots busy for a whole sample, at half a second a call.
const DELIVERIES: usize = 8_000;
/// A third of them fail. Each tenant has ten.
const CROWD: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Company {
    Nobody,
    /// So many tenants with so many endpoints each. No tenants stands for the neighbour's own.
    Slow(usize, usize, Manner),
    Failing,
}

const HALF_A_SECOND: Manner = Manner::Slow(Duration::from_millis(500));
const THREE_SECONDS: Manner = Manner::Slow(Duration::from_secs(3));

const SLOW: [(Company, &str); 7] = [
    (Company::Slow(1, 1_000, HALF_A_SECOND), "a tenant with 1,000 endpoints of 0.5 s"),
    (Company::Slow(1, 1_000, THREE_SECONDS), "a tenant with 1,000 endpoints of 3 s"),
    (Company::Slow(1, 1_000, Manner::Hangs), "a tenant with 1,000 that hang"),
    (Company::Slow(50, 20, HALF_A_SECOND), "50 tenants with 20 endpoints of 0.5 s"),
    (Company::Slow(50, 20, THREE_SECONDS), "50 tenants with 20 endpoints of 3 s"),
    (Company::Slow(50, 20, Manner::Hangs), "50 tenants with 20 that hang"),
    (Company::Slow(0, 100, Manner::Hangs), "100 of its own tenant that hang"),
];

pub(super) async fn run(bench: &Bench, kind: Kind) -> Result<()> {
    use Company::{Failing, Nobody};
    let engine = Engine::start(kind);
    let measure = async |company| measure(bench, &engine.database().await?, company).await;
    let all = [&[Nobody, Failing][..], &SLOW.map(|(company, _)| company)].concat();
    let samples = bench.alternate(&all, measure).await?;
    let crowd = format!("{} endpoints, a third failing and due", bench.options.scaled(CROWD));
    for (company, name) in SLOW.into_iter().chain([(Failing, &*crowd)]) {
        let work = format!("Deliver, p99, {kind}, beside {name}");
        neighbour::report(bench, work, &samples, [company, Nobody]);
    }
    let cpu = |company| samples.figure(company, "ms", |sample| sample.cpu_ms_each);
    let line = Line::new(format!("Deliver, CPU for each, {kind}, beside {crowd}"), cpu(Failing));
    bench.report(line.beside("alone", cpu(Nobody)).target(Target::AtMost(2.0)));
    Ok(())
}

async fn measure(bench: &Bench, database: &Database, company: Company) -> Result<Sample> {
    let manner = if let Company::Slow(.., manner) = company { manner } else { Manner::Hangs };
    let (healthy, noisy) = (Sink::start(Manner::Answers)?, Sink::start(manner)?);
    let add = |name, size| Crowd::add(database, name, size, NewEndpoint::new(&noisy.url()));
    let crowd = match company {
        Company::Nobody => None,
        Company::Slow(0, each, _) => Some((add("", (1, each)).await?, 20)),
        Company::Slow(tenants, each, _) => {
            Some((add(NOISY, (tenants, each)).await?, DELIVERIES / (tenants * each)))
        }
        Company::Failing => {
            let tenants = bench.options.scaled(CROWD).div_ceil(30);
            add("idle", (2 * tenants, 10)).await?;
            let failing = add(NOISY, (tenants, 10)).await?;
            failing.set_to_now("failing_since").await?;
            failing.publish(1).await?;
            None
        }
    };
    let setup = Setup { delivers: true, has_no_key: true, ..Setup::default() };
    let server = Server::ours(bench, database, setup).await?;
    server.admin()?.subscribe(&healthy.url(), EVENT_TYPE).await?;
    let (route, window) = (server.publisher(EVENT_TYPE)?, bench.options.scaled_length(WINDOW));
    if company == Company::Failing {
        // The server reads every endpoint once when it starts.
        sleep(window / 2).await;
    }
    database.vacuum().await?;
    neighbour::watch(route, &healthy, window / 20).await?;

    // The trouble starts during the sample, so that its first slow call counts.
    let troubling = async {
        let Some((crowd, events)) = crowd else { return Ok(()) };
        for _ in 0..events {
            crowd.publish(1).await?;
            sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    };
    Ok(tokio::try_join!(neighbour::watch(route, &healthy, window), troubling)?.0)
}
