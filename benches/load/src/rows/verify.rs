use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;
use webhook_kit::{Request, Secret, providers};

use crate::bench::Bench;
use crate::options::Options;
use crate::programs::figure_from;
use crate::report::{Figure, Line, Target};
use crate::workload::{self, KIB, Webhook, checks_per_second};

const PEERS: [&str; 2] = ["svix", "standardwebhooks"];
const LARGE: usize = 10 * KIB;
/// OpenSSL and AWS-LC both read this at their start. It clears the bit of x86's SHA instructions.
const WITHOUT_SHA: (&str, &str) = ("OPENSSL_ia32cap", ":~0x20000000");

#[derive(Debug, Clone, Copy, PartialEq)]
enum Verifier {
    Ours,
    BareHmac,
    Peer(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum WithoutSha {
    Ours,
    OpenSsl,
}

pub(super) async fn run(bench: &Bench) -> Result<()> {
    // A third of the usual length is enough for work that takes microseconds.
    let length = bench.options.sample_length() / 3;
    let peers: &[_] = if bench.options.no_peers { &[] } else { &PEERS };
    let mut contenders = vec![Verifier::Ours, Verifier::BareHmac];
    contenders.extend(peers.iter().copied().map(Verifier::Peer));

    let measure = async |contender| {
        let webhook = Webhook::new(KIB);
        match contender {
            Verifier::Ours => our_rate(&webhook, length),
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
    if cfg!(target_arch = "x86_64") {
        compare_without_sha(bench, length).await?;
    }
    Ok(())
}

fn our_rate(webhook: &Webhook, length: Duration) -> Result<f64> {
    let verifier = providers::standard([Secret::new(workload::secret())])?;
    Ok(checks_per_second(length, || {
        let request = Request::new(black_box(&webhook.headers), black_box(&webhook.body));
        verifier.verify(&request, SystemTime::now()).is_ok()
    }))
}

/// Our side of [`compare_without_sha`], which runs as a process of its own.
pub(crate) fn print_sample(options: &Options) -> Result<()> {
    println!("{}", our_rate(&Webhook::new(LARGE), options.sample_length())?);
    Ok(())
}

async fn compare_without_sha(bench: &Bench, length: Duration) -> Result<()> {
    // `openssl speed` takes only whole seconds.
    let seconds = length.as_secs().max(1);
    let measure = async |contender| match contender {
        WithoutSha::Ours => {
            let arguments = format!("--sample-verifying --seconds {seconds}");
            Ok(output_without_sha(&std::env::current_exe()?, &arguments).await?.trim().parse()?)
        }
        WithoutSha::OpenSsl => {
            let arguments =
                format!("speed -mr -elapsed -seconds {seconds} -bytes {LARGE} -hmac sha256");
            let output = output_without_sha(Path::new("openssl"), &arguments).await?;
            // The result is a line such as `+F:9:hmac(sha256):1345433600.00`, in bytes a second.
            let result = output.lines().find_map(|line| line.strip_prefix("+F:")?.rsplit_once(':'));
            Ok(result.context("openssl printed no result")?.1.parse::<f64>()? / LARGE as f64)
        }
    };
    let samples = bench.alternate(&[WithoutSha::Ours, WithoutSha::OpenSsl], measure).await?;

    let time = |contender| samples.figure(contender, "ns", |rate| 1e9 / rate);
    let line = Line::new("Verify 10 KiB without SHA instructions, time", time(WithoutSha::Ours));
    let line = line.beside("OpenSSL's HMAC", time(WithoutSha::OpenSsl));
    bench.report(line.target(Target::AtMost(1.25)));
    Ok(())
}

async fn output_without_sha(program: &Path, arguments: &str) -> Result<String> {
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).envs([WITHOUT_SHA]).kill_on_drop(true);
    let output = command.output().await.with_context(|| format!("start {}", program.display()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} failed: {complaint}", program.display());
    Ok(String::from_utf8(output.stdout)?)
}
