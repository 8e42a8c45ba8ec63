//! What an event costs Redis, and how that is shared.

use anyhow::Result;
use webhook_kit::RedisStore;
use webhook_testkit::servers::Redis;

use super::{accept, drain, info, prune};
use crate::bench::Bench;
use crate::report::{Line, Target};
use crate::rows::drain::Concurrency;

const EVENTS: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Shape {
    OneServer,
    Shards(usize),
}

#[derive(Debug)]
struct Sample {
    /// Microseconds of CPU for each event, in accepting, handling and pruning.
    steps: [f64; 3],
    /// The busiest shard's part of the CPU time, over its fair share.
    cpu_share: f64,
    memory_share: f64,
}

pub(crate) async fn run(bench: &Bench) -> Result<()> {
    let count = bench.options.scaled(EVENTS);
    let on_new_servers = async |shape| match shape {
        Shape::OneServer => {
            let server = [Redis::builder().durable().start()];
            measure(server[0].url(), &server, count).await
        }
        Shape::Shards(shards) => {
            let cluster = Redis::builder().durable().start_shards(shards);
            measure(cluster.url(), cluster.nodes(), count).await
        }
    };
    let shapes = [Shape::OneServer, Shape::Shards(1), Shape::Shards(3), Shape::Shards(6)];
    let samples = bench.alternate(&shapes, on_new_servers).await?;

    let cpu = |shape| samples.figure(shape, "µs", |sample| sample.steps.iter().sum());
    bench.report(Line::new("Redis's CPU for an event, one server", cpu(Shape::OneServer)));
    for shards in [3, 6] {
        let shape = Shape::Shards(shards);
        let line = Line::new(format!("Redis's CPU for an event, {shards} shards"), cpu(shape));
        bench.report(line.beside("one shard", cpu(Shape::Shards(1))).target(Target::AtMost(1.5)));
        for (what, share) in [
            ("CPU", samples.figure(shape, "times", |sample| sample.cpu_share)),
            ("memory", samples.figure(shape, "times", |sample| sample.memory_share)),
        ] {
            let work = format!("The busiest of {shards} shards, over its share of {what}");
            bench.report(Line::new(work, share).target(Target::AtMost(1.3)));
        }
    }
    Ok(())
}

async fn measure(url: &str, nodes: &[Redis], count: usize) -> Result<Sample> {
    let each = |names: &[&str]| -> Result<Vec<f64>> {
        nodes.iter().map(|node| names.iter().map(|name| info(node, name)).sum()).collect()
    };
    let (cpu, memory) = (|| each(&["used_cpu_sys", "used_cpu_user"]), || each(&["used_memory"]));
    let store = RedisStore::connect(url).await?;
    let (empty, at_start) = (memory()?, cpu()?);
    accept(&store, count).await?;
    let (full, accepted) = (memory()?, cpu()?);
    drain(&store, count, Concurrency::FiveHundred).await?;
    let handled = cpu()?;
    prune(&store).await?;
    let pruned = cpu()?;

    let growth = |from: &[f64], to: &[f64]| Vec::from_iter(to.iter().zip(from).map(|(a, b)| a - b));
    let micros =
        |from: &[f64], to: &[f64]| growth(from, to).iter().sum::<f64>() * 1e6 / count as f64;
    let busiest = |parts: Vec<f64>| {
        parts.iter().copied().fold(0.0, f64::max) * parts.len() as f64 / parts.iter().sum::<f64>()
    };
    Ok(Sample {
        steps: [
            micros(&at_start, &accepted),
            micros(&accepted, &handled),
            micros(&handled, &pruned),
        ],
        cpu_share: busiest(growth(&at_start, &pruned)),
        memory_share: busiest(growth(&empty, &full)),
    })
}
