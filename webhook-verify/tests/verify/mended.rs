//! Authentic requests that arrive in an unusual shape.

use std::time::Duration;

use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use webhook_core::{Envelope, Reception, Request, Secret, VerifyError};
use webhook_verify::{Mistake, diagnose};

use crate::support::{Sent, URL, Vector, now, provider, receive, secret, source, text};

const MULTIPART: &str = "multipart/form-data; boundary=\"xYz\"";

fn envelope(name: &str, sent: &Sent) -> Envelope {
    let [event] = &sent.events(&source(name))[..] else { panic!("{name}: not one event") };
    event.envelope.clone()
}

/// Whether a request that was signed with one query passes when it arrives with another.
fn passes(name: &str, registered: &str, signed: &str, arrived: &str) -> bool {
    let sent = Sent::signed_by(&provider(name), secret(name, 1), &format!("{URL}{signed}"), b"a=1");
    let source = source(name).public_url(&format!("{URL}{registered}")).unwrap();
    let target = format!("/in/x{arrived}");
    matches!(
        receive(&source, &Request::new(&sent.headers, &sent.body).with_target(&target)),
        Ok(Reception::Events(_))
    )
}

#[test]
fn twilio_may_respell_or_reorder_a_query_and_not_change_it() {
    for (registered, signed, arrived) in [
        ("", "?Caller=sip:100@pbx.example.test", "?Caller=sip%3A100%40pbx.example.test"),
        ("", "?To=%2B1&Caller=sip:1@a", "?To=%2B1&Caller=sip%3A1%40a"),
        ("", "?Caller=sip%3A1%40a", "?Caller=sip:1@a"),
        ("", "?a=b%20c", "?a=b+c"),
        ("", "?a=b+c", "?a=b%20c"),
        ("", "?a=1&b=2", "?b=2&a=1"),
        ("?z=%7e&y=a:b", "?z=%7e&y=a:b", "?y=a%3Ab&z=~"),
        ("?z=1&y=2", "?z=1&y=2&CallSid=3", "?y=2&CallSid=3&z=1"),
    ] {
        assert!(passes("twilio", registered, signed, arrived), "{signed} as {arrived}");
    }
    for (registered, signed, arrived) in [
        ("", "?a=1&b=2", "?a=1%26b%3D2"),
        ("", "?a=+1", "?a=%2B1"),
        ("", "?a=1&a=2", "?a=2&a=1"),
        ("?a=1", "?a=1", "?a=2"),
        ("?a=1", "?a=1", "?a=1&a=2"),
        ("?a=1", "?a=1", "?a=1&b=2"),
        ("?a=1&b=2", "?a=1&b=2", "?a=1"),
    ] {
        assert!(!passes("twilio", registered, signed, arrived), "{signed} as {arrived}");
    }
}

#[test]
fn any_signed_url_may_arrive_with_its_registered_query_respelt() {
    for name in ["square", "trello", "hubspot"] {
        assert!(passes(name, "?b=x+y&a=1", "?b=x+y&a=1", "?a=1&b=x%20y"));
        assert!(!passes(name, "?b=x&a=1", "?b=x&a=1", "?a=2&b=x"), "{name}");
    }
}

#[test]
fn a_signature_survives_a_proxy_that_splits_or_pads_it_at_its_commas() {
    let mut checked = 0;
    for vector in Vector::all().iter().filter(|vector| vector.expect == "ok") {
        let (sent, provider) = (vector.sent(), provider(&vector.provider));
        if sent.headers.iter().all(|(_, value)| !value.contains(',')) {
            continue;
        }
        let padded =
            sent.headers.iter().map(|(name, value)| (name.clone(), value.replace(',', " , ")));
        let lines = sent
            .headers
            .iter()
            .flat_map(|(name, value)| value.split(',').map(|line| (name.clone(), line.to_owned())));
        for headers in [padded.collect(), lines.collect()] {
            let changed = Sent { headers, ..sent.clone() };
            assert_eq!(changed.result_with(&provider, &vector.secrets()), "ok", "{changed:?}");
            checked += 1;
        }
    }
    assert!(checked > 100);

    let mollie = Vector::named("mollie", "two_signature_headers");
    let joined = format!("{}, {}", mollie.sent().headers[1].1, &mollie.sent().headers[2].1[7..]);
    let sent = mollie.sent().with("X-Mollie-Signature", &joined);
    assert_eq!(sent.result_with(&provider("mollie"), &mollie.secrets()), "ok");
}

#[test]
fn only_a_real_compression_is_refused() {
    let is_received = |coding| {
        let sent = Sent::signed("stripe", "{}").with("Content-Encoding", coding);
        receive(&source("stripe"), &sent.request()).is_ok()
    };
    assert_eq!(["UTF-8", "identity", "none", "8bit"].map(is_received), [true; 4]);
    assert_eq!(["GZIP", "x-gzip", "utf-8, br", "zstd", "deflate"].map(is_received), [false; 5]);
}

fn multipart(fields: &[(&str, &str)]) -> String {
    let part = |(name, value): &(&str, &str)| {
        format!("--xYz\r\nContent-Disposition: form-data; name={name}\r\n\r\n{value}\r\n")
    };
    String::from_iter(fields.iter().map(part)) + "--xYz--\r\n"
}

