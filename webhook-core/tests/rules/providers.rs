//! Describing a provider of one's own.

use std::time::Duration;

use webhook_core::*;

use crate::support::{Password, at, provider, source_of};

#[test]
fn a_provider_has_the_documented_defaults() {
    let plain = provider().build().unwrap();
    assert_eq!((plain.name(), plain.methods(), plain.media_types()), ("p", &["POST"][..], &[][..]));
    assert_eq!((plain.max_body(), plain.window().tolerance().as_secs()), (5 << 20, 300));
    assert_eq!((plain.deadline().as_secs(), plain.retention().as_secs()), (15, 30 * 86_400));
    assert_eq!([plain.success(), plain.rejection()], [&Answer::empty(200); 2]);
    assert_eq!((plain.retry_horizon(), plain.retry_header()), (None, None));
    assert!(!plain.signs_url() && !plain.is_batched());
}

#[test]
fn a_source_takes_its_providers_limits_unless_it_has_its_own() {
    let [minute, hour] = [60, 3_600].map(Duration::from_secs);
    let window = ReplayWindow::new(minute);
    let usual =
        source_of(provider().max_body(9).retention(hour).window(window).retry_horizon(minute));
    assert_eq!((usual.get_max_body(), usual.get_retention()), (9, hour));
    assert_eq!(usual.provider().window().tolerance(), minute);
    assert_eq!(usual.provider().retry_horizon(), Some(minute));
    let own = usual.max_body(7).retention(minute);
    assert_eq!((own.get_max_body(), own.get_retention()), (7, minute));
}

#[test]
fn a_rejection_is_answered_as_a_success_unless_it_has_its_own_answer() {
    let twiml = || provider().success(Answer::new(202, "text/xml", "<Response/>"));
    let usual = twiml().build().unwrap().rejection().clone();
    assert_eq!((usual.status(), usual.content_type()), (202, Some("text/xml")));
    assert_eq!(usual.body(), "<Response/>");
    assert_eq!(twiml().rejection(Answer::empty(406)).build().unwrap().rejection().status(), 406);
}

#[test]
fn an_id_is_covered_only_inside_a_signed_body() {
    let covers = |signed, id| {
        let provider = Provider::builder("p", Password::default(), signed).event_id(id);
        let coverage = provider.build().unwrap().coverage();
        [coverage.body(), coverage.id(), coverage.time()]
    };
    let in_body = || Field::json("/id");
    assert_eq!(covers(Coverage::BODY, in_body()), [true, true, false]);
    assert_eq!(covers(Coverage::BODY, in_body().or(Field::header("x-id"))), [true, false, false]);
    assert_eq!(covers(Coverage::NOTHING.and_time(), in_body()), [false, false, true]);
}

#[test]
fn every_header_that_a_rule_names_is_known_in_lower_case() {
    let provider = provider().event_type(Field::header("X-Type")).retry_header("X-Retry");
    let provider = provider.keep_headers(&["X-Shop"]).known_headers(&["X-Else"]).build().unwrap();
    assert_eq!(provider.known_headers(), ["x-else", "x-proof", "x-retry", "x-shop", "x-type"]);
    assert_eq!(provider.kept_headers(), ["x-shop"]);
}

#[test]
fn a_request_is_inspected_without_a_secret() {
    let provider = provider().retry_header("X-Retry").build().unwrap();
    let found = provider.inspect(&Request::new(&[("x-retry", "2")], br#"{"id":"e1"}"#));
    assert_eq!([found.event_id, found.retry_number], [Some("e1".into()), Some("2".into())]);
    assert_eq!((found.signed_at, found.problems), (None, vec![]));
}

#[test]
fn a_verifier_needs_secrets_and_none_that_is_blank() {
    let provider = provider().build().unwrap();
    let error = |secrets: &[&str]| provider.verifier(secrets.iter().map(Secret::new)).unwrap_err();
    assert_eq!(error(&[]).to_string(), "at least one secret is needed");
    assert_eq!(error(&["a", " "]).to_string(), "secret 2 is blank");

    let verifier = provider.verifier([Secret::new("a")]).unwrap();
    let refusal = verifier.verify(&Request::new(&[("x-proof", "b")], b""), at(1000)).unwrap_err();
    assert_eq!(refusal.code(), "bad_signature");
}
