use std::hint::black_box;
use std::time::SystemTime;

use anyhow::Result;
use webhook_kit::{Request, Secret, providers};

use crate::bench::Bench;
use crate::programs::figure_from;
use crate::report::{Figure, Line, Target};
use crate::workload::{self, KIB, Webhook, checks_per_second};

const PEERS: [&str; 2] = ["svix", "standardwebhooks"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Verifier {
    Ours,
    BareHmac,
    Peer(&'static str),
}

pub(super) async fn run(bench: &Bench) -> Result<()> {
    let verifier = providers::standard([Secret::new(workload::secret())])?;
    // A third of the usual length is enough for work that takes microseconds.
    let length = bench.options.sample_length() / 3;
    let peers: &[_] = if bench.options.no_peers { &[] } else { &PEERS };
    let mut contenders = vec![Verifier::Ours, Verifier::BareHmac];
    contenders.extend(peers.iter().copied().map(Verifier::Peer));

    let measure = async |contender| {
        let webhook = Webhook::new(KIB);
        match contender {
            Verifier::Ours => Ok(checks_per_second(length, || {
                let request = Request::new(black_box(&webhook.headers), black_box(&webhook.body));
                verifier.verify(&request, SystemTime::now()).is_ok()
            })),
            Verifier::BareHmac => Ok(checks_per_second(length, webhook.bare_check())),
            Verifier::Peer(name) => {
                figure_from(&bench.programs.peers, &[name, &length.as_secs_f64().to_string()]).await
            }
        }
    };
    let samples = bench.alternate(&contenders, measure).await?;

    let time = |contender| samples.figure(contender, "ns", |rate| 1e9 / rate);
    let line = Line::new("Verify 1 KiB, time", time(Verifier::Ours));
    bench.report(line.beside("bare HMAC", time(Verifier::BareHmac)).target(Target::AtMost(1.35)));
    for name in peers {
        let line = Line::new("Verify 1 KiB, rate", samples.of(Verifier::Ours, "/s"));
        let line = line.beside(format_args!("`{name}`"), samples.of(Verifier::Peer(name), "/s"));
        bench.report(line.target(Target::AtLeast(5.0)));
    }
    let count = Figure::new([figure_from(&bench.programs.allocations, &[]).await?], "allocations");
    bench.report(Line::new("Verify 1 KiB, heap", count).target(Target::AtMost(0.0)));
    Ok(())
}
