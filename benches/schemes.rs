//! Verifying one small request of each kind of scheme, taken from the signature vectors.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

use std::hint::black_box;
use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use criterion::{Criterion, criterion_group, criterion_main};
use serde::Deserialize;
use webhook_kit::{Request, Secret, providers};

const KINDS: [(&str, &str); 11] = [
    ("shared secret", "gitlab"),
    ("HMAC of the body", "github"),
    ("HMAC of time and body", "stripe"),
    ("HMAC of id, time and body", "standard"),
    ("HMAC of method, URL, body and time", "hubspot"),
    ("HMAC of URL and sorted form", "twilio"),
    ("HMAC of JSON fields", "adyen"),
    ("HMAC of a token in the body", "mailgun"),
    ("HMAC with the time in the body", "linear"),
    ("Ed25519", "discord"),
    ("ECDSA", "sendgrid"),
];

#[derive(Deserialize)]
struct Vector {
    name: String,
    secrets: Vec<String>,
    now: u64,
    url: String,
    headers: Vec<(String, String)>,
    body_base64: String,
}

fn valid_vector(provider: &str) -> Vector {
    let root = env!("CARGO_MANIFEST_DIR");
    let lines = std::fs::read(format!("{root}/webhook-verify/tests/vectors/{provider}.jsonl"));
    let lines = lines.expect("the provider's vectors");
    let vectors = serde_json::Deserializer::from_slice(&lines).into_iter::<Vector>();
    vectors.flatten().find(|vector| vector.name == "valid").expect("a valid request")
}

fn schemes(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("scheme");
    for (kind, name) in KINDS {
        let vector = valid_vector(name);
        let provider = providers::by_name(name).expect("a known provider");
        let verifier = provider.verifier(vector.secrets.iter().map(Secret::new)).expect("secrets");
        let body = BASE64_STANDARD.decode(&vector.body_base64).expect("base64");
        let request = Request::new(&vector.headers, &body).with_public_url(&vector.url);
        let now = UNIX_EPOCH + Duration::from_secs(vector.now);
        group.bench_function(format!("{kind} ({name})"), |bencher| {
            bencher.iter(|| assert!(verifier.verify(black_box(&request), now).is_ok()));
        });
    }
    group.finish();
}

criterion_group!(benches, schemes);
criterion_main!(benches);
