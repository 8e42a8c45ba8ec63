//! No damage to a request makes it name a foreign host or changes what its signature vouches for,
//! and no damage to a provider's certificate or keys causes a panic.
//!
//! Five bytes choose the provider, the part (a header, the body or the fetched document), and the
//! start and length of a cut in it. The rest goes into the cut.

#![no_main]

use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::*;
use serde_json::Value;
use webhook_core::{Request, Secret, Verifier};
use webhook_verify::providers::fetched::{self, Environment::Production};

const ORIGINS: [&str; 5] = [
    "https://api.paypal.com/",
    "https://api-m.paypal.com/",
    "https://production.plaid.com/",
    "https://sns.eu-west-1.amazonaws.com/",
    "https://www.googleapis.com/",
];

macro_rules! vectors {
    ($file:literal) => {
        include_str!(concat!("../../../webhook-verify/tests/fetched-vectors/", $file))
    };
}

#[derive(Clone)]
struct Case {
    verifier: Verifier,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
    document: Vec<u8>,
}

static CASES: LazyLock<[Case; 5]> = LazyLock::new(|| {
    let root = vectors!("keys/apple-root.pem").as_bytes();
    let apple = fetched::apple_with_root(Production, "com.example.app", Some(1234), root);
    let google =
        fetched::google_pubsub("https://example.com/in/push", "push@shop.iam.gserviceaccount.com");
    let paypal = fetched::paypal(Production, "8PT597110X687430L");
    let sns = fetched::sns(["arn:aws:sns:eu-west-1:123456789012:orders"]);
    [
        (apple, vectors!("apple.jsonl"), ""),
        (google, vectors!("google_pubsub.jsonl"), vectors!("keys/google.json")),
        (paypal, vectors!("paypal.jsonl"), vectors!("keys/paypal.pem")),
        (fetched::plaid(Production, "id"), vectors!("plaid.jsonl"), vectors!("keys/plaid.json")),
        (sns, vectors!("sns.jsonl"), vectors!("keys/sns.pem")),
    ]
    .map(|(provider, lines, document)| {
        let provider = provider.unwrap();
        let valid: Value = serde_json::from_str(lines.lines().next().unwrap()).unwrap();
        let headers: Vec<(String, String)> =
            serde_json::from_value(valid["headers"].clone()).unwrap();
        let secret = provider.trust().needs_secret().then(|| Secret::new("secret"));
        Case {
            verifier: provider.verifier(secret).unwrap(),
            headers: headers.into_iter().map(|(name, value)| (name, value.into())).collect(),
            body: valid["body"].as_str().unwrap().into(),
            document: document.into(),
        }
    })
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let Some((choices, inserted)) = input.split_first_chunk::<5>() else { return };
    let [case, part, high, low, len] = choices.map(usize::from);
    let authentic = &CASES[case % CASES.len()];
    let splice = |bytes: &mut Vec<u8>| {
        let start = (high << 8 | low) % (bytes.len() + 1);
        bytes.splice(start..(start + len).min(bytes.len()), inserted.iter().copied());
    };
    let mut sent = authentic.clone();
    match part % (sent.headers.len() + 3) {
        0 => splice(&mut sent.body),
        1 => splice(&mut sent.document),
        2 => sent.document = damaged_within(&sent.document, splice),
        header => splice(&mut sent.headers[header - 3].1),
    }

    let now = UNIX_EPOCH + Duration::from_secs(1_790_000_000);
    let request = Request::new(&sent.headers, &sent.body).with_fetched_key(Some(&sent.document));
    let provider = sent.verifier.provider();
    let problems = provider.inspect(&request).problems;
    if let Ok(Some(fetch)) = sent.verifier.key_fetch(&request, now) {
        assert!(ORIGINS.iter().any(|origin| fetch.url().starts_with(origin)), "{fetch:?}");
        assert!(!fetch.url().contains(['?', '#', '@', '\\', '%']), "{fetch:?}");
        let _ = (fetch.validate(&sent.document), fetch.holds_key(&sent.document));
    }
    let Ok(verified) = sent.verifier.verify(&request, now) else { return };
    assert!(problems.is_empty(), "{provider:?}: {problems:?}");
    let original = provider.inspect(&Request::new(&authentic.headers, &authentic.body));
    assert!(!provider.coverage().id() || verified.event_id() == original.event_id);
    assert!(provider.name() != "plaid" || sent.body == authentic.body);
}

/// Damages the DER inside a PEM file, which damage to its text would seldom reach.
fn damaged_within(pem: &[u8], splice: impl Fn(&mut Vec<u8>)) -> Vec<u8> {
    let lines = str::from_utf8(pem).unwrap().lines().filter(|line| !line.starts_with('-'));
    let mut der = BASE64_STANDARD.decode(String::from_iter(lines)).unwrap_or_default();
    splice(&mut der);
    let text = BASE64_STANDARD.encode(der);
    format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n").into()
}
