//! All that a source does with a request: screening, verifying, and reading its events.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

#[path = "load/src/workload.rs"]
mod workload;

use std::hint::black_box;
use std::time::SystemTime;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use futures_util::FutureExt;
use webhook_kit::{Message, Order, Reception, Request, RequestId, Secret, Source, providers};

use self::workload::{KIB, Webhook};

const URL: &str = "https://hooks.example/in";
const BATCH: usize = 100;

fn measure(
    criterion: &mut Criterion,
    name: &str,
    source: &Source,
    request: Request,
    events: usize,
) {
    // The time stands still, so that the signature cannot grow too old during a long run.
    let (id, now) = (RequestId::new("bench").expect("a good id"), SystemTime::now());
    let mut group = criterion.benchmark_group("receive");
    group.throughput(Throughput::Elements(events as u64)).bench_function(name, |bencher| {
        bencher.iter(|| match source.receive(black_box(&request), &id, now).now_or_never() {
            Some(Ok(Reception::Events(arrivals))) => assert_eq!(arrivals.len(), events),
            other => panic!("the request was not taken: {other:?}"),
        });
    });
}

fn single_events(criterion: &mut Criterion) {
    let plain = || {
        let verifier = providers::standard([Secret::new(workload::secret())]);
        Source::new("bench", verifier.expect("a good secret")).expect("a good name")
    };
    let order = Order::by_pointers("/data/id", "/data/version").types(["invoice.*"]);
    for (kind, source) in [("plain", plain()), ("ordered", plain().order(order).expect("an order"))]
    {
        for (size_name, size) in [("1 KiB", KIB), ("20 KiB", 20 * KIB)] {
            let webhook = Webhook::new(size);
            let request = Request::new(&webhook.headers, &webhook.body);
            measure(criterion, &format!("{kind}/{size_name}"), &source, request, 1);
        }
    }
}

fn batches(criterion: &mut Criterion) {
    let secret = Secret::new(workload::secret());
    let verifier = providers::hubspot([secret.clone()]).expect("a good secret");
    let source = Source::new("bench", verifier).expect("a good name");
    let event = |id| serde_json::json!({ "eventId": id, "portalId": 1, "subscriptionType": "a.b" });
    let body = serde_json::to_vec(&Vec::from_iter((0..BATCH).map(event))).expect("JSON");

    let mut message = Message::new("batch", SystemTime::now(), &body);
    message.url = Some(URL);
    let signer = source.provider().signer([secret]).expect("a good secret");
    let headers = signer.sign(&message).expect("a signature").headers;
    let request = Request::new(&headers, &body).with_public_url(URL);
    measure(criterion, &format!("batch of {BATCH}"), &source, request, BATCH);
}

criterion_group!(benches, single_events, batches);
criterion_main!(benches);