#[test]
fn mailgun_may_post_mail_with_an_attachment() {
    let mac =
        Hmac::<sha2::Sha256>::new_from_slice(secret("mailgun", 1).expose().as_bytes()).unwrap();
    let signature = hex::encode(mac.chain_update("1790000000abc").finalize().into_bytes());
    let file = "Content-Disposition: form-data; name=\"token\"\r\n\r\nxyz".repeat(120_000);
    let body = multipart(&[
        ("\"token\"; filename=\"a.txt\"", &file),
        ("\"timestamp\"", "1790000000"),
        ("token", "abc"),
        ("\"signature\"", &signature),
    ]);
    let sent =
        Sent { body: body.into(), ..Sent::signed("mailgun", "{}") }.with("Content-Type", MULTIPART);
    assert!(sent.body.len() > 5 << 20);
    assert_eq!(envelope("mailgun", &sent).event_time, Some(now()));
    assert_eq!(sent.replacing("\r\nabc\r\n", "\r\nabd\r\n").result("mailgun"), "bad_signature");
}

#[test]
fn the_inbound_parse_of_sendgrid_is_one_event_and_a_label_unsplits_no_batch() {
    let sent = Sent::signed("sendgrid", multipart(&[("to", "a@example.test")]));
    assert_eq!(envelope("sendgrid", &sent.with("Content-Type", MULTIPART)).defect(), None);
    assert!(provider("sendgrid").max_body() > 30 << 20);
    let batch = Sent::signed("sendgrid", "[{},[]]").with("Content-Type", MULTIPART);
    assert_eq!(batch.events(&source("sendgrid")).len(), 2);
}

#[test]
fn a_workflow_of_hubspot_may_send_a_get_and_svix_a_put() {
    let mac =
        Hmac::<sha2::Sha256>::new_from_slice(secret("hubspot", 1).expose().as_bytes()).unwrap();
    let mac = mac.chain_update(format!("GET{URL}?id=71790000000000")).finalize().into_bytes();
    let sent =
        Sent::signed("hubspot", "").with("X-HubSpot-Signature-v3", &BASE64_STANDARD.encode(mac));
    let get = Sent { method: "GET".into(), url: format!("{URL}?id=7"), ..sent };
    assert_eq!(text(&envelope("hubspot", &get).query), Some("id=7"));
    assert!(!provider("hubspot").needs_inbox() && provider("xero").needs_inbox());

    for name in ["svix", "clerk", "resend"] {
        let put = Sent { method: "PUT".into(), ..Sent::signed(name, "{}") };
        assert_eq!(text(&envelope(name, &put).event_id), Some("id_1"));
    }
}

#[test]
fn the_system_hooks_of_gitlab_have_their_own_types() {
    for name in ["gitlab", "gitlab_signed"] {
        let kind = |header, body| {
            let event = envelope(name, &Sent::signed(name, body).with("X-Gitlab-Event", header));
            event.event_type.unwrap().to_string()
        };
        assert_eq!(kind("System Hook", r#"{"event_name":"user_create"}"#), "user_create");
        assert_eq!(kind("System Hook", r#"{"object_kind":"merge_request"}"#), "merge_request");
        assert_eq!(kind("Push Hook", r#"{"event_name":"push"}"#), "Push Hook");
    }
}

#[test]
fn the_time_is_found_wherever_a_body_has_one() {
    for (name, body) in [
        ("discord", r#"{"type":1,"event":{"timestamp":"2026-09-21T14:12:20.000000"}}"#),
        ("adyen_platform", r#"{"timestamp":"2026-09-21T16:12:20+02:00"}"#),
        ("gitlab", r#"{"object_attributes":{"updated_at":"2026-09-21 14:12:20 UTC"}}"#),
        ("twilio", "Timestamp=Mon%2C+21+Sep+2026+14%3A12%3A20+%2B0000"),
        ("lemonsqueezy", r#"{"data":{"attributes":{"updated_at":"2026-09-21T14:12:20Z"}}}"#),
        ("openai", r#"{"created_at":1789999940}"#),
        ("anthropic", r#"{"created_at":"2026-09-21T14:12:20Z"}"#),
        ("resend", r#"{"created_at":"2026-09-21 14:12:20.000+00"}"#),
        ("clerk", r#"{"timestamp":1789999940000}"#),
        ("replicate", r#"{"created_at":1,"completed_at":"2026-09-21T14:12:20Z"}"#),
    ] {
        let time = envelope(name, &Sent::signed(name, body)).event_time;
        assert_eq!(time, Some(now() - Duration::from_secs(60)), "{name}");
    }
}

#[test]
fn a_secret_that_is_used_as_text_is_diagnosed_with_a_way_that_works() {
    let (standard, typed) = (provider("standard"), "my secret!");
    let sent = Sent::signed_by(&standard, Secret::from_key(typed.as_bytes()), URL, b"{}");
    let refusal = standard.verifier([Secret::new(typed)]).unwrap_err().to_string();
    assert!(refusal.contains("base64 of that whole text"), "{refusal}");
    let error = VerifyError::BadSignature;
    let hint = diagnose(&standard, &[Secret::new(typed)], &sent.request(), now(), &error).unwrap();
    assert!(hint.mistake() == Mistake::SecretDecoding && hint.to_string().contains("base64"));
    assert_eq!(sent.result_with(&standard, &[Secret::new(BASE64_STANDARD.encode(typed))]), "ok");
}
