//! A secret that signs also verifies, however it was pasted, and no error quotes one.
//!
//! The first byte chooses the provider. The rest is the secret, and also a key to encode.

#![no_main]

mod sent;

use std::sync::LazyLock;

use base64::prelude::*;
use sent::{Sent, now};
use webhook_core::{Provider, Secret};
use webhook_verify::providers;

/// One provider for each way to read a secret.
static PROVIDERS: LazyLock<[Provider; 12]> = LazyLock::new(|| {
    [
        "standard",
        "adyen_platform",
        "stripe",
        "gitlab",
        "discord",
        "sendgrid",
        "basic",
        "braintree",
        "polar",
        "supabase",
        "token",
        "wise",
    ]
    .map(|name| providers::by_name(name).unwrap())
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let [choice, bytes @ ..] = input else { return };
    let provider = &PROVIDERS[usize::from(*choice) % PROVIDERS.len()];
    let text = String::from_utf8_lossy(bytes);

    let pasted = Secret::new(format!("\u{feff} {text}\r\n"));
    if let Err(error) = provider.verifier([pasted.clone()]) {
        assert!(!error.to_string().contains("tulip"), "the seeds' secrets have this word");
    }
    assert!(passes(provider, Secret::new(&text), pasted) != Some(false));

    if !bytes.is_empty() {
        let spellings = [format!("whsec_{}", BASE64_STANDARD.encode(bytes)), hex::encode(bytes)];
        for (provider, text) in PROVIDERS.iter().zip(spellings) {
            assert_eq!(passes(provider, Secret::from_key(bytes), Secret::new(text)), Some(true));
        }
    }
}

/// `None` if the first secret cannot sign.
fn passes(provider: &Provider, signing: Secret, checking: Secret) -> Option<bool> {
    let sent = Sent::signed(provider, signing, b"{}")?;
    Some(provider.verifier([checking]).unwrap().verify(&sent.request(), now()).is_ok())
}
