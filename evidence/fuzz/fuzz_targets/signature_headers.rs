//! No damage to a signed request changes what its signature vouches for, and `inspect` finds the
//! same faults as a check.
//!
//! Four bytes choose the provider, the part (a header, the body or the URL), and the start and
//! length of a cut in it. The rest goes into the cut.

#![no_main]

mod sent;

use std::sync::LazyLock;

use base64::prelude::*;
use sent::{Sent, now};
use serde_json::Value;
use webhook_core::{Provider, Secret, Verifier, VerifyError};
use webhook_verify::providers;

const ADYEN: &str = r#"{"notificationItems":[{"NotificationRequestItem":{"pspReference":"P"}}]}"#;
/// PKCS #8 for P-256, up to the 32 bytes of the key.
const PKCS8: &str = "3041020100301306072a8648ce3d020106082a8648ce3d030107042730250201010420";
const RSA_KEYS: [&str; 2] = [
    include_str!("../../../webhook-verify/tests/keys/throwaway-rsa-1.txt"),
    include_str!("../../../webhook-verify/tests/keys/throwaway-rsa-2.txt"),
];

struct Case {
    verifier: Verifier,
    stranger: Verifier,
    authentic: Sent,
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let case = |provider: Provider| {
        let body = match provider.name() {
            "adyen" => ADYEN,
            "twilio" => "Body=hi&From=1",
            _ => r#"{"id":"e1"}"#,
        };
        Case {
            verifier: provider.verifier([secret(&provider, 1)]).unwrap(),
            stranger: provider.verifier([secret(&provider, 2)]).unwrap(),
            authentic: Sent::signed(&provider, secret(&provider, 1), body.as_bytes()).unwrap(),
        }
    };
    providers::all()
        .into_iter()
        .filter(|it| it.trust() == webhook_core::Trust::Secret)
        .map(case)
        .collect()
});

fn secret(provider: &Provider, seed: u8) -> Secret {
    let key = [seed; 32];
    Secret::new(match provider.name() {
        // Svix stands for `v1a`, and Standard Webhooks for `v1`.
        "discord" | "discord_interactions" | "svix" => {
            format!("whsk_{}", BASE64_STANDARD.encode(key))
        }
        "basic" | "braintree" | "chargebee" => format!("ann:{}", hex::encode(key)),
        "wise" => RSA_KEYS[usize::from(seed % 2)].into(),
        "sendgrid" => BASE64_STANDARD.encode([hex::decode(PKCS8).unwrap(), key.into()].concat()),
        _ => hex::encode(key),
    })
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let Some((choices, inserted)) = input.split_first_chunk::<4>() else { return };
    let [case, part, start, len] = choices.map(usize::from);
    let Case { verifier, stranger, authentic } = &CASES[case % CASES.len()];
    let sent = damaged(authentic.clone(), part, start, len, inserted);

    let provider = verifier.provider();
    let problems = provider.inspect(&sent.request()).problems;
    let verified = match verifier.verify(&sent.request(), now()) {
        Ok(verified) => verified,
        Err(error @ (VerifyError::MissingHeader(_) | VerifyError::MalformedHeader { .. })) => {
            return assert!(problems.contains(&error), "{provider:?}: {error} in {problems:?}");
        }
        Err(_) => return,
    };
    assert!(problems.is_empty(), "{provider:?}: {problems:?}");
    assert!(stranger.verify(&sent.request(), now()).is_err());

    let (covers, original) = (provider.coverage(), provider.inspect(&authentic.request()));
    assert_eq!(verified.signed_at(), covers.time().then(now));
    assert!(!covers.id() || verified.event_id() == original.event_id);
    match provider.name() {
        "adyen" => check_items(&sent.body),
        // Its form is signed as decoded and without separators, so it has many spellings.
        "twilio" => {}
        // Of their forms only the decoded payload is signed.
        "braintree" => assert_eq!(payload(&sent, "bt_payload"), payload(authentic, "bt_payload")),
        "gitea" if sent.body.starts_with(b"payload=") => {
            assert_eq!(payload(&sent, "payload").as_bytes(), authentic.body);
        }
        _ => assert!(!covers.body() || sent.body == authentic.body),
    }
}

fn payload(sent: &Sent, name: &str) -> String {
    // The last of two fields is the one that many handlers would read.
    let fields = form_urlencoded::parse(&sent.body).filter(|(found, _)| found == name);
    fields.last().unwrap().1.trim_end_matches('\n').into()
}

fn damaged(mut sent: Sent, part: usize, start: usize, len: usize, inserted: &[u8]) -> Sent {
    let mut url = sent.url.into_bytes();
    let mut parts = vec![&mut sent.body, &mut url];
    parts.extend(sent.headers.iter_mut().map(|(_, value)| value));
    let bytes = parts.swap_remove(part % parts.len());
    let cut = start.min(bytes.len())..(start + len).min(bytes.len());
    bytes.splice(cut, inserted.iter().copied());
    sent.url = String::from_utf8_lossy(&url).into_owned();
    sent
}

/// A handler's parser must see the fields that were signed.
fn check_items(body: &[u8]) {
    let Ok(tree) = serde_json::from_slice::<Value>(body) else { return };
    for element in tree["notificationItems"].as_array().unwrap() {
        let item = &element["NotificationRequestItem"];
        assert_eq!(item["pspReference"], "P");
        for unset in [&item["success"], &item["eventCode"], &item["amount"]["value"]] {
            assert!(unset.is_null() || unset == "");
        }
    }
}
