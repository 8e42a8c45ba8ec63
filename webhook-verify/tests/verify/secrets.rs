use std::time::Duration;

use base64::prelude::*;
use webhook_core::{Message, Secret};
use webhook_verify::providers;

use crate::support::{Sent, URL, Vector, now, provider, secret};

#[test]
fn a_secret_works_as_it_is_pasted() {
    let github = provider("github");
    let sent = Sent::signed_by(&github, Secret::new("tulip-42"), URL, b"{}");
    for pasted in ["tulip-42\n", "tulip-42\r\n", " tulip-42 ", "\u{feff}tulip-42"] {
        assert_eq!(sent.result_with(&github, &[Secret::new(pasted)]), "ok");
    }
    let unpadded = Secret::new(secret("standard", 1).expose().trim_end_matches('='));
    assert_eq!(
        Sent::signed("standard", "{}").result_with(&provider("standard"), &[unpadded]),
        "ok"
    );

    let vector = Vector::named("sendgrid", "valid");
    let (first, second) = vector.secrets[0].split_at(64);
    let pem =
        format!("-----BEGIN PUBLIC KEY-----\r\n{first}\r\n{second}\r\n-----END PUBLIC KEY-----");
    for line_break in ["\r\n", "\\n", " ", ""] {
        let pasted = Secret::new(pem.replace("\r\n", line_break));
        assert_eq!(vector.sent().result_with(&provider("sendgrid"), &[pasted]), "ok");
    }
}

#[test]
fn an_unusable_secret_is_refused_with_the_cause_and_without_the_secret() {
    let weak_key = format!("01{}", "00".repeat(31));
    let cases = [
        ("standard", "v1,whsec_dHVsaXA=", "starts with \"v1,\""),
        ("stripe", "v1,whsec_dHVsaXA=", "starts with \"v1,\""),
        ("standard", "whsec_tulip-42", "not base64"),
        ("standard", "\"whsec_dHVsaXA=\"", "without quotes"),
        ("standard", "whsec_", "nothing after"),
        ("standard", "whpk_dHVsaXA=", "32 bytes"),
        ("standard", "whsk_dHVsaXA=", "32 bytes"),
        ("github", " \n", "blank"),
        ("adyen", "tulip-42", "hex"),
        ("discord", "tulip-42", "64 hex digits"),
        ("discord", &weak_key, "not an Ed25519 public key"),
        ("sendgrid", "dHVsaXA=", "P-256"),
        ("wise", "dHVsaXA=", "RSA public key"),
        ("basic", "tulip-42", "user:password"),
        ("braintree", "tulip-42", "a colon"),
        ("braintree", "a&b:tulip-42", "no `&` or `|`"),
        ("braintree", "a|b:tulip-42", "no `&` or `|`"),
    ];
    for (name, unusable, cause) in cases {
        let error = provider(name).verifier([secret(name, 1), Secret::new(unusable)]).unwrap_err();
        let error = error.to_string();
        assert!(error.starts_with("secret 2 ") && error.contains(cause), "{name}: {error}");
        assert!(!error.contains("tulip") && !error.contains("dHVsaXA"), "{error}");
    }
    assert!(providers::stripe([]).unwrap_err().to_string().contains("at least one"));
}

#[test]
fn a_prefix_alone_is_no_secret_for_any_provider() {
    for provider in crate::support::keyed_providers() {
        let bare = ["whsec_", " whsec_\n", "WHSEC_", "whpk_", "pdl_ntfset_", "lin_wh_"];
        for prefix in bare.into_iter().chain(["whsec_...", "whsec_…", "\"whsec_\"", "whsec_***"])
        {
            let error = provider.verifier([Secret::untrimmed(prefix)]).unwrap_err().to_string();
            assert!(error.contains("nothing after its prefix"), "{provider:?}: {error}");
            assert!(provider.signer([Secret::new(prefix)]).is_err());
        }
    }
}

#[test]
fn a_public_key_cannot_sign() {
    for (name, case) in [("discord", "valid"), ("sendgrid", "valid"), ("standard", "v1a_valid")] {
        let error = provider(name).signer(Vector::named(name, case).secrets()).err().unwrap();
        assert!(error.to_string().contains("cannot sign"), "{error}");
    }
}

#[test]
fn a_key_pair_signs_for_its_public_key() {
    let key = ed25519_dalek::SigningKey::from_bytes(&[3; 32]);
    let pair = Secret::new(format!("whsk_{}", BASE64_STANDARD.encode(key.to_keypair_bytes())));
    let public = Secret::new(format!("whpk_{}", BASE64_STANDARD.encode(key.verifying_key())));
    let sent = Sent::signed_by(&provider("svix"), pair, URL, b"{}");
    assert!(sent.header("svix-signature").starts_with("v1a,"));
    assert_eq!(sent.result_with(&provider("svix"), &[secret("svix", 1), public]), "ok");
    assert_eq!(sent.result("svix"), "bad_signature");
}

#[test]
fn a_secret_stops_verifying_when_it_expires() {
    for vector in Vector::all().iter().filter(|vector| vector.name == "valid") {
        let until = |end| {
            let secret = vector.secrets().remove(0).expires_at(end);
            vector.sent().result_with(&provider(&vector.provider), &[secret])
        };
        let results = [until(now() + Duration::from_secs(1)), until(now())];
        assert_eq!(results, ["ok", "bad_signature"], "{}", vector.provider);
    }
}

#[test]
fn each_live_secret_signs_during_a_rotation() {
    let end = now() + Duration::from_secs(60);
    let secrets = [secret("standard", 1), secret("standard", 2).expires_at(end)];
    let signatures = |secrets: &[Secret], time| {
        let signer = provider("standard").signer(secrets.to_vec()).unwrap();
        let signed = signer.sign(&Message::new("id_1", time, b"{}"));
        signed.map(|signed| signed.headers[2].1.split(' ').count())
    };
    assert_eq!([signatures(&secrets, now()), signatures(&secrets, end)], [Ok(2), Ok(1)]);
    assert!(signatures(&secrets[1..], end).unwrap_err().to_string().contains("expired"));
}

#[test]
fn the_result_names_the_secret_that_matched() {
    let expired = secret("stripe", 3).expires_at(now());
    let stripe = providers::stripe([expired, secret("stripe", 2), secret("stripe", 1)]).unwrap();
    let sent = Sent::signed("stripe", "{}");
    assert_eq!(stripe.verify(&sent.request(), now()).unwrap().secret_index(), 2);
}

#[test]
fn an_id_that_would_break_a_header_or_the_signed_text_is_not_signed() {
    let signer = provider("standard").signer([secret("standard", 1)]).unwrap();
    for id in ["", "a.b", "a\r\nb: c", " a"] {
        assert!(signer.sign(&Message::new(id, now(), b"{}")).is_err(), "{id:?}");
    }
}
