use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use webhook_core::{Coverage, Provider, Request};
use webhook_verify::diagnose;

use crate::support::{Sent, URL, Vector, now, provider, receive, secret, source};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// A body that the provider can sign, with `content` in a signed place.
fn body_for(name: &str, content: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(content);
    let item =
        json!({ "NotificationRequestItem": { "pspReference": "P", "merchantReference": text } });
    match name {
        "adyen" => json!({ "notificationItems": [item] }).to_string().into(),
        "linear" | "mailgun" => json!({ "note": text }).to_string().into(),
        _ => content.into(),
    }
}

fn changed(bytes: &[u8], at: Index) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let byte = at.get_mut(&mut bytes);
    *byte = if *byte == b'7' { b'8' } else { b'7' };
    bytes
}

/// Copies of the request, in each of which one signed part differs.
fn forgeries(provider: &Provider, sent: &Sent, at: Index) -> Vec<Sent> {
    let mut forged = Vec::new();
    match provider.name() {
        "adyen" => {
            forged.push(sent.clone().replacing("\"pspReference\":\"P", "\"pspReference\":\"Q"))
        }
        "mailgun" => forged.push(sent.clone().replacing("\"token\":\"", "\"token\":\"0")),
        "braintree" => forged.push(sent.clone().replacing("bt_payload=", "bt_payload=AAAA")),
        // Its form is signed as decoded, so a change of spelling alone is no change.
        "twilio" => forged.push(Sent { body: [&sent.body[..], b"&x=1"].concat(), ..sent.clone() }),
        _ if provider.coverage().body() => {
            forged.push(Sent { body: changed(&sent.body, at), ..sent.clone() });
        }
        _ => {}
    }
    if provider.signs_url() {
        forged.push(Sent { url: sent.url.replace("/in/x", "/in/y"), ..sent.clone() });
    }
    for (name, value) in &sent.headers {
        if value.contains("1790000000") {
            forged.push(sent.clone().with(name, &value.replace("1790000000", "1790000001")));
        }
        if value == "id_1" && provider.coverage().id() {
            forged.push(sent.clone().with(name, "id_2"));
        }
    }
    forged
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn what_is_signed_passes_and_any_change_to_it_fails(
        content in prop::collection::vec(any::<u8>(), 1..300),
        seed in 1_u8..100,
        at: Index,
    ) {
        // RSA is too slow in a debug build, and has a test of its own.
        for provider in crate::support::keyed_providers().into_iter().filter(|it| it.name() != "wise") {
            let name = provider.name();
            let (ours, other) = (secret(name, seed), secret(name, seed + 1));
            let sent = Sent::signed_by(&provider, ours.clone(), URL, &body_for(name, &content));
            let both = [other.clone(), ours];
            prop_assert_eq!(sent.result_with(&provider, &both), "ok", "{}", name);
            prop_assert_eq!(sent.result_with(&provider, &[other]), "bad_signature", "{}", name);
            let forgeries = forgeries(&provider, &sent, at);
            prop_assert!(!forgeries.is_empty() || provider.coverage() == Coverage::NOTHING);
            for forged in forgeries {
                prop_assert_eq!(forged.result_with(&provider, &both[1..]), "bad_signature", "{}", name);
            }
        }
    }

    #[test]
    fn an_authentic_request_is_received_whatever_its_content(
        content in prop_oneof![
            prop::collection::vec(any::<u8>(), 0..200),
            r#"[\[\]{}:,"\\ 0-9a-z]{0,40}"#.prop_map(String::into_bytes),
        ],
    ) {
        for name in crate::support::keyed_providers().iter().map(Provider::name).filter(|name| *name != "wise") {
            let sent = Sent::signed(name, body_for(name, &content));
            prop_assert!(!sent.events(&source(name)).is_empty(), "{}", name);
        }
    }
}

fn junk() -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![
        prop::collection::vec(any::<u8>(), 0..8),
        "(v1,|v1a,|v1=|t=|ts=|h1=|v0=|%|%3|:|[,; =&@\\[\\]{}\"]|-?[0-9]{1,22}|é|1e999)"
            .prop_map(String::into_bytes),
    ];
    prop::collection::vec(piece, 0..5).prop_map(|pieces| pieces.concat())
}

#[test]
fn no_damage_to_a_request_causes_a_panic_or_forges_a_body() {
    let vectors = Vec::from_iter(Vector::all().iter().filter(|v| v.expect == "ok"));
    proptest!(seeded(600), |(pick: Index, part: Index, at: Index, cut in 0..40_usize, junk in junk())| {
        let vector = pick.get(&vectors);
        let sent = vector.sent();
        let mut parts = vec![sent.body.clone(), sent.url.clone().into_bytes()];
        parts.extend(sent.headers.iter().map(|(_, value)| value.clone().into_bytes()));
        let damaged = part.get_mut(&mut parts);
        let start = at.index(damaged.len() + 1);
        damaged.splice(start..(start + cut).min(damaged.len()), junk);

        let headers = Vec::from_iter(sent.headers.iter().map(|(name, _)| name).zip(&parts[2..]));
        let url = String::from_utf8_lossy(&parts[1]);
        let request = Request::new(&headers, &parts[0]).with_public_url(&url);
        let provider = provider(&vector.provider);
        let is_forged = parts[0] != sent.body && provider.coverage().body() && !["braintree", "twilio"].contains(&provider.name());
        prop_assert!(!(receive(&vector.source(), &request).is_ok() && is_forged));
        provider.inspect(&request);
        let verifier = provider.verifier(vector.secrets()).unwrap();
        // Diagnosis makes many checks, and those with public keys are slow in a debug build.
        let is_quick = !["discord", "sendgrid", "wise"].contains(&provider.name()) && cut < 10;
        if let (Err(error), true) = (verifier.verify(&request, now() + Duration::from_secs(1)), is_quick) {
            diagnose(&provider, &vector.secrets(), &request, now(), &error);
        }
    });
}
