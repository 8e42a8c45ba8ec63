//! Deriving the keys of events and effects.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

#[path = "load/src/workload.rs"]
mod workload;

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use webhook_kit::{Key, SourceName, Tenant};

use self::workload::KIB;

fn keys(criterion: &mut Criterion) {
    let (tenant, source) = (Tenant::default(), SourceName::new("stripe").expect("a good name"));
    let mut group = criterion.benchmark_group("key");
    for (name, id) in [("event", workload::random_id()), ("10 KiB id", "x".repeat(10 * KIB))] {
        group.bench_function(name, |bencher| {
            bencher.iter(|| Key::event(&tenant, &source, black_box(&id)));
        });
    }
    let key = Key::event(&tenant, &source, workload::random_id());
    group.bench_function("effect", |bencher| bencher.iter(|| black_box(key).effect("receipt")));
    group.bench_function("as text", |bencher| bencher.iter(|| black_box(key).to_string()));
    group.finish();
}

criterion_group!(benches, keys);
criterion_main!(benches);
