//! The providers whose keys are fetched or chained, as pure checks.

#[path = "../fetched-vectors/mod.rs"]
pub(crate) mod vectors;

use std::time::SystemTime;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use futures_util::FutureExt;
use serde_json::{Value, json};
use webhook_core::{FixedKey, Message, Reception, Request, RequestId, Secret, Source, VerifyError};
use webhook_verify::providers::fetched::{self, Environment};
use webhook_verify::{Mistake, diagnose, providers};

use self::vectors::{NAMES, PLAID_SECRET, Vector, key, provider, verifier};

#[test]
fn every_vector_gets_its_verdict() {
    for vector in Vector::all() {
        let (verifier, case) = (verifier(vector.provider), (vector.provider, &vector.name));
        let verdict = match verifier.verify(&vector.request(), vector.now) {
            Ok(verified) if verified.handshake().is_some() => "handshake",
            Ok(verified) => {
                let found = [verified.event_id(), verified.event_type()];
                let found = found.map(|text| text.map(|text| text.as_str().to_owned()));
                assert_eq!(found, [vector.event_id.clone(), vector.event_type.clone()], "{case:?}");
                "ok"
            }
            Err(error) => error.code(),
        };
        // With no resolver to turn an unfit document away, the check itself must refuse it.
        assert_eq!(verdict, vector.expect.replace("fetch_failed", "bad_signature"), "{case:?}");
    }
}

#[test]
fn nothing_passes_before_its_key_is_fetched() {
    for name in ["google_pubsub", "paypal", "plaid", "sns"] {
        let vector = Vector::named(name, "valid");
        let request = vector.request().with_fetched_key(None);
        let error = verifier(name).verify(&request, vector.now).unwrap_err();
        assert_eq!(error.to_string(), "the signing key is not trusted: it has not been fetched");
    }
}

#[test]
fn plaids_key_is_fetched_with_the_first_live_secret_which_debug_hides() {
    let vector = Vector::named("plaid", "valid");
    let secrets = [Secret::new("old").expires_at(vector.now), Secret::new(PLAID_SECRET)];
    let verifier = provider("plaid").verifier(secrets).unwrap();
    let fetch = verifier.key_fetch(&vector.request(), vector.now).unwrap().unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(fetch.json().unwrap().expose()).unwrap(),
        json!({
            "client_id": "the-client-id",
            "secret": PLAID_SECRET,
            "key_id": "6c5516e1-92dc-479e-a8ff-5a51992e0001",
        })
    );
    assert!(!format!("{fetch:?}").contains(PLAID_SECRET));
}

/// Only Apple could sign under its chain, so the check gets as far as the signature.
#[test]
fn apples_real_chain_leads_to_the_built_in_root() {
    let (pem, vector) =
        (key("apple-real-chain.pem").replace('\n', ""), Vector::named("apple", "valid"));
    let [_, _, leaf, _, _, _, intermediate, ..] = Vec::from_iter(pem.split("-----"))[..] else {
        panic!("the file has two certificates");
    };
    let header = json!({ "alg": "ES256", "x5c": [leaf, intermediate, ""] });
    let parts = [header, json!({ "signedDate": 1_790_000_000_000_u64 }), json!(0)];
    let token = parts.map(|part| BASE64.encode(part.to_string())).join(".");
    let body = json!({ "signedPayload": token }).to_string();
    let request = vector.request().with_body(body.as_bytes());

    let real = fetched::apple(Environment::Sandbox, "com.example.app", None).unwrap();
    let real = real.verifier([]).unwrap();
    assert_eq!(real.verify(&request, vector.now).unwrap_err(), VerifyError::BadSignature);
    let no_root = VerifyError::UntrustedKey("its chain does not lead to the trusted root".into());
    assert_eq!(verifier("apple").verify(&request, vector.now).unwrap_err(), no_root);
    assert_eq!(real.verify(&vector.request(), vector.now).unwrap_err(), no_root);
}

