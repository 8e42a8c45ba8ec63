//! One server that accepts, forwards, publishes and delivers as fast as it can, for a long time.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::accept::{CONNECTIONS, MEMORY_MIB};
use super::deliver::{ONE_WIDE_ENDPOINT, publish_and_deliver};
use crate::bench::Bench;
use crate::database::{Engine, Kind};
use crate::events::EVENT_TYPE;
use crate::generator::flood;
use crate::report::{Figure, Line, Target};
use crate::server::{Server, Setup};
use crate::sink::{Manner, Sink};

const LENGTH: Duration = Duration::from_mins(10);
/// The first fifth warms up. The second is compared with the last.
const PARTS: usize = 5;
const FLAT: Target = Target::AtMost(1.1);

pub(super) async fn run(bench: &Bench) -> Result<()> {
    let database = Engine::start(Kind::Postgres).database().await?;
    let (application, customer) = (Sink::start(Manner::Answers)?, Sink::start(Manner::Answers)?);
    let setup = Setup { forward_to: Some(&application), ..ONE_WIDE_ENDPOINT };
    let server = Server::ours(bench, &database, setup).await?;
    let endpoint = server.admin()?.subscribe(&customer.url(), EVENT_TYPE).await?;

    let (length, burst) = (bench.options.scaled_length(LENGTH), bench.options.sample_length());
    let receive_and_forward = async || {
        let earlier = database.last_sequence().await?;
        let received = flood(server.receiver()?, CONNECTIONS, burst).await?.acknowledged;
        application.collect(&received).await?;
        database.require_in_inbox(&received, earlier).await
    };
    let (start, mut sizes) = (Instant::now(), Vec::new());
    while sizes.len() < PARTS || start.elapsed() < length {
        tokio::try_join!(
            receive_and_forward(),
            publish_and_deliver(&server, &customer, &endpoint, burst)
        )?;
        let size = server.resident_mib()?;
        bench.progress(format_args!("{size:.1} MiB after {:.0?} of {length:?}", start.elapsed()));
        sizes.push(size);
    }

    let work = format!("Memory over {:.0?} of receiving and sending", start.elapsed());
    let peak = Figure::new([server.peak_mib()?], "MiB");
    bench.report(Line::new(format_args!("{work}, peak"), peak).target(MEMORY_MIB));
    let part = sizes.len() / PARTS;
    let [second, last] = [part, sizes.len() - part]
        .map(|first| Figure::new(sizes[first..first + part].to_vec(), "MiB"));
    let line = Line::new(format_args!("{work}, last fifth"), last);
    bench.report(line.beside("second fifth", second).target(FLAT));
    Ok(())
}
