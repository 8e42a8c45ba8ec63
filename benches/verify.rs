//! Verifying a Standard Webhook, beside a bare pre-keyed HMAC, and with several secrets.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

#[path = "load/src/workload.rs"]
mod workload;

use std::hint::black_box;
use std::time::SystemTime;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use webhook_kit::{Request, Secret, providers};

use self::workload::{KIB, Webhook};

fn verify(criterion: &mut Criterion) {
    let verifier = providers::standard([Secret::new(workload::secret())]).expect("a good secret");
    let mut group = criterion.benchmark_group("verify");
    for (name, size) in [("1 KiB", KIB), ("20 KiB", 20 * KIB), ("1 MiB", KIB * KIB)] {
        group.throughput(Throughput::Bytes(size as u64));
        group.bench_function(BenchmarkId::new("webhook-kit", name), |bencher| {
            let webhook = Webhook::new(size);
            bencher.iter(|| {
                let request = Request::new(black_box(&webhook.headers), black_box(&webhook.body));
                assert!(verifier.verify(&request, SystemTime::now()).is_ok());
            });
        });
        group.bench_function(BenchmarkId::new("bare HMAC", name), |bencher| {
            let webhook = Webhook::new(size);
            let check = webhook.bare_check();
            bencher.iter(|| assert!(check()));
        });
    }
    group.finish();
}

/// The worst cases of a rotation: only the last secret matches, or none does.
fn several_secrets(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("secrets");
    for count in [1, 2, 8] {
        for (name, matches) in [("the last matches", true), ("none matches", false)] {
            let mut secrets = Vec::from_iter((0..count).map(|seed| Secret::from_key(&[seed; 32])));
            if matches {
                secrets[usize::from(count) - 1] = Secret::new(workload::secret());
            }
            let verifier = providers::standard(secrets).expect("good secrets");
            let (webhook, now) = (Webhook::new(KIB), SystemTime::now());
            let request = Request::new(&webhook.headers, &webhook.body);
            group.bench_function(BenchmarkId::new(name, count), |bencher| {
                bencher.iter(|| {
                    assert_eq!(verifier.verify(black_box(&request), now).is_ok(), matches)
                });
            });
        }
    }
    group.finish();
}

criterion_group!(benches, verify, several_secrets);
criterion_main!(benches);