#[test]
fn what_is_signed_with_a_key_of_ones_own_verifies() {
    let cases = [
        ("apple", "apple-private.pem", "apple-root.pem"),
        ("google_pubsub", "rsa-private.pem", "paypal.pem"),
        ("paypal", "rsa-private.pem", "paypal.pem"),
        ("plaid", "ec-private.pem", "plaid.pem"),
        ("sns", "rsa-private.pem", "sns.pem"),
    ];
    let (now, body) = (Vector::named("sns", "valid").now, br#"{"id":"one"}"#);
    for (name, private, public) in cases {
        let signer =
            provider(name).signer([Secret::new(key(private).replace('\n', "\\n"))]).unwrap();
        let (signed, public) = (signer.sign(&Message::new("one", now, body)).unwrap(), key(public));
        let request = Request::new(&signed.headers, signed.body.as_deref().unwrap_or(body));
        let request = request.with_fetched_key(Some(public.as_bytes()));
        assert_eq!(verifier(name).verify(&request, now).map(drop), Ok(()), "{name}");
        let error = provider(name).signer([Secret::new(&public)]).map(drop).unwrap_err();
        assert!(error.to_string().contains("private key of your own"), "{error}");
    }
}

#[test]
fn a_source_cannot_be_made_without_what_ties_it_to_its_receiver() {
    use Environment::{Production, Sandbox};
    let refused = [
        (fetched::paypal(Production, " "), "Webhook ID"),
        (fetched::paypal(Production, "WEBHOOK_ID"), "simulator"),
        (fetched::paypal(Production, "WH-58D329510W468432D-8HN650336L201105X"), "id of an event"),
        (fetched::sns([""; 0]), "whole ARN"),
        (fetched::sns(["orders"]), "whole ARN"),
        (fetched::sns(["arn:aws:sns:eu-west-1:123456789012:*"]), "whole ARN"),
        (fetched::sns(["arn:aws:sns:eu-west-1:123456789012:orders:2bcfbf39"]), "subscription"),
        (fetched::google_pubsub("", "a@example.com"), "audience"),
        (fetched::google_pubsub("https://example.com", ""), "service_account"),
        (fetched::apple(Sandbox, "", None), "bundle_id"),
        (fetched::apple(Production, "com.example.app", None), "app_apple_id"),
        (fetched::apple_with_root(Sandbox, "com.example.app", None, b"root"), "PEM"),
        (fetched::plaid(Sandbox, ""), "client_id"),
    ];
    for (result, words) in refused {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(fetched::paypal(Sandbox, "WEBHOOK_ID").is_ok());
    assert!(provider("plaid").verifier([]).is_err());
    let error = provider("paypal").verifier([Secret::new("unused")]).unwrap_err();
    assert_eq!(error.to_string(), "paypal takes no secret");

    for name in NAMES {
        let secret = (name == "plaid").then(|| Secret::new(PLAID_SECRET));
        let error = providers::by_name(name).unwrap().verifier(secret).unwrap_err().to_string();
        assert!(error.ends_with(&format!("providers::fetched::{name}")), "{error}");
    }
}

#[test]
fn a_topic_in_china_has_its_certificates_there() {
    let topic = "arn:aws-cn:sns:cn-north-1:123456789012:orders";
    let provider = fetched::sns([format!(" {topic}\n")]).unwrap();
    let signer = provider.signer([Secret::new(key("rsa-private.pem"))]).unwrap();
    let signed = signer.sign(&Message::new("one", SystemTime::UNIX_EPOCH, b"text")).unwrap();
    let request = Request::new(&signed.headers, signed.body.as_deref().unwrap());
    let fetch = provider.verifier([]).unwrap().key_fetch(&request, SystemTime::UNIX_EPOCH);
    assert!(fetch.unwrap().unwrap().url().starts_with("https://sns.cn-north-1.amazonaws.com.cn/"));
}

#[test]
fn each_is_recognised_and_inspected_with_no_key() {
    for name in NAMES {
        let vector = Vector::named(name, "valid");
        let request = vector.request().with_fetched_key(None);
        let provider = providers::identify(&request).unwrap();
        let found = provider.inspect(&request);
        assert_eq!((provider.name(), &found.problems[..]), (name, &[][..]));
        assert_eq!(found.event_id.as_ref().map(|id| id.as_str()), vector.event_id.as_deref());
    }
}

#[test]
fn the_diagnosis_finds_a_changed_body_and_a_wrong_clock() {
    let cases = [
        ("paypal", "changed_body", Mistake::Newline),
        ("plaid", "reserialised", Mistake::Reserialised),
        ("plaid", "too_old", Mistake::ClockSkew),
        ("google_pubsub", "expired", Mistake::ClockSkew),
    ];
    for (name, case, mistake) in cases {
        let vector = Vector::named(name, case);
        let secrets = Vec::from_iter((name == "plaid").then(|| Secret::new(PLAID_SECRET)));
        let error = verifier(name).verify(&vector.request(), vector.now).unwrap_err();
        let hint = diagnose(&provider(name), &secrets, &vector.request(), vector.now, &error);
        assert_eq!(hint.map(|hint| hint.mistake()), Some(mistake), "{name} {case}");
    }
}

#[test]
fn bare_payloads_of_pubsub_are_separate_events_though_their_bytes_are_equal() {
    let vector = Vector::named("google_pubsub", "valid");
    let source = Source::new("x", verifier("google_pubsub")).unwrap();
    let source = source.key_resolver(FixedKey::new(key("google.json")));
    let is_one_event = |request: Request<'_>| {
        let [first, second] = ["r1", "r2"].map(|id| {
            let id = RequestId::new(id).unwrap();
            match source.receive(&request, &id, vector.now).now_or_never().unwrap().unwrap() {
                Reception::Events(events) => events[0].envelope.key,
                Reception::Handshake(answer) => panic!("a handshake: {answer:?}"),
            }
        });
        first == second
    };
    assert!(is_one_event(vector.request()));
    assert!(!is_one_event(vector.request().with_body(b"refresh")));
}
