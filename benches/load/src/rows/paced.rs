//! The rate of an unlimited endpoint beside thousands that have backlogs and must wait.

use anyhow::Result;
use webhook_kit::NewEndpoint;

use super::deliver::publish_and_deliver;
use crate::bench::{Bench, wait_until};
use crate::crowd::Crowd;
use crate::database::{Database, Engine, Kind};
use crate::events::{EVENT_TYPE, NOISY};
use crate::report::{Line, Target};
use crate::server::{Server, Setup};
use crate::sink::{Manner, Sink};

const ENDPOINTS: usize = 10_000;
const EACH_TENANT: usize = 100;
const BACKLOG_EACH: usize = 15;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Company {
    Nobody,
    /// Each is held by a head that has failed.
    Ordered,
    /// Each takes one call a second, which adds up to more than the machine can make.
    Limited,
}

pub(super) async fn run(bench: &Bench, kind: Kind) -> Result<()> {
    use Company::{Limited, Nobody, Ordered};
    let engine = Engine::start(kind);
    let measure = async |company| measure(bench, &engine.database().await?, company).await;
    let samples = bench.alternate(&[Nobody, Ordered, Limited], measure).await?;
    for (company, name) in [(Ordered, "ordered ones that are held"), (Limited, "limited to 1/s")] {
        let count = bench.options.scaled(ENDPOINTS);
        let work = format!("Deliver to one endpoint, {kind}, beside {count} {name}");
        let line = Line::new(work, samples.of(company, "/s")).target(Target::AtLeast(0.7));
        bench.report(line.beside("alone", samples.of(Nobody, "/s")));
    }
    Ok(())
}

async fn measure(bench: &Bench, database: &Database, company: Company) -> Result<f64> {
    let manner = if company == Company::Ordered { Manner::Fails } else { Manner::Answers };
    let (healthy, paced) = (Sink::start(Manner::Answers)?, Sink::start(manner)?);
    let tenants = bench.options.scaled(ENDPOINTS).div_ceil(EACH_TENANT);
    if company != Company::Nobody {
        let model = NewEndpoint::new(&paced.url());
        let model =
            if company == Company::Ordered { model.ordered(true) } else { model.rate_limit(1) };
        let crowd = Crowd::add(database, NOISY, (tenants, EACH_TENANT), model).await?;
        crowd.publish(BACKLOG_EACH).await?;
    }
    let setup = Setup { delivers: true, has_no_key: true, ..Setup::default() };
    let server = Server::ours(bench, database, setup).await?;
    let all_were_called = async || {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        let called = "SELECT count(*) FROM {kit}outbox_lanes WHERE standing <> 0";
        Ok(company == Company::Nobody
            || database.number(called).await? as usize == tenants * EACH_TENANT)
    };
    wait_until("each of the others had had a call", all_were_called).await?;
    database.vacuum().await?;
    let endpoint = server.admin()?.subscribe(&healthy.url(), EVENT_TYPE).await?;
    publish_and_deliver(&server, &healthy, &endpoint, bench.options.sample_length()).await
}
