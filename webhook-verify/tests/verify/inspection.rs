use std::time::Duration;

use base64::prelude::*;
use webhook_core::Request;
use webhook_verify::providers::identify;

use crate::support::{Vector, now, provider, text};

fn likely(request: &Request<'_>) -> Option<String> {
    identify(request).map(|provider| provider.name().to_owned())
}

#[test]
fn each_provider_is_recognised_and_found_complete() {
    for vector in Vector::all().iter().filter(|vector| vector.name == "valid") {
        let sent = vector.sent();
        // Polar's requests are those of Standard Webhooks.
        let name = vector.provider.replace("polar", "standard");
        assert_eq!(likely(&sent.request()), Some(name.clone()));
        let found = provider(&vector.provider).inspect(&sent.request());
        assert_eq!(
            (text(&found.event_id), &found.problems[..]),
            (vector.event_id.as_deref(), &[][..])
        );
        assert_eq!(found.signed_at.is_some(), provider(&vector.provider).coverage().time());

        let has_headers = !provider(&vector.provider).secret_headers().is_empty();
        assert_eq!(
            likely(&sent.request().with_body(b"")),
            has_headers.then(|| name.replace("chargebee", "basic"))
        );
    }
}

#[test]
fn what_a_check_finds_missing_or_malformed_is_found_without_a_secret() {
    for vector in Vector::all().iter().filter(|vector| vector.expect.ends_with("_header")) {
        let problems = provider(&vector.provider).inspect(&vector.sent().request()).problems;
        let is_found = problems.iter().any(|problem| problem.code() == vector.expect);
        assert!(is_found || vector.name == "empty_body", "{} {}", vector.provider, vector.name);
    }
}

#[test]
fn every_problem_is_listed_with_the_time_and_the_retry_number() {
    let headers = [("x-slack-request-timestamp", "1789999990"), ("X-Slack-Retry-Num", "2")];
    let request = Request::new(&headers, b"");
    let found = identify(&request).unwrap().inspect(&request);
    assert_eq!(
        (found.signed_at, text(&found.retry_number)),
        (Some(now() - Duration::from_secs(10)), Some("2"))
    );
    assert_eq!(found.problems[0].to_string(), "X-Slack-Signature is missing");

    let headers = [("webhook-signature", "v1,short"), ("webhook-timestamp", "noon")];
    let problems = provider("standard").inspect(&Request::new(&headers, b"")).problems;
    let codes = Vec::from_iter(problems.iter().map(|problem| problem.code()));
    assert_eq!(codes, ["malformed_header", "missing_header", "malformed_header"]);
}

#[test]
fn a_header_that_many_senders_use_names_no_provider() {
    let headers = [("Idempotency-Key", "1"), ("X-Webhook-Id", "2"), ("X-Event-Name", "a")];
    assert_eq!(likely(&Request::new(&headers, b"{}")), None);
}

#[test]
fn a_signature_outweighs_a_few_stray_headers_and_a_well_formed_one_more() {
    let slack = ["X-Slack-Retry-Num", "X-Slack-Retry-Reason"];
    let github = [
        "X-GitHub-Event",
        "X-GitHub-Delivery",
        "X-GitHub-Hook-ID",
        "X-GitHub-Hook-Installation-Target-ID",
    ];
    let well_formed = BASE64_STANDARD.encode([0; 32]);
    for (signature, strays, expected) in [
        ("damaged", &slack[..], "shopify"),
        ("damaged", &github, "github"),
        (&well_formed, &github, "shopify"),
    ] {
        let mut headers = vec![("X-Shopify-Hmac-Sha256", signature)];
        headers.extend(strays.iter().map(|&name| (name, "1")));
        assert_eq!(likely(&Request::new(&headers, b"")).unwrap(), expected, "{headers:?}");
    }
}

#[test]
fn a_malformed_signature_says_what_it_should_be() {
    for (name, header, value, cause) in [
        ("github", "X-Hub-Signature-256", "sha256=abcd", "not hex"),
        ("github", "X-Hub-Signature-256", "sha1=abcd", "prefix of a supported version"),
        ("shopify", "X-Shopify-Hmac-Sha256", "abcd", "not base64"),
    ] {
        let problems = provider(name).inspect(&Request::new(&[(header, value)], b"")).problems;
        assert!(problems[0].to_string().contains(cause), "{problems:?}");
    }
}

#[test]
fn a_password_beside_a_signature_does_not_hide_the_sender() {
    let sent = Vector::named("stripe", "valid").sent().with("Authorization", "Basic YTpi");
    assert_eq!(likely(&sent.request()).unwrap(), "stripe");
    assert_eq!(likely(&sent.without("Stripe-Signature").request()).unwrap(), "basic");
}
