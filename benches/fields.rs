//! Picking four fields from the end of a JSON payload, beside building its tree.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

#[path = "load/src/workload.rs"]
mod workload;

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use serde_json::Value;
use webhook_kit::{Field, Request};

use self::workload::{KIB, Webhook};

const POINTERS: [&str; 4] = ["/data/id", "/data/version", "/type", "/timestamp"];
const PICKED: &str = "in_1.7.invoice.paid.2026-01-02T03:04:05Z";

fn fields(criterion: &mut Criterion) {
    let field = Field::dotted(POINTERS.map(Field::json));
    let mut group = criterion.benchmark_group("fields");
    for (name, size) in [("1 KiB", KIB), ("20 KiB", 20 * KIB), ("1 MiB", KIB * KIB)] {
        let webhook = Webhook::new(size);
        let request = Request::new(&webhook.headers, &webhook.body);
        assert_eq!(field.read(&request), Some(PICKED.into()));

        group.throughput(Throughput::Bytes(size as u64));
        // This includes preparing the pointers, which a source does only once.
        group.bench_function(BenchmarkId::new("webhook-kit", name), |bencher| {
            bencher.iter(|| field.read(black_box(&request)));
        });
        group.bench_function(BenchmarkId::new("serde_json tree", name), |bencher| {
            bencher.iter(|| {
                let tree: Value = serde_json::from_slice(black_box(&webhook.body)).expect("JSON");
                POINTERS.map(|pointer| tree.pointer(pointer).cloned())
            });
        });
    }
    group.finish();
}

criterion_group!(benches, fields);
criterion_main!(benches);
