//! Reads the vectors of this folder, for the tests of this crate and of `webhook-http`.

// Each of the two uses only a part.
#![allow(dead_code)]

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use webhook_core::{Provider, Request, Secret, Verifier};
use webhook_verify::providers::fetched::{self, Environment::Production};

pub(crate) const NAMES: [&str; 5] = ["apple", "google_pubsub", "paypal", "plaid", "sns"];
pub(crate) const PLAID_SECRET: &str = "the-api-secret";

fn read(name: &str) -> String {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(folder.join("../webhook-verify/tests/fetched-vectors").join(name))
        .unwrap()
}

/// A file of `keys/`.
pub(crate) fn key(name: &str) -> String {
    read(&format!("keys/{name}"))
}

/// The provider, expecting what the vectors are made for.
pub(crate) fn provider(name: &str) -> Provider {
    let provider = match name {
        "apple" => {
            let root = key("apple-root.pem");
            fetched::apple_with_root(Production, "com.example.app", Some(1234), root.as_bytes())
        }
        "google_pubsub" => fetched::google_pubsub(
            "https://example.com/in/push",
            "push@shop.iam.gserviceaccount.com",
        ),
        "paypal" => fetched::paypal(Production, "8PT597110X687430L"),
        "plaid" => fetched::plaid(Production, "the-client-id"),
        _ => fetched::sns(["arn:aws:sns:eu-west-1:123456789012:orders"]),
    };
    provider.unwrap()
}

pub(crate) fn verifier(name: &str) -> Verifier {
    provider(name).verifier((name == "plaid").then(|| Secret::new(PLAID_SECRET))).unwrap()
}

#[derive(Debug, Clone)]
pub(crate) struct Vector {
    pub(crate) provider: &'static str,
    pub(crate) name: String,
    pub(crate) now: SystemTime,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: String,
    pub(crate) calls: Vec<String>,
    pub(crate) document: Option<String>,
    pub(crate) expect: String,
    pub(crate) event_id: Option<String>,
    pub(crate) event_type: Option<String>,
}

impl Vector {
    pub(crate) fn all() -> Vec<Self> {
        NAMES.into_iter().flat_map(Self::of).collect()
    }

    pub(crate) fn named(provider: &'static str, name: &str) -> Self {
        Self::of(provider).into_iter().find(|vector| vector.name == name).unwrap()
    }

    fn of(provider: &'static str) -> Vec<Self> {
        let parse = |line| {
            let json: Value = serde_json::from_str(line).unwrap();
            let text = |name: &str| json[name].as_str().map(str::to_owned);
            Self {
                provider,
                name: text("name").unwrap(),
                now: SystemTime::UNIX_EPOCH + Duration::from_secs(json["now"].as_u64().unwrap()),
                headers: serde_json::from_value(json["headers"].clone()).unwrap(),
                body: text("body").unwrap(),
                calls: serde_json::from_value(json["calls"].clone()).unwrap(),
                document: text("document").as_deref().map(key),
                expect: text("expect").unwrap(),
                event_id: text("event_id"),
                event_type: text("event_type"),
            }
        };
        read(&format!("{provider}.jsonl")).lines().map(parse).collect()
    }

    /// The request, with the provider's answer as its fetched key.
    pub(crate) fn request(&self) -> Request<'_> {
        let key = self.document.as_deref().map(str::as_bytes);
        Request::new(&self.headers, self.body.as_bytes()).with_fetched_key(key)
    }
}
