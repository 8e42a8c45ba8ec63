//! The events that every benchmark uses, and a bare HMAC that owes nothing to the library.
#![allow(dead_code, reason = "each benchmark uses its own part")]

use std::hint::black_box;
use std::time::{Duration, Instant, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use sha2::Sha256;

pub(crate) const KIB: usize = 1024;
const KEY: &[u8; 32] = b"a key that only benchmarks trust";

pub(crate) fn secret() -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(KEY))
}

pub(crate) fn random_id() -> String {
    format!("evt_{:032x}", fastrand::u128(..))
}

/// JSON of exactly `size` bytes. The fields that a receiver wants come after the line items.
pub(crate) fn payload(size: usize) -> String {
    let word = |length| String::from_iter((0..length).map(|_| fastrand::alphanumeric()));
    let item =
        || format!(r#"{{"sku":"{}","cents":{},"tax":true}}"#, word(32), fastrand::u32(1000..9999));
    let items = Vec::from_iter((0..(size - 256) / (item().len() + 1)).map(|_| item())).join(",");
    let start = format!(r#"{{"data":{{"items":[{items}],"id":"in_1","version":7,"memo":""#);
    let end = r#""},"type":"invoice.paid","timestamp":"2026-01-02T03:04:05Z"}"#;
    format!("{start}{}{end}", word(size - start.len() - end.len()))
}

pub(crate) fn unix_now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().expect("a clock after 1970").as_secs()
}

/// The HMAC of Standard Webhooks, with its key prepared once.
#[derive(Clone)]
pub(crate) struct BareHmac(Hmac<Sha256>);

impl BareHmac {
    pub(crate) fn new() -> Self {
        Self(Hmac::new_from_slice(KEY).expect("HMAC takes any key"))
    }

    pub(crate) fn over(&self, id: &str, timestamp: &str, body: &[u8]) -> Hmac<Sha256> {
        let head = self.0.clone().chain_update(id).chain_update(".").chain_update(timestamp);
        head.chain_update(".").chain_update(body)
    }

    pub(crate) fn signature(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        let tag = self.over(id, timestamp, body).finalize().into_bytes();
        format!("v1,{}", BASE64_STANDARD.encode(tag))
    }
}

/// A Standard Webhook that was signed just now.
pub(crate) struct Webhook {
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
    id: String,
    timestamp: String,
}

impl Webhook {
    pub(crate) fn new(size: usize) -> Self {
        let (id, timestamp) = (random_id(), unix_now().to_string());
        let body = payload(size).into_bytes();
        let mut headers = HeaderMap::new();
        for (name, value) in [
            ("host", "127.0.0.1"),
            ("content-type", "application/json"),
            ("content-length", &size.to_string()),
            ("webhook-id", &id),
            ("webhook-timestamp", &timestamp),
            ("webhook-signature", &BareHmac::new().signature(&id, &timestamp, &body)),
        ] {
            headers.insert(name, value.parse().expect("a header value"));
        }
        Self { headers, body, id, timestamp }
    }

    /// The floor for verifying: one MAC and one comparison, with no header, clock or base64.
    pub(crate) fn bare_check(&self) -> impl Fn() -> bool {
        let hmac = BareHmac::new();
        let tag = hmac.over(&self.id, &self.timestamp, &self.body).finalize().into_bytes();
        move || hmac.over(&self.id, &self.timestamp, black_box(&self.body)).verify(&tag).is_ok()
    }
}

/// Repeats a check, which must pass, for this long.
pub(crate) fn checks_per_second(length: Duration, check: impl Fn() -> bool) -> f64 {
    const BATCH: u32 = 100;
    let (start, mut checks) = (Instant::now(), 0.0);
    while start.elapsed() < length {
        assert!((0..BATCH).all(|_| black_box(check())), "a good signature was refused");
        checks += f64::from(BATCH);
    }
    checks / start.elapsed().as_secs_f64()
}
