use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::*;
use webhook_core::{Message, Secret};
use webhook_verify::{Hint, Mistake, diagnose};

use crate::support::{Sent, URL, Vector, now, provider, secret};

/// Diagnoses a day later, as people do, unless the time is the point.
fn hint_at(name: &str, secrets: &[Secret], sent: &Sent, later: u64) -> Option<Hint> {
    let (provider, now) = (provider(name), now() + Duration::from_secs(later));
    let verifier = provider.verifier(secrets.to_vec()).unwrap();
    let error = verifier.verify(&sent.request(), now).unwrap_err();
    diagnose(&provider, secrets, &sent.request(), now, &error)
}

#[track_caller]
fn assert_hint(hint: Option<Hint>, mistake: Mistake, words: &str) {
    let hint = hint.unwrap_or_else(|| panic!("no hint with {words:?}"));
    assert_eq!(hint.mistake(), mistake, "{hint}");
    assert!(hint.to_string().contains(words), "{hint}");
}

#[test]
fn a_changed_body_is_named() {
    let compact = r#"{"z":1.50,"a":["é/🦀",{}],"b":{"c":"x, y: \"z\""}}"#;
    let pretty = "{\n  \"z\": 1.50,\n  \"a\": [\n    \"é/🦀\",\n    {}\n  ],\n  \"b\": {\n    \"c\": \"x, y: \\\"z\\\"\"\n  }\n}";
    let python = r#"{"z": 1.50, "a": ["\u00e9/\ud83e\udd80", {}], "b": {"c": "x, y: \"z\""}}"#;
    let php = r#"{"z":1.50,"a":["\u00e9\/\ud83e\udd80",{}],"b":{"c":"x, y: \"z\""}}"#;
    let cases = [
        ("{}", "{}\n", Mistake::Newline, "added"),
        ("{}", "{}\r\n", Mistake::Newline, "added"),
        ("{}", "{}\n\n", Mistake::Newline, "added"),
        ("{}\r\n", "{}", Mistake::Newline, "removed"),
        ("{\n}", "{\r\n}\r\n", Mistake::LineEndings, "LF to CRLF"),
        ("a\r\nb\r\n", "a\nb\n", Mistake::LineEndings, "CRLF to LF"),
        ("a\r\nb", "a\nb\n", Mistake::LineEndings, "CRLF to LF"),
        ("{}", "\u{feff}{}", Mistake::ByteOrderMark, "added"),
        ("\u{feff}{}", "{}", Mistake::ByteOrderMark, "removed"),
        (r#"["é\/"]"#, r#"["é/"]"#, Mistake::Reserialised, "JSON"),
        (compact, pretty, Mistake::Reserialised, "JSON"),
        (pretty, compact, Mistake::Reserialised, "JSON"),
        (compact, python, Mistake::Reserialised, "JSON"),
        (python, pretty, Mistake::Reserialised, "JSON"),
        (php, compact, Mistake::Reserialised, "JSON"),
    ];
    for (signed, arrived, mistake, words) in cases {
        let sent = Sent { body: arrived.into(), ..Sent::signed("stripe", signed) };
        assert_hint(hint_at("stripe", &[secret("stripe", 1)], &sent, 86_400), mistake, words);
    }
}

#[test]
fn a_mishandled_secret_is_named_and_not_shown() {
    let key = [7; 24];
    let whsec = format!("whsec_{}", BASE64_STANDARD.encode(key));
    let cases = [
        (
            "github",
            Secret::untrimmed("tulip\n"),
            Secret::new("tulip"),
            Mistake::SecretText,
            "sender's copy",
        ),
        (
            "github",
            Secret::new("tulip"),
            Secret::untrimmed("tulip "),
            Mistake::SecretText,
            "white space",
        ),
        ("github", Secret::new("tulip"), Secret::new("\"tulip\""), Mistake::SecretText, "quotes"),
        (
            "github",
            Secret::new("tulip"),
            Secret::new("tulip").expires_at(now()),
            Mistake::SecretExpired,
            "expired",
        ),
        ("github", Secret::new("tulip"), Secret::new("“tulip”"), Mistake::SecretText, "quotes"),
        (
            "github",
            Secret::from_key(&key),
            Secret::from_key(&key).expires_at(now()),
            Mistake::SecretExpired,
            "expired",
        ),
        ("stripe", Secret::from_key(&key), Secret::new(&whsec), Mistake::SecretDecoding, "base64"),
        (
            "stripe",
            Secret::new("whsec_tulip"),
            Secret::new("tulip"),
            Mistake::SecretDecoding,
            "prefix",
        ),
        (
            "shopify",
            Secret::new("tulip"),
            Secret::new("shpss_tulip"),
            Mistake::SecretDecoding,
            "prefix",
        ),
        (
            "slack",
            Secret::from_key(&key),
            Secret::new(hex::encode(key)),
            Mistake::SecretDecoding,
            "hex",
        ),
        (
            "standard",
            Secret::from_key(whsec.as_bytes()),
            Secret::new(&whsec),
            Mistake::SecretDecoding,
            "plain text",
        ),
    ];
    for (name, theirs, ours, mistake, words) in cases {
        let sent = Sent::signed_by(&provider(name), theirs, URL, b"{}");
        let hint = hint_at(name, std::slice::from_ref(&ours), &sent, 86_400);
        assert!(!format!("{hint:?}").contains(ours.expose().trim()));
        assert_hint(hint, mistake, words);
    }
}

#[test]
fn the_headers_of_another_provider_are_named() {
    for (actual, chosen) in
        [("github", "stripe"), ("svix", "standard"), ("slack", "zoom"), ("mailgun", "adyen")]
    {
        let vector = Vector::named(actual, "valid");
        assert_hint(
            hint_at(chosen, &[secret(chosen, 1)], &vector.sent(), 0),
            Mistake::OtherProvider,
            actual,
        );
    }
    let sent = Sent::signed("mux", "{}");
    assert_hint(
        hint_at("stripe", &[secret("mux", 1)], &sent, 0),
        Mistake::OtherProvider,
        "good for the provider mux",
    );
}

#[test]
fn a_wrong_time_is_named_with_its_size() {
    let sent = Sent::signed("stripe", "{}");
    assert_hint(
        hint_at("stripe", &[secret("stripe", 1)], &sent, 3_600),
        Mistake::ClockSkew,
        "3600 s (about 60 min) old",
    );
    let early = Vector::named("stripe", "too_new");
    assert_hint(
        hint_at("stripe", &early.secrets(), &early.sent(), 0),
        Mistake::ClockSkew,
        "in the future",
    );
    let seconds = Vector::named("workos", "timestamp_in_seconds");
    assert_hint(
        hint_at("workos", &seconds.secrets(), &seconds.sent(), 0),
        Mistake::TimeUnit,
        "is in seconds",
    );
    let workos = Sent::signed("workos", "{}");
    let milliseconds = workos.clone().with("Stripe-Signature", &workos.header("WorkOS-Signature"));
    assert_hint(
        hint_at("stripe", &[secret("workos", 1)], &milliseconds, 0),
        Mistake::TimeUnit,
        "is in milliseconds",
    );
}

#[test]
fn an_age_is_rounded_to_a_unit_that_people_read() {
    let sent = Sent::signed("paddle", "{}");
    for (age, words) in [
        (119, "119 s old"),
        (150, "150 s (about 3 min)"),
        (9_000, "9000 s (about 3 h)"),
        (216_000, "216000 s (about 3 days)"),
    ] {
        assert_hint(
            hint_at("paddle", &[secret("paddle", 1)], &sent, age),
            Mistake::ClockSkew,
            words,
        );
    }
}

#[test]
fn a_time_that_is_far_from_a_thousandfold_is_not_blamed_on_its_unit() {
    let signer = provider("stripe").signer([secret("stripe", 1)]).unwrap();
    for (factor, mistake) in [(500, Mistake::ClockSkew), (501, Mistake::TimeUnit)] {
        let time = UNIX_EPOCH + now().duration_since(UNIX_EPOCH).unwrap() * factor;
        let headers = signer.sign(&Message::new("id_1", time, b"{}")).unwrap().headers;
        let sent = Sent { headers, ..Sent::signed("stripe", "{}") };
        assert_hint(hint_at("stripe", &[secret("stripe", 1)], &sent, 0), mistake, "");
    }
}

#[test]
fn a_url_that_a_proxy_changed_is_named() {
    let cases = [
        ("http://hooks.example.test/in/x", "scheme"),
        ("https://hooks.example.test:8443/in/x", "port"),
        ("https://www.hooks.example.test/in/x", "host"),
        ("http://10.0.0.7:3000/in/x", "scheme and host and port"),
        ("https://hooks.example.test/in/x/", "trailing slash"),
        ("https://hooks.example.test/in/x?a=1", "query"),
    ];
    for (url, words) in cases {
        let sent =
            Sent::signed("square", "{}").with("X-Forwarded-Host", "hooks.example.test, proxy");
        let sent = Sent { url: url.into(), ..sent };
        assert_hint(hint_at("square", &[secret("square", 1)], &sent, 0), Mistake::Url, words);
    }
}

#[test]
fn the_signed_host_is_found_in_a_forwarded_header() {
    let sent = Sent::signed("square", "{}").with("Forwarded", "for=a; host=\"hooks.example.test\"");
    let sent = Sent { url: "https://inner/in/x".into(), ..sent };
    assert_hint(hint_at("square", &[secret("square", 1)], &sent, 0), Mistake::Url, URL);
}

#[test]
fn a_forgery_or_a_wrong_secret_gets_no_hint() {
    let plain_failures =
        ["wrong_secret", "tampered_body", "missing_signature", "missing_signature_header"];
    let is_quick = |vector: &&Vector| !["discord", "sendgrid", "wise"].contains(&&*vector.provider);
    for vector in
        Vector::all().iter().filter(is_quick).filter(|v| plain_failures.contains(&&*v.name))
    {
        let hint = hint_at(&vector.provider, &vector.secrets(), &vector.sent(), 0);
        assert_eq!(hint, None, "{} {}", vector.provider, vector.name);
    }
}

#[test]
fn a_mistake_that_was_not_made_is_not_named() {
    let token = Sent::signed("gitlab", "{}").with("X-Gitlab-Token", "abcd");
    assert_eq!(hint_at("gitlab", &[Secret::new("ABCD")], &token, 0), None);

    let damaged = Vector::named("github", "valid").sent().with("Stripe-Signature", "t=");
    assert_eq!(hint_at("stripe", &[secret("stripe", 1)], &damaged, 0), None);

    let by_hex_text = Sent::signed("github", "{}");
    let hint = hint_at("github", &[Secret::from_key(&[1; 32])], &by_hex_text, 0);
    assert_hint(hint, Mistake::SecretDecoding, "plain text");
}

#[test]
fn a_public_key_that_is_used_as_a_shared_secret_proves_nothing() {
    let hex = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";
    let headers = [("x-gitlab-token", hex)];
    let (request, now) =
        (webhook_core::Request::new(&headers, b"{}"), std::time::SystemTime::now());
    let mut all = Vec::from_iter(webhook_verify::providers::all());
    all.retain(|provider| {
        ["discord", "github", "twilio", "mailgun", "linear"].contains(&provider.name())
    });
    assert!(all.len() >= 4);
    for provider in all {
        let error = webhook_core::VerifyError::MissingHeader("a signature".into());
        let hint = diagnose(&provider, &[Secret::new(hex)], &request, now, &error).unwrap();
        assert_eq!(hint.is_proven(), provider.name() != "discord", "{}", provider.name());
    }
}
