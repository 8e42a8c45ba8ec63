//! From publishing to arrival, when the dispatcher is idle and the publisher may be elsewhere.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sqlx::{Connection, PgConnection};
use tokio::time::sleep;
use webhook_kit::{NewEvent, Publisher};

use crate::bench::Bench;
use crate::database::{Engine, Kind};
use crate::events::{self, EVENT_TYPE, Id};
use crate::generator::Sender;
use crate::report::{Line, Target, percentile};
use crate::server::{Server, Setup};
use crate::sink::{Manner, Sink};

/// Long enough for the dispatcher to be asleep again.
const PAUSE: Duration = Duration::from_millis(250);
const PUBLISH: &str = "SELECT webhook_kit.publish($1, convert_from($2, 'UTF8'), id => $3)";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    SameProcess,
    OtherProcess,
    InTransaction,
    Sql,
}

pub(super) async fn run(bench: &Bench) -> Result<()> {
    let (database, sink) =
        (Engine::start(Kind::Postgres).database().await?, Sink::start(Manner::Answers)?);
    let dispatcher =
        Server::ours(bench, &database, Setup { delivers: true, ..Setup::default() }).await?;
    dispatcher.admin()?.subscribe(&sink.url(), EVENT_TYPE).await?;
    let other = Server::ours(bench, &database, Setup::default()).await?;
    let publisher = Publisher::new(database.postgres_store().await?);

    let measure = async |way| {
        let server = if way == Way::SameProcess { &dispatcher } else { &other };
        let mut sender = Sender::connect(server.publisher(EVENT_TYPE)?).await?;
        let mut connection = PgConnection::connect(database.url()).await?;
        let (began, mut delays) = (Instant::now(), Vec::new());
        while began.elapsed() < bench.options.sample_length() {
            sleep(PAUSE).await;
            let (start, mut id) = (Instant::now(), Id::random());
            match way {
                Way::SameProcess | Way::OtherProcess => {
                    id = sender.send().await?.context("a 503")?
                }
                Way::InTransaction => {
                    let mut tx = connection.begin().await?;
                    let event = NewEvent::new(EVENT_TYPE, events::payload()).id(&*id.to_string());
                    publisher.publish_in(&mut tx, event).await?;
                    tx.commit().await?;
                }
                Way::Sql => {
                    let publish = sqlx::query(PUBLISH).bind(EVENT_TYPE).bind(events::payload());
                    publish.bind(id.to_string()).execute(&mut connection).await?;
                }
            }
            delays.push(sink.collect(&[id]).await?[0] - start);
        }
        percentile(&mut delays, 50)
    };
    let ways = [Way::SameProcess, Way::OtherProcess, Way::InTransaction, Way::Sql];
    let samples = bench.alternate(&ways, measure).await?;
    for (way, how) in
        ways[1..].iter().zip(["through another process", "with `publish_in`", "in SQL"])
    {
        let line =
            Line::new(format_args!("Idle publish to arrival, {how}"), samples.of(*way, "ms"));
        let own = samples.of(Way::SameProcess, "ms");
        bench.report(line.beside("the same process", own).target(Target::AtMost(4.0)));
    }
    Ok(())
}
